/* The old slurmctld drops its associations and QOS before it starts the new one. If that fails, it
 * loads them again, but does not count the jobs again. */
#include "state/defects/usage_signs.h"

/* The root association's counter of `resource` if it is too low, and by more than a finding already
 * reports; otherwise NULL. The root counts every job, so this defect always shows there. */
static const struct usage_counter *newly_short_in_root(const struct usage_case *drift,
						       const char *resource)
{
	const struct usage_subject *root =
		usage_subjects_find(drift->books->subjects, scope_name_of_associations(), "root");
	const struct usage_counter *counter = root ? usage_counter_find(root, resource) : NULL;
	const int64_t reported = counter && counter->confirmed ? counter->known_difference : 0;

	return counter && usage_difference(root, counter) < MIN(reported, 0) ? counter : NULL;
}

static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || drift->step > 0 || usage_is_of_license(drift) ||
	    !suspect_had_a_part(suspect))
		return MATCH_NO;
	/* No other known defect of these releases takes a running job off the root. */
	if (newly_short_in_root(drift, drift->books->jobs))
		return MATCH_POSSIBLE;
	/* A weaker sign: the root counts no submitted job, although there are several. */
	const struct usage_counter *submitted = newly_short_in_root(drift, drift->books->submitted);

	return submitted && !submitted->controller && submitted->low > 1 ? MATCH_WEAK : MATCH_NO;
}

const struct defect defect_failed_reconfigure_zeroes_usage = {
	.name = "failed_reconfigure_zeroes_usage",
	.description = "After a reconfigure that fails, every association and QOS counts nothing, "
		       "so jobs start past their limits (SchedMD ticket 24059).",
	.steps = "While a job runs, define a node twice in slurm.conf and reconfigure.",
	.advice = "Fix slurm.conf; 'sledger preflight' tells whether a controller starts with it. "
		  "A reconfigure that succeeds then cures it. Do not wait long: until then "
		  "slurmctld can crash.",
	.cause = CAUSE_LOST_ON_REBUILD,
	.first_version = 240500,
	.fixed_version = 251102,
	.recognise_usage = recognise,
};
