/* Sets what repair remembers against what the audit shows. */
#pragma once

#include "state/repair/news.h"

/* Brings the record of our drains in line with the nodes as last read, and forgets closed
 * findings. Not while an action is on its way: its intent would pass for an interrupted one. */
void review_drains(const struct audit *audit, struct repair_memory *memory,
		   const struct announcer *announcer, int64_t now);

/* How the findings that a rebuild was made for have fared. */
struct rebuild_review {
	GArray *cured; /* of uint64_t, as are the next two */
	GArray *unconfirmed;
	GArray *remaining;
	const struct finding *damage; /* the first finding that came after it, or NULL */
	bool settled;                 /* more rounds would not change it */
};

struct rebuild_review review_rebuild(const struct audit *audit, const struct repair_memory *memory);
void rebuild_review_clear(struct rebuild_review *review);

/* An audit that ran before the journal was read has found the stored findings again, under new
 * ids. What is remembered of the old ones goes over to them. */
void review_finding_ids(const struct findings *findings, struct repair_memory *memory);
