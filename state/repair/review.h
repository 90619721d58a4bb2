/* Compares what repair remembers, its drains and its last rebuild, with what the audit shows. */
#pragma once

#include "state/repair/news.h"

/* Brings the record of our drains in line with the nodes as last read, and forgets closed
 * findings. Not while an action is on its way: its intent would pass for an interrupted one. */
void review_drains(const struct audit *audit, struct repair_memory *memory,
		   const struct announcer *announcer, int64_t now);

/* What was known just before a rebuild. */
struct rebuild_case {
	const GArray *targets; /* of uint64_t: the findings that it may cure */
	uint64_t first_new_id;
	int64_t time;
	GHashTable *risks;
	bool recounts_usage; /* a partition update does not, so it cannot be what put that wrong */
};

/* How those findings have fared, and which have come after it. */
struct rebuild_review {
	GArray *cured;       /* of uint64_t, as are the other arrays */
	GArray *unconfirmed; /* closed, but Slurm's stale GresUsed text cannot confirm the cure */
	GArray *remaining;
	GArray *foretold;
	GArray *damage; /* the rest of the new ones */
	bool settled;   /* more rounds would not change it */
};

/* Call after a round that follows the rebuild. Free the result with rebuild_review_clear(). */
struct rebuild_review review_rebuild(const struct audit *audit, const struct rebuild_case *before);
void rebuild_review_clear(struct rebuild_review *review);

/* An audit that ran before the journal was read has found the stored findings again, under new
 * ids. What is remembered of the old ones goes over to them. */
void review_finding_ids(const struct findings *findings, struct repair_memory *memory);
