#include "state/defects/log_case.h"

bool symptom_is_of_gres(const struct symptom *symptom)
{
	return g_str_has_prefix(symptom->resource, "gres/");
}

bool log_case_job_lasted(const struct log_case *log, const struct milestone *disturbance)
{
	const GArray *ends = log->history->disturbed_ends;

	for (guint i = milestones_before(ends, disturbance->place); i < ends->len; i++)
		if (milestone_at(ends, i)->job == disturbance->job)
			return log_place_before(log->rebuild->place, milestone_at(ends, i)->place);
	FOR_EACH_POINTER (const struct symptom, symptom, log->symptoms)
		if (symptom->job == disturbance->job)
			return true;
	return log_history_is_whole(log->history, disturbance->place, log->rebuild->place);
}

bool log_case_has_gres_job_from_before(const struct log_case *log, bool of_step)
{
	FOR_EACH_POINTER (const struct symptom, symptom, log->symptoms) {
		const struct milestone *last =
			job_milestone_before(log->history, symptom->job, log->rebuild->place);
		const bool started_before_rebuild = last && last->happening == HAPPENING_START;
		/* The log must have no gap since the start: a gap could hide the job's end. */
		if (symptom_is_of_gres(symptom) &&
		    (of_step ? symptom->of_step : symptom->of_device) && started_before_rebuild &&
		    log_history_is_whole(log->history, last->place, symptom->first))
			return true;
	}
	return false;
}
