/* 'scontrol update NodeName= Gres=' lasts until slurmctld reads slurm.conf again. What follows is
 * recognised as gres_count_lowered. */
#include "state/base/words.h"
#include "state/defects/defect.h"

/* Warns where slurm.conf gives less of a GRES than the node has now and than its jobs hold. Only
 * for a GRES that is a plain count without devices, which is what `cached_text` tells. */
static void foresee(const struct live_case *live, GArray *harms)
{
	const GArray *balances = live->comparison->balances;

	if (!live->node || !live->node->gres_configured.length)
		return;
	FOR_EACH_STRUCT (const struct balance, balance, balances) {
		const struct gres_total configured = gres_list_total(
			&live->node->gres_configured, resource_gres_name(balance->resource));
		if (!configured.listed || !balance->cached_text ||
		    configured.count >= MIN(balance->held, balance->capacity))
			continue;
		g_autofree char *held = word_amount(balance->resource, balance->held);
		harms_add(harms, live->books->name, balance->resource, NULL, true,
			  "jobs hold %s on %s, to which slurm.conf gives only %" G_GUINT64_FORMAT
			  ", so a reconfigure or restart would make Slurm forget one job's share, "
			  "until enough jobs have ended or slurm.conf is corrected",
			  held, live->books->name, configured.count);
	}
}

const struct defect defect_gres_count_raised = {
	.name = "gres_count_raised",
	.description =
		"At a restart or any reconfigure, a GRES count that was raised with scontrol falls "
		"back to that of slurm.conf, and a job that no longer fits is no longer counted, "
		"either at once or when Slurm next rebuilds its counters.",
	.steps = "Raise a node's count of a GRES with 'scontrol update', and let jobs take more "
		 "than "
		 "slurm.conf gives. Then reconfigure.",
	.advice = "Put the new count in slurm.conf and gres.conf too. Otherwise wait until enough "
		  "jobs have ended.",
	.cause = CAUSE_LOST_ON_REBUILD,
	.trigger = TRIGGER_RECOUNT,
	.first_version = 210800,
	.of_jobs_together = true,
	.foresee = foresee,
};
