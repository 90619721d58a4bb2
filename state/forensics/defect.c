#include "state/forensics/defect.h"

#include <string.h>

static bool is_gres(const struct symptom *symptom)
{
	return g_str_has_prefix(symptom->resource, "gres/");
}

/* Only the last rebuild matters: it wipes out what earlier ones did. */
static bool suspended_at_rebuild(struct incident *incident,
				 const struct log_history *history G_GNUC_UNUSED)
{
	const GPtrArray *disturbances = incident->disturbances;

	for (guint i = 0; i < disturbances->len; i++) {
		const struct milestone *suspension = disturbances->pdata[i];
		bool fits = suspension->happening == HAPPENING_SUSPEND &&
			    log_place_before(suspension->place, incident->rebuild_before->place);
		for (guint k = i + 1; fits && k < disturbances->len; k++) {
			const struct milestone *later = disturbances->pdata[k];
			fits = later->job != suspension->job ||
			       later->happening != HAPPENING_RESUME ||
			       log_place_before(incident->rebuild_before->place, later->place);
		}
		if (fits)
			job_ids_add(incident->suspects, suspension->job);
	}
	return incident->suspects->len > 0;
}

static bool released_after_health_check(struct incident *incident,
					const struct log_history *history)
{
	bool on_cray = false;

	for (guint i = 0; i < incident->disturbances->len; i++)
		on_cray |=
			((const struct milestone *)incident->disturbances->pdata[i])->happening ==
			HAPPENING_HEALTH_CHECK_HUNG;
	for (guint i = 0; i < incident->symptoms->len; i++)
		on_cray |= strcmp(((const struct symptom *)incident->symptoms->pdata[i])->resource,
				  "gres/craynetwork") == 0;
	for (guint i = 0; on_cray && i < incident->symptoms->len; i++) {
		const struct symptom *symptom = incident->symptoms->pdata[i];
		const struct milestone *end = job_milestone_before(history, symptom->job,
								   incident->rebuild_before->place);
		if (end && happening_ends_job(end->happening) &&
		    end == job_milestone_before(history, symptom->job, symptom->first))
			job_ids_add(incident->suspects, symptom->job);
	}
	return incident->suspects->len > 0;
}

/* Whether a GRES symptom of that sort names a job that was running at the last rebuild. */
static bool gres_job_outlived_rebuild(const struct incident *incident,
				      const struct log_history *history, bool of_step)
{
	for (guint i = 0; i < incident->symptoms->len; i++) {
		const struct symptom *symptom = incident->symptoms->pdata[i];
		const struct milestone *last = job_milestone_before(
			history, symptom->job, incident->rebuild_before->place);
		if (is_gres(symptom) && (of_step ? symptom->of_step : symptom->of_device) && last &&
		    last->happening == HAPPENING_START)
			return true;
	}
	return false;
}

static bool devices_after_restart(struct incident *incident, const struct log_history *history)
{
	return incident->rebuild_before->happening == HAPPENING_RESTART &&
	       gres_job_outlived_rebuild(incident, history, false);
}

static bool step_after_rebuild(struct incident *incident, const struct log_history *history)
{
	return incident->rebuild_before->happening != HAPPENING_REBUILD &&
	       gres_job_outlived_rebuild(incident, history, true);
}

static bool shrunk_before_rebuild(struct incident *incident,
				  const struct log_history *history G_GNUC_UNUSED)
{
	for (guint i = 0; i < incident->symptoms->len; i++)
		if (!is_gres(incident->symptoms->pdata[i]))
			return false;
	for (guint i = 0; i < incident->disturbances->len; i++) {
		const struct milestone *shrink = incident->disturbances->pdata[i];
		if (shrink->happening == HAPPENING_SHRINK &&
		    log_place_before(shrink->place, incident->rebuild_before->place))
			job_ids_add(incident->suspects, shrink->job);
	}
	return incident->suspects->len > 0;
}

static const struct defect defects[] = {
	{"suspended_job_lost",
	 "A reconfigure forgets the memory and GRES of suspended jobs (SchedMD ticket 2353).",
	 "15.08.7", CAUSE_LOST_ON_REBUILD, 0, 150807, suspended_at_rebuild},
	{"release_after_health_check",
	 ("On Cray systems, a reconfigure during a job's node health check leaves the job out, and "
	  "it is "
	  "released all the same when the check ends (SchedMD ticket 2353)."),
	 "16.05.1", CAUSE_DOUBLE_RELEASE, 0, 160501, released_after_health_check},
	{"device_counters_after_restart",
	 "A restart does not reset the counters of single GRES devices properly (SchedMD ticket "
	 "6370).",
	 "18.08.6", CAUSE_LOST_ON_REBUILD, 180800, 180806, devices_after_restart},
	{"step_gres_after_rebuild",
	 "A reconfigure or restart loses count of the GRES that steps hold.", "24.05.0",
	 CAUSE_LOST_ON_REBUILD, 0, 240500, step_after_rebuild},
	{"shrunk_job_devices",
	 ("After a job has lost a node, a rebuild charges its other nodes with the wrong devices. "
	  "It was "
	  "reproduced on 20.11 to 26.05."),
	 NULL, CAUSE_LOST_ON_REBUILD, 201100, 260600, shrunk_before_rebuild},
};

const struct defect *defect_match(struct incident *incident, const struct log_history *history,
				  uint32_t version)
{
	if (!version || !incident->rebuild_before || incident->verdict == SCAN_OVERCOMMIT)
		return NULL;
	for (size_t i = 0; i < G_N_ELEMENTS(defects); i++) {
		const struct defect *defect = &defects[i];
		if ((incident->verdict == SCAN_STEP_COUNTER) ==
			    (defect->fits == step_after_rebuild) &&
		    version >= defect->first_version && version < defect->fixed_version &&
		    defect->fits(incident, history))
			return defect;
	}
	return NULL;
}
