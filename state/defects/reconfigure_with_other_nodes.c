/* Before 23.11 a reconfigure keeps the process, whose table of nodes cannot change. */
#include "state/defects/defect.h"

const struct defect defect_reconfigure_with_other_nodes = {
	.name = "reconfigure_with_other_nodes",
	.description = "A reconfigure ends slurmctld if a node was added, removed or renamed.",
	.steps = "Add a node to slurm.conf, and reconfigure.",
	.advice = "Restart slurmctld and every slurmd instead.",
	.cause = CAUSE_NEEDS_RESTART,
	.trigger = TRIGGER_RECONFIGURE,
	.fixed_version = 231100,
	.edited_key = "NodeName",
	.ends_controller = true,
};
