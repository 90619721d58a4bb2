/* What the ledger holds and posts, for the files that keep it. Others include ledger.h. */
#pragma once

#include "state/ledger/nodes/holding.h"

enum posting_kind {
	POSTING_ALLOCATE,
	POSTING_RELEASE,
	POSTING_SUSPEND,
	POSTING_RESUME,
	POSTING_COMPLETE, /* the Epilog has finished; moves no amount */
};

extern const char *const posting_kind_names[POSTING_COMPLETE + 1];

struct posting {
	enum posting_kind kind;
	int64_t time;
	uint32_t job;
	const struct share *share;
	enum departure departure;        /* of a release */
	const struct job_record *record; /* the newest of its job; may be NULL */
};

struct ledger_listener {
	void *context;
	void (*posted)(void *context, const struct posting *posting);
	/* After a job that holds or held something has changed; it may be about to be dropped. */
	void (*job_changed)(void *context, const struct ledger_job *job);
};

/* A run whose nodes cannot all be known. Any node may have carried it. */
struct unplaced_run {
	uint64_t read; /* that revealed it */
	int64_t ended_latest;
	uint64_t memory_mb; /* on each node; 0 if unknown */
};

struct log_position {
	uint64_t lines;      /* taken so far, which numbers them */
	int64_t whole_since; /* no line about a suspend was missed since then; 0 if one may be */
	uint64_t first_line; /* since then */
	uint64_t rebuild_line;
	int64_t rebuild_time;
	bool tells_overflows; /* a `job overflow` line has come, so this log shows them */
};

struct ledger {
	GHashTable *jobs;       /* id -> struct ledger_job */
	GHashTable *nodes;      /* name -> struct subject_books */
	uint64_t complete_read; /* the last read that listed all jobs */
	GArray *unplaced;       /* of struct unplaced_run, by read */
	struct log_position log;
	const struct job_record *incoming; /* while one is being booked */
	bool muted; /* the listener gets no postings, because the journal has them already */
	struct ledger_listener listener;
};
