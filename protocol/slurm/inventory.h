/* Answers the requests of protocol/json/inventory_json.h through libslurm. */
#pragma once

#include "protocol/text/json_fields.h"

/* Returns the answer's end, which holds all of it. */
json_t *slurm_answer_inventory(const char *question);
