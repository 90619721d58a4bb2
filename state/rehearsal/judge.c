#include "state/rehearsal/judge.h"

#include "state/rehearsal/changes.h"
#include "state/rehearsal/counters.h"
#include "state/rehearsal/dropouts.h"
#include "state/rehearsal/job_harms.h"
#include "state/rehearsal/keys.h"
#include "state/rehearsal/usage_counters.h"

void judge_change(const struct rehearsed *rehearsed, struct forecast *forecast)
{
	changes_of_layout(rehearsed, forecast);
	if (rehearsed->real) {
		changes_of_settings(rehearsed->before.inventory->settings,
				    rehearsed->after.inventory->settings, forecast);
		return;
	}
	counters_judge_nodes(rehearsed, forecast);
	usage_counters_judge(rehearsed, forecast);
}

void judge_harm(const struct rehearsed *rehearsed, const GPtrArray *stand_ins,
		struct forecast *forecast)
{
	job_harms_judge(rehearsed, forecast);
	dropouts_judge(rehearsed, stand_ins, forecast);
}

/* slurmd loads some plugins only for a job, so a quiet watch says nothing of them. */
static bool has_untried_plugin_of_slurmd(const struct forecast *foretold)
{
	FOR_EACH_POINTER (const struct gap, gap, foretold->gaps)
		FOR_EACH_POINTER (const char, key, gap->kind == GAP_KEYS ? gap->names : NULL)
			if (key_reach(key) == KEY_PLUGIN_OF_SLURMD)
				return true;
	return false;
}

const char *judge_aftermath(const struct forecast *aftermath, const struct forecast *foretold)
{
	if (forecast_has_effect(aftermath, EFFECT_ENDS_JOBS))
		return "it has ended jobs";
	if (forecast_has_effect(aftermath, EFFECT_DRAINS_NODE))
		return "nodes have gone out of service or can no longer be verified";
	FOR_EACH_POINTER (const struct finding, harm, aftermath->hazards)
		if (!forecast_covers(foretold, harm))
			return "it has hurt jobs in a way that was not predicted";
	return has_untried_plugin_of_slurmd(foretold)
		       ? "a slurmd plugin was changed, which may fail only when the next job "
			 "starts; run a test job"
		       : NULL;
}
