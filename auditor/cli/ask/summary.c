/* sledger summary: what wrong counters and stuck jobs have cost in a window of time. */
#include <inttypes.h>

#include "auditor/cli/frame/client.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/page.h"
#include "auditor/cli/frame/table.h"
#include "auditor/common/clock.h"
#include "auditor/common/stored_summary.h"
#include "protocol/report/report.h"
#include "protocol/text/time_text.h"
#include "protocol/views/summary_words.h"
#include "state/base/error.h"
#include "state/summary/impact.h"

#define DEFAULT_SINCE "now-7days"

enum {
	CHANGES_SHOWN = 10
};

static void print_verdict(const json_t *summary)
{
	g_autofree char *window = word_summary_window(summary);
	g_autofree char *verdict = word_summary_verdict(summary);
	enum tone tone = TONE_PLAIN;

	if (!json_get_number(summary, "incidents") && !json_get_number(summary, "seen_seconds"))
		tone = TONE_WARNING;
	else if (!json_get_number(summary, "incidents") &&
		 !json_get_number(summary, "not_seen_seconds"))
		tone = TONE_GOOD;
	print_line("%s", window);
	print_toned_line(tone, "%s", verdict);
}

static void print_causes(const json_t *causes)
{
	struct table *table = table_create("CAUSE DEFECT >INCIDENTS >CRITICAL >OPEN LATEST ~NODES");

	if (json_array_size(causes))
		print_line("%s", "");
	FOR_EACH_JSON (row, causes) {
		table_add_row(table, TONE_PLAIN);
		table_add_cell(table, "%s", json_get_text(row, "cause"));
		table_add_cell(table, "%s",
			       json_get_text(row, "defect") ? json_get_text(row, "defect") : "-");
		table_add_cell(table, "%" PRId64, json_get_number(row, "incidents"));
		table_add_cell(table, "%" PRId64, json_get_number(row, "critical"));
		table_add_cell(table, "%" PRId64, json_get_number(row, "open"));
		table_add_cell(table, "%" PRId64, json_get_number(row, "latest"));
		table_add_cell(table, "%s",
			       json_get_text(row, "nodes") ? json_get_text(row, "nodes") : "-");
	}
	table_finish(table);
	if (json_array_size(causes))
		print_line("LATEST is the last such incident. 'sledger explain ID' tells what "
			   "happened in it.");
}

static void print_hours(const json_t *summary)
{
	const json_t *rows = json_object_get(summary, "hours");
	struct table *table = table_create("HOURS >LOST >UNDERCOUNTED >OVERSUBSCRIBED");
	g_autoptr(GPtrArray) notes = word_summary_hour_notes(summary);

	if (json_array_size(rows))
		print_line("%s", "");
	FOR_EACH_JSON (row, rows) {
		g_autofree char *unit = word_summary_unit(json_get_text(row, "resource"));
		table_add_row(table, TONE_PLAIN);
		table_add_cell(table, "%s", unit);
		for (enum loss loss = LOSS_LOST; loss < LOSSES; loss++) {
			g_autofree char *hours = word_summary_hours(row, loss_names[loss]);
			table_add_cell(table, "%s", hours);
		}
	}
	table_finish(table);
	FOR_EACH_POINTER (const char, note, notes)
		print_line("%s", note);
}

static void print_facts(const json_t *summary, bool details)
{
	g_autoptr(json_t) facts = word_summary_facts(summary, details);

	print_line("%s", "");
	FOR_EACH_JSON (fact, facts) {
		const char *name = json_string_value(json_array_get(fact, 0));
		g_autofree char *label = g_strconcat(name, *name ? ":" : "", NULL);

		print_line("%-17s%s", label, json_string_value(json_array_get(fact, 1)));
	}
}

static void print_changes(const json_t *summary, bool details)
{
	const json_t *changes = json_get_path(summary, "changes.latest");
	const size_t count = json_array_size(changes);
	const size_t shown = details ? count : MIN(count, CHANGES_SHOWN);
	g_autofree char *counts = word_summary_changes(summary, shown);

	if (!counts)
		return;
	print_line("%s", "");
	print_line("Changes through 'sledger guard': %s%s", counts,
		   shown < count ? " (-d lists more)" : "");
	for (size_t i = count - shown; i < count; i++) {
		const json_t *change = json_array_get(changes, i);
		g_autofree char *line = format_fields(
			change, "Time=@time Outcome=outcome User=?user Command=command");

		print_line("%s", line);
		if (json_get_text(change, "message"))
			print_line("   %s", json_get_text(change, "message"));
	}
}

static void print_summary(const struct invocation *invocation, const json_t *summary)
{
	print_verdict(summary);
	print_causes(json_object_get(summary, "causes"));
	print_hours(summary);
	print_facts(summary, invocation->options.details);
	print_changes(summary, invocation->options.details);
}

static json_t *fetch(const struct config *config, struct time_window window, GError **error)
{
	g_autoptr(json_t) request =
		json_pack("{ss sI sI}", "command", "summary", "since", (json_int_t)window.since,
			  "until", (json_int_t)window.until);
	g_autoptr(GError) unreachable = NULL;
	struct client *client = client_open(config, request, &unreachable);

	if (client) {
		json_t *answer = client_receive(client, CLIENT_PATIENCE_MS, error);
		client_close(client);
		return answer;
	}
	g_autofree char *path = config_journal_path(config);
	json_t *answer = stored_summary(
		path, (struct span){window.since, window.until ? window.until : INT64_MAX},
		moment_seconds(clock_now()), error);
	g_prefix_error(error, "%s; and %s: ", unreachable->message, path);
	return answer;
}

static bool parse_window(const struct options *options, struct time_window *window, GError **error)
{
	const int64_t now = moment_seconds(clock_now());

	if (options->until && !options->since)
		return fail(error, "-E needs -S, as in 'sledger summary -S yesterday -E today'");
	if (!time_window_parse(options->since ? options->since : DEFAULT_SINCE, options->until, now,
			       window, error))
		return false;
	if (options->until && window->until <= 0)
		return fail(error, "the window ends before 1970");
	window->since = MAX(window->since, 0);
	return window->since <= now || fail(error, "the window begins in the future");
}

enum outcome command_summary(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	struct time_window window = {0};
	g_autoptr(json_t) answer = parse_window(&invocation->options, &window, &error)
					   ? fetch(invocation->config, window, &error)
					   : NULL;

	if (!answer)
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	if (invocation->options.output) {
		g_autoptr(json_t) report = report_of_summary(json_object_get(answer, "summary"));

		return page_write(invocation, report);
	}
	if (invocation->options.json)
		print_json(invocation, answer);
	else
		print_summary(invocation, json_object_get(answer, "summary"));
	return OUTCOME_OK;
}
