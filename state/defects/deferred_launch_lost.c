/* With PrologFlags=DeferBatch, slurmctld holds back the launch of a batch script until the Prolog
 * has ended. It does not save that launch, so a new slurmctld never makes it. */
#include "state/defects/defect.h"

enum {
	LONGEST_LIKELY_PROLOG_SECONDS = 600
};

static void foresee(const struct live_case *live, GArray *harms)
{
	FOR_EACH_POINTER (const struct holding, holding,
			  live->facts->defers_batch ? live->books->holders : NULL) {
		const struct job_record *job = &holding->job->record;

		if (job_record_is_in_prolog(job) && job->profile.batch_host == live->books->name)
			harms_add(harms, live->books->name, NULL, holding->job, true,
				  "job %u is in its Prolog, so after a %s its script never starts, "
				  "and it holds its nodes until its time limit",
				  job->id, live_word_for_restart(live));
	}
}

static bool recognise(const struct live_case *live, const struct holding *holding)
{
	const int64_t restarted_after = holding ? live->facts->boot_time - holding->began : -1;

	return live->facts->defers_batch && restarted_after >= 0 &&
	       restarted_after <= LONGEST_LIKELY_PROLOG_SECONDS;
}

const struct defect defect_deferred_launch_lost = {
	.name = "deferred_launch_lost",
	.description = "With PrologFlags=DeferBatch, a job whose Prolog runs while slurmctld "
		       "restarts never starts its script (SchedMD ticket 24361).",
	.steps = "With PrologFlags=Contain,DeferBatch and a slow Prolog, submit a job and restart "
		 "slurmctld.",
	.advice = "Restart and reconfigure through 'sledger guard', which waits for the Prologs. "
		  "Requeue any job that is affected.",
	.cause = CAUSE_SCRIPT_MISSING,
	.trigger = TRIGGER_NEW_PROCESS,
	.first_version = 220500,
	.of_state = true,
	.passes = true,
	.foresee = foresee,
	.recognise_stuck = recognise,
};
