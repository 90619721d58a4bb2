/* RESUME or UNDRAIN marks a node as not responding until it is pinged, which a sleeping node never
 * is. It still gets jobs until slurmctld works out anew which nodes are available. */
#include "state/base/version.h"
#include "state/defects/defect.h"

static void foresee(const struct live_case *live, GArray *harms)
{
	const bool restarts =
		rebuild_kinds_have(rebuild_kinds_that_restart(version_number(live->facts->version)),
				   REBUILD_RECONFIGURE);

	/* A new slurmctld clears the mark, except of a cloud node. */
	if (node_sleeps_as_silent(live->node) && (live->node->cloud || !restarts))
		harms_add(harms, live->books->name, NULL, NULL, true,
			  "%s is powered down and marked as not responding, so after a %s it gets "
			  "no job; fix it first with: scontrol update NodeName=%s State=POWER_DOWN",
			  live->books->name,
			  live->node->cloud ? "reconfigure or restart" : "reconfigure",
			  live->books->name);
}

static bool recognise(const struct live_case *live G_GNUC_UNUSED, const struct holding *holding)
{
	return !holding;
}

const struct defect defect_sleeping_node_lost = {
	.name = "sleeping_node_lost",
	.description = "A powered-down node that was resumed or undrained gets no job after the "
		       "next reconfigure or restart, and shows no reason.",
	.steps = "Drain a sleeping cloud node, undrain it, and reconfigure.",
	.advice = "After resuming a sleeping node, give it State=POWER_DOWN. That also cures it.",
	.cause = CAUSE_ASLEEP_AS_SILENT,
	.trigger = TRIGGER_RECOUNT,
	.fixed_version = 260500,
	.of_state = true,
	.foresee = foresee,
	.recognise_stuck = recognise,
};
