/* A rebuild charges the jobs in order, and passes over one that no longer fits. */
#include "state/base/words.h"
#include "state/defects/defect.h"

enum {
	REBUILD_LASTS_MS = 60000 /* a line this soon after a rebuild is taken to be part of it */
};

static void foresee(const struct live_case *live, GArray *harms)
{
	const GArray *balances = live->comparison->balances;

	FOR_EACH_STRUCT (const struct balance, balance, balances) {
		if (!balance->capacity_known || balance->held <= balance->capacity ||
		    !resource_gres_name(balance->resource))
			continue;
		g_autofree char *held = word_amount(balance->resource, balance->held);
		harms_add(harms, live->books->name, balance->resource, NULL, true,
			  "jobs hold %s on %s, which has only %" G_GUINT64_FORMAT
			  ", so a reconfigure, restart or partition update would make Slurm forget "
			  "one job's share, until enough jobs have ended or the count is restored",
			  held, live->books->name, balance->capacity);
	}
}

/* Replays the rebuild: the older jobs take their GRES first, and this one was left out if it does
 * not fit into what remains. */
static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	uint64_t room = drift->balance->capacity;

	if (!holding->job || drift->balance->agreement != COUNTER_BELOW ||
	    !drift->balance->capacity_known || !drift_met_rebuild(drift, holding->began))
		return MATCH_NO;
	g_autoptr(GPtrArray) in_order = live_holders_by_age(drift->live);
	for (guint i = 0; in_order->pdata[i] != holding; i++) {
		const uint64_t count = drift_gres_of(drift, in_order->pdata[i]).count;
		room -= count <= room ? count : 0;
	}
	if (drift_gres_of(drift, holding).count <= room)
		return MATCH_NO;
	/* `cached_text` means that the GRES is a plain count, and only a count can be lowered.
	 * Devices are counted once however many jobs hold them. */
	return drift->balance->cached_text ? MATCH_CERTAIN : MATCH_NO;
}

/* Whether `excess` names a job that the rebuild left out, which Slurm logs as overallocated. A job
 * that has started or ended since the rebuild is not one. */
static bool is_left_out(const struct log_case *log, const struct symptom *excess,
			const struct symptom *underflow)
{
	const struct log_place rebuild = log->rebuild->place;
	const struct milestone *last_event =
		job_milestone_before(log->history, excess->job, excess->last);
	const bool same_counter =
		excess->resource == underflow->resource && excess->node == underflow->node;
	const bool during_rebuild = log_place_before(rebuild, excess->last) &&
				    excess->last.time_ms - rebuild.time_ms <= REBUILD_LASTS_MS;

	return excess->overallocated && excess->job && same_counter && during_rebuild &&
	       (!last_event || log_place_before(last_event->place, rebuild));
}

/* For an incident that is only about GRES, adds as suspects the jobs that the rebuild left out of
 * the counter of its first symptom. Returns whether there are any. */
static bool overallocated_at_rebuild(const struct log_case *log)
{
	const GPtrArray *all = log->history->overallocations;
	const struct symptom *underflow = log->symptoms->pdata[0];

	FOR_EACH_POINTER (const struct symptom, symptom, log->symptoms)
		if (!symptom_is_of_gres(symptom))
			return false;
	FOR_EACH_POINTER (const struct symptom, symptom, all)
		if (is_left_out(log, symptom, underflow))
			job_ids_add(log->suspects, symptom->job);
	return log->suspects->len > 0;
}

const struct defect defect_gres_count_lowered = {
	.name = "gres_count_lowered",
	.description =
		"While jobs hold more of a GRES than their node has, as after its count is "
		"lowered, a reconfigure, restart or partition update forgets one job's share.",
	.steps = "Lower a node's count of a GRES below what its jobs hold. Then update any "
		 "partition.",
	.advice = "Drain the node before lowering the count. Otherwise restore it, or wait until "
		  "enough jobs have ended; 'sledger repair' then cures it.",
	.cause = CAUSE_LOST_ON_REBUILD,
	.trigger = TRIGGER_ANY_REBUILD,
	.first_version = 210800,
	.of_jobs_together = true,
	.foresee = foresee,
	.recognise = recognise,
	.fits_log = overallocated_at_rebuild,
};
