/* sledger explain node: what is wrong there, whose jobs are on it, and who waits for it. */
#include <inttypes.h>

#include "auditor/cli/ask/explain.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/table.h"

static const char *text_or_dash(const json_t *object, const char *key)
{
	const char *text = json_get_text(object, key);

	return text && *text ? text : "-";
}

static void print_counters(const json_t *resources)
{
	struct table *table = table_create("RESOURCE >CONTROLLER >JOBS_HOLD >CAPACITY VERDICT");

	FOR_EACH_JSON (resource, resources) {
		const char *verdict = text_or_dash(resource, "verdict");
		const uint64_t least = json_get_amount(resource, "ledger_min");
		const uint64_t most = json_get_amount(resource, "ledger_max");
		table_add_row(table, g_str_equal(verdict, "agrees") ? TONE_PLAIN : TONE_WARNING);
		table_add_cell(table, "%s%s", text_or_dash(resource, "resource"),
			       json_get_flag(resource, "counts_devices") ? " (GPUs)" : "");
		table_add_cell(table, "%" PRIu64, json_get_amount(resource, "controller"));
		if (least == most)
			table_add_cell(table, "%" PRIu64, least);
		else
			table_add_cell(table, "%" PRIu64 "-%" PRIu64, least, most);
		table_add_cell(table, "%" PRIu64, json_get_amount(resource, "capacity"));
		table_add_cell(table, "%s", verdict);
	}
	table_finish(table);
}

static void add_amount(struct table *table, const json_t *job, const char *key)
{
	if (json_is_integer(json_object_get(job, key)))
		table_add_cell(table, "%" PRIu64, json_get_amount(job, key));
	else
		table_add_cell(table, "-");
}

static void add_jobs(struct table *table, const json_t *jobs)
{
	FOR_EACH_JSON (job, jobs) {
		g_autofree char *id = format_job(job);
		const char *phase = json_get_text(job, "phase");
		table_add_row(table, phase ? TONE_PLAIN : TONE_WARNING);
		table_add_cell(table, "%s", id);
		table_add_cell(table, "%s", text_or_dash(job, "user"));
		table_add_cell(table, "%s", text_or_dash(job, "account"));
		table_add_cell(table, "%s", phase ? phase : "held back");
		add_amount(table, job, "mem");
		add_amount(table, job, "cpus");
		table_add_cell(table, "%s", text_or_dash(job, "gres"));
	}
}

static void print_node_story(const struct invocation *invocation G_GNUC_UNUSED,
			     const json_t *answer)
{
	const json_t *node = json_object_get(answer, "node");
	const json_t *explanation = json_object_get(answer, "explanation");
	struct table *jobs = table_create("JOB USER ACCOUNT STATE >MEM >CPUS ~GRES");

	print_line("NodeName=%s", text_or_dash(node, "node"));
	print_labelled("Verdict:", json_get_text(explanation, "verdict"));
	print_labelled("Service:", json_get_text(explanation, "service"));
	print_finding_lines(json_object_get(answer, "findings"));
	print_counters(json_object_get(node, "resources"));
	add_jobs(jobs, json_object_get(node, "holders"));
	add_jobs(jobs, json_object_get(explanation, "waiting"));
	table_finish(jobs);
}

enum outcome explain_node(const struct invocation *invocation, const char *name)
{
	return ask_and_print(
		invocation,
		json_pack("{ss so}", "command", "explain_node", "nodes", json_text(name)),
		print_node_story);
}
