/* When the daemon was running. A crash writes nothing, so each run is noted as it goes on. */
#pragma once

#include "state/summary/spans.h"

enum {
	/* A longer wait between two ticks means that the process or the host stood still. */
	RUN_LONGEST_PAUSE_SECONDS = 30,
	RUNS_KEPT = 2000,
};

/* Adds the time since the last tick, and forgets what is older than `oldest`. */
void runs_take_tick(GArray *runs, int64_t last_tick, int64_t now, int64_t oldest);

/* Works the runs out from a history, oldest row first, as for a journal of 0.1.0, which has only
 * that. A run that ended in a crash lasts until its last sign of life. */
struct run_tracer {
	GArray *runs;
	struct span run; /* `from` is 0 between runs */
	GArray *crashes; /* of struct span: from the last row of a run to the next start */
};

enum life_sign {
	SIGN_STARTED,
	SIGN_STOPPED,
	SIGN_TRIMMED, /* what came before is lost, the start perhaps too */
	SIGN_OTHER,
};

void run_tracer_init(struct run_tracer *tracer, GArray *runs);
void run_tracer_take_row(struct run_tracer *tracer, enum life_sign sign, int64_t time);
void run_tracer_end_rows(struct run_tracer *tracer);

/* Call after the rows. A finding seen at that time shows that a crashed run lasted until then. */
void run_tracer_take_sighting(struct run_tracer *tracer, int64_t time);
void run_tracer_clear(struct run_tracer *tracer);
