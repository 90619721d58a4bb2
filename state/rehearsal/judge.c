#include "state/rehearsal/judge.h"

#include "state/rehearsal/changes.h"
#include "state/rehearsal/counters.h"
#include "state/rehearsal/dropouts.h"
#include "state/rehearsal/job_harms.h"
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

const char *judge_aftermath(const struct forecast *aftermath, const struct forecast *foretold)
{
	if (forecast_has_effect(aftermath, EFFECT_ENDS_JOBS))
		return "it has ended jobs";
	if (forecast_has_effect(aftermath, EFFECT_DRAINS_NODE))
		return "nodes have dropped out";
	FOR_EACH_POINTER (const struct finding, harm, aftermath->hazards)
		if (!forecast_covers(foretold, harm))
			return "it has hurt jobs in a way that was not foretold";
	return NULL;
}
