#include "state/diagnosis/defect_search.h"

#include "state/base/version.h"

static struct diagnosis *add(const struct drift_case *drift, const struct defect *defect,
			     GPtrArray *diagnoses)
{
	struct diagnosis *diagnosis = diagnoses_add(diagnoses, drift->from, drift->until);

	diagnosis_set_defect(diagnosis, defect);
	g_ptr_array_add(diagnosis->resources, (void *)drift->balance->resource);
	return diagnosis;
}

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
		if (!diagnosis || wanted == MATCH_CERTAIN)
			diagnosis = add(drift, found.defect, diagnoses);
		if (diagnosis->fault.cause != found.defect->cause)
			diagnosis->fault.cause = CAUSE_UNKNOWN;
		if (g_strcmp0(diagnosis->fault.defect, found.defect->name) != 0)
			diagnosis->fault.defect = NULL;
		diagnosis_add_suspect(diagnosis, holding);
		const bool proved = wanted == MATCH_CERTAIN ||
				    diagnosis_knows_amount(holding, drift->balance->resource);
		diagnosis->fault.culprit =
			proved && diagnosis->candidates->len == 1 ? holding->job_id : 0;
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
