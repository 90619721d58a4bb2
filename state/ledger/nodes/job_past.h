/* Sets a new record of a job against what the same run is known to have held. */
#pragma once

#include "state/ledger/nodes/holding.h"

void job_contradict(struct ledger_job *job, const char *what, const char *node);

/* The share to book: the recorded one, corrected by what this run is known to have held. */
struct share share_with_past(struct ledger_job *job, const struct share *recorded,
			     const struct share *past, bool resized);

/* The common case of a job read again and found as it was, without building an index. */
bool job_holds_exactly(const struct ledger_job *job, const struct job_record *record);

/* Whether `share` is what the holding had all along. More of it may be known now, and after a
 * resize its cores may have to be read again. */
bool holding_continues(const struct holding *holding, const struct share *share);

/* Takes over `share`, and posts nothing. Returns whether that changed what is known. */
bool holding_refine(struct holding *holding, struct share share);

bool job_may_have_been_resized(const struct ledger_job *job, const struct job_record *record);

/* The record of an expanded job is not believed about cores. `past` may be NULL. */
void share_keep_given_cores(struct share *share, const struct holding *past, bool just_grown);

bool holding_take_recorded_cores(struct holding *holding, const struct share *recorded,
				 bool resized);
