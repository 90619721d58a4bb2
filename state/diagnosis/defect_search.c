#include "state/diagnosis/defect_search.h"

#include "state/base/version.h"

/* Proposes each present or departed job whose best match is exactly `wanted`; false if there is
 * none. A merely possible match may be named as the culprit only if the job's amount was read. */
static bool search_for(const struct drift_case *drift, bool of_capacity, enum match wanted,
		       GPtrArray *diagnoses)
{
	g_autoptr(GPtrArray) defects = catalogue_for(version_number(drift->live->facts->version));
	g_autoptr(GPtrArray) holdings = diagnosis_holdings(drift->live->books);
	struct diagnosis *diagnosis = NULL;

	FOR_EACH_POINTER (const struct holding, holding, holdings) {
		const struct recognition found =
			catalogue_recognise(defects, drift, holding, of_capacity);
		if (found.match != wanted)
			continue;
		/* Each certain match is a fault of its own. Possible ones compete for one. */
		if (!diagnosis || wanted == MATCH_CERTAIN) {
			diagnosis = diagnoses_add(diagnoses, drift->from, drift->until);
			g_ptr_array_add(diagnosis->resources, (void *)drift->balance->resource);
		}
		diagnosis_propose(
			diagnosis,
			(struct candidate){
				holding->job_id, holding, found.defect->cause, found.defect->name,
				wanted == MATCH_CERTAIN ||
					diagnosis_knows_amount(holding, drift->balance->resource)});
	}
	return diagnosis != NULL;
}

bool defect_search(const struct drift_case *drift, bool of_capacity, enum match least,
		   GPtrArray *diagnoses)
{
	return search_for(drift, of_capacity, MATCH_CERTAIN, diagnoses) ||
	       (least == MATCH_POSSIBLE &&
		search_for(drift, of_capacity, MATCH_POSSIBLE, diagnoses));
}
