/* A kernel's log is evidence in two ways: by the kills that it names, which are read even from a
 * damaged log, and by those that it lacks, for which it must be whole. */
#include <inttypes.h>

#include "protocol/accounting/evidence_files.h"
#include "protocol/accounting/sacct_values.h"
#include "protocol/text/cursor.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/log_damage.h"
#include "protocol/text/log_frame.h"
#include "protocol/text/log_time.h"
#include "protocol/text/tidy.h"
#include "state/accounting/evidence.h"
#include "state/base/error.h"
#include "state/base/loops.h"

enum {
	HOST_LIMIT = 100000,
	GAP_LIMIT = 1000, /* past it the whole file is in doubt */
	MESSAGE_LIMIT = 4096,
};

/* Follows the OOM reports in the messages of one host's kernel.
 *
 * A whole report has "invoked oom-killer", the cgroup's usage, a line that names the victim's
 * cgroup, and "Killed process". Past ten in five seconds the kernel prints only the last. Any other
 * part of a report shows that lines were lost on the way, and counts as a kill in an unknown job.
 */

struct kernel_report {
	int64_t time;
	int64_t usage_bytes;
	bool open;
	bool invoked;
	bool has_usage;
	bool victim_named;
	bool needs_usage; /* a cgroup's limit was hit, not the node's */
};

struct kernel_reports {
	struct acct_evidence *evidence;
	const struct kernel_span *span;
	struct kernel_report current;
	bool lacked_lines; /* these two are of any report so far */
	bool was_cut;
};

enum {
	REPORT_SECONDS = 60 /* a slow console draws one out */
};

/* v1: /slurm[_NODE]/uid_U/job_J/step_S. v2: .../[NODE_]slurmstepd.scope/job_J or a SLUID/step_S.
 * Returns false for a cgroup that is not Slurm's. `node` points into the parts. */
static bool read_path(char *const *parts, struct oom_kill *kill)
{
	bool of_slurm = false;

	for (size_t i = 0; parts[i]; i++) {
		const char *part = parts[i];
		char *scope = strstr(parts[i], "_slurmstepd.scope");
		of_slurm |= strstr(part, "slurm") != NULL || begins(part, "job_");
		if (scope) {
			*scope = '\0';
			kill->node = part;
		} else if (skip(&part, "slurm_")) {
			kill->node = part;
		} else if (skip(&part, "job_")) {
			take_number(&part, &kill->job);
		} else if (skip(&part, "step_")) {
			kill->step = step_number_take(&part);
		} else if (of_slurm && !kill->job && !kill->sluid) {
			kill->sluid = sluid_read(part);
		}
	}
	return of_slurm;
}

static struct oom_kill bare_kill(const struct kernel_reports *reports, int64_t time)
{
	return (struct oom_kill){.span = reports->span, .time = time, .step = STEP_UNREADABLE};
}

static bool kernel_reports_end(struct kernel_reports *reports)
{
	const struct kernel_report report = reports->current;

	reports->current = (struct kernel_report){0};
	reports->lacked_lines |= report.open;
	return !report.open || report.victim_named ||
	       acct_evidence_add_kill(reports->evidence, bare_kill(reports, report.time));
}

/* Begins a report, unless the line can belong to the one under way. */
static bool enter(struct kernel_reports *reports, int64_t time, bool may_continue)
{
	const bool within_limit =
		(may_continue && time - reports->current.time <= REPORT_SECONDS) ||
		kernel_reports_end(reports);

	reports->current.open = true;
	reports->current.time = time;
	return within_limit;
}

/* `path` is followed by `end`. If not, the line was cut, and "job_73" may be of job 7310. */
static bool take_victim(struct kernel_reports *reports, const char *path, const char *end)
{
	struct oom_kill kill = bare_kill(reports, reports->current.time);
	g_autofree char *copy = g_strndup(path, strcspn(path, ", "));
	const bool whole = begins(path + strlen(copy), end);

	if (!whole)
		*(strrchr(copy, '/') ? strrchr(copy, '/') : copy) = '\0';
	g_auto(GStrv) parts = g_strsplit(copy, "/", -1);
	reports->was_cut |= !whole;
	reports->current.victim_named = true;
	kill.usage_bytes = reports->current.usage_bytes;
	return (!read_path(parts, &kill) && whole) ||
	       acct_evidence_add_kill(reports->evidence, kill);
}

static bool take_killed(struct kernel_reports *reports, int64_t time)
{
	if (!enter(reports, time, true))
		return false;
	const struct kernel_report report = reports->current;

	reports->current = (struct kernel_report){0};
	reports->lacked_lines |= report.invoked && report.needs_usage && !report.has_usage;
	return report.victim_named ||
	       acct_evidence_add_kill(reports->evidence, bare_kill(reports, time));
}

/* Whether the text is, or begins like, a line of a report. */
static bool kernel_text_is_of_oom(const char *text)
{
	static const char *const signs[] = {"oom-kill",      "Killed process", "ut of memory",
					    "Memory cgroup", "memory: usage",  "Task in /",
					    "task_memcg="};

	for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
		if (strstr(text, signs[i]))
			return true;
	return false;
}

static bool is_cut_opening(const char *text)
{
	return *text && (g_str_has_prefix("oom-kill:", text) ||
			 g_str_has_prefix("Memory cgroup out of memory: Killed process", text));
}

/* These are false past the limit on kills. */
static bool kernel_reports_take(struct kernel_reports *reports, const char *message, int64_t time)
{
	struct kernel_report *report = &reports->current;
	uint64_t kilobytes = 0;
	bool within_limit = true;

	if (begins(message, "oom-kill:")) {
		within_limit = enter(reports, time, !report->victim_named);
		report->needs_usage = strstr(message, "CONSTRAINT_MEMCG") != NULL;
		return take_victim(reports, skip_past(&message, ",task_memcg=") ? message : "",
				   ",") &&
		       within_limit;
	}
	if (skip(&message, "Task in ")) {
		within_limit = enter(reports, time, !report->victim_named);
		report->needs_usage = true;
		return take_victim(reports, message, " killed") && within_limit;
	}
	if (strstr(message, "Killed process "))
		return take_killed(reports, time);
	if (strstr(message, " invoked oom-")) {
		within_limit = enter(reports, time, false);
		report->invoked = true;
	} else if (skip(&message, "memory: usage ")) {
		within_limit = enter(reports, time, !report->has_usage);
		report->has_usage = take_amount(&message, &kilobytes) && *message == 'k';
		report->usage_bytes =
			report->has_usage ? (int64_t)MIN(kilobytes, UINT64_C(1) << 50) << 10 : 0;
	} else if (begins(message, "Memory cgroup ") || begins(message, "Out of memory") ||
		   is_cut_opening(message)) {
		within_limit = enter(reports, time, true);
	}
	return within_limit;
}

struct host {
	struct kernel_span *span;
	struct kernel_reports reports;
	bool has_kernel_lines;
	int64_t first;
	int64_t last;
};

struct reader {
	struct text_file *file;
	struct kernel_log_origin origin;
	struct acct_evidence *evidence;
	struct log_clock clock;
	struct kernel_span *declared;
	bool names_declared_node; /* so its lines tell which of those nodes it covers */
	GHashTable *hosts;

	/* A message waits until the next line shows whether it goes on there. */
	GString *held;
	struct host *held_host; /* NULL if none waits */
	int64_t held_time;

	GArray *gaps;
	bool spoiled;
	bool gap_is_open;
	bool began;
	int64_t last_time;
	uint64_t stray_line; /* unread; it does no harm unless the log goes on after it */
};

/* Where a line is from, and its message if that is the kernel's. */
struct entry {
	const char *host;
	const char *message;
	int64_t time;
	bool recognised;
	bool foreign_date;
};

static GHashTable *name_set(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void add_gap(struct reader *reader, int64_t from, uint64_t line, const char *why)
{
	g_autofree char *text =
		g_strdup_printf("%s:%" PRIu64 ": %s", text_file_name(reader->file), line, why);
	const struct log_gap gap = {from, INT64_MAX,
				    g_string_chunk_insert(reader->evidence->names, text)};

	g_array_append_val(reader->gaps, gap);
}

/* A log that has been edited or filtered in one place can have lost lines anywhere. */
static void spoil(struct reader *reader, uint64_t line, const char *why)
{
	if (!reader->spoiled)
		add_gap(reader, 0, line, why);
	reader->spoiled = true;
	reader->gap_is_open = false;
}

/* From the last stamp to the next later one. */
static void open_gap(struct reader *reader, int64_t from, const char *why)
{
	const uint64_t line = text_file_line_number(reader->file);

	if (reader->spoiled || reader->gap_is_open || !from)
		return;
	if (reader->gaps->len == GAP_LIMIT) {
		spoil(reader, line, "it has more than 1000 gaps");
		return;
	}
	add_gap(reader, from, line, why);
	reader->gap_is_open = true;
}

static struct kernel_span *add_span(struct reader *reader, GHashTable *nodes, bool all_nodes)
{
	return acct_evidence_add_span(reader->evidence, nodes, all_nodes, reader->gaps);
}

static struct kernel_span *span_of_host(struct reader *reader, const char *name)
{
	g_autofree char *short_name = g_strndup(name, strcspn(name, "."));
	GHashTable *declared = reader->declared ? reader->declared->nodes : NULL;
	const bool is_declared = declared && (g_hash_table_contains(declared, name) ||
					      g_hash_table_contains(declared, short_name));

	if (reader->declared && !is_declared)
		return reader->declared;
	GHashTable *nodes = *name && strcmp(name, "-") != 0 ? name_set() : NULL;
	if (nodes) {
		g_hash_table_add(nodes, g_strdup(name));
		g_hash_table_add(nodes, g_steal_pointer(&short_name));
	}
	reader->names_declared_node |= is_declared;
	return add_span(reader, nodes, false);
}

static struct host *host_named(struct reader *reader, const char *word)
{
	g_autofree char *name = word ? g_strndup(word, strcspn(word, " :")) : g_strdup("");
	struct host *host = g_hash_table_lookup(reader->hosts, name);

	if (host || g_hash_table_size(reader->hosts) == HOST_LIMIT)
		return host;
	host = g_new0(struct host, 1);
	host->span = span_of_host(reader, name);
	host->reports = (struct kernel_reports){.evidence = reader->evidence, .span = host->span};
	g_hash_table_insert(reader->hosts, g_steal_pointer(&name), host);
	return host;
}

static void note_report_damage(struct reader *reader, const struct kernel_reports *reports)
{
	const uint64_t line = text_file_line_number(reader->file);

	if (reports->was_cut)
		spoil(reader, line, "a line before this one is cut off");
	else if (reports->lacked_lines)
		spoil(reader, line, "an OOM report before this line lacks lines, as after grep");
}

static bool release_held(struct reader *reader)
{
	struct host *host = g_steal_pointer(&reader->held_host);

	if (!host)
		return true;
	const bool within_limit =
		kernel_reports_take(&host->reports, reader->held->str, reader->held_time);
	note_report_damage(reader, &host->reports);
	return within_limit;
}

/* "[Di Mär  4 09:10:00 2025]" and "Mär  4 09:10:00 cn07" have a time of day in any language. */
static bool has_time_of_day(const char *start, const char *end)
{
	for (const char *at = start + 1; at + 4 < end; at++)
		if (*at == ':' && at[3] == ':' && is_digit(at[-1]) && is_digit(at[1]) &&
		    is_digit(at[4]))
			return true;
	return false;
}

/* dmesg has no program's name: "[ 12.345] ", "[Fri Dec 25 09:02:58 2026] " or
 * "2026-12-25T09:02:58,123+00:00 ". */
static const char *after_dmesg_stamp(const struct reader *reader, const char *at,
				     struct entry *entry)
{
	uint32_t seconds = 0;

	if (is_digit(*at))
		return log_time_end(at) && at[strspn(at, "0123456789-T:")] == ',' ? log_time_end(at)
										  : NULL;
	const char *close = skip(&at, "[") ? strchr(at, ']') : NULL;
	if (!close)
		return NULL;
	skip_blanks(&at);
	const char *inside = at;
	if (take_number(&at, &seconds) && *at == '.' && is_digit(at[1])) {
		entry->time = reader->origin.boot_time ? reader->origin.boot_time + seconds : 0;
	} else if (!is_digit(*inside) && has_time_of_day(inside, close)) {
		entry->foreign_date = !entry->time;
	} else {
		return NULL;
	}
	return close + 1;
}

/* Passes "cn07: " of pdsh and clush, "<6>" of dmesg -r and "kern  :info  : " of dmesg -x. */
static const char *after_prefixes(const char *line, struct entry *entry)
{
	const char *at = line + strspn(line, "> \t");
	const size_t word = strcspn(at, " :[");
	uint32_t level = 0;

	if (g_ascii_isalpha(*at) && begins(at + word, ": ") && !begins(at, "kernel:") &&
	    (at[word + 2] == '[' || at[word + 2] == '<' || begins(at + word + 2, "kern ") ||
	     log_time_end(at + word + 2))) {
		entry->host = at;
		at += word + 2;
	}
	const char *rest = at;
	if ((skip(&rest, "<") && take_number(&rest, &level) && begins(rest, ">[") &&
	     skip(&rest, ">")) ||
	    (skip(&rest, "kern  :") && skip_past(&rest, ": ")))
		return rest;
	return at;
}

static struct entry read_entry(struct reader *reader, const char *whole_line)
{
	struct entry entry = {.recognised = true};
	const char *line = after_prefixes(whole_line, &entry);
	const struct log_frame frame = log_frame_split(line);
	const char *tag = frame.stamp ? NULL : strstr(line, " kernel: ");

	entry.time = log_time_read(&reader->clock, frame.stamp) / 1000;
	if ((entry.message = after_dmesg_stamp(reader, line, &entry))) {
		skip_past(&entry.message, " kernel: "); /* journalctl -o short-monotonic */
	} else if (frame.program) {
		entry.host = entry.host ? entry.host : frame.host;
		if (begins(frame.program, "kernel:") || begins(frame.program, "kernel[0]") ||
		    begins(frame.program, "vmunix:"))
			entry.message = frame.message;
	} else if (tag && has_time_of_day(line, tag)) {
		const char *host = memrchr(line, ' ', (size_t)(tag - line));
		entry.host = entry.host || !host ? entry.host : host + 1;
		entry.message = log_frame_split(tag + strlen(" kernel: ")).message;
		entry.foreign_date = true;
	} else {
		/* Such as syslog's "-- MARK --". */
		entry.recognised = frame.stamp && frame.host && !kernel_text_is_of_oom(line);
		entry.time = 0;
	}
	if (entry.message)
		skip_blanks(&entry.message);
	return entry;
}

/* A mail program breaks a line at a space, and a terminal anywhere. The line that names the victim
 * has no space in it. */
static void continue_held(GString *held, const char *rest)
{
	const bool unspaced = strncmp(held->str, "oom-kill:", MIN(held->len, 9)) == 0;

	g_string_truncate(held, strlen(g_strchomp(held->str)));
	if (held->len < MESSAGE_LIMIT)
		g_string_append_printf(held, "%s%s", unspaced ? "" : " ", rest);
}

static void take_stray(struct reader *reader, const char *line)
{
	const uint64_t number = text_file_line_number(reader->file);
	const char *text = line + strspn(line, "> \t");

	if (!*text)
		return;
	if (begins(text, "-- Boot ") || begins(text, "-- Reboot")) {
		open_gap(reader, reader->last_time, "the node booted, which can lose a log's end");
		return;
	}
	if (reader->held_host)
		continue_held(reader->held, text);
	if (kernel_text_is_of_oom(text) && (reader->began || strstr(text, "memcg=")))
		spoil(reader, number, "this line of an OOM report is wrapped, or has no stamp");
	/* journalctl indents the further lines of one message. */
	else if (reader->began && !reader->stray_line && !begins(line, "                "))
		reader->stray_line = number;
}

static void follow_time(struct reader *reader, const struct entry *entry, const char *line)
{
	const int64_t before = reader->last_time;

	if (reader->stray_line)
		spoil(reader, reader->stray_line, "this line is wrapped, edited or unreadable");
	if (entry->foreign_date)
		spoil(reader, text_file_line_number(reader->file),
		      "its dates are not in English; save it with LC_ALL=C");
	if (reader->gap_is_open && entry->time > before) {
		g_array_index(reader->gaps, struct log_gap, reader->gaps->len - 1).until =
			entry->time;
		reader->gap_is_open = false;
	}
	if (log_text_tells_of_loss(line))
		open_gap(reader, before, "the logger has dropped messages");
	reader->began = true;
	reader->last_time = entry->time ? entry->time : before;
}

static bool take_line(struct reader *reader, const char *line)
{
	const struct entry entry = read_entry(reader, line);

	if (text_file_line_follows_nul(reader->file))
		open_gap(reader, reader->last_time, "it has NUL bytes, as a crash leaves them");
	if (!entry.recognised) {
		take_stray(reader, line);
		return true;
	}
	follow_time(reader, &entry, line);
	if (!release_held(reader))
		return false;
	if (!entry.message && !entry.time)
		return true;
	struct host *host = host_named(reader, entry.host);
	if (!host)
		return false;
	host->first =
		host->first && (!entry.time || host->first < entry.time) ? host->first : entry.time;
	host->last = MAX(host->last, entry.time);
	if (entry.message) {
		host->has_kernel_lines = true;
		reader->held_host = host;
		reader->held_time = entry.time;
		g_string_assign(reader->held, entry.message);
	}
	return true;
}

static bool end_reports(struct reader *reader)
{
	GHashTableIter each;
	void *host = NULL;
	bool within_limit = release_held(reader);

	for (g_hash_table_iter_init(&each, reader->hosts);
	     g_hash_table_iter_next(&each, NULL, &host);) {
		struct kernel_reports *reports = &((struct host *)host)->reports;
		/* A log can end in the middle of a report. */
		const bool ends_in_it = reports->current.time == ((struct host *)host)->last;
		within_limit &= kernel_reports_end(reports);
		if (!ends_in_it)
			note_report_damage(reader, reports);
	}
	return within_limit;
}

/* Other programs' lines show how far a log reaches, if it takes the kernel's at all. */
static bool extend_spans(const struct reader *reader)
{
	bool any = false;

	FOR_EACH_VALUE (const struct host, host, reader->hosts) {
		struct kernel_span *span = host->span;
		if (!host->has_kernel_lines)
			continue;
		any = true;
		if (reader->names_declared_node && span == reader->declared)
			continue;
		span->first = span->first && (!host->first || span->first < host->first)
				      ? span->first
				      : host->first;
		span->last = MAX(span->last, host->last);
	}
	return any;
}

static bool declare_nodes(struct reader *reader, GError **error)
{
	const bool all = g_strcmp0(reader->origin.nodes, "ALL") == 0;
	g_autoptr(GPtrArray) names =
		reader->origin.nodes && !all ? hostlist_expand(reader->origin.nodes, error) : NULL;
	GHashTable *nodes = names ? name_set() : NULL;

	for (guint i = 0; names && i < names->len; i++)
		g_hash_table_add(nodes, g_steal_pointer(&names->pdata[i]));
	if (all || nodes)
		reader->declared = add_span(reader, nodes, all);
	return reader->declared || !reader->origin.nodes;
}

bool kernel_log_read(struct text_file *file, struct kernel_log_origin origin,
		     struct acct_evidence *evidence, GError **error)
{
	g_autoptr(GHashTable) hosts =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GString) held = g_string_new(NULL);
	g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(struct log_gap));
	struct reader reader = {.file = file,
				.origin = origin,
				.held = held,
				.gaps = gaps,
				.evidence = evidence,
				.clock = {.latest = origin.latest},
				.hosts = hosts};

	if (!declare_nodes(&reader, error))
		return false;
	bool within_limit = true;
	for (char *line = NULL; within_limit && (line = text_file_next(file));) {
		g_autofree char *unpacked = log_frame_unpack_json(line);
		within_limit = take_line(&reader, text_tidy(unpacked ? unpacked : line));
	}
	if (!within_limit || !end_reports(&reader))
		return text_file_fail(file, error, "more than %d kills or %d hosts", EVIDENCE_LIMIT,
				      HOST_LIMIT);
	return text_file_check(file, error) &&
	       (extend_spans(&reader) ||
		fail(error,
		     "%s: no line in it is the kernel's; save it with: journalctl -k -o short-iso",
		     text_file_name(file)));
}
