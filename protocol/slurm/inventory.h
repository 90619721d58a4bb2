/* Answers the requests of protocol/json/inventory_json.h through libslurm. */
#pragma once

#include "protocol/slurm/release.h"
#include "protocol/text/json_fields.h"

/* Returns the answer's end, which holds all of it. */
json_t *slurm_answer_inventory(const char *question);

/* An inventory of only that which decides whether a job can ever start. It asks nothing. */
json_t *slurm_scheduling_rules(const slurm_conf_t *config, const partition_info_msg_t *partitions);
