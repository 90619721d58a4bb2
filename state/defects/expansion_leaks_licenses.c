/* When one job absorbs another, Slurm merges their lists of licences. The merged list lacks the ids
 * by which licences are returned. */
#include "state/defects/usage_signs.h"

/* Blames a leak on the job that grew: it was resized, and is not the one that was absorbed. */
static enum match recognise(const struct usage_case *drift, const struct usage_suspect *suspect)
{
	if (!suspect || !usage_leaks(drift, RESOURCE_LICENSE) || !suspect->record ||
	    !suspect->record->resize_time || suspect_was_absorbed(suspect))
		return MATCH_NO;
	/* Never certain, since a shrink also leaves a resize time. The leak comes when the job
	 * should return its licences, so if there was an earlier read, it must have done that
	 * since. */
	return suspect->released > 0 || (suspect->charged > 0 && !usage_was_watched(drift))
		       ? MATCH_POSSIBLE
		       : MATCH_NO;
}

const struct defect defect_expansion_leaks_licenses = {
	.name = "expansion_leaks_licenses",
	.description = "If two jobs with licences are merged, none of the licences are freed when "
		       "the merged job ends.",
	.steps = "Start two jobs with licences, the second with --dependency=expand. "
		 "Merge them with NumNodes=0, and end the first.",
	.advice = "Ask for all licences in the first job. A reconfigure cures it once "
		  "that job has ended.",
	.cause = CAUSE_MISSED_RELEASE,
	.first_version = 250500,
	.recognise_usage = recognise,
};
