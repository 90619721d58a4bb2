/* One copy of the controller, from its start until it has been judged. The steps are separate so
 * that two copies can live through their wait side by side. */
#pragma once

#include "auditor/cli/preflight/preflight_view.h"
#include "auditor/rehearsal/rehearsal.h"
#include "state/rehearsal/trials.h"

struct trial_run {
	struct preflight_view *view;
	struct forecast *forecast;
	struct trial trial;
	const struct inventory *running; /* NULL if the copy is not to be compared */
	GPtrArray *stand_ins;
	GHashTable *new_gres; /* as in struct cluster_view */
	struct rehearsal *copy;
	struct live_reader *reader;       /* of the copy, from its first read on */
	struct inventory *before_command; /* the copy's own, if it takes an scontrol command */
	bool has_started;
	bool has_taken_change;
	int64_t changed_ms;
	int64_t registered_ms;
	GError *unread; /* why the copy, or the real one, could not be read */
};

/* Sets the copy going. `number` tells two copies apart. */
void trial_run_launch(struct trial_run *run, uint32_t number, const json_t *cache);
/* Waits until it answers. Its wait counts from then. */
void trial_run_await_start(struct trial_run *run);
void trial_run_register_nodes(struct trial_run *run);
/* Has it take the command, if there is one, and compares its settings and counters. */
void trial_run_change(struct trial_run *run);
/* Lets it live through a scheduling pass and a check of time limits. */
void trial_run_keep_time(struct trial_run *run);
/* Compares its jobs and nodes. */
void trial_run_judge(struct trial_run *run);
void trial_run_clear(struct trial_run *run);

static inline bool trial_run_is_going(const struct trial_run *run)
{
	return run->copy->outcome == REHEARSAL_RUNNING && run->running && !run->unread;
}
