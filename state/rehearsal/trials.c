#include "state/rehearsal/trials.h"

enum {
	TIME_LIMIT_PERIOD_MS = 30000, /* fixed in slurmctld */
	TIMER_SLACK_MS = 3000,
	SCHEDULING_MS = 7000, /* for the main scheduler and for backfill */
};

static struct trial_plan only(enum trial_kind kind, uint32_t triggers)
{
	return (struct trial_plan){.count = 1, .trials = {{kind, triggers}}};
}

struct trial_plan trials_plan(struct trial_question question)
{
	const uint32_t reconfigure = REBUILD_BIT(REBUILD_RECONFIGURE);
	const uint32_t restart = REBUILD_BIT(REBUILD_RESTART);
	const uint32_t asked = question.asked & RECONFIGURE_OR_RESTART;
	/* From 23.11 a reconfigure starts a new slurmctld, as a restart does. */
	const bool restarts = rebuild_kinds_that_restart(question.version) & reconfigure;
	const bool are_alike = restarts && !question.has_reconfig_flags;

	if (!asked)
		return question.knows_loaded_files ? only(TRIAL_COMMAND, question.asked)
						   : (struct trial_plan){0};
	if (asked == restart || question.is_upgrade || !question.version)
		return only(TRIAL_RESTART, asked);
	/* Where a reconfigure starts no new process, an edit is tried both ways. The restart may be
	 * the safe one, and files that a reconfigure takes can be fatal to the next start. */
	if (asked == reconfigure && question.knows_loaded_files &&
	    (restarts || !question.has_edits))
		return only(TRIAL_RECONFIGURE, reconfigure);
	if (are_alike)
		return only(TRIAL_RESTART, asked);
	if (question.knows_loaded_files)
		return (struct trial_plan){
			.count = 2,
			.trials = {{TRIAL_RESTART, restart}, {TRIAL_RECONFIGURE, reconfigure}}};
	/* What harms a restart is then held against a reconfigure too. */
	return (struct trial_plan){
		.count = 1, .trials = {{TRIAL_RESTART, asked}}, .left_to_catalogue = reconfigure};
}

bool trials_add_restart(struct trial_plan *plan)
{
	if (plan->count != 1 || plan->trials[0].kind != TRIAL_RECONFIGURE)
		return false;
	plan->trials[plan->count++] = (struct trial){TRIAL_RESTART, REBUILD_BIT(REBUILD_RESTART)};
	return true;
}

int64_t trial_ends_ms(int64_t running_since_ms, int64_t changed_ms, int64_t registered_ms)
{
	const int64_t checks = (changed_ms - running_since_ms) / TIME_LIMIT_PERIOD_MS + 1;

	return MAX(running_since_ms + checks * TIME_LIMIT_PERIOD_MS + TIMER_SLACK_MS,
		   registered_ms + SCHEDULING_MS);
}
