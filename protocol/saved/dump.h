/* Saved `scontrol -d show node` and `show job` output, from 15.08 on, or its JSON from 24.11 on, as
 * observations. */
#pragma once

#include "protocol/text/text_file.h"
#include "state/rounds/snapshot.h"

enum {
	DUMP_SHARE_LIMIT = 2000000, /* nodes of all running jobs together */
	DUMP_UNLISTED_LIMIT = 100000,
	DUMP_APART_LIMIT_SECONDS = 300,
};

struct dump {
	struct snapshot snapshot;
	GHashTable *threads;    /* node name -> threads for each core */
	GHashTable *unlisted;   /* nodes that only jobs name */
	GHashTable *unconsumed; /* the names of no_consume GRES */
	GHashTable *job_ids;
	uint64_t shares;
	int64_t nodes_saved_at; /* 0 if the file has no stamp, as text has not */
	char latest_event[sizeof "2026-12-31T23:59:59"]; /* the latest time in text about jobs */
	bool lacks_gres_use;                             /* the nodes were saved without -d */
};

void dump_init(struct dump *dump);
void dump_clear(struct dump *dump);

/* The nodes first. */
bool dump_read_nodes(struct dump *dump, struct text_file *file, GError **error);
bool dump_read_jobs(struct dump *dump, struct text_file *file, GError **error);
