#include "state/proof/subject_audit.h"

#include "state/findings/wording.h"

enum {
	PROOF_GAP_MS = 1000,
	/* After this many rounds in a row with bounds only, a node asks for exact amounts. Among a
	 * thousand busy nodes, a lower limit would be reached by chance every few rounds. */
	INEXACT_ROUND_LIMIT = 6,
	SUSPICION_LIFE_MS = 60000,
};

struct track {
	enum finding_kind kind;
	const char *resource;
	struct finding *finding; /* NULL while it is only a suspicion */
	struct moment first_proof;
	bool rebuilt; /* since it was last proved */
};

/* What one comparison says about one kind of finding on one counter. */
enum evidence {
	EVIDENCE_PROVED,
	EVIDENCE_REFUTED,
	EVIDENCE_NEEDS_HOLDERS, /* the subject's jobs must be read again first */
	EVIDENCE_NEEDS_LISTING, /* all jobs must be */
	EVIDENCE_NONE,
};

void subject_audit_init(struct subject_audit *subject, const struct scope *scope,
			const char *interned_name, struct subject_books *books)
{
	*subject = (struct subject_audit){
		.scope = scope,
		.name = interned_name,
		.books = books,
		.doubt = DOUBT_NOT_READ,
		.tracks = g_array_new(FALSE, FALSE, sizeof(struct track)),
	};
}

void subject_audit_clear(struct subject_audit *subject)
{
	comparison_clear(&subject->comparison);
	drift_window_clear(&subject->window);
	g_array_unref(subject->tracks);
}

static struct track *track_at(const struct subject_audit *subject, guint i)
{
	return &g_array_index(subject->tracks, struct track, i);
}

static struct track *find_track(const struct subject_audit *subject, enum finding_kind kind,
				const char *resource)
{
	for (guint i = 0; i < subject->tracks->len; i++)
		if (track_at(subject, i)->kind == kind &&
		    track_at(subject, i)->resource == resource)
			return track_at(subject, i);
	return NULL;
}

GPtrArray *subject_audit_findings(const struct subject_audit *subject)
{
	GPtrArray *findings = g_ptr_array_new();

	FOR_EACH_STRUCT (const struct track, track, subject->tracks)
		if (track->finding)
			g_ptr_array_add(findings, track->finding);
	return findings;
}

struct finding *subject_audit_finding(const struct subject_audit *subject, enum finding_kind kind,
				      const char *resource)
{
	const struct track *track = find_track(subject, kind, resource);

	return track ? track->finding : NULL;
}

bool subject_audit_was_rebuilt_since(const struct subject_audit *subject,
				     const struct finding *finding)
{
	return find_track(subject, finding->kind, g_intern_string(finding->resource))->rebuilt;
}

struct live_case subject_audit_case(const struct subject_audit *subject,
				    const struct controller_facts *facts,
				    const struct ledger *ledger, const struct rebuilds *rebuilds)
{
	return (struct live_case){
		facts,         ledger,         rebuilds, subject->books, &subject->comparison,
		subject->node, !subject->doubt};
}

bool subject_audit_is_confirming(const struct subject_audit *subject)
{
	FOR_EACH_STRUCT (const struct track, track, subject->tracks)
		if (!track->finding)
			return true;
	return false;
}

void subject_audit_adopt(struct subject_audit *subject, struct finding *finding)
{
	const struct track track = {.kind = finding->kind,
				    .resource = g_intern_string(finding->resource),
				    .finding = finding};
	struct track *suspicion = find_track(subject, track.kind, track.resource);

	subject->settled = false;
	if (suspicion && !suspicion->finding)
		*suspicion = track;
	else
		g_array_append_val(subject->tracks, track);
	if (finding_is_drift(finding))
		origins_note(&subject->window.origins, finding);
}

void subject_audit_take_posting(struct subject_audit *subject, const struct posting *posting,
				struct findings *findings)
{
	if (posting->kind != POSTING_RELEASE)
		return;
	FOR_EACH_STRUCT (const struct track, track, subject->tracks) {
		struct finding *finding = track->finding;
		if (!finding || !job_ids_have(finding->candidates, posting->job))
			continue;
		finding_note(finding, posting->time, "job %u %s", posting->job,
			     word_departure(posting->departure));
		findings_updated(findings, finding);
	}
}

void subject_audit_take_rebuild(struct subject_audit *subject, const struct rebuild *rebuild,
				struct findings *findings)
{
	/* `origins` has the fault behind each counter that is still wrong, for later findings to
	 * inherit. Recomputed counters no longer carry those faults. */
	if (rebuild->proved)
		origins_clear(&subject->window.origins);
	for (guint i = subject->tracks->len; i-- > 0;) {
		struct track *track = track_at(subject, i);
		subject->settled = false;
		track->rebuilt |= rebuild->proved;
		if (track->finding) {
			g_autofree char *sentence = rebuild_sentence(rebuild);
			finding_note(track->finding, rebuild->latest, "%s", sentence);
			findings_updated(findings, track->finding);
		} else if (rebuild->new_process) {
			/* A crash can take jobs back in time, so the first proof is void. */
			g_array_remove_index(subject->tracks, i);
		}
	}
}

/* Whether the numbers look like that kind of finding. That is no proof yet: it may be a race. */
static bool balance_shows(const struct balance *balance, enum finding_kind kind)
{
	switch (finding_kinds[kind].side) {
	case SIDE_BELOW:
		return balance->agreement == COUNTER_BELOW;
	case SIDE_ABOVE:
		return balance->agreement == COUNTER_ABOVE;
	case SIDE_OTHER_DEVICES:
		return balance->agreement == COUNTER_ON_OTHER_DEVICES;
	case SIDE_NONE:
		break;
	}
	if (kind == FINDING_DOUBLE_BOOKED)
		return !index_set_is_empty(&balance->contested);
	if (kind == FINDING_LOST_CAPACITY)
		return balance->configured > balance->capacity || balance->bare_devices;
	g_assert(kind == FINDING_OVERCOMMIT);
	return balance->capacity_known && balance->held > balance->capacity;
}

/* The amount that a finding of this kind reports on the ledger's side. For a drift it is the bound
 * nearest to the counter, so that the difference is never overstated. */
static uint64_t ledger_amount(const struct balance *balance, enum finding_kind kind)
{
	if (kind == FINDING_LOST_CAPACITY)
		return balance->bare_devices ? balance->device_capacity : balance->configured;
	if (kind == FINDING_OVERCOMMIT)
		return balance->held;
	return finding_kind_is_leak(kind) ? balance->high : balance->low;
}

static bool is_of_usage(enum finding_kind kind)
{
	return finding_kinds[kind].counter == OF_USAGE_COUNTER;
}

/* Whether only a read of all jobs can prove this kind. A job that we have not seen can be behind a
 * leak, and usage also falls when a pending job changes. */
static bool proof_needs_listing(enum finding_kind kind)
{
	return kind == FINDING_LEAK || is_of_usage(kind);
}

/* Whether this comparison proves or refutes that kind of finding, or which read it still needs.
 * `track` is the counter's suspicion or finding of that kind, or NULL. */
static enum evidence weigh_evidence(const struct comparison *comparison,
				    const struct balance *balance, enum finding_kind kind,
				    const struct track *track)
{
	const struct finding *finding = track ? track->finding : NULL;

	if (balance_shows(balance, kind)) {
		/* If the counter is off by just what the finding reports, the jobs need not be read
		 * again to prove it. */
		const uint64_t difference = balance->controller - ledger_amount(balance, kind);
		const bool unchanged =
			finding && balance->exact && difference != 0 &&
			finding->counter.controller - finding->counter.ledger == difference;
		if (unchanged)
			return EVIDENCE_PROVED;
		if (proof_needs_listing(kind))
			return comparison->all_jobs_known ? EVIDENCE_PROVED
							  : EVIDENCE_NEEDS_LISTING;
		return comparison->holders_reread ? EVIDENCE_PROVED : EVIDENCE_NEEDS_HOLDERS;
	}
	if (!track)
		return EVIDENCE_NONE;
	/* A rebuild has cleared the counter since, and only its cached text may still be high. */
	if (balance->doubt == DOUBT_STALE_TEXT)
		return EVIDENCE_REFUTED;
	if (!balance->exact)
		return EVIDENCE_NONE;
	/* Drop a mere suspicion without a costly read of all jobs. If it was true, it will come
	 * back. */
	if (is_of_usage(kind) && !finding)
		return EVIDENCE_REFUTED;
	/* These are refuted only by a read of all jobs: an unseen job can make up for an
	 * undercount. A counter at 0 includes no such job, and a rebuild explains a cure. */
	const bool may_be_masked =
		kind == FINDING_UNDERCOUNT && balance->controller != 0 && !track->rebuilt;

	if (is_of_usage(kind) || may_be_masked)
		return comparison->all_jobs_known ? EVIDENCE_REFUTED : EVIDENCE_NEEDS_LISTING;
	return comparison->holders_reread ? EVIDENCE_REFUTED : EVIDENCE_NEEDS_HOLDERS;
}

static bool is_settled(const struct subject_audit *subject)
{
	return subject->settled && subject->settled_revision == subject->books->revision;
}

bool subject_audit_has_open_drift(const struct subject_audit *subject)
{
	FOR_EACH_STRUCT (const struct track, track, subject->tracks)
		if (track->finding && finding_is_drift(track->finding))
			return true;
	return false;
}

void subject_audit_survey(const struct subject_audit *subject, const struct judgement *judgement,
			  struct read_needs *needs)
{
	if (!subject->listed || is_settled(subject))
		return;
	struct comparison comparison = subject->scope->compare(subject, judgement);
	bool holders = false;

	needs->nodes_moved = true;
	FOR_EACH_STRUCT (const struct balance, balance, comparison.balances) {
		holders |= balance->doubt == DOUBT_JOBS_MOVING;
		for (size_t k = 0; k < subject->scope->kind_count; k++) {
			const struct track *track =
				find_track(subject, subject->scope->kinds[k], balance->resource);
			const enum evidence evidence = weigh_evidence(
				&comparison, balance, subject->scope->kinds[k], track);
			holders |= evidence == EVIDENCE_NEEDS_HOLDERS;
			needs->listing |= evidence == EVIDENCE_NEEDS_LISTING;
			needs->listing_overdue |= evidence == EVIDENCE_NEEDS_LISTING && !track &&
						  subject->doubt == DOUBT_UNEXPLAINED;
			needs->listing_to_confirm |=
				evidence == EVIDENCE_NEEDS_LISTING && track && !track->finding;
		}
	}
	/* Exact amounts help the diagnosis and the second proof, and a node that always has jobs
	 * moving needs them now and then. */
	const bool undiagnosed =
		subject_audit_has_open_drift(subject) &&
		drift_window_awaits_diagnosis(&subject->window, &comparison, judgement->node_read);
	needs->exact_amounts |= undiagnosed || subject_audit_is_confirming(subject) ||
				subject->inexact_rounds >= INEXACT_ROUND_LIMIT;
	needs->listing |= undiagnosed && !comparison.all_jobs_known;
	/* Under select/linear a job is charged the whole node, so its cores tell nothing. */
	const bool cores =
		(needs->all_cores || comparison.needs_cores) && !judgement->facts->linear;
	for (guint i = 0; (holders || cores) && i < subject->books->holders->len; i++) {
		const struct holding *holding = subject->books->holders->pdata[i];
		if (cores && !holding->recorded_cores_known)
			g_hash_table_add(needs->cores, GUINT_TO_POINTER(holding->job_id));
		if (holders && !ledger_job_read_since(judgement->ledger, holding->job,
						      judgement->node_read.number))
			g_hash_table_add(needs->jobs, GUINT_TO_POINTER(holding->job_id));
	}
	comparison_clear(&comparison);
}

/* The device indexes as text, for the caller to free. NULL if there are none and Slurm does not
 * show this counter by device. */
static char *devices_text(const struct balance *balance, const struct index_set *devices)
{
	return balance->by_device || !index_set_is_empty(devices) ? index_set_format(devices)
								  : NULL;
}

/* Copies the balance's numbers into the finding. A counter of shards or MPS may count GPUs, but an
 * overcommit and lost capacity are told in the resource's own units, unless it is GPUs that have no
 * shards. */
static void set_amounts(struct finding *finding, const struct balance *balance)
{
	struct counter_part *counter = &finding->counter;
	const bool of_capacity = finding->kind == FINDING_LOST_CAPACITY;
	const bool of_bare_devices = of_capacity && balance->bare_devices;
	const bool in_units = of_capacity || finding->kind == FINDING_OVERCOMMIT;

	counter->has_amounts = true;
	counter->contested =
		finding->kind == FINDING_DOUBLE_BOOKED ? index_set_count(&balance->contested) : 0;
	counter->counts_devices = of_bare_devices || (balance->counts_devices && !in_units);
	counter->controller = of_bare_devices ? balance->device_capacity - balance->bare_devices
			      : of_capacity   ? balance->capacity
					      : balance->controller;
	counter->ledger = ledger_amount(balance, finding->kind);
	counter->ledger_is_bound = of_capacity ? balance->configured_is_bound && !of_bare_devices
					       : !balance->exact || balance->low != balance->high;
	/* In these cases `low` and `high` bound another amount than the one reported. */
	const bool own_bounds = of_capacity || (in_units && balance->counts_devices);
	counter->ledger_min = own_bounds ? counter->ledger : balance->low;
	counter->ledger_max = own_bounds ? counter->ledger : balance->high;
	counter->capacity = counter->counts_devices ? balance->device_capacity : balance->capacity;
}

/* Brings the finding's amounts, jobs and text up to date. Returns whether anything that a reader
 * would notice has changed. */
static bool update_finding(struct finding *finding, const struct subject_audit *subject,
			   const struct balance *balance, struct read_stamp read)
{
	g_autoptr(GArray) before = finding->jobs;

	set_amounts(finding, balance);
	finding_add_sample(
		finding,
		(struct sample){finding->counter.samples->len ? read.time : finding->first_seen,
				finding->counter.controller, finding->counter.ledger});
	finding->jobs = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	subject->scope->describe(subject, balance, read, finding);
	bool changed = !job_ids_equal(before, finding->jobs);
	changed |= finding_set_text(&finding->counter.controller_devices,
				    devices_text(balance, &balance->controller_devices));
	changed |= finding_set_text(&finding->counter.ledger_devices,
				    devices_text(balance, &balance->ledger_devices));
	changed |= finding_set_text(&finding->detail, subject->scope->word(finding, balance));
	return changed;
}

/* Why the finding closes, in words for the admin. A counter that is only unverified now, or wrong
 * in another way, must not be called cured, so those cases come before the plain ones. */
static const char *resolution(const struct track *track, const struct balance *balance)
{
	if (track->kind == FINDING_LOST_CAPACITY)
		return "the controller offers it all again";
	if (balance->doubt == DOUBT_STALE_TEXT)
		return "Slurm has rebuilt its counters, which should have corrected this, but it "
		       "has not refreshed GresUsed yet";
	if (finding_kinds[track->kind].loss == LOSS_OVERSUBSCRIBED)
		return "the jobs fit the node again";
	if (balance->doubt == DOUBT_SEVERAL_QOS)
		return "the counter may now be right, but that cannot be confirmed while jobs may "
		       "have several QOS";
	if (balance->doubt == DOUBT_CORES_UNKNOWN)
		return "the counter may now be right, but sledger cannot tell which cores Slurm "
		       "should count";
	if (balance->agreement != COUNTER_AGREES)
		return "the counter is now wrong in another way";
	if (!index_set_is_empty(&balance->contested))
		return "the counter agrees only because what it left out was given to another job";
	if (track->rebuilt)
		return "the counter is right again after Slurm rebuilt its counters";
	return balance->controller || track->kind == FINDING_USAGE_LEAK
		       ? "the counter agrees again"
		       : "the last job that used it has ended, and the counter stopped at zero";
}

/* Ends a suspicion, or closes a finding with `why` as its resolution. `track` is invalid
 * afterwards. */
static void drop_track(struct subject_audit *subject, struct track *track, const char *why,
		       const struct judgement *judgement)
{
	if (track->finding)
		findings_close(judgement->findings, track->finding, why,
			       moment_seconds(judgement->node_read_at));
	g_array_remove_index(subject->tracks, (guint)(track - track_at(subject, 0)));
	drift_window_take_cure(&subject->window, !subject_audit_has_open_drift(subject));
}

/* Whether a usage finding may be updated from bounds alone: they show at least the difference that
 * it reports. Exact amounts can be days away, as under a job without an association. */
static bool bounds_tell_as_much(const struct balance *balance, const struct finding *finding)
{
	const int64_t least =
		(int64_t)(balance->controller - ledger_amount(balance, finding->kind));
	const int64_t told = (int64_t)(finding->counter.controller - finding->counter.ledger);

	return is_of_usage(finding->kind) && ABS(least) >= ABS(told);
}

/* Whether the finding's amounts are false by now, and only bounds can replace them. That is so for
 * the submitted jobs of a QOS, whose bounds last for as long as a job with several QOS runs. */
static bool has_outdated_qos_count(const struct balance *balance, const struct finding *finding)
{
	return finding->counter.scope == scope_name_of_qos() &&
	       g_str_equal(balance->resource, RESOURCE_SUBMITTED) &&
	       balance->controller != finding->counter.controller;
}

/* The first proof makes a suspicion, one at least PROOF_GAP_MS later makes it a finding, and
 * further ones update that. A new finding gets its number only after the diagnosis, so that the
 * first alert is complete. */
static void take_proof(struct subject_audit *subject, const struct judgement *judgement,
		       const struct balance *balance, enum finding_kind kind, struct track *track)
{
	const struct moment now = judgement->node_read_at;

	if (!track) {
		const struct track suspicion = {kind, balance->resource, NULL, now, false};
		/* Tell the diagnosis when the fault first showed: a job that left later cannot have
		 * caused it by leaving. CPUs have a diagnosis of their own. */
		if (!subject->tracks->len && balance->resource != resource_cpu())
			subject->window.proved_time = judgement->node_read.time;
		g_array_append_val(subject->tracks, suspicion);
		return;
	}
	/* The rebuild cleared the known origins, but this drift outlived it and keeps its own. */
	if (track->rebuilt && track->finding && finding_is_drift(track->finding))
		origins_note(&subject->window.origins, track->finding);
	track->rebuilt = false;
	if (track->finding) {
		track->finding->last_seen = moment_seconds(now);
		const bool takes_new_amounts = balance->exact ||
					       bounds_tell_as_much(balance, track->finding) ||
					       has_outdated_qos_count(balance, track->finding);
		if (takes_new_amounts &&
		    update_finding(track->finding, subject, balance, judgement->node_read))
			findings_updated(judgement->findings, track->finding);
	} else if (now.steady_ms - track->first_proof.steady_ms >= PROOF_GAP_MS) {
		track->finding = finding_create_for_counter(
			kind, (struct counter_key){g_intern_static_string(subject->scope->name),
						   subject->name, balance->resource});
		track->finding->first_seen = moment_seconds(track->first_proof);
		update_finding(track->finding, subject, balance, judgement->node_read);
	}
}

bool subject_audit_tracks(const struct subject_audit *subject, const char *resource)
{
	FOR_EACH_STRUCT (const struct track, track, subject->tracks)
		if (track->resource == resource)
			return true;
	return false;
}

/* Weighs one counter for each kind of finding, and advances or ends its suspicions and findings.
 * Returns what still keeps the counter from counting as verified. */
static enum doubt judge_balance(struct subject_audit *subject, const struct judgement *judgement,
				const struct balance *balance)
{
	enum doubt doubt = balance->doubt;

	for (size_t k = 0; k < subject->scope->kind_count; k++) {
		struct track *track =
			find_track(subject, subject->scope->kinds[k], balance->resource);
		switch (weigh_evidence(&subject->comparison, balance, subject->scope->kinds[k],
				       track)) {
		case EVIDENCE_PROVED:
			take_proof(subject, judgement, balance, subject->scope->kinds[k], track);
			break;
		case EVIDENCE_REFUTED:
			/* A last sample, so that the finding's history shows how it ended. */
			if (track->finding && balance->agreement != COUNTER_UNVERIFIED &&
			    track->kind != FINDING_LOST_CAPACITY)
				finding_add_sample(
					track->finding,
					(struct sample){judgement->node_read.time,
							balance->controller,
							CLAMP(balance->controller, balance->low,
							      balance->high)});
			drop_track(subject, track, resolution(track, balance), judgement);
			break;
		case EVIDENCE_NEEDS_HOLDERS:
			doubt = DOUBT_JOBS_MOVING;
			break;
		case EVIDENCE_NEEDS_LISTING:
			doubt = DOUBT_UNEXPLAINED;
			break;
		case EVIDENCE_NONE:
			break;
		}
	}
	/* The counter has recovered, so a later finding must not inherit its old cause. */
	if (balance->agreement == COUNTER_AGREES && balance->exact && !doubt &&
	    !subject_audit_tracks(subject, balance->resource))
		origins_forget(&subject->window.origins, balance->resource);
	return doubt;
}

/* Drops the tracks of resources that are gone, and suspicions that got no second proof in time. */
static void drop_lapsed_tracks(struct subject_audit *subject, const struct judgement *judgement)
{
	for (guint i = subject->tracks->len; i-- > 0;) {
		struct track *track = track_at(subject, i);
		const int64_t age =
			judgement->node_read_at.steady_ms - track->first_proof.steady_ms;
		if (comparison_find(&subject->comparison, track->resource) &&
		    (track->finding || age <= SUSPICION_LIFE_MS))
			continue;
		g_autofree char *why =
			g_strdup_printf("the %s no longer has this resource", subject->scope->noun);
		drop_track(subject, track, why, judgement);
	}
}

/* Opens the confirmed findings that have no id yet. One that is no drift, such as an overcommit,
 * also goes into the timeline of its resource's undercount, to show what followed that. */
static void open_new_findings(const struct subject_audit *subject,
			      const struct judgement *judgement)
{
	FOR_EACH_STRUCT (const struct track, track, subject->tracks) {
		struct finding *finding = track->finding;
		if (!finding || finding->id)
			continue;
		struct finding *undercount =
			subject_audit_finding(subject, FINDING_UNDERCOUNT, track->resource);
		if (undercount && !finding_is_drift(finding))
			finding_note(undercount, finding->first_seen, "%s", finding->detail);
		findings_open(judgement->findings, finding,
			      moment_seconds(judgement->node_read_at));
	}
}

/* For a settled subject: nothing has moved, so the last comparison holds for this read too. It has
 * no suspicions, so every track has a finding. */
static void carry_forward(struct subject_audit *subject, const struct judgement *judgement)
{
	FOR_EACH_STRUCT (struct track, track, subject->tracks)
		track->finding->last_seen = moment_seconds(judgement->node_read_at);
	drift_window_carry_forward(&subject->window, subject->judged_read, judgement->node_read);
}

void subject_audit_drop_suspicions(struct subject_audit *subject, const char *resource)
{
	for (guint i = subject->tracks->len; i-- > 0;)
		if ((!resource || track_at(subject, i)->resource == resource) &&
		    !track_at(subject, i)->finding)
			g_array_remove_index(subject->tracks, i);
}

void subject_audit_close(struct subject_audit *subject, const struct judgement *judgement,
			 const char *why)
{
	while (subject->tracks->len)
		drop_track(subject, track_at(subject, 0), why, judgement);
}

/* For a subject that the last read did not show: it is unverified, and if it is gone its findings
 * close. */
static void judge_unlisted(struct subject_audit *subject, const struct judgement *judgement)
{
	subject->doubt = subject->hidden ? DOUBT_CLOUD_HIDDEN : DOUBT_NODE_HIDDEN;
	subject->partly_verified = false;
	comparison_clear(&subject->comparison);
	/* A hidden cloud node still exists and nothing has cured it, so its findings stay open. */
	if (subject->hidden) {
		subject_audit_drop_suspicions(subject, NULL);
	} else if (subject->tracks->len) {
		g_autofree char *why = g_strconcat("the controller no longer lists the ",
						   subject->scope->noun, NULL);
		subject_audit_close(subject, judgement, why);
	}
}

/* Which of two counters' doubts to give for the whole subject. One that further reads can settle (a
 * "passing" one) outranks a lasting one, since it calls for another look. DOUBT_UNEXPLAINED, which
 * waits for a read of all jobs, is never replaced. */
static enum doubt graver_doubt(enum doubt known, enum doubt next)
{
	return !known || (doubt_is_passing(next) && known != DOUBT_UNEXPLAINED) ? next : known;
}

/* Compares and judges every counter, has new differences diagnosed, and opens their findings. If
 * nothing is left for another round to find out, the subject is settled and later rounds skip
 * it. */
static void judge_listed(struct subject_audit *subject, const struct judgement *judgement)
{
	bool conclusive = true;

	comparison_clear(&subject->comparison);
	subject->comparison = subject->scope->compare(subject, judgement);
	subject->doubt = DOUBT_NONE;
	subject->partly_verified = false;
	drop_lapsed_tracks(subject, judgement);
	FOR_EACH_STRUCT (const struct balance, balance, subject->comparison.balances) {
		const enum doubt doubt = judge_balance(subject, judgement, balance);
		subject->doubt = graver_doubt(subject->doubt, doubt);
		subject->partly_verified |= !doubt;
		conclusive &= balance->exact || balance->agreement == COUNTER_UNVERIFIED;
	}
	subject->inexact_rounds = conclusive ? 0 : subject->inexact_rounds + 1;
	conclusive &= subject->scope->diagnose(subject, judgement);
	open_new_findings(subject, judgement);
	if (subject_audit_is_confirming(subject))
		subject->doubt = DOUBT_CONFIRMING;
	subject->settled = subject->books && conclusive && !doubt_is_passing(subject->doubt);
	subject->settled_revision = subject->books ? subject->books->revision : 0;
}

void subject_audit_judge(struct subject_audit *subject, const struct judgement *judgement)
{
	if (!subject->listed)
		judge_unlisted(subject, judgement);
	else if (is_settled(subject))
		carry_forward(subject, judgement);
	else
		judge_listed(subject, judgement);
	subject->judged_read = judgement->node_read.number;
	if (!subject->doubt)
		subject->verified_at = moment_seconds(judgement->node_read_at);
}
