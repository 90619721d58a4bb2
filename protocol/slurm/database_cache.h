/* What slurmdbd knows now, as the two files in which slurmctld keeps it for when slurmdbd is down.
 * The real ones are up to five minutes old. */
#pragma once

#include "protocol/text/json_fields.h"

/* Answers inventory_ask_cache(). */
json_t *slurm_answer_cache(const json_t *request);
