#include "protocol/accounting/evidence_files.h"
#include "protocol/text/cursor.h"
#include "protocol/text/log_frame.h"
#include "protocol/text/log_time.h"
#include "protocol/text/tidy.h"
#include "state/base/error.h"
#include "state/base/version.h"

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
	return *line == '[' && take_job_and_step(line + 1, job, step);
}

static bool read_note(const char *line, struct slurmd_note *note)
{
	const char *limit = line;
	uint32_t megabytes = 0;

	if (strstr(line, "Detected ") &&
	    (strstr(line, " oom-kill event") || strstr(line, " oom_kill event"))) {
		note->kind = NOTE_KILL_DETECTED;
	} else if (strstr(line, "oom-kill event count: ")) {
		note->kind = NOTE_EVENT_COUNT;
	} else if (strstr(line, "hit memory limit") || strstr(line, "hit memory+swap limit") ||
		   strstr(line, "Exceeded step memory limit") ||
		   strstr(line, "Exceeded job memory limit")) {
		note->kind = NOTE_LIMIT_TOUCHED;
	} else if (skip_past(&limit, " mem.limit=") && take_number(&limit, &megabytes)) {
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

bool slurmd_log_read(struct text_file *file, int64_t latest, struct acct_evidence *evidence,
		     GError **error)
{
	struct log_clock clock = {.latest = latest};
	bool recognised = false;

	for (char *raw = NULL; (raw = text_file_next(file));) {
		g_autofree char *unpacked = log_frame_unpack_json(raw);
		const char *line = text_tidy(unpacked ? unpacked : raw);
		const char *version = line;
		struct slurmd_note note = {0};
		uint32_t job = 0;
		if (skip_past(&version, "slurmd version "))
			evidence->slurmd_version = version_number(version);
		const bool of_step = find_step(line, &job, &note.step);
		recognised |=
			of_step || strstr(line, "slurmd") || strstr(line, "Launching batch job");
		if (!of_step || !read_note(line, &note))
			continue;
		note.time = log_time_read(&clock, log_frame_split(line).stamp) / 1000;
		if (!acct_evidence_add_note(evidence, job, note))
			return text_file_fail(file, error, "more than %d lines about memory",
					      EVIDENCE_LIMIT);
	}
	return text_file_check(file, error) &&
	       (recognised ||
		fail(error, "%s: no line in it is one that slurmd writes", text_file_name(file)));
}
