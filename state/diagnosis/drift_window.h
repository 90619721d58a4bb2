/* Keeps, for one subject, the window in which its present differences must have arisen, and has
 * each new one diagnosed once. A difference is *accounted for* once it is diagnosed or gone; the
 * window begins at the last read at which all were.
 *
 * A comparison can agree by chance, or differ for a cause that is noticed only later:
 *
 *   we read the facts     a rebuild loses job 7     we read the counter     we read the facts
 *   no rebuild                                      too low, but why?       there was a rebuild
 *
 * So a new difference is diagnosed at the second look, over the window that ended at the first. */
#pragma once

#include "state/diagnosis/diagnosis.h"
#include "state/diagnosis/drift_snapshot.h"
#include "state/diagnosis/judgement.h"
#include "state/diagnosis/origins.h"

struct drift_window {
	struct drift_snapshot accounted; /* differences that are diagnosed, or none */
	/* The last read that showed them and raced with no job. */
	struct read_stamp surely_accounted;
	struct drift_snapshot appeared;    /* when the present ones were first seen */
	int64_t proved_time;               /* when a difference was first proved since then, or 0 */
	struct read_stamp cores_accounted; /* the last read at which CPUAlloc was accounted for */
	int64_t cores_difference;          /* how far it was off then */
	struct origins origins;
};

/* The subject as just compared. */
struct drift_state {
	const struct live_case *live;
	const GPtrArray *findings; /* open, or about to be */
	bool has_drift;            /* among them */
	bool confirming;           /* a suspicion waits for its second proof */
};

void drift_window_clear(struct drift_window *window);

/* Takes a new comparison and diagnoses what is new in it. Returns whether every difference is
 * accounted for, which means diagnosed or gone; if not, a later round has to look again. */
bool drift_window_take(struct drift_window *window, const struct drift_state *state,
		       const struct judgement *judgement);

/* Call when a finding or a suspicion has ended. `no_drift_left`: the subject has no open drift. */
void drift_window_take_cure(struct drift_window *window, bool no_drift_left);

/* Call when nothing has moved since read `from_read`. What was accounted for then still is at
 * `read`, so the window of a later fault can start there. */
void drift_window_carry_forward(struct drift_window *window, uint64_t from_read,
				struct read_stamp read);

/* Whether an open drift waits for a read of all jobs to be diagnosed. */
bool drift_window_awaits_diagnosis(const struct drift_window *window,
				   const struct comparison *comparison, struct read_stamp read);
