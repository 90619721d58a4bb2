/* Before 23.11 a reconfigure keeps what the controller knows of each node's devices. */
#include "state/defects/defect.h"

const struct defect defect_reconfigure_with_other_gres = {
	.name = "reconfigure_with_other_gres",
	.description =
		"After a reconfigure, a node whose GPUs got another type or count is drained "
		"as invalid.",
	.steps = "Rename the GPUs' type in slurm.conf and gres.conf, and reconfigure.",
	.advice = "Restart slurmctld and the nodes' slurmd instead.",
	.cause = CAUSE_NEEDS_RESTART,
	.trigger = TRIGGER_RECONFIGURE,
	.fixed_version = 231100,
	.edited_key = "Gres",
};
