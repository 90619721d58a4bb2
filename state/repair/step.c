#include "state/repair/step.h"

#include "state/base/loops.h"

const char *const repair_action_names[] = {"rebuild", "drain", "lift", "power_down", "leave"};
const char *const risk_names[] = {"none", "accepted", "shielded", "exposed"};

GArray *finding_ids_create(void)
{
	return g_array_new(FALSE, FALSE, sizeof(uint64_t));
}

bool finding_ids_have(const GArray *ids, uint64_t id)
{
	FOR_EACH_FINDING_ID (each, ids)
		if (each == id)
			return true;
	return false;
}

static void step_free(void *data)
{
	struct repair_step *step = data;

	g_free(step->node);
	g_free(step->why);
	g_array_unref(step->findings);
	g_free(step);
}

GPtrArray *repair_plan_create(void)
{
	return g_ptr_array_new_with_free_func(step_free);
}

struct repair_step *repair_plan_add(GPtrArray *plan, enum repair_action action, const char *node,
				    uint64_t finding, char *why)
{
	struct repair_step *step = g_new0(struct repair_step, 1);

	step->action = action;
	step->node = g_strdup(node);
	step->findings = finding_ids_create();
	step->why = why;
	g_array_append_val(step->findings, finding);
	g_ptr_array_add(plan, step);
	return step;
}

bool repair_plan_has(const GPtrArray *plan, enum repair_action action)
{
	FOR_EACH_POINTER (const struct repair_step, step, plan)
		if (step->action == action)
			return true;
	return false;
}

const struct repair_step *repair_plan_find_risk(const GPtrArray *plan, enum risk risk)
{
	FOR_EACH_POINTER (const struct repair_step, step, plan)
		if (step->risk == risk)
			return step;
	return NULL;
}

char *repair_plan_digest(const GPtrArray *plan)
{
	g_autoptr(GString) actions = g_string_new(NULL);

	FOR_EACH_POINTER (const struct repair_step, step, plan)
		if (step->action != ACTION_LEAVE || step->risk != RISK_NONE)
			g_string_append_printf(
				actions, "%s %s %s\n", repair_action_names[step->action],
				step->node ? step->node : "", risk_names[step->risk]);
	return g_compute_checksum_for_string(G_CHECKSUM_SHA256, actions->str, -1);
}
