#include "protocol/json/guard_json.h"

#include "state/rounds/coverage.h"

#include <string.h>

#include "protocol/json/defect_json.h"
#include "protocol/text/hostlist.h"
#include "state/base/error.h"
#include "state/base/names.h"

const char *const guard_word_names[] = {"alive", "run", "ended", "cancelled"};

static json_t *hostlist_of(GPtrArray *names)
{
	g_ptr_array_sort(names, hostlist_compare_names);
	g_autofree char *text = names->len ? hostlist_compress(names) : NULL;

	return json_text(text);
}

static void put_nodes(json_t *object, const char *key, GHashTable *risks, enum risk risk)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	GHashTableIter each;
	void *node = NULL;

	for (g_hash_table_iter_init(&each, risks); g_hash_table_iter_next(&each, &node, NULL);)
		if (risks_get(risks, node) == risk && strcmp(node, RISK_OF_USAGE) != 0)
			g_ptr_array_add(names, node);
	if (names->len)
		json_object_set_new(object, key, hostlist_of(names));
}

json_t *guard_request_to_json(const struct guard_request *request)
{
	json_t *object = json_object();

	json_set_text(object, "text", request->command);
	json_object_set_new(object, "triggers", rebuild_kinds_to_json(request->threat.triggers));
	put_nodes(object, "at_risk", request->threat.rehearsed, RISK_SHIELDED);
	put_nodes(object, "foretold", request->threat.rehearsed, RISK_ACCEPTED);
	json_set_flag(object, "usage_foretold",
		      risks_get(request->threat.rehearsed, NULL) != RISK_NONE);
	json_set_number(object, "timeout", request->timeout_seconds);
	json_set_flag(object, "force", request->force);
	return object;
}

static bool get_nodes(const json_t *object, const char *key, GHashTable *risks, enum risk risk,
		      GError **error)
{
	if (!json_object_get(object, key))
		return true;
	if (!json_get_text(object, key))
		return fail(error, "\"%s\" has the wrong type", key);
	g_autoptr(GPtrArray) names = hostlist_expand(json_get_text(object, key), error);
	FOR_EACH_POINTER (const char, name, names)
		risks_set(risks, name, risk);
	return names != NULL;
}

bool guard_request_from_json(const json_t *object, struct guard_request *request, GError **error)
{
	const json_t *triggers = json_object_get(object, "triggers");

	*request = (struct guard_request){json_get_text(object, "text"),
					  {0, risks_create()},
					  json_get_number(object, "timeout"),
					  json_get_flag(object, "force")};
	FOR_EACH_JSON (trigger, triggers) {
		const int kind = NAME_INDEX(rebuild_kind_names, json_string_value(trigger));
		if (kind < 0)
			return fail(error, "\"triggers\" has something that is no kind of rebuild");
		request->threat.triggers |= REBUILD_BIT(kind);
	}
	if (!json_is_array(triggers))
		return fail(error, "\"triggers\" must list the kinds of rebuild to guard against");
	if (!request->command || strlen(request->command) > GUARD_TEXT_LIMIT)
		return fail(error, "\"text\" must name the command in at most %d bytes",
			    GUARD_TEXT_LIMIT);
	if (request->timeout_seconds < 1 || request->timeout_seconds > GUARD_TIMEOUT_LIMIT)
		return fail(error, "\"timeout\" must be from 1 to %d seconds", GUARD_TIMEOUT_LIMIT);
	if (json_get_flag(object, "usage_foretold"))
		risks_set(request->threat.rehearsed, NULL, RISK_ACCEPTED);
	return get_nodes(object, "foretold", request->threat.rehearsed, RISK_ACCEPTED, error) &&
	       get_nodes(object, "at_risk", request->threat.rehearsed, RISK_SHIELDED, error);
}

static void put_findings(json_t *object, const char *key, const GArray *ids,
			 const struct audit *audit)
{
	json_t *array = json_array();

	FOR_EACH_FINDING_ID (id, ids) {
		const struct finding *finding = findings_find_id(audit_findings(audit), id);
		if (finding)
			json_array_append_new(array, finding_to_json(finding));
	}
	json_object_set_new(object, key, array);
}

static json_t *audit_to_json(const struct guard_report *report, const struct audit *audit)
{
	const struct coverage coverage = audit_coverage(audit);
	json_t *object = json_pack("{s{sI sI}}", "nodes", "audited", (json_int_t)coverage.audited,
				   "unverified", (json_int_t)coverage.unverified);
	json_t *invalid = json_array();

	json_set_flag(object, "rebuilt", report->guard->rebuilt);
	json_set_text(object, "slurm_version", audit_facts(audit)->version);
	put_findings(object, "cured", report->review.cured, audit);
	put_findings(object, "unconfirmed", report->review.unconfirmed, audit);
	put_findings(object, "remaining", report->review.remaining, audit);
	put_findings(object, "foretold", report->review.foretold, audit);
	put_findings(object, "new", report->review.damage, audit);
	FOR_EACH_POINTER (const struct node_audit, node, report->invalid)
		json_array_append_new(invalid,
				      json_pack("{so so}", "node", json_text(node->subject.name),
						"reason", json_text(node->reading.reason)));
	json_object_set_new(object, "invalid", invalid);
	json_object_set_new(object, "unregistered", hostlist_of(report->unregistered));
	return object;
}

/* A drain that could be lifted and is still there has met a failure, which the results tell of. */
static json_t *drains_to_json(const GPtrArray *plan)
{
	json_t *array = json_array();

	FOR_EACH_POINTER (const struct repair_step, step, plan) {
		json_array_append_new(
			array,
			json_pack(
				"{so so}", "node", json_text(step->node), "why",
				json_text(
					step->action == ACTION_LIFT
						? "the node is still drained, though its counters "
						  "are right; 'sledger repair' undrains it"
						: step->why)));
	}
	return array;
}

json_t *guard_report_to_json(const struct guard_report *report, const struct audit *audit)
{
	json_t *object = guard_summary_to_json(report->guard);
	json_t *results = json_array();

	FOR_EACH_POINTER (const struct repair_news, news, report->results)
		json_array_append_new(results, repair_news_to_json(news));
	json_set_flag(object, "cleared", report->cleared);
	if (report->waiting_for)
		json_set_text(object, "waiting_for", report->waiting_for);
	json_set_flag(object, "complete", report->complete);
	json_object_set_new(object, "results", results);
	if (report->complete)
		json_object_set_new(object, "drains", drains_to_json(report->drains));
	if (report->audited)
		json_object_set_new(object, "audit", audit_to_json(report, audit));
	return json_pack("{so}", "guard", object);
}
