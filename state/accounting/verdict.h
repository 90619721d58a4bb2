/* What can be said of an accounting record, and why. */
#pragma once

#include "state/accounting/record.h"

/* Each reason belongs to one verdict. */
enum acct_reason {
	REASON_SUMMED_PROCESSES,
	REASON_CHARGED_ELSEWHERE,
	REASON_UNWAITED_CHILDREN,
	REASON_TOTAL_NOT_STORED,
	REASON_MORE_THAN_ITS_NODES,
	REASON_NO_KILL,
	REASON_RELEASE_INVENTS_OOMS,
	REASON_OTHER_STEP_KILLED,
	REASON_KILL_NOT_RECORDED,
	REASON_END_NEVER_STORED,
	REASON_SLURM_KILL_FALSE_SUM,
	REASON_SLURM_KILL_BY_SUM,
	REASON_SLURM_KILL,
	REASON_SLURM_KILL_VIRTUAL,
	REASON_LOG_NOISE,
	REASON_NO_KERNEL_LOG,
	REASON_DAMAGED_LOG,
	REASON_UNATTRIBUTED_KILL,
	REASON_KILL_NOT_MATCHED,
	REASON_KILL_WITHOUT_TIME,
	REASON_LIMIT_TOUCHED,
	REASON_SHORT_STEP,
	REASON_NO_STATISTICS,
	REASON_MISSING_COLUMNS,
	REASON_OPEN_ROW,
	REASON_BACKLOG,
	REASON_CONTROLLER_UNKNOWN,
	ACCT_REASONS,
};

struct reason_text {
	const char *verdict;
	const char *cause;
	const char *meaning;
	const char *advice;
	const char *command; /* that would fetch missing evidence; may be NULL */
};

extern const struct reason_text reason_texts[ACCT_REASONS];

/* What a verdict takes for granted, because the input does not tell. */
enum assumption {
	ASSUMES_NOTHING,
	ASSUMES_PRESENT_SETTINGS,
	ASSUMES_ENFORCEMENT,
	ASSUMES_LAST_SAMPLE,
	ASSUMES_RELEASE,
	ASSUMES_NO_KILL,
	ASSUMES_SLURM_KILL,
	ASSUMES_NO_SLURM_KILL,
	ASSUMES_SAME_RUN,
	ASSUMES_USUAL_NODES,
	ASSUMPTIONS,
};

extern const char *const assumption_texts[ASSUMPTIONS];

/* The command or option that would fetch the evidence to settle a guess; NULL if it is no guess. */
const char *assumption_command(enum assumption assumption);

/* Has every column that the rules read. */
extern const char sacct_command[];

struct acct_verdict {
	const struct acct_row *row;
	enum acct_reason reason;
	enum assumption assumption;
	/* A memory limit in bytes, CPU time in ms, or a runaway's end; may be AMOUNT_UNKNOWN. */
	int64_t bound;
	int64_t kill_time;
	int64_t kill_usage_bytes;
	int64_t sum_bytes;      /* for which Slurm killed; 0 if unknown */
	int64_t possible_bytes; /* the most that a false sum can really have been */
	const char *damage; /* of a kernel log; may be NULL, and lasts as long as the evidence */
	int32_t victim;     /* a step of the same job */
};

typedef void verdict_handler(void *context, const struct acct_verdict *verdict);

bool reason_is_false_record(enum acct_reason reason);
/* Neither a false record nor a right one: evidence is missing. */
bool reason_is_unverified(enum acct_reason reason);
/* Whether it says that MaxRSS is too high. No verdict on a kill does. */
bool reason_is_about_memory(enum acct_reason reason);
bool reason_is_lost_cpu(enum acct_reason reason);
bool reason_is_slurm_kill(enum acct_reason reason);

/* Whether `bytes` is over the limit by more than rounding and the delay of a sample explain. */
bool memory_exceeds(int64_t bytes, int64_t limit);

/* Whether it takes more evidence to confirm a verdict that rests on it. */
bool assumption_is_guess(enum assumption assumption);
/* The one that leaves more in doubt, to show for a group of verdicts. */
enum assumption assumption_bolder(enum assumption a, enum assumption b);

/* Whether the evidence proves the verdict, with no guess. */
bool verdict_is_confirmed(const struct acct_verdict *verdict);

/* What the record and the logs show, as sentences for g_free(); NULL if there is nothing to say. */
char *verdict_evidence(const struct acct_verdict *verdict);
/* The same for what is true in place of the false record. */
char *verdict_correction(const struct acct_verdict *verdict);

/* "5.2 MiB", "546 MiB" or "12.0 GiB", for g_free(). */
char *word_bytes(int64_t bytes);
/* "5.00 s", or from a minute up "1-02:03:04", for g_free(). */
char *word_cpu_time(int64_t milliseconds);
