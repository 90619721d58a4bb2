#include "protocol/export/mail.h"

#include <inttypes.h>
#include <string.h>

#include "protocol/text/safe_text.h"
#include "protocol/text/time_text.h"
#include "state/base/names.h"
#include "state/base/words.h"
#include "state/defects/cause.h"

enum {
	SUBJECT_LIMIT = 160,
	ADDRESSES_LIMIT = 900, /* a line of a mail has at most 998 bytes */
	WIDTH = 76,
	WORD_LIMIT = 400,
	LINES_LISTED = 20,
};

#define ADDRESS_SIGNS "@._+-=%/"

bool mail_addresses_are_usable(const char *text)
{
	g_auto(GStrv) addresses = g_strsplit(text, ",", -1);

	for (size_t i = 0; addresses[i]; i++) {
		if (!g_ascii_isalnum(*addresses[i]) && *addresses[i] != '_')
			return false;
		for (const char *at = addresses[i]; *at; at++)
			if (!g_ascii_isalnum(*at) && !strchr(ADDRESS_SIGNS, *at))
				return false;
	}
	return *text && strlen(text) <= ADDRESSES_LIMIT;
}

static const char *text_of(const json_t *object, const char *path)
{
	const char *text = json_string_value(json_get_path(object, path));

	return text ? text : "";
}

static bool is_event(const json_t *alert, const char *event)
{
	return strcmp(text_of(alert, "event"), event) == 0;
}

static bool tells_of_drain(const json_t *alert)
{
	return strcmp(text_of(alert, "action.action"), "drain") == 0 &&
	       strcmp(text_of(alert, "action.event"), "done") == 0;
}

static const char *headline_of(const json_t *alert)
{
	if (is_event(alert, "repair"))
		return text_of(alert, "repair");
	return text_of(alert, json_object_get(alert, "incident_summary")
				      ? "incident_summary.headline"
				      : "detail");
}

static const char *tag_of(const json_t *alert)
{
	static const char *const tags[][2] = {{"closed", "Resolved"},
					      {"repair", "Repair"},
					      {"reminder", "Reminder"},
					      {"escalated", "Now CRITICAL"},
					      {"test", "Test"}};

	for (size_t i = 0; i < G_N_ELEMENTS(tags); i++)
		if (is_event(alert, tags[i][0]))
			return tags[i][1];
	return strcmp(text_of(alert, "severity"), "critical") == 0 ? "CRITICAL" : "Warning";
}

/* Printable ASCII only. "=?" would begin an encoded word, which can stand for any bytes. */
static char *subject_of(const json_t *alert)
{
	const int64_t alike = json_integer_value(json_get_path(alert, "folded.count"));
	g_autofree char *crowd =
		alike ? g_strdup_printf("%" PRId64 " like this: ", alike) : g_strdup("");
	g_autofree char *whole = g_strdup_printf("[sledger %s] %s: %s%s", text_of(alert, "cluster"),
						 tag_of(alert), crowd, headline_of(alert));
	char *subject = g_strndup(whole, SUBJECT_LIMIT);

	for (char *at = subject; *at; at++)
		if (!g_ascii_isprint(*at) || (*at == '?' && at > subject && at[-1] == '='))
			*at = '_';
	if (strlen(whole) > SUBJECT_LIMIT)
		g_strlcpy(subject + SUBJECT_LIMIT - strlen("..."), "...", sizeof "...");
	return subject;
}

static void append_header(GString *mail, const json_t *alert, const char *to, const char *from)
{
	g_autofree char *subject = subject_of(alert);
	g_autofree char *cluster = g_strcanon(g_strndup(text_of(alert, "cluster"), WIDTH),
					      G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS, '-');

	if (from)
		g_string_append_printf(mail, "From: %s\n", from);
	g_string_append_printf(mail, "To: %s\nSubject: %s\n", to, subject);
	if (g_uuid_string_is_valid(text_of(alert, "message_id")))
		g_string_append_printf(mail, "Message-ID: <%s@%s-sledger.invalid>\n",
				       text_of(alert, "message_id"), cluster);
	/* Mail readers then show the mails of one incident as a thread. */
	if (json_get_amount(alert, "incident"))
		g_string_append_printf(mail, "References: <%" PRIu64 "@%s-sledger.invalid>\n",
				       json_get_amount(alert, "incident"), cluster);
	g_string_append(mail, "Auto-Submitted: auto-generated\nMIME-Version: 1.0\n"
			      "Content-Type: text/plain; charset=UTF-8\n"
			      "Content-Transfer-Encoding: 8bit\n\n");
}

/* Where a line that begins at `text` ends: at a space if it can, and never within a character. */
static size_t line_length(const char *text, size_t room)
{
	size_t length = strnlen(text, room + 1);

	if (length <= room)
		return length;
	while (length && text[length - 1] != ' ')
		length--;
	if (length)
		return length - 1;
	length = MIN(strcspn(text, " "), WORD_LIMIT);
	return text[length] ? (size_t)(g_utf8_find_prev_char(text, text + length + 1) - text)
			    : length;
}

/* Further lines are indented as far as the label reaches. Nothing is written for an empty text. */
static void G_GNUC_PRINTF(3, 4)
	append_wrapped(GString *mail, const char *label, const char *format, ...)
{
	const int indent = (int)strlen(label);
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *raw = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *text = safe_text(raw);
	for (const char *at = g_strchug(text); *at; at += strspn(at, " ")) {
		const size_t length = line_length(at, (size_t)(WIDTH - indent));
		g_string_append_printf(mail, "%*s%.*s\n", indent, at == text ? label : "",
				       (int)length, at);
		at += length;
	}
}

static void append_time(GString *mail, const char *label, int64_t seconds)
{
	g_autofree char *time = seconds ? time_text_format(seconds) : NULL;

	if (time)
		append_wrapped(mail, label, "%s", time);
}

/* "5_4 (alice, physics)", as far as the alert tells. */
static void append_job(GString *text, const json_t *alert, int64_t job)
{
	const json_t *details = json_object_get(alert, "job_details");
	const json_t *known = NULL;

	for (size_t i = 0; i < json_array_size(details) && !known; i++)
		if (json_get_number(json_array_get(details, i), "job") == job)
			known = json_array_get(details, i);
	if (*text_of(known, "slurm_id"))
		g_string_append(text, text_of(known, "slurm_id"));
	else
		g_string_append_printf(text, "%" PRId64, job);
	if (*text_of(known, "user"))
		g_string_append_printf(text, " (%s%s%s)", text_of(known, "user"),
				       *text_of(known, "account") ? ", " : "",
				       text_of(known, "account"));
}

static void append_jobs(GString *mail, const char *label, const json_t *alert, const char *key)
{
	const json_t *jobs = json_object_get(alert, key);
	const size_t count = json_array_size(jobs);
	g_autoptr(GString) text = g_string_new(count == 1 ? "job " : "jobs ");

	for (size_t i = 0; word_list_next(text, i, count, LINES_LISTED); i++)
		append_job(text, alert, json_integer_value(json_array_get(jobs, i)));
	if (count)
		append_wrapped(mail, label, "%s", text->str);
}

static void append_cause(GString *mail, const json_t *alert)
{
	const int known = NAME_INDEX(cause_names, text_of(alert, "cause"));
	const enum cause cause = known < 0 ? CAUSE_UNKNOWN : (enum cause)known;
	const bool of_many = json_integer_value(json_get_path(alert, "incident_summary.count")) > 1;
	const bool of_usage = g_str_has_prefix(text_of(alert, "kind"), "usage_");
	const int64_t culprit = json_get_number(alert, "culprit");
	g_autoptr(GString) text = g_string_new(NULL);

	if (cause == CAUSE_UNKNOWN)
		return;
	if (culprit) {
		/* One rebuild can hit many jobs, of which the alert names one. */
		g_string_append(text,
				of_many && cause_is_rebuild(cause) ? "for example, job " : "job ");
		append_job(text, alert, culprit);
		g_string_append_printf(text, " %s", cause_phrase(cause, of_usage));
	} else if (json_array_size(json_object_get(alert, "candidates"))) {
		g_string_printf(text, "a job %s", cause_phrase(cause, of_usage));
	} else {
		g_strdelimit(g_string_assign(text, cause_names[cause])->str, "_", ' ');
	}
	if (*text_of(alert, "defect"))
		g_string_append_printf(text, "; known Slurm bug %s", text_of(alert, "defect"));
	append_wrapped(mail, "Cause:     ", "%s", text->str);
}

static void append_facts(GString *mail, const json_t *alert)
{
	const json_t *whole = json_object_get(alert, "incident_summary");
	const json_t *crowd = json_object_get(alert, "folded");

	append_wrapped(mail, "Cluster:   ", "%s", text_of(alert, "cluster"));
	append_wrapped(mail, "Severity:  ", "%s", text_of(alert, "severity"));
	append_time(mail, "Since:     ", json_get_number(whole ? whole : alert, "first_seen"));
	append_time(mail, "Ended:     ", json_get_number(alert, "closed_at"));
	append_wrapped(mail, "Nodes:     ", "%s",
		       crowd || whole ? text_of(crowd ? crowd : whole, "nodes")
				      : text_of(alert, "node"));
	append_cause(mail, alert);
	if (strcmp(text_of(alert, "state"), "open") == 0) {
		append_jobs(mail, "At risk:   ", alert, "at_risk");
		append_jobs(mail, "Waiting:   ", alert, "waiting");
	}
	if (is_event(alert, "repair")) {
		append_wrapped(mail, "About:     ", "%s", text_of(alert, "detail"));
		append_wrapped(mail, "Asked by:  ", "%s", text_of(alert, "action.user"));
	} else {
		append_wrapped(mail, "Repair:    ", "%s", text_of(alert, "repair"));
	}
	append_wrapped(mail, "Outcome:   ", "%s", text_of(alert, "resolution"));
}

static void append_findings(GString *mail, const json_t *whole)
{
	const json_t *findings = json_object_get(whole, "findings");
	const size_t listed = MIN(json_array_size(findings), LINES_LISTED);
	const uint64_t open = json_get_amount(whole, "open");
	const uint64_t count = open ? open : json_get_amount(whole, "count");

	g_string_append_printf(mail, "\nWhat %s wrong:\n", open ? "is" : "was");
	for (size_t i = 0; i < listed; i++)
		append_wrapped(mail, "  - ", "%s", text_of(json_array_get(findings, i), "detail"));
	if (count > listed)
		append_wrapped(mail, "  ", "and %" PRIu64 " more", count - listed);
}

static void append_next_steps(GString *mail, const json_t *alert)
{
	const uint64_t id = json_get_amount(
		alert, json_object_get(alert, "incident_summary") ? "incident" : "id");

	g_string_append(mail, "\nWhat to do:\n");
	if (json_object_get(alert, "drains") || tells_of_drain(alert)) {
		g_string_append(
			mail, "  sledger drains     the nodes that sledger has drained, and why\n"
			      "  sledger repair     correct the counters and undrain the nodes\n");
	} else {
		g_string_append_printf(mail, "  sledger explain %" PRIu64 "\n", id);
		g_string_append_printf(mail, "  sledger ack %" PRIu64 " [NOTE]\n", id);
		if (strcmp(text_of(alert, "kind"), "blind") != 0)
			g_string_append_printf(mail, "  sledger silence %" PRIu64 " --for 2hours\n",
					       id);
	}
	append_wrapped(mail, "  Runbook: ", "%s", text_of(alert, "runbook"));
}

char *mail_compose(const json_t *alert, const char *to, const char *from)
{
	GString *mail = g_string_new(NULL);
	const json_t *whole = json_object_get(alert, "incident_summary");
	const int64_t alike = json_integer_value(json_get_path(alert, "folded.count"));

	append_header(mail, alert, to, from);
	append_wrapped(mail, "", "%s%s.", is_event(alert, "closed") ? "This is over: " : "",
		       headline_of(alert));
	if (alike)
		append_wrapped(mail, "", "It is one of %" PRId64 " like it.", alike);
	g_string_append_c(mail, '\n');
	append_facts(mail, alert);
	if (whole)
		append_findings(mail, whole);
	if (strcmp(text_of(alert, "state"), "open") == 0 && !is_event(alert, "test"))
		append_next_steps(mail, alert);
	return g_string_free(mail, FALSE);
}

char *mail_find_sendmail(void)
{
	/* Without a PATH, GLib would look in the current folder too. */
	char *path = g_getenv("PATH") ? g_find_program_in_path("sendmail") : NULL;

	/* An ordinary user's PATH lacks that folder. */
	return path ? path : g_find_program_in_path("/usr/sbin/sendmail");
}
