/* After how long Slurm must power an idle node down, by SuspendTime and its exceptions. */
#pragma once

#include "protocol/slurm/release.h"

struct sleep_rules {
	bool apply; /* false without power saving, or with exceptions that are not worked out */
	uint32_t seconds;         /* SuspendTime */
	GHashTable *spared_nodes; /* a set of interned names; may be NULL */
	char *spared_partitions;
};

void sleep_rules_take_config(struct sleep_rules *rules, const slurm_conf_t *config);
void sleep_rules_clear(struct sleep_rules *rules);

/* In seconds; 0 if Slurm may leave the node awake. `partitions` maps names to partition_info_t. */
uint32_t sleep_rules_time_of(const struct sleep_rules *rules, const char *interned_name,
			     const char *its_partitions, GHashTable *partitions);
