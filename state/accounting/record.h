/* Rows of the accounting database. Texts are borrowed, and may be NULL. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define AMOUNT_UNKNOWN INT64_C(-1)

/* Numbered steps count from 0. */
enum step_number {
	STEP_OF_JOB = -1, /* the job's own row */
	STEP_BATCH = -2,
	STEP_EXTERN = -3,
	STEP_INTERACTIVE = -4,
	STEP_UNREADABLE = -5,
};

enum row_state {
	ROW_ENDED,
	ROW_OPEN, /* pending, running or suspended */
	ROW_OUT_OF_MEMORY,
	ROW_RESIZED,
	ROW_STATE_UNKNOWN,
};

/* What a row's `request_bytes` (ReqMem) is for. */
enum memory_basis {
	MEMORY_FOR_JOB,
	MEMORY_PER_NODE,
	MEMORY_PER_CPU,
};

/* The columns that the rules need, as bits. */
enum needed_column {
	NEEDS_STATE = 1,
	NEEDS_MAX_RSS = 2,
	NEEDS_LIMIT = 4,
	NEEDS_TOTAL_CPU = 8,
	NEEDS_SAMPLES = 16,
};

struct hidden_columns {
	uint8_t missing;
	uint8_t cut; /* by a table's width */
};

/* Numbers are AMOUNT_UNKNOWN, and times 0, where the row does not tell. */
struct acct_row {
	const char *label; /* the job as sacct names it, such as 12_3 */
	const char *name;
	const char *user;
	const char *account;
	const char *partition;
	const char *nodes;
	const char *state_name;
	const char *failed_node;
	uint32_t job; /* JobIDRaw; 0 if unknown */
	int32_t step;
	uint64_t sluid; /* 0 if unknown */
	enum row_state state;
	enum memory_basis request_basis;
	struct hidden_columns hidden;
	bool repeated; /* a job's row that a file has had before */
	int64_t submit;
	int64_t start;
	int64_t end;
	int64_t elapsed_ms;
	int64_t exit_status;  /* as from wait() */
	int64_t cancelled_by; /* a uid */
	int64_t time_limit_minutes;
	int64_t node_count;
	int64_t tasks;
	int64_t cpus;
	int64_t request_bytes;
	int64_t allocated_bytes; /* on all its nodes */
	int64_t max_rss_bytes;
	int64_t total_cpu_ms;
	int64_t busiest_task_ms; /* the most CPU time sampled for one task (TRESUsageInMax) */
	int64_t idlest_task_ms;  /* the same for the task that used least (TRESUsageInMin) */
	int64_t last_sample_ms;  /* CPU time of all tasks at the last sample (TRESUsageInTot) */
};

/* One run of a job: its own row, if there is one, and then its steps. */
struct acct_run {
	const struct acct_row *job;
	const struct acct_row *steps;
	uint32_t step_count;
	bool from_21_08;     /* the form of sacct's output shows Slurm 21.08 or later */
	bool lacks_rows;     /* some could not be read */
	bool starts_unknown; /* the steps can have begun before their `start` */
};

typedef void acct_run_handler(void *context, const struct acct_run *run);

/* Collects rows into runs. */
struct run_builder {
	GArray *rows;
	GStringChunk *texts;
	bool from_21_08;
	bool lacks_rows;     /* of the run under way */
	GHashTable *seen[2]; /* fingerprints of the latest rows, and of those before */
	acct_run_handler *handler;
	void *context;
};

/* A job's row in which nothing is known yet, for a reader to fill in. */
struct acct_row acct_row_blank(void);

/* From its start to its end, with any time in suspension; AMOUNT_UNKNOWN if it cannot be told. */
int64_t acct_row_duration_ms(const struct acct_row *row);

/* "MaxRSS is missing, and AllocTRES is cut off by the table's width", for g_free(). NULL if no
 * column is missing or cut. */
char *hidden_columns_word(struct hidden_columns hidden);

/* "1041.batch", with the raw id if it is known. For g_free(). */
char *acct_row_id(const struct acct_row *row);

/* Reads "batch", "extern", "interactive" or a number, and moves past it. Returns that number or an
 * enum step_number, which is STEP_UNREADABLE for any other text. */
int32_t step_number_take(const char **cursor);

void run_builder_init(struct run_builder *builder, acct_run_handler *handler, void *context);
void run_builder_clear(struct run_builder *builder);

/* Whether the row names the job of the run under way. */
bool run_builder_continues(const struct run_builder *builder, const struct acct_row *row);

/* Adds a copy of the row to the run under way. If it begins another run, or this one has reached
 * RUN_STEP_LIMIT, the run so far goes to the handler first. */
void run_builder_add(struct run_builder *builder, const struct acct_row *row);

/* As run_builder_add(), but leaves out a row that has come before, as where two outputs overlap.
 * `salt` is a hash of whatever tells runs apart and is not in the row, such as an unparsed Start; 0
 * if there is nothing. */
void run_builder_add_once(struct run_builder *builder, struct acct_row *row, uint64_t salt);

/* Hands the run under way to the handler, unless all that it has is a repeated job's row. */
void run_builder_flush(struct run_builder *builder);
