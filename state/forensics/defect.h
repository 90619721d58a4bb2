/* Slurm's known defects that leave a pattern in its log. */
#pragma once

#include "state/forensics/incident.h"

struct defect {
	const char *name;
	const char *description;
	const char *fixed_in; /* NULL if no release has */
	enum cause cause;
	uint32_t first_version; /* as version_number() gives them; 0 if it is not known */
	uint32_t fixed_version;
	/* Adds the jobs that fit to incident->suspects. */
	bool (*fits)(struct incident *incident, const struct log_history *history);
};

/* NULL unless both version and pattern match. */
const struct defect *defect_match(struct incident *incident, const struct log_history *history,
				  uint32_t version);
