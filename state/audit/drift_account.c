#include "state/audit/drift_account.h"

bool drift_awaits_diagnosis(const struct node_audit *node, const struct comparison *comparison,
			    struct read_stamp read)
{
	struct drift_snapshot now;

	if (!node_audit_has_open_drift(node))
		return false;
	if (!drift_snapshot_take(&now, comparison, read))
		return node->appeared.read.number || !node->accounted.drifts;
	const bool awaits = node->appeared.read.number ||
			    (now.drifts && !drift_snapshot_equal(&now, &node->accounted));
	drift_snapshot_clear(&now);
	return awaits;
}

static bool fault_concerns(const struct diagnosis *diagnosis, const struct finding *finding)
{
	const char *resource = g_intern_string(finding->resource);

	if (!finding_is_drift(finding))
		return false;
	if (resource != resource_cpu())
		return g_ptr_array_find(diagnosis->resources, resource, NULL);
	/* Cores are a bitmap: a missed release keeps them, and only a rebuild loses them. */
	return !finding->faults->len &&
	       diagnosis->fault.cause == (finding->kind == FINDING_LEAK ? CAUSE_MISSED_RELEASE
									: CAUSE_LOST_ON_REBUILD);
}

static void run_diagnosis(const struct node_audit *node, const struct judgement *judgement)
{
	g_autoptr(GPtrArray) findings = node_audit_findings(node);
	struct diagnosis diagnosis = diagnose(&(struct diagnosis_input){
		judgement->ledger, node->books, judgement->rebuilds, &node->comparison,
		node->surely_accounted, &node->accounted, &node->appeared, node->proved_time,
		judgement->jobs_known_since});

	for (guint i = 0; diagnosis.is_fault && i < findings->len; i++) {
		struct finding *finding = findings->pdata[i];
		/* One that came from the journal was diagnosed with a history that we now lack. */
		const bool restored = !node->accounted.read.number && finding->faults->len;
		if (restored || !fault_concerns(&diagnosis, finding))
			continue;
		diagnosis_apply(&diagnosis, judgement->rebuilds, finding);
		if (finding->id)
			findings_updated(judgement->findings, finding);
	}
	diagnosis_clear(&diagnosis);
}

static void accept_snapshot(struct node_audit *node, struct drift_snapshot *now)
{
	if (now->all_jobs_known || !drift_snapshot_equal(now, &node->accounted))
		node->surely_accounted = now->read;
	else if (!drift_snapshot_misjudged(&node->accounted, node->books))
		node->surely_accounted = node->accounted.read;
	drift_snapshot_clear(&node->accounted);
	drift_snapshot_clear(&node->appeared);
	node->accounted = *now;
	*now = (struct drift_snapshot){0};
	node->proved_time = 0;
}

static bool account_for_old_drift(struct node_audit *node, struct drift_snapshot *now)
{
	/* A job that raced with this read may be hiding the difference that is being confirmed. */
	if (node->appeared.read.number && node->tracks->len && !now->all_jobs_known)
		return false;
	/* A counter that is out of sight for a while must not lose its window. */
	if (!node->accounted.read.number || now->unverified <= node->accounted.unverified)
		accept_snapshot(node, now);
	return true;
}

static bool account_for_new_drift(struct node_audit *node, const struct judgement *judgement,
				  struct drift_snapshot *now)
{
	/* Waiting for a second look also lets a rebuild that raced with the first be noticed. */
	const bool looked_before = node->appeared.read.number != 0;

	if (!looked_before || (!drift_snapshot_equal(now, &node->appeared) &&
			       (now->all_jobs_known || !node->appeared.all_jobs_known))) {
		drift_snapshot_clear(&node->appeared);
		drift_snapshot_take(&node->appeared, &node->comparison, judgement->node_read);
	}
	if (!looked_before || !now->all_jobs_known || !node_audit_has_open_drift(node) ||
	    node_audit_is_confirming(node))
		return false;
	run_diagnosis(node, judgement);
	accept_snapshot(node, now);
	return true;
}

bool drift_account(struct node_audit *node, const struct judgement *judgement)
{
	struct drift_snapshot now;

	if (!drift_snapshot_take(&now, &node->comparison, judgement->node_read))
		return false;
	const bool old = drift_snapshot_equal(&now, &node->accounted) ||
			 (!now.drifts && !node_audit_has_open_drift(node));
	const bool accounted = old ? account_for_old_drift(node, &now)
				   : account_for_new_drift(node, judgement, &now);
	drift_snapshot_clear(&now);
	return accounted;
}
