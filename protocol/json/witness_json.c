#include "protocol/json/witness_json.h"

#include "protocol/json/field_json.h"
#include "protocol/json/incident_json.h"
#include "protocol/text/hostlist.h"

json_t *witness_line_of_rules(int64_t stuck_seconds, bool asks_nodes)
{
	return json_pack("{sI sb}", "stuck_seconds", (json_int_t)stuck_seconds, "asks_nodes",
			 asks_nodes);
}

json_t *witness_line_of_testimony(json_t *testimony, struct moment asked)
{
	return json_pack("{sO sI}", "testimony", testimony, "asked_ms", (json_int_t)asked.wall_ms);
}

json_t *witness_line_of_restraints(json_t *restraints)
{
	return json_pack("{sO}", "restraints", restraints);
}

json_t *witness_line_of_asking(void)
{
	return json_pack("{sb}", "asking", true);
}

static bool feed_testimony(struct audit *audit, const json_t *line)
{
	struct testimony *testimony = testimony_create(NULL);
	const bool readable =
		fields_from_json(json_object_get(line, "testimony"), testimony, testimony_fields);

	if (readable)
		audit_take_testimony(
			audit, testimony,
			(struct moment){CLAMP(json_get_number(line, "asked_ms"), 0, INT64_MAX / 2),
					0});
	else
		testimony_destroy(testimony);
	return readable;
}

static void feed_restraints(const struct audit *audit, const json_t *restraints)
{
	FOR_EACH_JSON (object, restraints) {
		struct restraint *restraint = restraint_create();

		if (fields_from_json(object, restraint, restraint_fields))
			witnesses_restore(stuck_audit_witnesses(audit_stuck(audit)), restraint);
		else
			restraint_free(restraint);
	}
}

bool witness_line_feed(struct audit *audit, const json_t *line, struct moment now)
{
	if (json_object_get(line, "testimony"))
		return feed_testimony(audit, line);
	if (json_object_get(line, "restraints"))
		feed_restraints(audit, json_object_get(line, "restraints"));
	else if (json_get_flag(line, "asking"))
		g_array_unref(audit_next_questions(audit, now));
	else if (json_get_u32(line, "stuck_seconds"))
		audit_set_stuck_rules(audit,
				      (struct stuck_rules){json_get_u32(line, "stuck_seconds"),
							   json_get_flag(line, "asks_nodes"),
							   VIEW_OF_DAEMON, hostlist_names_any});
	else
		return false;
	return true;
}

json_t *restraints_to_json(const struct audit *audit, struct moment now)
{
	g_autoptr(GPtrArray) restraints =
		witnesses_restraints(stuck_audit_witnesses(audit_stuck(audit)), now);
	json_t *array = json_array();

	FOR_EACH_POINTER (const struct restraint, restraint, restraints)
		json_array_append_new(array, fields_to_json(restraint, restraint_fields));
	return array;
}

static void set_hostlist(json_t *object, const char *key, GPtrArray *names)
{
	g_ptr_array_sort(names, hostlist_compare_names);

	g_autofree char *hostlist = names->len ? hostlist_compress(names) : NULL;

	json_set_text(object, key, hostlist);
}

json_t *witness_coverage_to_json(const struct audit *audit)
{
	const struct witnesses *witnesses = stuck_audit_witnesses(audit_stuck(audit));
	g_autoptr(GPtrArray) failed = g_ptr_array_new();
	g_autoptr(GPtrArray) left_alone = g_ptr_array_new();
	uint32_t counts[WITNESS_STATES] = {0};
	const char *first_error = NULL;
	json_t *coverage =
		json_pack("{sb}", "asked", stuck_audit_rules(audit_stuck(audit))->asks_nodes);

	for (uint32_t i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		const char *error = NULL;
		const enum witness_state state = witnesses_state_of(witnesses, node, &error);

		counts[state] += audit_node_exists(node);
		if (state == WITNESS_FAILED || state == WITNESS_LEFT_ALONE)
			g_ptr_array_add(state == WITNESS_FAILED ? failed : left_alone,
					(void *)node->subject.name);
		first_error = first_error ? first_error : error;
	}
	for (enum witness_state state = 0; state < WITNESS_STATES; state++)
		json_set_number(coverage, witness_state_names[state], counts[state]);
	set_hostlist(coverage, "failed_nodes", failed);
	json_set_text(coverage, "first_error", first_error);
	set_hostlist(coverage, "left_alone_nodes", left_alone);
	json_set_amount(coverage, "questions", witnesses_stats(witnesses)->questions);
	json_set_number(coverage, "longest_gap_seconds",
			witnesses_stats(witnesses)->longest_gap_ms / SECOND_MS);
	return coverage;
}
