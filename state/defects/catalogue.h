/* Every known defect of Slurm. Preflight, diagnosis, repair, `scan` and the docs read this. */
#pragma once

#include "state/defects/defect.h"

/* Ends with NULL. Where two fit the same evidence, the earlier is meant. */
extern const struct defect *const catalogue[];

const struct defect *catalogue_find(const char *name);

/* Whether the named defect `recurs`: it strikes again after a rebuild, so a repair would not last.
 * False for NULL or an unknown name. */
bool catalogue_recurs(const char *name);

/* Versions are as version_number() gives them. */
bool defect_applies(const struct defect *defect, uint32_t version);

/* The kinds of rebuild that set it off in that version, as a set of REBUILD_BIT(). */
uint32_t defect_triggers(const struct defect *defect, uint32_t version);

/* "all", "21.08 and later" or "before 23.11.5", say. The caller frees it. */
char *defect_releases(const struct defect *defect);

/* The release that fixed it, always with three numbers ("24.05.0"), or NULL. The caller frees
 * it. */
char *defect_fixed_in(const struct defect *defect);

/* An array of struct harm that owns their sentences. */
GArray *harms_create(void);

/* The defects that a controller of that version has, to pass to catalogue_foresee() and
 * catalogue_recognise(). An unknown version (0) has those that nobody has fixed. The caller frees
 * the array only. */
GPtrArray *catalogue_for(uint32_t version);

/* Appends to `harms` what each of the defects would do to the node at the next rebuild. */
void catalogue_foresee(const GPtrArray *defects, const struct live_case *live, GArray *harms);

struct recognition {
	enum match match;
	const struct defect *defect; /* NULL for MATCH_NO */
};

/* The defect that best explains a miscount of the holding or, with `of_capacity`, a loss of
 * capacity: the first certain match, or else the first match of any kind. Only a node's counters
 * can match. */
struct recognition catalogue_recognise(const GPtrArray *defects, const struct drift_case *drift,
				       const struct holding *holding, bool of_capacity);

/* The first defect of that version that explains the incident; NULL if none or for version 0. */
const struct defect *catalogue_match_log(const struct log_case *log, uint32_t version);
