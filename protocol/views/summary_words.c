#include "protocol/views/summary_words.h"

#include <inttypes.h>
#include <string.h>

#include "protocol/text/time_text.h"
#include "state/base/names.h"
#include "state/base/words.h"
#include "state/summary/summary.h"

enum {
	USERS_NAMED = 8,
	MB_IN_A_GB = 1024,
};

char *word_length_of_time(int64_t seconds)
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

char *word_summary_window(const json_t *summary)
{
	g_autofree char *since = time_text_format(MAX(json_get_number(summary, "since"), 1));
	g_autofree char *until = time_text_format(json_get_number(summary, "until"));

	return g_strdup_printf("From %s to %s", since, until);
}

char *word_summary_verdict(const json_t *summary)
{
	g_autofree char *seen = word_length_of_time(json_get_number(summary, "seen_seconds"));
	const int64_t incidents = json_get_number(summary, "incidents");

	if (incidents)
		return g_strdup_printf("%" PRId64 " incident%s, %" PRId64 " still open at the end",
				       incidents, incidents == 1 ? "" : "s",
				       json_get_number(summary, "open"));
	if (!json_get_number(summary, "seen_seconds"))
		return g_strdup("Nothing is known: sledger was not watching during this time");
	if (json_get_number(summary, "not_seen_seconds"))
		return g_strdup_printf("No incidents in the %s that sledger was watching", seen);
	return g_strdup("No incidents");
}

char *word_summary_unit(const char *resource)
{
	static const char *const known[][2] = {
		{"mem", "GB of memory"}, {"cpu", "CPUs"}, {"gres/gpu", "GPUs"}};

	for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
		if (strcmp(resource, known[i][0]) == 0)
			return g_strdup(known[i][1]);
	if (g_str_has_prefix(resource, "license/"))
		return g_strconcat(resource + strlen("license/"), " licences", NULL);
	return g_strdup(resource);
}

double summary_in_unit(const char *resource, double amount)
{
	return strcmp(resource, "mem") == 0 ? amount / MB_IN_A_GB : amount;
}

char *word_summary_hours(const json_t *row, const char *loss)
{
	const double hours = summary_in_unit(json_get_text(row, "resource"),
					     json_number_value(json_object_get(row, loss)));

	if (hours <= 0)
		return g_strdup("-");
	return hours < 0.01 ? g_strdup("<0.01")
			    : g_strdup_printf("%.*f", hours < 100 ? 2 : 0, hours);
}

/* Whether any resource has hours of that loss, in all or under the key `part`. */
static bool has_hours(const json_t *summary, const char *part, enum loss loss)
{
	const json_t *rows = json_object_get(summary, "hours");

	FOR_EACH_JSON (row, rows)
		if (json_number_value(json_object_get(part ? json_object_get(row, part) : row,
						      loss_names[loss])) > 0)
			return true;
	return false;
}

GPtrArray *word_summary_hour_notes(const json_t *summary)
{
	static const char *const meanings[LOSSES] = {
		[LOSS_LOST] = "Lost: it did no work, and Slurm could not give it to a job.",
		[LOSS_UNDERCOUNTED] =
			"Undercounted: jobs were using it, but Slurm believed that it was free.",
		[LOSS_OVERSUBSCRIBED] =
			"Oversubscribed: Slurm gave it out twice, or gave out more than there is."};
	GPtrArray *notes = g_ptr_array_new();
	bool includes_unseen = false;

	if (json_array_size(json_object_get(summary, "hours")))
		g_ptr_array_add(notes, (void *)"Each figure is an amount times the hours it "
					       "lasted: 2 GPUs for 3 hours count as 6.");
	for (enum loss loss = LOSS_LOST; loss < LOSSES; loss++) {
		if (has_hours(summary, NULL, loss))
			g_ptr_array_add(notes, (void *)meanings[loss]);
		includes_unseen |= has_hours(summary, "while_not_seen", loss);
	}
	if (includes_unseen)
		g_ptr_array_add(notes, (void *)"A fault that lasted through a time when sledger "
					       "was not watching counts for that time too.");
	if (json_get_flag(summary, "approximate"))
		g_ptr_array_add(notes, (void *)"The figures are approximate: an earlier release of "
					       "sledger did not store every amount.");
	return notes;
}

/* Takes over the text. */
static void add_fact(json_t *facts, const char *label, char *text)
{
	json_array_append_new(facts, json_pack("[so]", label, json_text(text)));
	g_free(text);
}

static void append_users(GString *text, const json_t *names, const char *fate, bool all)
{
	const size_t count = json_array_size(names);
	const size_t named = all ? count : MIN(count, USERS_NAMED);

	g_string_append(text, count ? "; jobs of " : "");
	for (size_t i = 0; word_list_next(text, i, count, named); i++)
		g_string_append(text, json_string_value(json_array_get(names, i)));
	if (count > named)
		g_string_append(text, " (-d names all)");
	g_string_append(text, count ? fate : "");
}

static char *word_users(const json_t *users, bool all)
{
	g_autoptr(GString) text = g_string_new(NULL);
	const bool complete = json_get_flag(users, "complete");

	append_users(text, json_object_get(users, "at_risk"), " were at risk as they ran", all);
	append_users(text, json_object_get(users, "waiting"), " were kept waiting", all);
	if (!complete && !text->len)
		return g_strdup("not known; an earlier release of sledger did not store them");
	return g_strdup_printf("%s%" PRId64 " in all%s", complete ? "" : "at least ",
			       json_get_number(users, "count"), text->str);
}

/* `span` says what was timed. */
static char *word_delay(const json_t *delay, const char *span, const char *otherwise)
{
	g_autofree char *median = word_length_of_time(json_get_number(delay, "median_seconds"));
	g_autofree char *longest = word_length_of_time(json_get_number(delay, "longest_seconds"));
	const int64_t count = json_get_number(delay, "incidents");

	if (count > 1)
		return g_strdup_printf("median %s, longest %s (%" PRId64 " incidents), %s", median,
				       longest, count, span);
	return count ? g_strconcat(median, " (1 incident), ", span, NULL) : g_strdup(otherwise);
}

static char *word_repairs(const json_t *repairs)
{
	static const char *const actions[ACTION_COUNT] = {
		[ACTION_REBUILD] = "having Slurm rebuild its counters",
		[ACTION_DRAIN] = "draining a node",
		[ACTION_LIFT] = "putting a node back in service",
		[ACTION_POWER_DOWN] = "powering a lost node down again"};
	static const char *const outcomes[REPAIR_OUTCOMES] = {
		[REPAIR_DONE] = "done",
		[REPAIR_CURED] = "of those cured the fault",
		[REPAIR_NO_HELP] = "did not help",
		[REPAIR_NEW_FINDING] = "caused a new fault",
		[REPAIR_UNCONFIRMED] = "with an unconfirmed result",
		[REPAIR_WITHHELD] = "held back",
		[REPAIR_REHEARSED] = "only planned (dry run)",
		[REPAIR_FAILED] = "failed",
		[REPAIR_ABANDONED] = "given up",
		[REPAIR_FORETOLD] = "caused a fault that was foretold"};
	GString *text = g_string_new(NULL);
	int last = -1;

	FOR_EACH_JSON (row, repairs) {
		const int action = NAME_INDEX(repair_action_names, json_get_text(row, "action"));
		const int outcome = NAME_INDEX(repair_outcome_names, json_get_text(row, "event"));

		if (action < 0 || outcome < 0 || !actions[action] || !outcomes[outcome])
			continue;
		if (action == last)
			g_string_append(text, ", ");
		else
			g_string_append_printf(text, "%s%s: ", text->len ? "; " : "",
					       actions[action]);
		g_string_append_printf(text, "%" PRId64 " %s", json_get_number(row, "count"),
				       outcomes[outcome]);
		last = action;
	}
	return g_string_free(text->len ? text : g_string_assign(text, "none"), FALSE);
}

static void add_unseen(json_t *facts, const json_t *summary)
{
	const int64_t since = json_get_number(summary, "since");
	const int64_t begin = json_get_number(summary, "records_since");
	const int64_t not_running = json_get_number(summary, "not_running_seconds");
	const int64_t unrecorded = begin ? CLAMP(begin - since, 0, not_running) : not_running;
	const struct {
		int64_t seconds;
		const char *why;
	} parts[] = {{unrecorded, " before sledger's records begin"},
		     {not_running - unrecorded, " while sledgerd was not running"},
		     {json_get_number(summary, "blind_seconds"),
		      " while sledgerd could not read Slurm"}};
	const char *label = "Not watched";

	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		g_autofree char *length = word_length_of_time(parts[i].seconds);
		if (!parts[i].seconds)
			continue;
		add_fact(facts, label, g_strconcat(length, parts[i].why, NULL));
		label = "";
	}
	if (*label)
		add_fact(facts, label, g_strdup("sledger was watching all of this time"));
}

json_t *word_summary_facts(const json_t *summary, bool all_users)
{
	const int64_t trimmed_before = json_get_number(summary, "trimmed_before");
	g_autofree char *trimmed = time_text_format(trimmed_before);
	json_t *facts = json_array();

	if (json_get_number(summary, "incidents")) {
		add_fact(facts, "Users affected",
			 word_users(json_object_get(summary, "users"), all_users));
		add_fact(facts, "Time to detect",
			 word_delay(json_object_get(summary, "time_to_detect"),
				    "from the fault until its report", "not known"));
		add_fact(facts, "Time to cure",
			 word_delay(json_object_get(summary, "time_to_cure"),
				    "from the report until the end",
				    "nothing was cured in this time"));
	}
	add_fact(facts, "Repairs", word_repairs(json_object_get(summary, "repairs")));
	add_unseen(facts, summary);
	if (trimmed_before)
		add_fact(facts, "Not kept",
			 g_strdup_printf("records from before %s have been deleted, so the figures "
					 "can be too low",
					 trimmed));
	return facts;
}

char *word_summary_changes(const json_t *summary, size_t shown)
{
	const json_t *changes = json_object_get(summary, "changes");
	GString *text = g_string_new(NULL);
	uint64_t total = 0;

	for (enum change_outcome outcome = 0; outcome < CHANGE_OUTCOMES; outcome++) {
		const uint64_t count = json_get_amount(changes, change_outcome_names[outcome]);

		if (count)
			g_string_append_printf(text, "%s%" PRIu64 " %s", total ? ", " : "", count,
					       outcome == CHANGE_UNKNOWN
						       ? "with an unknown result"
						       : change_outcome_names[outcome]);
		total += count;
	}
	if (total > shown)
		g_string_append_printf(text, "; the last %zu are listed", shown);
	return g_string_free(text, !total);
}
