/* What kernel and slurmd logs say about memory kills. Times are seconds, and 0 if unknown. */
#pragma once

#include "state/accounting/record.h"

enum {
	EVIDENCE_LIMIT = 1000000 /* entries of each kind */
};

/* A time for which a log may lack lines. */
struct log_gap {
	int64_t from;
	int64_t until;
	const char *why; /* with the file and line */
};

/* The nodes that a kernel log is from, and the times of its first and last lines. */
struct kernel_span {
	GHashTable *nodes; /* NULL if they are not known */
	bool all_nodes;
	int64_t first;
	int64_t last;
	GArray *gaps; /* of struct log_gap, shared by the spans of one file */
};

struct oom_kill {
	const struct kernel_span *span;
	int64_t time;
	uint32_t job;   /* 0 where the cgroup is named by SLUID, or not at all */
	uint64_t sluid; /* Slurm's unique id, which names cgroups on 26.05; else 0 */
	int32_t step;
	const char *node; /* from the cgroup's path; may be NULL */
	int64_t usage_bytes;
};

enum slurmd_note_kind {
	NOTE_LIMIT_SET,
	NOTE_LIMIT_TOUCHED, /* "hit memory limit" and the like, which prove no kill */
	NOTE_EVENT_COUNT,   /* "oom-kill event count", which proves none either */
	NOTE_KILL_DETECTED, /* "Detected 1 oom..." */
	/* OverMemoryKill */
	NOTE_SLURM_KILL, /* of the step, or of STEP_OF_JOB */
	NOTE_SLURM_KILL_VIRTUAL,
	NOTE_SLURM_KILL_HEARD, /* "Exceeded job memory limit": any step of the job can log it */
};

/* One line of slurmd's log about the memory of a step. */
struct slurmd_note {
	enum slurmd_note_kind kind;
	int64_t time;
	int32_t step;
	int64_t limit_bytes; /* these three are 0 if unknown */
	int64_t sum_bytes;   /* for which Slurm killed */
	int64_t node_bytes;  /* all the node's memory */
};

/* Expands a host list into an array of names; NULL if it cannot be read. */
typedef GPtrArray *hostlist_reader(const char *nodes, GError **error);

struct acct_evidence {
	GPtrArray *spans;
	GHashTable *kills_by_job; /* a job id or SLUID -> array of struct oom_kill */
	GArray *sluid_kills;      /* the same kills again, if by SLUID */
	GArray *bare_kills;       /* with no cgroup named */
	GHashTable *notes_by_job; /* job id -> array of struct slurmd_note */
	GStringChunk *names;
	uint32_t kills;
	uint32_t notes;
	uint32_t slurmd_version;
	hostlist_reader *expand;
};

void acct_evidence_init(struct acct_evidence *evidence, hostlist_reader *expand);
void acct_evidence_clear(struct acct_evidence *evidence);

/* Adds a kernel log for these nodes, and takes over the set. The caller fills in the times of the
 * result, which the evidence owns. */
struct kernel_span *acct_evidence_add_span(struct acct_evidence *evidence, GHashTable *nodes,
					   bool all_nodes, GArray *gaps);

/* These return false, and store nothing, past EVIDENCE_LIMIT. */
bool acct_evidence_add_kill(struct acct_evidence *evidence, struct oom_kill kill);
bool acct_evidence_add_note(struct acct_evidence *evidence, uint32_t job, struct slurmd_note note);

/* The kills or notes of the row's job, in any of its steps and runs; NULL if there are none. */
const GArray *acct_evidence_kills(const struct acct_evidence *evidence, const struct acct_row *row);
const GArray *acct_evidence_notes(const struct acct_evidence *evidence, const struct acct_row *row);

/* Whether the note can be of this run (a requeue keeps the id). True if a time is unknown. */
bool slurmd_note_fits(const struct slurmd_note *note, const struct acct_row *step);

/* Whether `time` lies between the row's start and end, give or take `slack` seconds. False if any
 * of the three is unknown. */
bool acct_row_spans(const struct acct_row *row, int64_t time, int64_t slack);
