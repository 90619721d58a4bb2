#include "state/repair/usage_advice.h"

#include "state/defects/catalogue.h"
#include "state/repair/shield.h"

#define GUARDED_RECONFIGURE "'sledger guard -- scontrol reconfigure'"

/* Whether the hazard is the defect behind the finding, and would strike again. */
static bool would_recur(const struct finding *finding, const struct finding *hazard)
{
	return !hazard->node && finding->defect &&
	       g_strcmp0(hazard->defect, finding->defect) == 0 &&
	       (!finding->culprit || job_ids_have(hazard->jobs, finding->culprit));
}

char *usage_advice(const struct finding *finding, const GPtrArray *hazards)
{
	g_autoptr(GPtrArray) own = g_ptr_array_new();

	if (finding_severity(finding) == SEVERITY_INFO)
		return g_strdup("nothing needs doing, since no limit depends on this count; if one "
				"is set, this becomes a warning");
	if (catalogue_recurs(finding->defect))
		return g_strdup(
			"a reconfigure would help only until the job is next requeued; while the "
			"count is too low, Slurm accepts that many jobs beyond the limit");
	FOR_EACH_POINTER (struct finding, hazard, hazards)
		if (would_recur(finding, hazard))
			g_ptr_array_add(own, hazard);
	if (!own->len)
		return g_strdup("only a reconfigure or restart corrects this count, and sledger "
				"never starts one by itself: run " GUARDED_RECONFIGURE);
	g_autofree char *end = hazards_word_end(own);
	return g_strdup_printf(
		"a reconfigure would not help, because it would make the count wrong again: %s; "
		"that lasts %s; if this finding is still open then, run " GUARDED_RECONFIGURE,
		((const struct finding *)own->pdata[0])->detail, end);
}
