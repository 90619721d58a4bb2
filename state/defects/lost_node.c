/* A job keeps two lists of its GRES by node, and a lost node is taken out of only one. A rebuild
 * reads the other, so it charges the job's k-th node with what its k-th node had at the start. */
#include "state/defects/defect.h"

/* What the job had on its k-th node before it lost any; NULL if that was not seen, or it had
 * fewer. */
static const struct share *first_share_at(const struct ledger_job *job, guint k)
{
	const GArray *first = job->shares_before_resize;

	return k < first->len ? &g_array_index(first, struct share, k) : NULL;
}

/* The share that the job first had on this node, or else its present one. The past comes first
 * because the record of a shrunk job can be wrong already. `k` is the node's present position in
 * the job; losing nodes only lowers that, so the search starts there. */
static const struct share *true_share(const struct holding *holding, guint k)
{
	for (const struct share *first = NULL; (first = first_share_at(holding->job, k)); k++)
		if (first->node == holding->share.node)
			return first;
	return &holding->share;
}

static bool gres_differs(const struct gres_list *a, const struct gres_list *b, const char *name)
{
	const struct gres_total left = gres_list_total(a, name);
	const struct gres_total right = gres_list_total(b, name);

	return left.count != right.count || !index_set_equal(&left.devices, &right.devices);
}

/* What a rebuild charges in place of what is held. Both are NULL if that is not known. */
struct mix_up {
	const struct share *held;
	const struct share *charged;
};

/* What the holding has on its node, and what a rebuild would charge it there. */
static struct mix_up mix_up_of(const struct holding *holding)
{
	guint k = 0;

	g_ptr_array_find(holding->job->holdings, holding, &k);
	const struct mix_up mix_up = {true_share(holding, k), first_share_at(holding->job, k)};

	if (mix_up.charged && mix_up.charged->gres_known && mix_up.held->gres_known)
		return mix_up;
	/* A position beyond the first shares means that the job has gained nodes. It then has no
	 * GRES to mix up, since Slurm refuses to merge jobs with GRES. */
	if (holding->job->shares_before_resize->len && mix_up.held->gres_known &&
	    gres_list_is_idle(&mix_up.held->gres) && !mix_up.charged)
		return (struct mix_up){mix_up.held, mix_up.held};
	return (struct mix_up){0};
}

/* Whether a rebuild since the resize has left all the node's counters exactly right. The next is
 * then taken to be harmless too, even if the job's first shares are unknown. */
static bool survived_a_rebuild(const struct live_case *live, const struct ledger_job *job)
{
	if (!live->verified || live->rebuilds->proved_since <= job->record.resize_time)
		return false;
	FOR_EACH_STRUCT (const struct balance, balance, live->comparison->balances)
		if (balance->agreement != COUNTER_AGREES || !balance->exact)
			return false;
	return true;
}

/* Adds one harm, for the first GRES in which the two shares differ. Both lists are walked, since a
 * GRES may be in only one. */
static void foresee_exactly(const struct holding *holding, struct mix_up mix_up, GArray *harms)
{
	const struct gres_list *lists[] = {&mix_up.held->gres, &mix_up.charged->gres};

	for (size_t side = 0; side < G_N_ELEMENTS(lists); side++) {
		for (uint32_t i = 0; i < lists[side]->length; i++) {
			const char *name = lists[side]->items[i].name;
			if (!gres_differs(lists[0], lists[1], name))
				continue;
			harms_add(harms, holding->share.node, resource_of_gres(name), holding->job,
				  true,
				  "job %u has lost a node, and until it ends a reconfigure, "
				  "restart or partition update would make Slurm miscount %s: it "
				  "would count the %s that the job had on %s",
				  holding->job_id, holding->share.node, name, mix_up.charged->node);
			return;
		}
	}
}

/* A GRES of the share to name in a hazard when it is not known which would go wrong, or NULL. */
static const char *some_gres_resource(const struct share *share)
{
	for (uint32_t i = 0; i < share->gres.length; i++)
		if (share->gres.items[i].count)
			return resource_of_gres(share->gres.items[i].name);
	return NULL;
}

static void foresee(const struct live_case *live, GArray *harms)
{
	FOR_EACH_POINTER (const struct holding, holding, live->books->holders) {
		if (!job_record_may_have_changed_nodes(&holding->job->record))
			continue;
		const struct mix_up mix_up = mix_up_of(holding);
		if (mix_up.charged)
			foresee_exactly(holding, mix_up, harms);
		else if (!survived_a_rebuild(live, holding->job))
			harms_add(harms, holding->share.node, some_gres_resource(&holding->share),
				  holding->job, false,
				  "job %u has lost a node, or gained one, and until it ends a "
				  "reconfigure, restart or partition update may make Slurm "
				  "miscount %s: it may count what the job had on another node; "
				  "sledger did not see what it held before",
				  holding->job_id, holding->share.node);
	}
}

/* Whether the holding left in the window with its job, and a rebuild can have come between the
 * job's change of nodes and then. */
static bool may_have_left_mixed_up(const struct drift_case *drift, const struct holding *holding)
{
	return holding->nodes_changed != 0 && holding->departure != DEPARTURE_RESIZE &&
	       drift_met_departure(drift, holding) &&
	       rebuilds_between(drift->live->rebuilds, holding->nodes_changed,
				holding->ended_latest, 0);
}

/* Certain only if the job's first shares show that a rebuild mixes up this GRES, and one can have
 * come in the window, after the resize. With less known it is at most possible. */
static enum match recognise(const struct drift_case *drift, const struct holding *holding)
{
	const char *name = resource_gres_name(drift->balance->resource);
	const bool involved = !holding->share.gres_known || drift_gres_of(drift, holding).count;

	if (!name)
		return MATCH_NO;
	/* The wrong charge can hide behind another job's until this one is released. */
	if (!holding->job)
		return involved && may_have_left_mixed_up(drift, holding) ? MATCH_POSSIBLE
									  : MATCH_NO;

	const struct job_record *record = &holding->job->record;
	if (!job_record_may_have_changed_nodes(record) ||
	    !rebuilds_between(drift->live->rebuilds, record->resize_time, drift->until.time, 0))
		return MATCH_NO;
	const struct mix_up mix_up = mix_up_of(holding);
	if (!mix_up.charged)
		return involved ? MATCH_POSSIBLE : MATCH_NO;
	if (!gres_differs(&mix_up.held->gres, &mix_up.charged->gres, name))
		return MATCH_NO;
	return drift_met_rebuild(drift, record->resize_time) ? MATCH_CERTAIN : MATCH_POSSIBLE;
}

/* For an incident that is only about GRES, adds as suspects the jobs that shrank before the rebuild
 * and were still there at it. Returns whether there are any. */
static bool shrunk_before_rebuild(const struct log_case *log)
{
	FOR_EACH_POINTER (const struct symptom, symptom, log->symptoms)
		if (!symptom_is_of_gres(symptom))
			return false;
	FOR_EACH_POINTER (const struct milestone, shrink, log->disturbances)
		if (shrink->happening == HAPPENING_SHRINK &&
		    log_place_before(shrink->place, log->rebuild->place) &&
		    log_case_job_lasted(log, shrink))
			job_ids_add(log->suspects, shrink->job);
	return log->suspects->len > 0;
}

const struct defect defect_lost_node = {
	.name = "lost_node",
	.scan_name = "shrunk_job_devices",
	.description = "After a job has lost a node, a reconfigure, restart or partition update "
		       "counts the wrong GRES devices or amounts on its other nodes.",
	.steps = "Shrink a job with GRES, or fail a node under one with --no-kill, so that it "
		 "loses a node other than its last. Then update any partition.",
	.advice = "Avoid reconfigures, restarts and partition updates until the job has ended; "
		  "'sledger repair' then cures it. Shrink jobs from their last node.",
	.cause = CAUSE_LOST_ON_REBUILD,
	.trigger = TRIGGER_ANY_REBUILD,
	.first_version = 201100,
	.foresee = foresee,
	.recognise = recognise,
	.fits_log = shrunk_before_rebuild,
};
