/* The saved state has the QOS that a job asked for, and the first of them is taken for the one that
 * it runs under. */
#include "state/defects/usage_signs.h"

/* A recount would move the running job to the QOS with the highest priority of those that it asked
 * for, which is the first in `asked`. */
static void foresee(const struct recount_case *recount, const struct recount_job *job,
		    GArray *harms)
{
	if (!job_phase_holds(job->charge->phase) || !job->qos_asked)
		return;
	const GPtrArray *asked = usage_subjects_qos_named(recount->books->subjects, job->qos_asked);
	const struct usage_subject *first = asked->len ? asked->pdata[0] : NULL;

	if (first && first->name != job->charge->qos)
		recount_harm_move(recount, job, first->name, harms);
}

/* The sign is `qos_denied`: the job's record now names another QOS than the one it started in. */
static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_qos_of(drift) || !suspect->qos_denied)
		return MATCH_NO;
	/* It was moved once, and explains nothing that happens while it merely runs on. */
	return drift->recounted || suspect->released > 0 || suspect->acquired > 0 ? MATCH_CERTAIN
										  : MATCH_NO;
}

const struct defect defect_running_job_changes_qos = {
	.name = "running_job_changes_qos",
	.description =
		"A reconfigure or restart moves a running job that had asked for several QOS to "
		"the one with the highest priority, in its record too (SchedMD ticket 23033).",
	.steps = "Submit a job with two QOS so that it runs under the second. Then "
		 "reconfigure.",
	.advice = "No reconfigure moves it back. It ends with the job.",
	.cause = CAUSE_CHARGED_ON_REBUILD,
	.trigger = TRIGGER_RECOUNT,
	.first_version = 241100,
	.fixed_version = 260504,
	.foresee_usage = foresee,
	.recognise_usage = recognise,
};
