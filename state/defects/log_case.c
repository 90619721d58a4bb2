#include "state/defects/log_case.h"

bool symptom_is_of_gres(const struct symptom *symptom)
{
	return g_str_has_prefix(symptom->resource, "gres/");
}

bool log_case_has_gres_job_from_before(const struct log_case *log, bool of_step)
{
	for (guint i = 0; i < log->symptoms->len; i++) {
		const struct symptom *symptom = log->symptoms->pdata[i];
		const struct milestone *last =
			job_milestone_before(log->history, symptom->job, log->rebuild->place);
		if (symptom_is_of_gres(symptom) &&
		    (of_step ? symptom->of_step : symptom->of_device) && last &&
		    last->happening == HAPPENING_START)
			return true;
	}
	return false;
}
