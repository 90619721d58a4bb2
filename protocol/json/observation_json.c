#include "protocol/json/observation_json.h"

#include "protocol/json/field_json.h"
#include "protocol/text/job_amounts.h"
#include "state/base/names.h"

json_t *share_to_json(const struct share *share)
{
	return fields_to_json(share, share_fields);
}

json_t *job_record_to_json(const struct job_record *record)
{
	json_t *object = fields_to_json(record, job_record_fields);
	json_t *shares = json_array();

	if (record->profile.state)
		json_object_set_new(object, "profile",
				    fields_to_json(&record->profile, job_profile_fields));
	for (uint32_t i = 0; i < record->share_count; i++)
		json_array_append_new(shares, share_to_json(&record->shares[i]));
	json_object_set_new(object, "shares", shares);
	return object;
}

bool job_record_from_json(const json_t *object, struct job_record *record)
{
	const json_t *shares = json_object_get(object, "shares");
	bool readable = fields_from_json(object, record, job_record_fields);

	fields_from_json(json_object_get(object, "profile"), &record->profile, job_profile_fields);
	job_profile_parse_amounts(&record->profile);
	record->share_count = (uint32_t)json_array_size(shares);
	record->shares = g_new0(struct share, record->share_count);
	for (uint32_t i = 0; readable && i < record->share_count; i++)
		readable = fields_from_json(json_array_get(shares, i), &record->shares[i],
					    share_fields);
	return readable;
}

json_t *node_reading_to_json(const struct node_reading *reading)
{
	return fields_to_json(reading, node_reading_fields);
}

bool node_reading_from_json(const json_t *object, struct node_reading *reading)
{
	return fields_from_json(object, reading, node_reading_fields);
}

json_t *usage_reading_to_json(const struct usage_reading *reading)
{
	return fields_to_json(reading, usage_reading_fields);
}

bool usage_reading_from_json(const json_t *object, struct usage_reading *reading)
{
	return fields_from_json(object, reading, usage_reading_fields) &&
	       usage_reading_is_named(reading);
}

json_t *controller_facts_to_json(const struct controller_facts *facts)
{
	return fields_to_json(facts, controller_facts_fields);
}

void controller_facts_from_json(const json_t *object, struct controller_facts *facts)
{
	fields_from_json(object, facts, controller_facts_fields);
}

json_t *read_request_to_json(const struct read_request *request)
{
	json_t *jobs = json_array();

	for (uint32_t i = 0; i < request->job_count; i++)
		json_array_append_new(jobs, json_integer(request->job_ids[i]));
	json_t *object = json_pack("{ss sb so}", "read", read_kind_names[request->kind], "fresh",
				   request->fresh, "jobs", jobs);
	if (request->skips_usage)
		json_set_flag(object, "skips_usage", true);
	return object;
}

bool read_request_from_json(const json_t *object, struct read_request *request)
{
	const int kind = NAME_INDEX(read_kind_names, json_get_text(object, "read"));
	const json_t *jobs = json_object_get(object, "jobs");

	if (kind < 0 || json_array_size(jobs) > READ_BATCH_LIMIT)
		return false;
	*request = (struct read_request){.kind = (enum read_kind)kind,
					 .fresh = json_get_flag(object, "fresh"),
					 .skips_usage = json_get_flag(object, "skips_usage"),
					 .job_count = (uint32_t)json_array_size(jobs)};
	for (uint32_t i = 0; i < request->job_count; i++)
		request->job_ids[i] = (uint32_t)json_integer_value(json_array_get(jobs, i));
	return true;
}

json_t *read_result_to_json(const struct read_result *result)
{
	json_t *object = json_object();

	json_set_text(object, "error", result->error);
	json_set_flag(object, "changes_only", result->changes_only);
	json_set_flag(object, "omits_unchanged", result->omits_unchanged);
	json_set_flag(object, "cores_postponed", result->cores_postponed);
	json_set_number(object, "records", result->records);
	json_set_number(object, "controller_time", result->controller_time);
	json_set_number(object, "cost_us", result->cost_us);
	json_set_number(object, "requests", result->requests);
	json_set_number(object, "extra_reads", result->extra_reads);
	json_set_number(object, "extra_listings", result->extra_listings);
	return object;
}

struct read_result read_result_from_json(const json_t *object)
{
	return (struct read_result){
		.error = json_get_text(object, "error"),
		.changes_only = json_get_flag(object, "changes_only"),
		.omits_unchanged = json_get_flag(object, "omits_unchanged"),
		.cores_postponed = json_get_flag(object, "cores_postponed"),
		.records = json_get_u32(object, "records"),
		.controller_time = json_get_number(object, "controller_time"),
		.cost_us = json_get_number(object, "cost_us"),
		.requests = json_get_u32(object, "requests"),
		.extra_reads = json_get_u32(object, "extra_reads"),
		.extra_listings = json_get_u32(object, "extra_listings"),
	};
}
