#include "auditor/cli/steps.h"

#include "auditor/cli/output.h"

bool steps_have_actions(const json_t *plan)
{
	for (size_t i = 0; i < json_array_size(plan); i++)
		if (g_strcmp0(json_get_text(json_array_get(plan, i), "action"), "leave") != 0)
			return true;
	return false;
}

static void print_steps(const json_t *steps, const char *layout, const char *why_key)
{
	for (size_t i = 0; i < json_array_size(steps); i++) {
		g_autofree char *fields = format_fields(json_array_get(steps, i), layout);
		print_line("   %s", fields);
		print_line("      %s", json_get_text(json_array_get(steps, i), why_key));
	}
}

void print_planned_steps(const json_t *plan)
{
	print_steps(plan, "Action=action NodeName=?node Findings=?findings Risk=?risk", "why");
}

void print_results(const json_t *results)
{
	print_steps(results, "Action=action NodeName=?node Outcome=event Findings=findings",
		    "detail");
}
