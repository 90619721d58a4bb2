#include "auditor/cli/preflight/guard_report.h"

#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/records.h"
#include "auditor/cli/frame/steps.h"

void guard_print_results(const json_t *report, const char *action)
{
	const json_t *results = json_object_get(report, "results");

	FOR_EACH_JSON (result, results) {
		const char *event = json_get_text(result, "event");
		if (g_strcmp0(json_get_text(result, "action"), action) != 0)
			continue;
		if (g_strcmp0(event, "done") == 0)
			print_line("%s is %s", json_get_text(result, "node"),
				   g_str_equal(action, "drain") ? "drained" : "back in service");
		else
			print_line("The %s of %s: %s, %s",
				   g_str_equal(action, "drain") ? "drain" : "undrain",
				   json_get_text(result, "node"), event,
				   json_get_text(result, "detail"));
	}
}

static void print_findings_under(const json_t *audit, const char *key, const char *heading)
{
	const json_t *findings = json_object_get(audit, key);

	if (json_array_size(findings))
		print_line("%s:", heading);
	FOR_EACH_JSON (finding, findings) {
		g_autofree char *fields = format_fields(
			finding, "FindingId=id Kind=kind NodeName=?node Subject=?subject "
				 "Resource=?resource");
		print_line("   %s", fields);
		if (g_strcmp0(json_get_text(finding, "state"), "open") == 0)
			print_line("      %s", json_get_text(finding, "detail"));
	}
}

void guard_print_audit(const json_t *report)
{
	const json_t *audit = json_object_get(report, "audit");
	const json_t *nodes = json_object_get(audit, "nodes");
	const json_t *invalid = json_object_get(audit, "invalid");

	if (!audit)
		return;
	print_line("%s; Slurm %s, nodes verified: %u, not verified: %u",
		   json_get_flag(audit, "rebuilt") ? "Slurm has rebuilt its counters"
						   : "No reconfigure or restart was seen",
		   json_get_text(audit, "slurm_version"), json_get_u32(nodes, "audited"),
		   json_get_u32(nodes, "unverified"));
	print_findings_under(audit, "cured", "Corrected");
	print_findings_under(
		audit, "unconfirmed",
		"Cannot be confirmed until the next job with that GRES starts on the node");
	print_findings_under(audit, "remaining", "Still wrong");
	print_findings_under(audit, "foretold", "New, as predicted");
	print_findings_under(audit, "new",
			     "New, and not predicted ('sledger explain ID' tells more)");
	FOR_EACH_JSON (item, invalid) {
		const char *reason = json_get_text(item, "reason");
		print_line("%s came back invalid: %s", json_get_text(item, "node"),
			   reason && !g_str_has_prefix(reason, "sledger:")
				   ? reason
				   : "slurmctld's log has the reason");
	}
	if (json_get_text(audit, "unregistered"))
		print_line("Not registered again: %s", json_get_text(audit, "unregistered"));
}

void guard_print_drains(const json_t *report)
{
	const json_t *drains = json_object_get(report, "drains");

	guard_print_results(report, "lift");
	FOR_EACH_JSON (drain, drains) {
		print_line("%s stays drained:", json_get_text(drain, "node"));
		print_clauses(json_get_text(drain, "why"));
	}
}

static bool has_harmful(const json_t *findings)
{
	FOR_EACH_JSON (finding, findings)
		if (outcome_of_finding(finding) != OUTCOME_OK)
			return true;
	return false;
}

static bool lists_node(const json_t *findings, const char *node)
{
	FOR_EACH_JSON (finding, findings)
		if (g_strcmp0(json_get_text(finding, "node"), node) == 0)
			return true;
	return false;
}

struct guard_aftermath guard_report_aftermath(const json_t *report)
{
	const json_t *audit = json_object_get(report, "audit");
	struct guard_aftermath aftermath = {
		.has_unforetold_harm = has_harmful(json_object_get(audit, "new")),
		.has_invalid_nodes = json_array_size(json_object_get(audit, "invalid")) > 0,
		.has_unregistered_nodes = json_get_text(audit, "unregistered") != NULL,
		.rebuilt = json_get_flag(audit, "rebuilt"),
	};

	FOR_EACH_JSON (drain, json_object_get(report, "drains")) {
		const char *node = json_get_text(drain, "node");
		aftermath.has_unexplained_drain |=
			!lists_node(json_object_get(audit, "foretold"), node) &&
			!lists_node(json_object_get(audit, "remaining"), node);
	}
	return aftermath;
}
