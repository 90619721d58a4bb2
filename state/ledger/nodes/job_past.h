/* Sets a new record of a job against what the same run is known to have held. */
#pragma once

#include "state/ledger/nodes/holding.h"

/* Notes that the record is now wrong about `what` ("memory") on that node. The first note stays. */
void job_contradict(struct ledger_job *job, const char *what, const char *node);

/* The share to book: the recorded one, corrected by what this run is known to have held. Where the
 * two conflict, that is noted on the job. `resized` is from job_may_have_been_resized(). */
struct share share_with_past(struct ledger_job *job, const struct share *recorded,
			     const struct share *past, bool resized);

/* Whether the record tells nothing new of the holdings. A shortcut for the common case. */
bool job_holds_exactly(const struct ledger_job *job, const struct job_record *record);

/* Whether `share` is what the holding had all along. More of it may be known now, and after a
 * resize its cores may have to be read again. */
bool holding_continues(const struct holding *holding, const struct share *share);

/* Takes over `share`, and posts nothing. Returns whether that changed what is known. */
bool holding_refine(struct holding *holding, struct share share);

/* Since it was last read. If not, a share that has changed is a fault of the record. */
bool job_may_have_been_resized(const struct ledger_job *job, const struct job_record *record);

/* Gives `share` the cores of the job's earlier holding, since the record of an expanded job is
 * wrong about them. With `past` NULL they become unknown. The earlier number of CPUs is kept too,
 * unless the job has `just_grown` and so outdated it. */
void share_keep_given_cores(struct share *share, const struct holding *past, bool just_grown);

/* Keeps the cores that the record shows, which a rebuild would charge. True if they changed. */
bool holding_take_recorded_cores(struct holding *holding, const struct share *recorded,
				 bool resized);
