/* When the daemon was running. A crash writes nothing, so each run is noted as it goes on. */
#pragma once

#include "state/summary/spans.h"

enum {
	/* A longer wait between two ticks means that the process or the host stood still. */
	RUN_LONGEST_PAUSE_SECONDS = 30,
	RUNS_KEPT = 2000,
};

/* Adds the time since the last tick to `runs`, a set of spans, unless the daemon stood still.
 * Forgets what is older than `oldest`, and all but the last RUNS_KEPT runs. */
void runs_take_tick(GArray *runs, int64_t last_tick, int64_t now, int64_t oldest);

/* Works the runs out from the journal's history, for times of which no runs are noted, as in a
 * journal of sledger 0.1.0. A run that ended in a crash lasts until its last sign of life. */
struct run_tracer {
	GArray *runs;
	struct span run; /* `from` is 0 between runs */
	GArray *crashes; /* of struct span: from the last row of a run to the next start */
};

/* What a row of the history says about the daemon. */
enum life_sign {
	SIGN_STARTED,
	SIGN_STOPPED,
	SIGN_TRIMMED, /* what came before is lost, the start perhaps too */
	SIGN_OTHER,   /* it was running then */
};

void run_tracer_init(struct run_tracer *tracer, GArray *runs);
/* Give the rows oldest first. A start with no stop before it means that the last run crashed. */
void run_tracer_take_row(struct run_tracer *tracer, enum life_sign sign, int64_t time);
/* Call after the last row. A run that has no stop is treated like one that crashed. */
void run_tracer_end_rows(struct run_tracer *tracer);

/* Call after the rows. A finding seen at that time shows that a crashed run lasted until then. */
void run_tracer_take_sighting(struct run_tracer *tracer, int64_t time);
void run_tracer_clear(struct run_tracer *tracer);
