#include "protocol/text/log_scanner.h"

#include "protocol/text/cursor.h"
#include "protocol/text/log_damage.h"
#include "protocol/text/log_frame.h"
#include "protocol/text/log_line.h"
#include "protocol/text/log_skim.h"
#include "protocol/text/log_time.h"
#include "protocol/text/tidy.h"
#include "protocol/text/time_text.h"

enum {
	CONTINUATION_LIMIT = 4,
	WRAPPED_SIZE_LIMIT = 1024,
	LINES_SEARCHED_FOR_TIME = 200,
};

struct scanner {
	struct log_history *history;
	struct log_clock clock;
	struct scan_summary summary;

	/* An error is held back until the next line shows whether it goes on there. */
	GString *held;
	struct log_event held_event;
	struct log_origin held_origin;
	uint32_t continuations;

	int64_t last_ms;
	bool began;
	bool after_gap; /* it is noted with the next line that has a time */
};

/* How much of a counter's message was there. */
static uint32_t completeness(const struct log_event *event)
{
	return event->kind == LOG_EVENT_NONE ? 0 : 1U + (event->job != 0) + event->has_amounts;
}

static bool speaks_of_node_counter(const char *text)
{
	return (begins(text, "error: gres/") && strstr(text, " node ") &&
		(strstr(text, " underflow") || strstr(text, " overallocated"))) ||
	       strstr(text, " memory is under") || strstr(text, " memory is overallocated");
}

static void release_held(struct scanner *scanner)
{
	const struct log_event *event = &scanner->held_event;

	if (event->kind != LOG_EVENT_NONE) {
		scanner->summary.is_controller_log = true;
		log_history_take(scanner->history, event, &scanner->held_origin);
	} else if (speaks_of_node_counter(scanner->held->str) && !scanner->summary.unreadable++) {
		scanner->summary.first_unreadable = scanner->held_origin.line;
	}
	g_string_truncate(scanner->held, 0);
}

static uint32_t completeness_with(const GString *held, const char *glue, const char *rest)
{
	g_autofree char *joined = g_strconcat(held->str, glue, rest, NULL);
	struct log_event event;

	log_message_parse(joined, &event);
	return completeness(&event);
}

/* A mail program breaks a line at a space, and a terminal anywhere. */
static bool continue_held(struct scanner *scanner, const char *line)
{
	GString *held = scanner->held;
	const char *rest = line + strspn(line, "> \t");
	const uint32_t before = completeness(&scanner->held_event);

	if (!*rest || begins(rest, "error: ") || scanner->continuations == CONTINUATION_LIMIT ||
	    held->len + strlen(rest) > WRAPPED_SIZE_LIMIT)
		return false;
	const bool broke_number =
		is_digit(held->str[held->len - 1]) && !rest[strspn(rest, "0123456789")];
	g_string_truncate(held, strlen(g_strchomp(held->str)));
	const uint32_t glued = completeness_with(held, "", rest);
	const uint32_t spaced = completeness_with(held, " ", rest);
	const bool lacks_job = before && !scanner->held_event.job && strchr(held->str, '(');
	if (before && !lacks_job && !broke_number && MAX(glued, spaced) <= before)
		return false;
	g_string_append_printf(held, "%s%s", broke_number || glued > spaced ? "" : " ", rest);
	scanner->continuations++;
	log_message_parse(held->str, &scanner->held_event);
	return true;
}

static void recognise(struct scan_summary *summary, const struct log_frame *frame)
{
	static const char *const of_controller[] = {"_slurm_rpc_",
						    "sched: ",
						    "sched/",
						    "backfill",
						    "SchedulerParameters=",
						    "_job_complete",
						    "job_complete",
						    "Recovered ",
						    "_assoc_",
						    "_qos_",
						    "acct_policy",
						    "_cnt underflow",
						    "ot responding",
						    "now responding",
						    "update_node",
						    "select/cons",
						    "cons_res: "};
	static const char *const of_node[] = {"slurmd version ", "Launching batch job",
					      "launch task ",    ".batch] ",
					      ".extern] ",       "task/affinity: "};

	for (size_t i = 0; i < G_N_ELEMENTS(of_node); i++)
		summary->is_node_log |= strstr(frame->message, of_node[i]) != NULL;
	summary->is_controller_log |= frame->tagged;
	for (size_t i = 0;
	     frame->headed && !summary->is_node_log && i < G_N_ELEMENTS(of_controller); i++)
		summary->is_controller_log |= strstr(frame->message, of_controller[i]) != NULL;
}

static struct log_origin origin_of(struct scanner *scanner, const struct log_frame *frame)
{
	scanner->last_ms =
		log_time_read_quickly(&scanner->clock, frame->stamp, frame->stamp_length);
	return (struct log_origin){.time_ms = scanner->last_ms,
				   .line = scanner->summary.lines,
				   .repeats = frame->repeats,
				   .echo = frame->echo};
}

static void hold(struct scanner *scanner, const struct log_frame *frame)
{
	g_string_append_len(scanner->held, frame->message,
			    (gssize)strnlen(frame->message, LOG_LINE_LIMIT));
	/* rsyslog closes the bracket of "message repeated N times: [". */
	if (frame->repeats && scanner->held->str[scanner->held->len - 1] == ']')
		g_string_truncate(scanner->held, scanner->held->len - 1);
	text_tidy(scanner->held->str);
	g_string_truncate(scanner->held, strlen(scanner->held->str));
	scanner->held_origin = origin_of(scanner, frame);
	scanner->continuations = 0;
	log_message_parse(scanner->held->str, &scanner->held_event);
}

static void take_frame(struct scanner *scanner, const struct log_frame *frame)
{
	struct log_event event;

	if (!scanner->summary.is_controller_log)
		recognise(&scanner->summary, frame);
	if (begins(frame->message, "error:")) {
		if (!scanner->summary.is_controller_log || log_error_may_be_news(frame->message))
			hold(scanner, frame);
	} else if (log_message_parse_news(frame->message, &event)) {
		const struct log_origin origin = origin_of(scanner, frame);
		scanner->summary.is_controller_log = true;
		log_history_take(scanner->history, &event, &origin);
	}
}

/* A line without a header, in a log whose others have one, is the rest of a wrapped line or stands
 * for some that were left out. */
static void follow_gaps(struct scanner *scanner, const struct log_frame *frame, const char *line)
{
	if (scanner->after_gap && frame->headed) {
		const struct log_origin origin = origin_of(scanner, frame);
		log_history_take_gap(scanner->history, &origin);
		scanner->after_gap = false;
	}
	if (!frame->headed)
		scanner->after_gap |=
			scanner->began && (log_line_is_elision(line) || strstr(line, "Job") ||
					   strstr(line, "WEXITSTATUS") || strstr(line, "usec="));
	else if (frame->program && !frame->tagged)
		scanner->after_gap |= log_text_tells_of_loss(frame->message);
}

static void take_line(struct scanner *scanner, char *line)
{
	/* Slurm's own file is most of the input, and needs none of the cleaning. */
	struct log_frame frame = *line == '[' ? log_frame_split(line) : (struct log_frame){0};
	const bool plain = frame.headed && g_ascii_isgraph(*frame.message);
	g_autofree char *unpacked = plain ? NULL : log_frame_unpack_json(line);

	if (!plain)
		frame = log_frame_split(text_tidy(unpacked ? unpacked : line));
	else if (frame.stamp_length ==
		 LOG_QUICK_STAMP_LENGTH) /* log_skim() needs to know the minute */
		log_time_read_quickly(&scanner->clock, frame.stamp, frame.stamp_length);
	if (scanner->held->len && !frame.headed && !unpacked && continue_held(scanner, line))
		return;
	if (scanner->held->len)
		release_held(scanner);
	if (!plain || scanner->after_gap)
		follow_gaps(scanner, &frame, line);
	scanner->began |= frame.headed;
	take_frame(scanner, &frame);
}

static bool has_nothing_pending(const struct scanner *scanner)
{
	return scanner->summary.is_controller_log && scanner->began && !scanner->after_gap &&
	       !scanner->held->len;
}

static void take_lines(struct scanner *scanner, const struct log_skim *skim,
		       struct text_lines lines)
{
	const uint64_t before = scanner->summary.lines;

	for (size_t i = 0; i < lines.count; i++) {
		if (has_nothing_pending(scanner) &&
		    (i = log_skim(skim, lines, i, before)) == lines.count)
			break;
		scanner->summary.lines = before + i + 1;
		take_line(scanner, text_lines_cut(lines, i));
	}
	scanner->summary.lines = before + lines.count;
}

struct scan_summary log_scan(struct text_file *file, int64_t latest, struct log_history *history)
{
	g_autoptr(GString) held = g_string_new(NULL);
	struct scanner scanner = {.history = history, .clock = {.latest = latest}, .held = held};
	struct log_skim skim = {
		.history = history, .clock = &scanner.clock, .last_ms = &scanner.last_ms};

	log_skim_prepare(&skim);
	log_history_begin_file(history, text_file_name(file));
	for (char *line = NULL; (line = text_file_next(file));) {
		scanner.summary.lines++;
		scanner.after_gap |= text_file_line_follows_nul(file);
		take_line(&scanner, line);
		for (struct text_lines lines; (lines = text_file_next_lines(file)).count;)
			take_lines(&scanner, &skim, lines);
	}
	if (held->len)
		release_held(&scanner);
	if (scanner.summary.lines && !text_file_check(file, NULL))
		log_history_take_gap(history, &(struct log_origin){.time_ms = scanner.last_ms + 1,
								   .line = scanner.summary.lines});
	return scanner.summary;
}

int64_t log_scan_first_time(struct text_file *file, int64_t latest)
{
	struct log_clock clock = {.latest = latest};
	int64_t time_ms = 0;
	char *line = NULL;

	for (uint32_t i = 0;
	     !time_ms && i < LINES_SEARCHED_FOR_TIME && (line = text_file_next(file)); i++) {
		g_autofree char *unpacked = log_frame_unpack_json(line);
		time_ms = log_time_read(&clock, log_frame_split(unpacked ? unpacked : line).stamp);
	}
	return time_ms;
}

void log_scan_ends(struct text_file *file, int64_t latest, GHashTable *runs)
{
	struct log_clock clock = {.latest = latest};
	struct log_event event;

	for (const char *line = NULL; (line = text_file_next(file));) {
		const struct log_frame frame = log_frame_split(line);
		if (!log_message_parse(frame.message, &event) ||
		    !happening_ends_job(event.happening))
			continue;
		struct time_window *run = g_hash_table_lookup(runs, GUINT_TO_POINTER(event.job));
		const int64_t time = log_time_read(&clock, frame.stamp) / 1000;
		if (run && !run->until && time >= run->since)
			run->until = time;
	}
}
