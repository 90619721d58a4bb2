#include "protocol/json/observation_json.h"

#include <stddef.h>

#include "protocol/text/job_amounts.h"
#include "state/base/names.h"
#include "state/base/shared_text.h"

enum field_type {
	FIELD_FLAG,
	FIELD_U32,
	FIELD_U64,
	FIELD_TIME,
	FIELD_OWNED_TEXT,
	FIELD_NAME, /* interned */
	FIELD_SHARED_TEXT,
	FIELD_AMOUNTS, /* exact ones */
	FIELD_INDEXES,
};

struct field {
	const char *key;
	size_t offset;
	enum field_type type;
};

#define FIELD(owner, member, type)                                                                 \
	{                                                                                          \
#member, offsetof(struct owner, member), FIELD_##type                              \
	}

static const char *const gres_form_names[] = {"count", "indexes", "shares"};

static const struct field gres_fields[] = {
	FIELD(gres_item, name, NAME),
	FIELD(gres_item, type, NAME),
	FIELD(gres_item, count, U64),
	FIELD(gres_item, has_devices, FLAG),
	FIELD(gres_item, type_unasked, FLAG),
	FIELD(gres_item, type_asked, FLAG),
	FIELD(gres_item, devices, INDEXES),
	FIELD(gres_item, spread, U64),
	{0},
};

static const struct field share_fields[] = {
	FIELD(share, node, NAME),       FIELD(share, memory_mb, U64),
	FIELD(share, cpus, U32),        FIELD(share, memory_known, FLAG),
	FIELD(share, gres_known, FLAG), FIELD(share, cores_known, FLAG),
	FIELD(share, cores, INDEXES),   {0},
};

static const struct field job_fields[] = {
	FIELD(job_record, id, U32),
	FIELD(job_record, user_id, U32),
	FIELD(job_record, restarts, U32),
	FIELD(job_record, has_priority, FLAG),
	FIELD(job_record, whole_node, FLAG),
	FIELD(job_record, has_siblings, FLAG),
	FIELD(job_record, resizing, FLAG),
	FIELD(job_record, nodes_missing, FLAG),
	FIELD(job_record, memory_on_each_node_mb, U64),
	FIELD(job_record, partition, NAME),
	FIELD(job_record, core_rows, U32),
	FIELD(job_record, forced_to_share, FLAG),
	FIELD(job_record, nodes_unchanged, FLAG),
	FIELD(job_record, start_time, TIME),
	FIELD(job_record, end_time, TIME),
	FIELD(job_record, suspend_time, TIME),
	FIELD(job_record, resize_time, TIME),
	FIELD(job_record, inconsistency, OWNED_TEXT),
	FIELD(job_record, inconsistent_node, NAME),
	{0},
};

static const struct field profile_fields[] = {
	FIELD(job_profile, user, NAME),
	FIELD(job_profile, account, NAME),
	FIELD(job_profile, qos, NAME),
	FIELD(job_profile, state, NAME),
	FIELD(job_profile, reason, NAME),
	FIELD(job_profile, reason_text, SHARED_TEXT),
	FIELD(job_profile, array_tasks, SHARED_TEXT),
	FIELD(job_profile, requested_tres, SHARED_TEXT),
	FIELD(job_profile, allocated_tres, SHARED_TEXT),
	FIELD(job_profile, requested_nodes, SHARED_TEXT),
	FIELD(job_profile, licenses, SHARED_TEXT),
	FIELD(job_profile, licenses_held, SHARED_TEXT),
	FIELD(job_profile, needs, SHARED_TEXT),
	FIELD(job_profile, submit_time, TIME),
	FIELD(job_profile, accrue_time, TIME),
	FIELD(job_profile, association, U32),
	FIELD(job_profile, array_job, U32),
	FIELD(job_profile, array_task, U32),
	FIELD(job_profile, waiting_tasks, U32),
	FIELD(job_profile, het_job, U32),
	FIELD(job_profile, het_offset, U32),
	FIELD(job_profile, time_limit, U32),
	FIELD(job_profile, exit_code, U32),
	FIELD(job_profile, completing, FLAG),
	FIELD(job_profile, revoked, FLAG),
	FIELD(job_profile, ended_elsewhere, FLAG),
	FIELD(job_profile, requeues_itself, FLAG),
	{0},
};

static const struct field node_fields[] = {
	FIELD(node_reading, name, NAME),          FIELD(node_reading, partitions, NAME),
	FIELD(node_reading, features, NAME),      FIELD(node_reading, memory_reserved_mb, U64),
	FIELD(node_reading, reserved, FLAG),      FIELD(node_reading, memory_mb, U64),
	FIELD(node_reading, memory_used_mb, U64), FIELD(node_reading, cpus, U32),
	FIELD(node_reading, cpus_used, U32),      FIELD(node_reading, cpus_per_core, U32),
	FIELD(node_reading, usable_cores, U32),   FIELD(node_reading, hidden, FLAG),
	FIELD(node_reading, registered, FLAG),    FIELD(node_reading, power_saving, FLAG),
	FIELD(node_reading, gres_readable, FLAG), FIELD(node_reading, drained, FLAG),
	FIELD(node_reading, down, FLAG),          FIELD(node_reading, out_of_service, FLAG),
	FIELD(node_reading, reason, OWNED_TEXT),  FIELD(node_reading, invalid, FLAG),
	FIELD(node_reading, reason_time, TIME),   {0},
};

static const struct field facts_fields[] = {
	FIELD(controller_facts, cluster, OWNED_TEXT),
	FIELD(controller_facts, version, OWNED_TEXT),
	FIELD(controller_facts, log_file, OWNED_TEXT),
	FIELD(controller_facts, state_dir, OWNED_TEXT),
	FIELD(controller_facts, floating_address, OWNED_TEXT),
	FIELD(controller_facts, settings, OWNED_TEXT),
	FIELD(controller_facts, controller_count, U32),
	FIELD(controller_facts, controller_timeout, U32),
	FIELD(controller_facts, lists_job_states, FLAG),
	FIELD(controller_facts, release, U32),
	FIELD(controller_facts, min_job_age, U32),
	FIELD(controller_facts, message_timeout, U32),
	FIELD(controller_facts, time_slice, U32),
	FIELD(controller_facts, rate_limit.bucket, U32),
	FIELD(controller_facts, rate_limit.refill, U32),
	FIELD(controller_facts, rate_limit.period_seconds, U32),
	FIELD(controller_facts, boot_time, TIME),
	FIELD(controller_facts, config_time, TIME),
	FIELD(controller_facts, partition_time, TIME),
	FIELD(controller_facts, own_rebuild_time, TIME),
	FIELD(controller_facts, logs_rebuilds, FLAG),
	FIELD(controller_facts, debug_flags, U64),
	FIELD(controller_facts, counts_memory, FLAG),
	FIELD(controller_facts, linear, FLAG),
	FIELD(controller_facts, gang, FLAG),
	FIELD(controller_facts, jobs_hidden, FLAG),
	FIELD(controller_facts, may_have_licenses, FLAG),
	FIELD(controller_facts, limits_enforced, FLAG),
	FIELD(controller_facts, qos_enforced, FLAG),
	FIELD(controller_facts, budgets_are_safe, FLAG),
	FIELD(controller_facts, usage_hidden, FLAG),
	FIELD(controller_facts, accrues_always, FLAG),
	FIELD(controller_facts, basic_priority, FLAG),
	FIELD(controller_facts, requeues_on_exit, FLAG),
	{0},
};

static const struct field usage_fields[] = {
	FIELD(usage_reading, license, NAME),
	FIELD(usage_reading, account, NAME),
	FIELD(usage_reading, user, NAME),
	FIELD(usage_reading, partition, NAME),
	FIELD(usage_reading, qos, NAME),
	FIELD(usage_reading, allowed_qos, NAME),
	FIELD(usage_reading, id, U32),
	FIELD(usage_reading, parent_id, U32),
	FIELD(usage_reading, priority, U32),
	FIELD(usage_reading, factor_permille, U32),
	FIELD(usage_reading, withheld, U32),
	FIELD(usage_reading, has_budget, FLAG),
	FIELD(usage_reading, layered, FLAG),
	FIELD(usage_reading, used, AMOUNTS),
	FIELD(usage_reading, limits, AMOUNTS),
	FIELD(usage_reading, user_limits, AMOUNTS),
	FIELD(usage_reading, account_limits, AMOUNTS),
	{0},
};

static json_t *amounts_to_json(const struct amounts *amounts)
{
	json_t *object = amounts ? json_object() : NULL;

	for (uint32_t i = 0; i < amounts_length(amounts); i++)
		json_set_amount(object, amounts->items[i].resource, amounts->items[i].most);
	return object;
}

static const struct amounts *amounts_from_json(const json_t *object)
{
	g_autoptr(GArray) draft = amounts_draft();
	const char *resource = NULL;
	const json_t *value = NULL;

	json_object_foreach ((json_t *)object, resource, value) {
		const uint64_t amount = (uint64_t)MAX(json_integer_value(value), 0);
		amounts_draft_add(draft, g_intern_string(resource), amount, amount);
	}
	return amounts_share(draft);
}

/* NULL for a member that has its default value. */
static json_t *member_to_json(const void *member, enum field_type type)
{
	switch (type) {
	case FIELD_FLAG:
		return *(const bool *)member ? json_true() : NULL;
	case FIELD_U32:
		return *(const uint32_t *)member ? json_integer(*(const uint32_t *)member) : NULL;
	case FIELD_U64:
	case FIELD_TIME:
		return *(const int64_t *)member ? json_integer(*(const int64_t *)member) : NULL;
	case FIELD_OWNED_TEXT:
	case FIELD_NAME:
	case FIELD_SHARED_TEXT:
		return *(const char *const *)member ? json_text(*(const char *const *)member)
						    : NULL;
	case FIELD_AMOUNTS:
		return amounts_to_json(*(const struct amounts *const *)member);
	default:
		break;
	}
	if (index_set_is_empty(member))
		return NULL;
	g_autofree char *indexes = index_set_format(member);
	return json_string(indexes);
}

static json_t *fields_to_json(const void *owner, const struct field *fields)
{
	json_t *object = json_object();

	for (const struct field *field = fields; field->key; field++) {
		json_t *value = member_to_json((const char *)owner + field->offset, field->type);
		if (value)
			json_object_set_new_nocheck(object, field->key, value);
	}
	return object;
}

static bool fields_from_json(const json_t *object, void *owner, const struct field *fields)
{
	bool readable = json_is_object(object);

	for (const struct field *field = fields; field->key; field++) {
		const json_t *value = json_object_get(object, field->key);
		void *member = (char *)owner + field->offset;
		if (!value)
			continue;
		switch (field->type) {
		case FIELD_FLAG:
			*(bool *)member = json_is_true(value);
			break;
		case FIELD_U32:
			*(uint32_t *)member = (uint32_t)json_integer_value(value);
			break;
		case FIELD_U64:
		case FIELD_TIME:
			*(int64_t *)member = json_integer_value(value);
			break;
		case FIELD_OWNED_TEXT:
			*(char **)member = g_strdup(json_string_value(value));
			break;
		case FIELD_NAME:
			*(const char **)member = g_intern_string(json_string_value(value));
			break;
		case FIELD_SHARED_TEXT:
			*(const char **)member = shared_text(json_string_value(value));
			break;
		case FIELD_AMOUNTS:
			*(const struct amounts **)member = amounts_from_json(value);
			break;
		case FIELD_INDEXES:
			readable &= json_is_string(value) &&
				    index_set_parse(json_string_value(value), member);
			break;
		}
	}
	return readable;
}

static void set_gres(json_t *object, const char *key, const struct gres_list *list)
{
	if (!list->length)
		return;
	json_t *array = json_array();
	for (uint32_t i = 0; i < list->length; i++) {
		json_t *item = fields_to_json(&list->items[i], gres_fields);
		if (list->items[i].form != GRES_FORM_COUNT)
			json_set_text(item, "form", gres_form_names[list->items[i].form]);
		json_array_append_new(array, item);
	}
	json_object_set_new(object, key, array);
}

static bool get_gres(const json_t *object, const char *key, struct gres_list *list)
{
	const json_t *array = json_object_get(object, key);

	FOR_EACH_JSON (entry, array) {
		const int form = NAME_INDEX(gres_form_names, json_get_text(entry, "form"));
		struct gres_item item = {.form = form < 0 ? GRES_FORM_COUNT : (enum gres_form)form};
		if (!fields_from_json(entry, &item, gres_fields) || !item.name)
			return false;
		gres_list_append(list, &item);
	}
	return true;
}

json_t *share_to_json(const struct share *share)
{
	json_t *object = fields_to_json(share, share_fields);

	set_gres(object, "gres", &share->gres);
	return object;
}

bool share_from_json(const json_t *object, struct share *share)
{
	return fields_from_json(object, share, share_fields) && share->node &&
	       get_gres(object, "gres", &share->gres);
}

json_t *job_record_to_json(const struct job_record *record)
{
	json_t *object = fields_to_json(record, job_fields);
	json_t *shares = json_array();

	json_set_text(object, "phase", job_phase_names[record->phase]);
	if (record->profile.state)
		json_object_set_new(object, "profile",
				    fields_to_json(&record->profile, profile_fields));
	for (uint32_t i = 0; i < record->share_count; i++)
		json_array_append_new(shares, share_to_json(&record->shares[i]));
	json_object_set_new(object, "shares", shares);
	return object;
}

bool job_record_from_json(const json_t *object, struct job_record *record)
{
	const json_t *shares = json_object_get(object, "shares");
	const int phase = NAME_INDEX(job_phase_names, json_get_text(object, "phase"));
	bool readable = fields_from_json(object, record, job_fields) && record->id && phase >= 0;

	fields_from_json(json_object_get(object, "profile"), &record->profile, profile_fields);
	job_profile_parse_amounts(&record->profile);
	record->phase = (enum job_phase)MAX(phase, 0);
	record->share_count = (uint32_t)json_array_size(shares);
	record->shares = g_new0(struct share, record->share_count);
	for (uint32_t i = 0; readable && i < record->share_count; i++)
		readable = share_from_json(json_array_get(shares, i), &record->shares[i]);
	return readable;
}

json_t *node_reading_to_json(const struct node_reading *reading)
{
	json_t *object = fields_to_json(reading, node_fields);

	set_gres(object, "gres", &reading->gres);
	set_gres(object, "gres_used", &reading->gres_used);
	set_gres(object, "gres_configured", &reading->gres_configured);
	return object;
}

bool node_reading_from_json(const json_t *object, struct node_reading *reading)
{
	return fields_from_json(object, reading, node_fields) && reading->name &&
	       get_gres(object, "gres", &reading->gres) &&
	       get_gres(object, "gres_used", &reading->gres_used) &&
	       get_gres(object, "gres_configured", &reading->gres_configured);
}

json_t *usage_reading_to_json(const struct usage_reading *reading)
{
	json_t *object = fields_to_json(reading, usage_fields);

	json_set_text(object, "kind", usage_kind_names[reading->kind]);
	return object;
}

bool usage_reading_from_json(const json_t *object, struct usage_reading *reading)
{
	const int kind = NAME_INDEX(usage_kind_names, json_get_text(object, "kind"));

	reading->kind = (enum usage_kind)MAX(kind, 0);
	return fields_from_json(object, reading, usage_fields) && kind >= 0 &&
	       usage_reading_is_named(reading);
}

json_t *controller_facts_to_json(const struct controller_facts *facts)
{
	return fields_to_json(facts, facts_fields);
}

void controller_facts_from_json(const json_t *object, struct controller_facts *facts)
{
	fields_from_json(object, facts, facts_fields);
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
