#include "protocol/json/probe_wire.h"
#include "protocol/json/inventory_json.h"

static bool feed_job(struct audit *audit, const json_t *object, struct moment now)
{
	struct job_record record = {0};
	const bool readable = job_record_from_json(object, &record);

	if (readable)
		audit_take_job(audit, &record, now);
	job_record_clear(&record);
	return readable;
}

static bool feed_node(struct audit *audit, const json_t *object)
{
	struct node_reading reading = {0};
	const bool readable = node_reading_from_json(object, &reading);

	if (readable)
		audit_take_node(audit, &reading);
	node_reading_clear(&reading);
	return readable;
}

static bool feed_usage(struct audit *audit, const json_t *object)
{
	struct usage_reading reading = {0};
	const bool readable = usage_reading_from_json(object, &reading);

	if (readable)
		audit_take_usage(audit, &reading);
	usage_reading_clear(&reading);
	return readable;
}

static void feed_facts(struct audit *audit, const json_t *object)
{
	struct controller_facts facts = {0};

	controller_facts_from_json(object, &facts);
	audit_take_facts(audit, &facts);
	controller_facts_clear(&facts);
}

bool probe_wire_feed(struct audit *audit, const json_t *line, struct moment now)
{
	const json_t *end = json_object_get(line, "end");

	if (!audit_is_reading(audit))
		return false;
	if (json_object_get(line, "job"))
		return feed_job(audit, json_object_get(line, "job"), now);
	if (json_object_get(line, "node"))
		return feed_node(audit, json_object_get(line, "node"));
	if (json_object_get(line, "usage"))
		return feed_usage(audit, json_object_get(line, "usage"));
	if (json_object_get(line, "facts")) {
		feed_facts(audit, json_object_get(line, "facts"));
	} else if (json_object_get(line, "rules")) {
		audit_take_rules(audit, inventory_from_json(json_object_get(line, "rules"), NULL));
	} else if (json_get_u32(line, "gone")) {
		audit_take_job_gone(audit, json_get_u32(line, "gone"), now);
	} else if (json_get_u32(line, "changed")) {
		audit_take_job_change(audit, json_get_u32(line, "changed"));
	} else if (end) {
		const struct read_result result = read_result_from_json(end);
		audit_finish_read(audit, &result, now);
	} else {
		return false;
	}
	return true;
}
