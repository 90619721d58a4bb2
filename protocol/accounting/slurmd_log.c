#include "protocol/accounting/evidence_files.h"
#include "protocol/text/cursor.h"
#include "protocol/text/log_frame.h"
#include "protocol/text/log_time.h"
#include "protocol/text/tidy.h"
#include "state/base/error.h"
#include "state/base/version.h"

enum {
	WRAPPED_SIZE_LIMIT = 1024
};

/* Before 20.11 the batch and extern steps were printed as these numbers. */
static int32_t take_step(const char **cursor)
{
	if (skip(cursor, "4294967294"))
		return STEP_BATCH;
	return skip(cursor, "4294967295") ? STEP_EXTERN : step_number_take(cursor);
}

static bool take_job_and_step(const char *text, uint32_t *job, int32_t *step)
{
	if (!take_number(&text, job) || !skip(&text, "."))
		return false;
	*step = take_step(&text);
	return *job && *step != STEP_UNREADABLE;
}

/* From "[J.S]", or in syslog and a job's own output from "StepId=J.S" or "step J.S". */
static bool find_step(const char *line, uint32_t *job, int32_t *step)
{
	static const char *const markers[] = {"] [", "StepId=", " in step ", "Step "};

	for (size_t i = 0; i < G_N_ELEMENTS(markers); i++) {
		const char *at = line;
		if (skip_past(&at, markers[i]) && take_job_and_step(at, job, step))
			return true;
	}
	if (*line == '[' && take_job_and_step(line + 1, job, step))
		return true;
	*step = STEP_OF_JOB;
	return skip_past(&line, "Job ") && take_number(&line, job) && begins(line, " exceeded ");
}

/* "StepId=J.S exceeded memory limit (SUM > LIMIT), being killed", in bytes, or from slurmd for all
 * steps "Job J exceeded memory limit (SUM>LIMIT), cancelling it", in MB. Older forms name the step
 * otherwise and have had other units, so their amounts are left out. */
static bool read_slurm_kill(const char *line, struct slurmd_note *note)
{
	const char *at = line;
	uint64_t sum = 0;
	uint64_t limit = 0;

	if (skip_past(&at, " exceeded memory limit"))
		note->kind = NOTE_SLURM_KILL;
	else if (skip_past(&at, " exceeded virtual memory limit"))
		note->kind = NOTE_SLURM_KILL_VIRTUAL;
	else
		return false;
	if (!skip(&at, " (") || !take_amount(&at, &sum))
		return true;
	at += strspn(at, " >");
	const bool whole = take_amount(&at, &limit) && *at == ')';
	const uint32_t shift = begins(at, "), cancelling") ? 20 : 0;
	if (whole && (shift || strstr(line, "StepId=")) &&
	    MAX(sum, limit) < UINT64_C(1) << (60 - shift)) {
		note->sum_bytes = (int64_t)(sum << shift);
		note->limit_bytes = (int64_t)(limit << shift);
	}
	return true;
}

static bool read_note(const char *line, struct slurmd_note *note)
{
	const char *limit = line;
	const char *detected = line;
	uint32_t megabytes = 0;
	uint32_t kills = 0;

	if (read_slurm_kill(line, note))
		return true;
	if (g_str_has_suffix(line, "Exceeded job memory limit")) {
		note->kind = NOTE_SLURM_KILL_HEARD;
	} else if (skip_past(&detected, "Detected ") && take_number(&detected, &kills) &&
		   (begins(detected, " oom") || g_str_has_prefix(" oom", detected))) {
		note->kind = NOTE_KILL_DETECTED;
	} else if (strstr(line, "oom-kill event count")) {
		note->kind = NOTE_EVENT_COUNT;
	} else if (strstr(line, "hit memory limit") || strstr(line, "hit memory+swap limit") ||
		   strstr(line, "Exceeded step memory limit") ||
		   strstr(line, "Exceeded job memory limit")) {
		note->kind = NOTE_LIMIT_TOUCHED;
	} else if (skip_past(&limit, " mem.limit=") && take_number(&limit, &megabytes) && *limit) {
		note->kind = NOTE_LIMIT_SET;
		/* The job's own line only shows that the step had begun. */
		note->limit_bytes = strstr(line, "/step_") || strstr(line, " step: ")
					    ? (int64_t)megabytes << 20
					    : 0;
	} else {
		return false;
	}
	return true;
}

struct reader {
	struct acct_evidence *evidence;
	struct log_clock clock;
	int64_t node_bytes;
	bool recognised;
};

/* slurmd starts with "CPUs=8 Boards=1 ... Memory=15884". Syslog can mix the lines of many nodes. */
static void note_node_memory(struct reader *reader, const char *line)
{
	const char *at = *line == '[' ? strstr(line, "] CPUs=") : NULL;
	uint32_t megabytes = 0;

	if (at && skip_past(&at, " Memory=") && take_number(&at, &megabytes) && *at == ' ')
		reader->node_bytes = MAX(reader->node_bytes, (int64_t)megabytes << 20);
}

static bool take_line(struct reader *reader, const char *line)
{
	const char *version = line;
	struct slurmd_note note = {.node_bytes = reader->node_bytes};
	uint32_t job = 0;

	if (skip_past(&version, "slurmd version "))
		reader->evidence->slurmd_version = version_number(version);
	note_node_memory(reader, line);
	const bool of_step = find_step(line, &job, &note.step);
	reader->recognised |=
		of_step || strstr(line, "slurmd") || strstr(line, "Launching batch job");
	if (!of_step || !read_note(line, &note))
		return true;
	note.time = log_time_read(&reader->clock, log_frame_split(line).stamp) / 1000;
	return acct_evidence_add_note(reader->evidence, job, note);
}

static bool says_something(const char *line)
{
	return read_note(line, &(struct slurmd_note){0});
}

/* A mail program breaks a line at a space, and a terminal anywhere. */
static bool continue_held(GString *held, const char *rest)
{
	if (!*rest || !held->len || held->len + strlen(rest) > WRAPPED_SIZE_LIMIT || *rest == '[' ||
	    begins(rest, "slurmstepd") || begins(rest, "srun:") || log_frame_split(rest).headed)
		return false;
	g_autofree char *glued = g_strconcat(held->str, rest, NULL);
	g_autofree char *spaced = g_strconcat(held->str, " ", rest, NULL);
	/* A job's own output has other lines between slurmstepd's. */
	if (!log_frame_split(held->str).headed && says_something(held->str))
		return false;
	const bool broke_word = (says_something(glued) && !says_something(spaced)) ||
				(is_digit(held->str[held->len - 1]) && is_digit(*rest));
	g_string_assign(held, broke_word ? glued : spaced);
	return true;
}

bool slurmd_log_read(struct text_file *file, int64_t latest, struct acct_evidence *evidence,
		     GError **error)
{
	struct reader reader = {.evidence = evidence, .clock = {.latest = latest}};
	g_autoptr(GString) held = g_string_new(NULL);
	bool within_limit = true;

	for (char *raw = NULL; within_limit && (raw = text_file_next(file));) {
		g_autofree char *unpacked = log_frame_unpack_json(raw);
		const char *line = g_strchomp(text_tidy(unpacked ? unpacked : raw));
		line += strspn(line, "> \t");
		if (!unpacked && continue_held(held, line))
			continue;
		within_limit = take_line(&reader, held->str);
		g_string_assign(held, line);
	}
	if (!within_limit || !take_line(&reader, held->str))
		return text_file_fail(file, error, "more than %d lines about memory",
				      EVIDENCE_LIMIT);
	return text_file_check(file, error) &&
	       (reader.recognised ||
		fail(error, "%s: no line in it is one that slurmd writes", text_file_name(file)));
}
