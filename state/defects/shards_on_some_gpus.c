/* slurmctld spreads a node's shards over the GPUs of its first registration, and leaves them there
 * when more GPUs appear. No job is involved; node_audit.c knows it by the node's GRES. */
#include "state/defects/defect.h"

const struct defect defect_shards_on_some_gpus = {
	.name = "shards_on_some_gpus",
	.description = "If a node first registers with only some of its GPUs, all its shards stay "
		       "on those (SchedMD ticket 22617).",
	.steps = "Start a new node with half of its GPUs missing, and then with all of them.",
	.advice = "Restart slurmctld once the node has all its GPUs.",
	.cause = CAUSE_PARTIAL_REGISTRATION,
	.first_version = 220500,
	.fixed_version = 250500,
	.of_capacity = true,
};
