/* Run minutes are booked with the QOS's UsageFactor. priority/multifactor refunds them with the
 * factor that it has then, and priority/basic with none. */
#include "state/defects/usage_signs.h"

/* Blames leaked run minutes on a job whose QOS has a factor above 1 (1000 permille) under
 * priority/basic, or may have got another factor between the reads. */
static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_leaks_run_minutes(drift) || !suspect_had_a_part(suspect))
		return MATCH_NO;
	const GPtrArray *named =
		usage_subjects_qos_named(drift->books->subjects, suspect->charges->qos);
	const struct usage_subject *qos = named->len ? named->pdata[0] : NULL;

	if (!qos)
		return MATCH_NO;
	const bool refunds_too_little =
		drift->books->facts->basic_priority && qos->reading.factor_permille > 1000;
	const bool changed_in_window =
		usage_was_watched(drift) && qos->changed_read > drift->from.number;

	return refunds_too_little || changed_in_window ? MATCH_POSSIBLE : MATCH_NO;
}

const struct defect defect_usage_factor_not_refunded = {
	.name = "usage_factor_not_refunded",
	.description = "Run minutes are left over from a job whose QOS has its UsageFactor "
		       "lowered, and with priority/basic from every job whose QOS has a factor"
		       " above 1.",
	.steps = "Start a job under a QOS with UsageFactor=2, set the factor to 1, and "
		 "end the job.",
	.advice = "A reconfigure cures it. With priority/basic it comes back, unless the "
		  "factor is 1.",
	.cause = CAUSE_MISSED_RELEASE,
	.fixed_version = 260500,
	.recognise_usage = recognise,
};
