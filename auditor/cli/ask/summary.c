/* sledger summary: what wrong counters have cost in a window of time. */
#include <inttypes.h>
#include <string.h>

#include "auditor/cli/frame/client.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/table.h"
#include "auditor/common/clock.h"
#include "auditor/common/stored_summary.h"
#include "protocol/text/time_text.h"
#include "state/base/error.h"
#include "state/base/words.h"
#include "state/summary/impact.h"

#define DEFAULT_SINCE "now-7days"

enum {
	USERS_NAMED = 8,
	MB_IN_A_GB = 1024,
};

/* Its two largest units: "3 h 12 min". */
static char *length_text(int64_t seconds)
{
	static const struct {
		const char *name;
		int64_t seconds;
	} units[] = {{"d", 86400}, {"h", 3600}, {"min", 60}, {"s", 1}};
	GString *text = g_string_new(NULL);
	size_t i = 0;

	while (i + 1 < G_N_ELEMENTS(units) && seconds < units[i].seconds)
		i++;
	g_string_printf(text, "%" PRId64 " %s", seconds / units[i].seconds, units[i].name);
	seconds %= units[i].seconds;
	if (i + 1 < G_N_ELEMENTS(units) && seconds >= units[i + 1].seconds)
		g_string_append_printf(text, " %" PRId64 " %s", seconds / units[i + 1].seconds,
				       units[i + 1].name);
	return g_string_free(text, FALSE);
}

static const char *plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

static void print_verdict(const json_t *summary)
{
	g_autofree char *since = time_text_format(MAX(json_get_number(summary, "since"), 1));
	g_autofree char *until = time_text_format(json_get_number(summary, "until"));
	g_autofree char *seen = length_text(json_get_number(summary, "seen_seconds"));
	const int64_t incidents = json_get_number(summary, "incidents");

	print_line("From %s to %s", since, until);
	if (incidents)
		print_line("%" PRId64 " incident%s, %" PRId64 " still open at the end", incidents,
			   plural(incidents), json_get_number(summary, "open"));
	else if (!json_get_number(summary, "seen_seconds"))
		print_toned_line(TONE_WARNING, "Nothing is known: sledger saw none of this time");
	else if (json_get_number(summary, "not_seen_seconds"))
		print_line("No incidents in the %s that sledger saw", seen);
	else
		print_toned_line(TONE_GOOD, "No incidents");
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
}

static char *unit_of(const char *resource)
{
	static const char *const known[][2] = {
		{"mem", "Memory, GB"}, {"cpu", "CPU"}, {"gres/gpu", "GPU"}};

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		if (strcmp(resource, known[i][0]) == 0)
			return g_strdup(known[i][1]);
	return g_strdup(resource);
}

static void add_hours(struct table *table, double hours)
{
	if (hours <= 0)
		table_add_cell(table, "-");
	else if (hours < 0.01)
		table_add_cell(table, "<0.01");
	else
		table_add_cell(table, "%.*f", hours < 100 ? 2 : 0, hours);
}

static void print_hours(const json_t *summary)
{
	const json_t *rows = json_object_get(summary, "hours");
	struct table *table = table_create("HOURS >LOST >UNDERCOUNTED >OVERSUBSCRIBED");
	bool inferred = false;

	if (json_array_size(rows))
		print_line("%s", "");
	FOR_EACH_JSON (row, rows) {
		const char *resource = json_get_text(row, "resource");
		g_autofree char *unit = unit_of(resource);
		table_add_row(table, TONE_PLAIN);
		table_add_cell(table, "%s", unit);
		for (enum loss loss = LOSS_LOST; loss < LOSSES; loss++) {
			add_hours(table, json_number_value(json_object_get(row, loss_names[loss])) /
						 (strcmp(resource, "mem") == 0 ? MB_IN_A_GB : 1));
			inferred |= json_number_value(
					    json_object_get(json_object_get(row, "while_not_seen"),
							    loss_names[loss])) > 0;
		}
	}
	table_finish(table);
	if (json_array_size(rows))
		print_line("Lost: no job could have it. Undercounted: in use, but Slurm took it "
			   "for free.");
	if (inferred)
		print_line(
			"Time not seen is included where a fault was there both before and after.");
	if (json_get_flag(summary, "approximate"))
		print_line("These are approximate: an earlier release did not store every amount.");
}

static void append_users(GString *text, const char *what, const json_t *names, bool all)
{
	const size_t count = json_array_size(names);
	const size_t named = all ? count : MIN(count, USERS_NAMED);

	g_string_append(text, count ? what : "");
	for (size_t i = 0; word_list_next(text, i, count, named); i++)
		g_string_append(text, json_string_value(json_array_get(names, i)));
	if (count > named)
		g_string_append(text, " (-d names all)");
}

static void print_users(const json_t *users, bool all)
{
	g_autoptr(GString) text = g_string_new(NULL);

	append_users(text, "; jobs at risk: ", json_object_get(users, "at_risk"), all);
	append_users(text, "; kept waiting: ", json_object_get(users, "waiting"), all);
	if (json_get_flag(users, "complete") || text->len)
		print_line("Users affected:  %s%" PRId64 "%s",
			   json_get_flag(users, "complete") ? "" : "at least ",
			   json_get_number(users, "count"), text->str);
	else
		print_line("Users affected:  not known; an earlier release did not store them");
}

static void print_delay(const char *label, const json_t *delay, const char *otherwise)
{
	g_autofree char *median = length_text(json_get_number(delay, "median_seconds"));
	g_autofree char *longest = length_text(json_get_number(delay, "longest_seconds"));
	const int64_t count = json_get_number(delay, "incidents");

	if (count > 1)
		print_line("%s%s at the median and %s at most, in %" PRId64 " incidents", label,
			   median, longest, count);
	else if (count)
		print_line("%s%s, in 1 incident", label, median);
	else
		print_line("%s%s", label, otherwise);
}

static void print_repairs(const json_t *repairs)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const char *last = NULL;

	FOR_EACH_JSON (row, repairs) {
		const char *action = json_get_text(row, "action");
		if (g_strcmp0(action, "leave") == 0) /* that is no repair */
			continue;
		if (g_strcmp0(action, last) == 0)
			g_string_append(text, ", ");
		else
			g_string_append_printf(text, "%s%s: ", last ? "; " : "", action);
		g_string_append_printf(text, "%" PRId64 " %s", json_get_number(row, "count"),
				       json_get_text(row, "event"));
		last = action;
	}
	print_line("Repairs:         %s", last ? g_strdelimit(text->str, "_", ' ') : "none");
}

static void print_unseen(const json_t *summary)
{
	const int64_t since = json_get_number(summary, "since");
	const int64_t begin = json_get_number(summary, "records_since");
	const int64_t not_running = json_get_number(summary, "not_running_seconds");
	const int64_t unrecorded = begin ? CLAMP(begin - since, 0, not_running) : not_running;
	const struct {
		int64_t seconds;
		const char *why;
	} parts[] = {{unrecorded, "before the journal's records begin"},
		     {not_running - unrecorded, "while sledgerd was not running"},
		     {json_get_number(summary, "blind_seconds"), "while it could not read Slurm"}};
	const char *label = "Not seen:";

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		g_autofree char *length = length_text(parts[i].seconds);
		if (!parts[i].seconds)
			continue;
		print_line("%-17s%s %s", label, length, parts[i].why);
		label = "";
	}
	if (*label)
		print_line("%-17snone of this time", label);
}

static void print_trimmed(const json_t *summary)
{
	const int64_t before = json_get_number(summary, "trimmed_before");
	g_autofree char *time = time_text_format(before);

	if (before)
		print_line(
			"%-17sall before %s has been removed, so the figures above can be too low",
			"Not kept:", time);
}

static void print_summary(const struct invocation *invocation, const json_t *summary)
{
	print_verdict(summary);
	print_causes(json_object_get(summary, "causes"));
	print_hours(summary);
	print_line("%s", "");
	if (json_get_number(summary, "incidents")) {
		print_users(json_object_get(summary, "users"), invocation->options.details);
		print_delay("Time to detect:  ", json_object_get(summary, "time_to_detect"),
			    "not known");
		print_delay("Time to cure:    ", json_object_get(summary, "time_to_cure"),
			    "nothing was cured in this time");
	}
	print_repairs(json_object_get(summary, "repairs"));
	print_unseen(summary);
	print_trimmed(summary);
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
	if (invocation->options.json)
		print_json(invocation, answer);
	else
		print_summary(invocation, json_object_get(answer, "summary"));
	return OUTCOME_OK;
}
