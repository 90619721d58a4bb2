/* Turns the texts of a job's profile into the amounts that the core adds up. */
#pragma once

#include "state/observation/observation.h"

/* Fills `requested`, `allocated` and `license_amounts`. */
void job_profile_parse_amounts(struct job_profile *profile);
