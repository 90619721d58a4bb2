/* The only calls that change anything in the controller. */
#pragma once

#include <stdint.h>

/* Borrowed texts. At most one is set. */
struct action_result {
	const char *declined; /* a last look at the node spoke against it; nothing was sent */
	const char *error;
	int64_t reason_time; /* of a drain that was made */
};

/* A partition update that names a partition and changes none of its fields. */
struct action_result slurm_rebuild_counters(void);

struct action_result slurm_drain_node(const char *node, const char *reason);

/* Only if the node still sleeps and is marked as not responding. */
struct action_result slurm_power_down_node(const char *node);

/* With UNDRAIN, since RESUME would also clear DOWN and cancel a reboot. */
struct action_result slurm_lift_drain(const char *node, const char *reason, int64_t reason_time);
