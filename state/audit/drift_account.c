#include "state/audit/drift_account.h"

void drift_account_clear(struct drift_account *account)
{
	drift_snapshot_clear(&account->accounted);
	drift_snapshot_clear(&account->appeared);
}

void drift_account_take_cure(struct drift_account *account, bool no_drift_left)
{
	account->proved_time = 0;
	/* The same difference, should it come back, is a new fault. */
	if (no_drift_left)
		g_clear_pointer(&account->accounted.drifts, g_array_unref);
}

void drift_account_carry_forward(struct drift_account *account, uint64_t from_read,
				 struct read_stamp read)
{
	if (account->accounted.read.number != from_read)
		return;
	account->surely_accounted = account->accounted.read;
	account->accounted.read = read;
	account->accounted.all_jobs_known = false;
}

bool drift_account_awaits_diagnosis(const struct drift_account *account,
				    const struct comparison *comparison, struct read_stamp read)
{
	struct drift_snapshot now;

	if (!drift_snapshot_take(&now, comparison, read))
		return account->appeared.read.number || !account->accounted.drifts;
	const bool awaits = account->appeared.read.number ||
			    (now.drifts && !drift_snapshot_equal(&now, &account->accounted));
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

static void run_diagnosis(const struct drift_account *account, const struct drift_state *state,
			  const struct judgement *judgement)
{
	const GPtrArray *findings = state->findings;
	struct diagnosis diagnosis = diagnose(&(struct diagnosis_input){
		judgement->ledger, state->books, judgement->rebuilds, state->comparison,
		account->surely_accounted, &account->accounted, &account->appeared,
		account->proved_time, judgement->jobs_known_since});

	for (guint i = 0; diagnosis.is_fault && i < findings->len; i++) {
		struct finding *finding = findings->pdata[i];
		/* One that came from the journal was diagnosed with a history that we now lack. */
		const bool restored = !account->accounted.read.number && finding->faults->len;
		if (restored || !fault_concerns(&diagnosis, finding))
			continue;
		diagnosis_apply(&diagnosis, judgement->rebuilds, finding);
		if (finding->id)
			findings_updated(judgement->findings, finding);
	}
	diagnosis_clear(&diagnosis);
}

static void accept_snapshot(struct drift_account *account, const struct drift_state *state,
			    struct drift_snapshot *now)
{
	if (now->all_jobs_known || !drift_snapshot_equal(now, &account->accounted))
		account->surely_accounted = now->read;
	else if (!drift_snapshot_misjudged(&account->accounted, state->books))
		account->surely_accounted = account->accounted.read;
	drift_snapshot_clear(&account->accounted);
	drift_snapshot_clear(&account->appeared);
	account->accounted = *now;
	*now = (struct drift_snapshot){0};
	account->proved_time = 0;
}

static bool account_for_old_drift(struct drift_account *account, const struct drift_state *state,
				  struct drift_snapshot *now)
{
	/* A job that raced with this read may be hiding the difference that is being confirmed. */
	if (account->appeared.read.number && (state->findings->len || state->confirming) &&
	    !now->all_jobs_known)
		return false;
	/* A counter that is out of sight for a while must not lose its window. */
	if (!account->accounted.read.number || now->unverified <= account->accounted.unverified)
		accept_snapshot(account, state, now);
	return true;
}

static bool account_for_new_drift(struct drift_account *account, const struct drift_state *state,
				  const struct judgement *judgement, struct drift_snapshot *now)
{
	/* Waiting for a second look also lets a rebuild that raced with the first be noticed. */
	const bool looked_before = account->appeared.read.number != 0;

	if (!looked_before || (!drift_snapshot_equal(now, &account->appeared) &&
			       (now->all_jobs_known || !account->appeared.all_jobs_known))) {
		drift_snapshot_clear(&account->appeared);
		drift_snapshot_take(&account->appeared, state->comparison, judgement->node_read);
	}
	if (!looked_before || !now->all_jobs_known || !state->has_drift || state->confirming)
		return false;
	run_diagnosis(account, state, judgement);
	accept_snapshot(account, state, now);
	return true;
}

bool drift_account_take(struct drift_account *account, const struct drift_state *state,
			const struct judgement *judgement)
{
	struct drift_snapshot now;

	if (!drift_snapshot_take(&now, state->comparison, judgement->node_read))
		return false;
	const bool old = drift_snapshot_equal(&now, &account->accounted) ||
			 (!now.drifts && !state->has_drift);
	const bool accounted = old ? account_for_old_drift(account, state, &now)
				   : account_for_new_drift(account, state, judgement, &now);
	drift_snapshot_clear(&now);
	return accounted;
}
