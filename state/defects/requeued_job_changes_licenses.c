/* During its Epilog a requeued job is both pending and completing. An update takes it to be only
 * pending, and replaces its list of licences while it still holds the old ones. */
#include "state/defects/usage_signs.h"

/* Whether this charge shows the job's licences changing during the Epilog after a requeue. */
static bool has_other_licenses(const struct charge *charge)
{
	const struct charge *before = charge->earlier;

	return charge->phase == JOB_PHASE_PENDING && charge->completing && before &&
	       before->licenses != charge->licenses;
}

/* Whether it was seen running with the licences that it still asks for, which clears it. */
static bool kept_its_licenses(const struct usage_suspect *suspect)
{
	const struct charge *run = suspect->charges;

	while (run && !job_phase_holds(run->phase))
		run = run->earlier;
	return run && !run->inferred && suspect->record &&
	       run->licenses == suspect->record->profile.license_amounts;
}

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_is_of_license(drift))
		return MATCH_NO;
	if (suspect_changed(drift, suspect, has_other_licenses))
		return MATCH_CERTAIN;
	if (kept_its_licenses(suspect))
		return MATCH_NO;
	/* No change was seen, but one can have come in an Epilog between the reads. */
	const bool waits_after_requeue =
		suspect->charges->phase == JOB_PHASE_PENDING && suspect->charges->restarts > 0;
	const bool may_have_had_epilog = suspect->epilog_ran || suspect->requeued;
	const bool recount_in_window = drift->recounted && usage_was_watched(drift);

	return waits_after_requeue && may_have_had_epilog && !recount_in_window ? MATCH_POSSIBLE
										: MATCH_NO;
}

const struct defect defect_requeued_job_changes_licenses = {
	.name = "requeued_job_changes_licenses",
	.description = "If the licences of a requeued job are changed while its Epilog runs, "
		       "it returns the new ones and keeps the old.",
	.steps = "Requeue a running job, and update its Licenses while it is COMPLETING.",
	.advice = "Change a requeued job only once it is PENDING. A reconfigure cures it.",
	.cause = CAUSE_EARLY_RELEASE,
	.recognise_usage = recognise,
};
