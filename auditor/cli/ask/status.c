/* sledger status: the cluster on one screen, with the verdict first. */
#include <inttypes.h>
#include <string.h>

#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/records.h"
#include "auditor/cli/frame/table.h"
#include "state/base/words.h"

enum {
	INCIDENTS_SHOWN = 6,
	USERS_SHOWN = 3,
	FILES_SHOWN = 3,
	HOSTLIST_SHOWN = 24, /* characters */
};

static bool has_value(const json_t *object, const char *key, const char *value)
{
	return g_strcmp0(json_get_text(object, key), value) == 0;
}

static void append_count(GString *text, uint64_t count, const char *noun)
{
	if (count)
		g_string_append_printf(text, "%s%" PRIu64 " %s%s", text->len ? ", " : "", count,
				       noun, count == 1 ? "" : "s");
}

/* OK covers only what was looked at. */
static const char *word_what_is_right(const json_t *status)
{
	const json_t *slurmds = json_get_path(status, "coverage.slurmds");
	/* A node that does not respond is not asked, and still has its jobs. */
	const bool all_answered =
		!json_get_number(json_object_get(status, "out_of_service"), "not_responding") &&
		json_get_flag(slurmds, "asked") && !json_get_number(slurmds, "not_asked_yet") &&
		!json_get_number(slurmds, "failed") && !json_get_number(slurmds, "left_alone");

	if (json_get_amount(status, "info_incident_count"))
		return all_answered
			       ? "no wrong counter affects a node or a limit, and nothing is stuck"
			       : "no wrong counter affects a node or a limit, and Slurm shows "
				 "nothing stuck";
	return all_answered ? "Slurm's counters match its jobs, and nothing is stuck"
			    : "Slurm's counters match its jobs, and Slurm shows nothing stuck";
}

static void print_verdict(const json_t *status)
{
	const char *verdict = json_get_text(status, "verdict");
	g_autofree char *word = g_ascii_strup(verdict ? verdict : "unknown", -1);
	g_autoptr(GString) counts = g_string_new(NULL);
	const size_t edited = json_array_size(json_get_path(status, "files.edited"));
	const bool is_edit_harmful = json_is_true(json_get_path(status, "files.critical"));
	const uint64_t harmless = json_get_amount(status, "info_incident_count");
	const enum tone tone = has_value(status, "verdict", "critical") ? TONE_CRITICAL
			       : has_value(status, "verdict", "ok")     ? TONE_GOOD
									: TONE_WARNING;

	append_count(counts, json_get_amount(status, "incident_count") - harmless, "incident");
	append_count(counts, json_array_size(json_object_get(status, "hazards")), "hazard");
	append_count(counts, json_get_amount(json_object_get(status, "drains"), "node_count"),
		     "drained node");
	append_count(counts, json_array_size(json_object_get(status, "blind")), "blind spot");
	append_count(counts, is_edit_harmful, "harmful edit");
	if (is_edit_harmful)
		g_string_append(counts, " that the next restart would load");
	if (!counts->len)
		g_string_assign(counts, tone == TONE_GOOD
						? word_what_is_right(status)
						: "too few nodes could be verified to tell");
	append_count(counts, harmless, "harmless miscount");
	append_count(counts, is_edit_harmful ? 0 : edited, "edited file");
	if (json_get_text(status, "cluster"))
		g_string_append_printf(counts, " (cluster %s, Slurm %s)",
				       json_get_text(status, "cluster"),
				       json_get_text(status, "slurm_version"));
	print_toned_line(tone, "%s: %s", word, counts->str);
}

static char *word_place(const json_t *row)
{
	const char *nodes = json_get_text(row, "nodes");

	if (nodes && strlen(nodes) > HOSTLIST_SHOWN && json_get_number(row, "node_count") > 1)
		return g_strdup_printf("%" PRId64 " nodes", json_get_number(row, "node_count"));
	if (nodes || json_get_text(row, "subject"))
		return g_strdup(nodes ? nodes : json_get_text(row, "subject"));
	return g_strdup("-");
}

static void append_hurt(GString *text, const json_t *row, const char *jobs_key,
			const char *users_key, const char *what)
{
	const json_t *users = json_object_get(row, users_key);

	if (!json_get_number(row, jobs_key))
		return;
	g_string_append_printf(text, "%s%" PRId64 " %s", text->len ? ", " : "",
			       json_get_number(row, jobs_key), what);
	if (json_array_size(users) > USERS_SHOWN)
		g_string_append_printf(text, " (%zu users)", json_array_size(users));
	for (size_t i = 0; json_array_size(users) <= USERS_SHOWN && i < json_array_size(users); i++)
		g_string_append_printf(text, "%s%s%s", i ? "," : " (",
				       json_string_value(json_array_get(users, i)),
				       i + 1 == json_array_size(users) ? ")" : "");
}

static void add_place_and_jobs(struct table *table, const json_t *row)
{
	g_autofree char *place = word_place(row);
	g_autoptr(GString) jobs = g_string_new(NULL);

	append_hurt(jobs, row, "jobs_at_risk", "at_risk_users", "at risk");
	append_hurt(jobs, row, "jobs_waiting", "waiting_users", "waiting");
	table_add_cell(table, "%s", place);
	table_add_cell(table, "%s", jobs->len ? jobs->str : "-");
}

static void print_incidents(const json_t *status)
{
	const json_t *rows = json_object_get(status, "incidents");
	const uint64_t more = json_get_amount(status, "incident_count") - json_array_size(rows);
	struct table *table = table_create("INCIDENT SEVERITY >AGE WHAT WHERE ~JOBS");

	FOR_EACH_JSON (row, rows) {
		g_autofree char *age = word_duration(json_get_number(status, "time") -
						     json_get_number(row, "first_seen"));
		table_add_row(table, has_value(row, "severity", "critical") ? TONE_CRITICAL
				     : has_value(row, "severity", "info")   ? TONE_PLAIN
									    : TONE_WARNING);
		table_add_cell(table, "%" PRId64, json_get_number(row, "id"));
		table_add_cell(table, "%s%s", json_get_text(row, "severity"),
			       json_get_flag(row, "acknowledged") ? ",ack" : "");
		table_add_cell(table, "%s", age);
		table_add_cell(table, "%s", json_get_text(row, "kind"));
		add_place_and_jobs(table, row);
	}
	if (json_array_size(rows))
		print_line("%s", "");
	table_finish(table);
	if (more)
		print_line("and %" PRIu64 " more; -a lists them", more);
}

static void print_hazards(const json_t *status)
{
	const json_t *rows = json_object_get(status, "hazards");
	struct table *table = table_create("HAZARD DEFECT ENDS WHERE ~JOBS");

	FOR_EACH_JSON (row, rows) {
		g_autofree char *left = word_duration(
			MAX(json_get_number(row, "until") - json_get_number(status, "time"), 0));
		table_add_row(table, TONE_WARNING);
		table_add_cell(table, "%" PRId64, json_get_number(row, "id"));
		table_add_cell(table, "%s%s", json_get_text(row, "defect"),
			       has_value(row, "certainty", "possible") ? "?" : "");
		table_add_cell(table, "%s%s", json_get_number(row, "until") ? "in " : "-",
			       json_get_number(row, "until") ? left : "");
		add_place_and_jobs(table, row);
	}
	if (json_array_size(rows))
		print_line("%s", "");
	table_finish(table);
}

static void print_losses(const json_t *status)
{
	const json_t *losses = json_object_get(status, "lost_capacity");
	const json_t *drains = json_object_get(status, "drains");
	g_autoptr(GString) lost = g_string_new(NULL);
	g_autofree char *drained = word_place(drains);

	for (size_t i = 0; i < json_array_size(losses); i++) {
		const json_t *loss = json_array_get(losses, i);
		g_autofree char *amount = word_amount(json_get_text(loss, "resource"),
						      json_get_amount(loss, "amount"));
		g_string_append_printf(lost, "%s%s", i ? ", " : "", amount);
	}
	if (lost->len)
		g_string_append(lost, " that jobs cannot use");
	print_labelled("Drains:",
		       json_get_number(drains, "node_count") ? drained : "none by sledger");
	print_labelled("Lost:", lost->len ? lost->str : "nothing");
}

static void print_nodes_out_of_service(const json_t *status)
{
	static const char *const states[][2] = {{"down", "down"},
						{"drained", "drained"},
						{"invalid", "invalid"},
						{"not_responding", "not responding"}};
	const json_t *counts = json_object_get(status, "out_of_service");
	g_autoptr(GString) text = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
		if (json_get_number(counts, states[i][0]))
			g_string_append_printf(text, "%s%" PRId64 " %s", text->len ? ", " : "",
					       json_get_number(counts, states[i][0]), states[i][1]);
	if (text->len)
		print_line("%-10s %s, not by sledger; 'sinfo -R' tells why", "Nodes:", text->str);
}

static void print_coverage(const json_t *status)
{
	const json_t *coverage = json_object_get(status, "coverage");
	const json_t *reasons = json_object_get(coverage, "unverified");
	const int64_t audited = json_integer_value(json_get_path(coverage, "nodes.audited"));
	const int64_t last = json_get_number(coverage, "last_round");
	g_autofree char *age = word_duration(MAX(json_get_number(status, "time") - last, 0));
	uint64_t subjects = 0;
	uint64_t all_subjects = 0;
	const char *name = NULL;
	json_t *scope = NULL;

	json_object_foreach (json_object_get(coverage, "usage"), name, scope) {
		subjects += json_get_amount(scope, "audited");
		all_subjects +=
			json_get_amount(scope, "audited") + json_get_amount(scope, "unverified");
	}
	if (last)
		print_line("%-10s %" PRId64 " of %" PRId64 " nodes verified, %s ago",
			   "Coverage:", audited,
			   audited + (int64_t)json_integer_value(
					     json_get_path(coverage, "nodes.unverified")),
			   age);
	else
		print_labelled("Coverage:", "the controller has not been read yet");
	if (all_subjects)
		print_line("%-10s %" PRIu64 " of %" PRIu64 " licences, associations and QOS", "",
			   subjects, all_subjects);
	for (size_t i = 0; i < MIN(json_array_size(reasons), 2); i++)
		print_line("%-10s %" PRId64 " nodes not verified: %s", "",
			   json_get_number(json_array_get(reasons, i), "count"),
			   json_get_text(json_array_get(reasons, i), "explanation"));
	if (last)
		print_slurmd_coverage("           ", json_object_get(coverage, "slurmds"));
}

/* An edit that stays on disk is loaded by the next restart, planned or not. */
static void print_files(const json_t *status)
{
	const json_t *files = json_object_get(status, "files");
	const json_t *edited = json_object_get(files, "edited");
	const char *verdict = json_get_text(files, "verdict");
	g_autofree char *age = word_duration(
		MAX(json_get_number(status, "time") - json_get_number(files, "verdict_time"), 0));
	g_autoptr(GString) names = g_string_new(NULL);

	for (size_t i = 0; word_list_next(names, i, json_array_size(edited), FILES_SHOWN); i++)
		g_string_append(names, json_string_value(json_array_get(edited, i)));
	if (!names->len)
		return;
	print_toned_line(TONE_WARNING, "%-10s %s, changed after slurmctld loaded its files",
			 "Edited:", names->str);
	if (verdict)
		print_line("%-10s a rehearsal said %s ago: %s", "", age, verdict);
	else
		print_line("%-10s the next restart loads this edit; try it first with: sledger "
			   "preflight",
			   "");
}

static void print_health(const json_t *status)
{
	const json_t *daemon = json_object_get(status, "daemon");
	const json_t *blind = json_object_get(status, "blind");
	g_autofree char *up =
		word_duration(json_get_number(status, "time") - json_get_number(daemon, "started"));
	g_autoptr(GString) line = g_string_new(NULL);

	g_string_printf(line, "up %s, Repair=%s", up,
			json_string_value(json_get_path(daemon, "repair.mode")));
	if (json_is_true(json_get_path(daemon, "repair.paused")))
		g_string_append(line, " (paused)");
	if (json_is_string(json_get_path(daemon, "repair.stopped")))
		g_string_append(line, " (stopped)");
	if (!json_get_flag(daemon, "follows_log"))
		g_string_append(line, ", not following slurmctld's log");
	if (!json_get_flag(daemon, "reloaded"))
		g_string_append(line, ", last reload refused");
	append_count(line, json_get_amount(daemon, "undelivered_alerts"), "undelivered alert");
	append_count(line, json_array_size(json_object_get(daemon, "silences")), "silence");
	print_labelled("sledgerd:", line->str);
	FOR_EACH_JSON (item, blind)
		print_toned_line(TONE_CRITICAL, "%-10s %" PRId64 ": %s",
				 "Blind:", json_get_number(item, "id"),
				 json_get_text(item, "detail"));
}

static void print_next(const json_t *status)
{
	const json_t *incident = json_array_get(json_object_get(status, "incidents"), 0);
	const json_t *blind = json_array_get(json_object_get(status, "blind"), 0);

	if (outcome_of_finding(incident) == OUTCOME_OK)
		incident = NULL;
	if (incident || blind)
		print_line("%-10s sledger explain %" PRId64,
			   "Next:", json_get_number(incident ? incident : blind, "id"));
	else if (json_get_number(json_object_get(status, "drains"), "node_count"))
		print_labelled("Next:", "sledger drains");
	else if (json_is_true(json_get_path(status, "files.critical")))
		print_labelled("Next:", "mend or undo the edit, then run: sledger preflight");
	else if (!has_value(status, "verdict", "ok") &&
		 !json_array_size(json_object_get(status, "hazards")))
		print_labelled("Next:", "sledger doctor");
	if (json_array_size(json_object_get(status, "hazards"))) {
		print_labelled("Careful:",
			       "each HAZARD is harm that a reconfigure or restart could do now");
		print_labelled("", "reconfigure only with: sledger guard -- scontrol reconfigure");
	}
}

static void print_hopeless_jobs(const json_t *status)
{
	const json_t *hopeless = json_object_get(status, "never_start");
	const json_t *ids = json_object_get(hopeless, "jobs");
	const uint32_t count = json_get_u32(hopeless, "count");
	g_autoptr(GString) list = g_string_new(NULL);

	FOR_EACH_JSON (id, ids)
		g_string_append_printf(list, "%s%" JSON_INTEGER_FORMAT, list->len ? ", " : "",
				       json_integer_value(id));
	if (count)
		print_line("%-10s %s%u waiting job%s can never start (%s%s); 'sledger explain job "
			   "ID' tells why",
			   "Queue:", json_get_flag(hopeless, "complete") ? "" : "at least ", count,
			   count == 1 ? "" : "s", count > json_array_size(ids) ? "such as " : "",
			   list->str);
}

static void print_status(const struct invocation *invocation, const json_t *answer)
{
	const json_t *status = json_object_get(answer, "status");

	print_verdict(status);
	if (invocation->options.oneliner || invocation->options.quiet)
		return;
	print_incidents(status);
	print_hazards(status);
	print_line("%s", "");
	print_losses(status);
	print_nodes_out_of_service(status);
	print_hopeless_jobs(status);
	print_coverage(status);
	print_files(status);
	print_health(status);
	print_next(status);
}

enum outcome command_status(const struct invocation *invocation)
{
	const bool all = invocation->options.all || invocation->options.json;

	return ask_and_print(
		invocation,
		json_pack("{ss si}", "command", "status", "limit", all ? 0 : INCIDENTS_SHOWN),
		print_status);
}
