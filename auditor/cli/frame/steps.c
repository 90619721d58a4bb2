#include "auditor/cli/frame/steps.h"

#include "auditor/cli/frame/output.h"

bool steps_have_actions(const json_t *plan)
{
	FOR_EACH_JSON (item, plan)
		if (g_strcmp0(json_get_text(item, "action"), "leave") != 0)
			return true;
	return false;
}

void print_clauses(const char *text)
{
	g_auto(GStrv) clauses = g_strsplit(text ? text : "", "; ", -1);

	for (size_t i = 0; clauses[i]; i++)
		print_line("      %s%s", clauses[i], clauses[i + 1] ? ";" : "");
}

static bool differ_only_in_findings(const json_t *a, const json_t *b, const char *why_key)
{
	const char *const keys[] = {"action", "node", "event", why_key};
	bool same = b != NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		same &= g_strcmp0(json_get_text(a, keys[i]), json_get_text(b, keys[i])) == 0;
	return same;
}

static bool plan_says(const json_t *plan, const char *text)
{
	FOR_EACH_JSON (step, plan)
		if (g_strcmp0(json_get_text(step, "why"), text) == 0)
			return true;
	return false;
}

/* Leaves out a reason that `plan`, which may be NULL, has given already. */
static void print_steps(const json_t *steps, const char *layout, const char *why_key,
			const json_t *plan)
{
	for (size_t i = 0; i < json_array_size(steps);) {
		g_autoptr(json_t) step = json_deep_copy(json_array_get(steps, i));
		while (differ_only_in_findings(step, json_array_get(steps, ++i), why_key))
			json_array_extend(json_object_get(step, "findings"),
					  json_object_get(json_array_get(steps, i), "findings"));
		g_autofree char *fields = format_fields(step, layout);
		print_line("   %s", fields);
		if (!plan_says(plan, json_get_text(step, why_key)))
			print_clauses(json_get_text(step, why_key));
	}
}

void print_planned_steps(const json_t *plan)
{
	print_steps(plan, "Action=action NodeName=?node Findings=?findings Risk=?risk", "why",
		    NULL);
}

void print_results(const json_t *results, const json_t *plan)
{
	print_steps(results, "Action=action NodeName=?node Outcome=event Findings=findings",
		    "detail", plan);
}
