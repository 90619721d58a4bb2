#include "state/audit/node_audit.h"

#include "state/audit/drift_account.h"
#include "state/audit/wording.h"

enum {
	PROOF_GAP_MS = 1000,
	/* Among a thousand busy nodes, fewer would be reached by chance every few rounds. */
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

struct gres_release {
	const char *name;
	int64_t time;
};

enum evidence {
	EVIDENCE_PROVED,
	EVIDENCE_REFUTED,
	EVIDENCE_NEEDS_HOLDERS,
	EVIDENCE_NEEDS_LISTING,
	EVIDENCE_NONE,
};

static const enum finding_kind node_kinds[] = {FINDING_UNDERCOUNT, FINDING_LEAK,
					       FINDING_WRONG_DEVICES, FINDING_DOUBLE_BOOKED,
					       FINDING_OVERCOMMIT};

struct node_audit *node_audit_create(struct ledger_node *books)
{
	struct node_audit *node = g_new0(struct node_audit, 1);

	node->name = books->name;
	node->books = books;
	node->doubt = DOUBT_NOT_READ;
	node->tracks = g_array_new(FALSE, FALSE, sizeof(struct track));
	node->gres_releases = g_array_new(FALSE, FALSE, sizeof(struct gres_release));
	return node;
}

void node_audit_destroy(struct node_audit *node)
{
	node_reading_clear(&node->reading);
	comparison_clear(&node->comparison);
	drift_snapshot_clear(&node->accounted);
	drift_snapshot_clear(&node->appeared);
	g_array_unref(node->tracks);
	g_array_unref(node->gres_releases);
	g_free(node);
}

static struct track *track_at(const struct node_audit *node, guint i)
{
	return &g_array_index(node->tracks, struct track, i);
}

static struct track *find_track(const struct node_audit *node, enum finding_kind kind,
				const char *resource)
{
	for (guint i = 0; i < node->tracks->len; i++)
		if (track_at(node, i)->kind == kind && track_at(node, i)->resource == resource)
			return track_at(node, i);
	return NULL;
}

GPtrArray *node_audit_findings(const struct node_audit *node)
{
	GPtrArray *findings = g_ptr_array_new();

	for (guint i = 0; i < node->tracks->len; i++)
		if (track_at(node, i)->finding)
			g_ptr_array_add(findings, track_at(node, i)->finding);
	return findings;
}

bool node_audit_is_confirming(const struct node_audit *node)
{
	for (guint i = 0; i < node->tracks->len; i++)
		if (!track_at(node, i)->finding)
			return true;
	return false;
}

void node_audit_adopt(struct node_audit *node, struct finding *finding)
{
	const struct track track = {.kind = finding->kind,
				    .resource = g_intern_string(finding->resource),
				    .finding = finding};

	g_array_append_val(node->tracks, track);
}

void node_audit_take_reading(struct node_audit *node, const struct node_reading *reading,
			     uint64_t read)
{
	node_reading_clear(&node->reading);
	node->reading = node_reading_copy(reading);
	node->listed = true;
	node->listed_read = read;
	node->settled = false;
}

static struct gres_release *find_release(const struct node_audit *node, const char *name)
{
	for (guint i = 0; i < node->gres_releases->len; i++)
		if (g_array_index(node->gres_releases, struct gres_release, i).name == name)
			return &g_array_index(node->gres_releases, struct gres_release, i);
	return NULL;
}

void node_audit_take_posting(struct node_audit *node, const struct posting *posting,
			     struct findings *findings)
{
	const struct gres_list *gres = &posting->share->gres;

	if (posting->kind != POSTING_RELEASE)
		return;
	for (uint32_t i = 0; i < gres->length; i++) {
		const struct gres_release release = {gres->items[i].name, posting->time};
		struct gres_release *last = find_release(node, release.name);
		if (last)
			last->time = MAX(last->time, release.time);
		else
			g_array_append_val(node->gres_releases, release);
	}
	for (guint i = 0; i < node->tracks->len; i++) {
		struct finding *finding = track_at(node, i)->finding;
		if (!finding || !job_ids_have(finding->candidates, posting->job))
			continue;
		finding_note(finding, posting->time, "job %u ends and is due for release",
			     posting->job);
		findings_updated(findings, finding);
	}
}

void node_audit_take_rebuild(struct node_audit *node, const struct rebuild *rebuild,
			     struct findings *findings)
{
	for (guint i = node->tracks->len; i-- > 0;) {
		struct track *track = track_at(node, i);
		node->settled = false;
		track->rebuilt = true;
		if (track->finding) {
			finding_note(track->finding, rebuild->latest, "%s recomputes the counters",
				     rebuild_kind_phrases[rebuild->kind]);
			findings_updated(findings, track->finding);
		} else if (rebuild->kind == REBUILD_RESTART) {
			/* A crash can take jobs back in time, so the first proof is void. */
			g_array_remove_index(node->tracks, i);
		}
	}
}

/* A rebuild clears a GRES counter but not its cached text, unless it charges a job again. */
static bool text_may_be_stale(const struct node_audit *node, const struct judgement *judgement,
			      const struct comparison *comparison, const struct balance *balance)
{
	const struct rebuild *rebuild = rebuilds_last(judgement->rebuilds);

	if (!balance->cached_text || balance->verdict != VERDICT_ABOVE || balance->low ||
	    rebuild->kind == REBUILD_RESTART)
		return false;

	const struct track *track = find_track(node, FINDING_LEAK, balance->resource);
	const struct gres_release *release =
		find_release(node, resource_gres_name(balance->resource));
	const struct balance *memory = comparison_find(comparison, resource_memory());
	int64_t written = release ? release->time : 0;

	if (track && track->finding)
		written = MAX(written, track->finding->first_seen - 1);
	/* Within one second the order shows in the memory, which a later rebuild would have cured.
	 */
	if (written == rebuild->latest)
		return !memory || memory->verdict != VERDICT_ABOVE;
	return written < rebuild->latest;
}

static struct comparison compare(const struct node_audit *node, const struct judgement *judgement)
{
	const struct comparison comparison = compare_node(&(struct comparison_input){
		judgement->ledger, node->books, &node->reading, judgement->facts,
		judgement->node_read, judgement->listing_time, judgement->report_frozen});

	for (guint i = 0; i < comparison.balances->len; i++) {
		struct balance *balance = &g_array_index(comparison.balances, struct balance, i);
		if (text_may_be_stale(node, judgement, &comparison, balance)) {
			balance->verdict = VERDICT_UNVERIFIED;
			balance->doubt = DOUBT_STALE_TEXT;
		}
	}
	return comparison;
}

static bool shows(const struct node_audit *node, const struct balance *balance,
		  enum finding_kind kind)
{
	switch (kind) {
	case FINDING_UNDERCOUNT:
		return balance->verdict == VERDICT_BELOW;
	case FINDING_LEAK:
		return balance->verdict == VERDICT_ABOVE;
	case FINDING_WRONG_DEVICES:
		return balance->verdict == VERDICT_OTHER_DEVICES;
	case FINDING_DOUBLE_BOOKED:
		return !index_set_is_empty(&balance->contested);
	default:
		return balance->held > balance->capacity &&
		       (balance->resource == resource_memory() ||
			(node->reading.registered && node->reading.gres_readable));
	}
}

static uint64_t ledger_amount(const struct balance *balance, enum finding_kind kind)
{
	if (kind == FINDING_OVERCOMMIT)
		return balance->held;
	return kind == FINDING_LEAK ? balance->high : balance->low;
}

static enum evidence weigh(const struct node_audit *node, const struct comparison *comparison,
			   const struct balance *balance, enum finding_kind kind,
			   const struct track *track)
{
	const struct finding *finding = track ? track->finding : NULL;

	if (shows(node, balance, kind)) {
		/* A known difference that has only been carried along needs no new proof. */
		if (finding && balance->exact &&
		    balance->controller != ledger_amount(balance, kind) &&
		    finding->controller - finding->ledger ==
			    balance->controller - ledger_amount(balance, kind))
			return EVIDENCE_PROVED;
		if (kind == FINDING_LEAK)
			return comparison->all_jobs_known ? EVIDENCE_PROVED
							  : EVIDENCE_NEEDS_LISTING;
		return comparison->holders_reread ? EVIDENCE_PROVED : EVIDENCE_NEEDS_HOLDERS;
	}
	if (!track)
		return EVIDENCE_NONE;
	if (balance->doubt == DOUBT_STALE_TEXT)
		return EVIDENCE_REFUTED;
	if (!balance->exact)
		return EVIDENCE_NONE;
	/* A job that we have not seen can make up for an undercount. */
	if (kind == FINDING_UNDERCOUNT && balance->controller && !track->rebuilt)
		return comparison->all_jobs_known ? EVIDENCE_REFUTED : EVIDENCE_NEEDS_LISTING;
	return comparison->holders_reread ? EVIDENCE_REFUTED : EVIDENCE_NEEDS_HOLDERS;
}

static bool is_settled(const struct node_audit *node)
{
	return node->settled && node->settled_revision == node->books->revision;
}

bool node_audit_has_open_drift(const struct node_audit *node)
{
	for (guint i = 0; i < node->tracks->len; i++)
		if (track_at(node, i)->finding && finding_is_drift(track_at(node, i)->finding))
			return true;
	return false;
}

void node_audit_survey(const struct node_audit *node, const struct judgement *judgement,
		       struct read_needs *needs)
{
	if (!node->listed || is_settled(node))
		return;
	struct comparison comparison = compare(node, judgement);
	bool holders = false;

	needs->nodes_moved = true;
	for (guint i = 0; i < comparison.balances->len; i++) {
		const struct balance *balance =
			&g_array_index(comparison.balances, struct balance, i);
		holders |= balance->doubt == DOUBT_JOBS_MOVING;
		for (size_t k = 0; k < G_N_ELEMENTS(node_kinds); k++) {
			const struct track *track =
				find_track(node, node_kinds[k], balance->resource);
			const enum evidence evidence =
				weigh(node, &comparison, balance, node_kinds[k], track);
			holders |= evidence == EVIDENCE_NEEDS_HOLDERS;
			needs->listing |= evidence == EVIDENCE_NEEDS_LISTING;
			needs->listing_to_confirm |=
				evidence == EVIDENCE_NEEDS_LISTING && track && !track->finding;
		}
	}
	const bool undiagnosed = drift_awaits_diagnosis(node, &comparison, judgement->node_read);
	needs->exact_amounts |= undiagnosed || node_audit_is_confirming(node) ||
				node->inexact_rounds >= INEXACT_ROUND_LIMIT;
	needs->listing |= undiagnosed && !comparison.all_jobs_known;
	for (guint i = 0; holders && i < node->books->holders->len; i++) {
		const struct holding *holding = node->books->holders->pdata[i];
		if (!ledger_job_read_since(judgement->ledger, holding->job,
					   judgement->node_read.number))
			g_hash_table_add(needs->jobs, GUINT_TO_POINTER(holding->job_id));
	}
	comparison_clear(&comparison);
}

static bool is_involved(const struct holding *holding, const struct balance *balance,
			enum finding_kind kind)
{
	if (kind != FINDING_DOUBLE_BOOKED)
		return balance->resource == resource_cpu() ||
		       share_amount(&holding->share, balance->resource);
	const char *name = resource_gres_name(balance->resource);
	for (uint32_t i = 0; i < holding->share.gres.length; i++) {
		const struct gres_item *item = &holding->share.gres.items[i];
		if ((item->name == name || gres_is_shared(item->name)) &&
		    index_set_overlaps(&item->devices, &balance->contested))
			return true;
	}
	return false;
}

static char *devices_text(const struct balance *balance, const struct index_set *devices)
{
	return balance->by_device || !index_set_is_empty(devices) ? index_set_format(devices)
								  : NULL;
}

/* Returns whether anything that a reader would notice has changed. */
static bool describe(struct finding *finding, const struct node_audit *node,
		     const struct balance *balance, struct read_stamp read)
{
	g_autoptr(GArray) before = finding->jobs;

	finding->has_amounts = true;
	finding->controller = balance->controller;
	finding->ledger = ledger_amount(balance, finding->kind);
	finding->ledger_min = balance->low;
	finding->ledger_max = balance->high;
	finding->capacity = balance->capacity;
	finding_add_sample(finding,
			   (struct sample){finding->samples->len ? read.time : finding->first_seen,
					   finding->controller, finding->ledger});
	finding->jobs = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	for (guint i = 0; i < node->books->holders->len; i++) {
		const struct holding *holding = node->books->holders->pdata[i];
		if (holding_presence(holding, read) == PRESENCE_YES &&
		    is_involved(holding, balance, finding->kind))
			job_ids_add(finding->jobs, holding->job_id);
	}
	bool changed = !job_ids_equal(before, finding->jobs);
	changed |= finding_set_text(&finding->controller_devices,
				    devices_text(balance, &balance->controller_devices));
	changed |= finding_set_text(&finding->ledger_devices,
				    devices_text(balance, &balance->ledger_devices));
	changed |=
		finding_set_text(&finding->detail, word_node_finding(finding, &balance->contested));
	return changed;
}

static const char *resolution(const struct track *track, const struct balance *balance)
{
	if (!balance)
		return "the node no longer has this resource";
	if (balance->doubt == DOUBT_STALE_TEXT)
		return "a rebuild should have cured it, but stale GresUsed text cannot confirm "
		       "that yet";
	if (track->kind == FINDING_DOUBLE_BOOKED || track->kind == FINDING_OVERCOMMIT)
		return "the jobs fit the node again";
	if (balance->verdict != VERDICT_AGREES)
		return "the counter is now wrong in another way";
	if (track->rebuilt)
		return "the counter agrees after a rebuild";
	return balance->controller ? "the counter agrees again"
				   : "the last holder has ended, and the counter stopped at zero";
}

static void drop_track(struct node_audit *node, struct track *track, const char *why,
		       const struct judgement *judgement)
{
	if (track->finding)
		findings_close(judgement->findings, track->finding, why,
			       moment_seconds(judgement->node_read_at));
	node->proved_time = 0;
	g_array_remove_index(node->tracks, (guint)(track - track_at(node, 0)));
	/* The same difference, should it come back, is a new fault. */
	if (!node_audit_has_open_drift(node))
		g_clear_pointer(&node->accounted.drifts, g_array_unref);
}

/* A new finding gets its number only after the diagnosis, so that the first alert is complete. */
static void take_proof(struct node_audit *node, const struct judgement *judgement,
		       const struct balance *balance, enum finding_kind kind, struct track *track)
{
	const struct moment now = judgement->node_read_at;

	if (!track) {
		const struct track suspicion = {kind, balance->resource, NULL, now, false};
		if (!node->tracks->len && balance->resource != resource_cpu())
			node->proved_time = judgement->node_read.time;
		g_array_append_val(node->tracks, suspicion);
		return;
	}
	track->rebuilt = false;
	if (track->finding) {
		track->finding->last_seen = moment_seconds(now);
		if (balance->exact && describe(track->finding, node, balance, judgement->node_read))
			findings_updated(judgement->findings, track->finding);
	} else if (now.steady_ms - track->first_proof.steady_ms >= PROOF_GAP_MS) {
		track->finding = finding_create(kind, node->name, balance->resource, NULL);
		track->finding->first_seen = moment_seconds(track->first_proof);
		describe(track->finding, node, balance, judgement->node_read);
	}
}

/* Returns what still keeps this counter from counting as verified. */
static enum doubt judge_balance(struct node_audit *node, const struct judgement *judgement,
				const struct balance *balance)
{
	enum doubt doubt = balance->doubt;

	for (size_t k = 0; k < G_N_ELEMENTS(node_kinds); k++) {
		struct track *track = find_track(node, node_kinds[k], balance->resource);
		switch (weigh(node, &node->comparison, balance, node_kinds[k], track)) {
		case EVIDENCE_PROVED:
			take_proof(node, judgement, balance, node_kinds[k], track);
			break;
		case EVIDENCE_REFUTED:
			if (track->finding && balance->verdict != VERDICT_UNVERIFIED)
				finding_add_sample(
					track->finding,
					(struct sample){judgement->node_read.time,
							balance->controller,
							CLAMP(balance->controller, balance->low,
							      balance->high)});
			drop_track(node, track, resolution(track, balance), judgement);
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
	return doubt;
}

static void drop_lapsed_tracks(struct node_audit *node, const struct judgement *judgement)
{
	for (guint i = node->tracks->len; i-- > 0;) {
		struct track *track = track_at(node, i);
		const int64_t age =
			judgement->node_read_at.steady_ms - track->first_proof.steady_ms;
		if (!comparison_find(&node->comparison, track->resource) ||
		    (!track->finding && age > SUSPICION_LIFE_MS))
			drop_track(node, track, resolution(track, NULL), judgement);
	}
}

/* Two jobs on one device, or more than the node has, follow from the undercount beside them. */
static void inherit_diagnosis(const struct node_audit *node, struct finding *finding)
{
	const struct track *source =
		find_track(node, FINDING_UNDERCOUNT, g_intern_string(finding->resource));

	if (finding_is_drift(finding) || !source || !source->finding)
		return;
	finding->cause = source->finding->cause;
	finding->culprit = source->finding->culprit;
	g_array_append_vals(finding->candidates, source->finding->candidates->data,
			    source->finding->candidates->len);
	for (guint i = 0; i < source->finding->timeline->len; i++) {
		struct timeline_entry entry =
			g_array_index(source->finding->timeline, struct timeline_entry, i);
		entry.text = g_strdup(entry.text);
		finding_add_to_timeline(finding, entry);
	}
	finding_note(source->finding, finding->first_seen, "%s", finding->detail);
}

static void open_new_findings(const struct node_audit *node, const struct judgement *judgement)
{
	for (guint i = 0; i < node->tracks->len; i++) {
		struct finding *finding = track_at(node, i)->finding;
		if (!finding || finding->id)
			continue;
		inherit_diagnosis(node, finding);
		findings_open(judgement->findings, finding,
			      moment_seconds(judgement->node_read_at));
	}
}

static void carry_forward(struct node_audit *node, const struct judgement *judgement)
{
	for (guint i = 0; i < node->tracks->len; i++)
		track_at(node, i)->finding->last_seen = moment_seconds(judgement->node_read_at);
	if (node->accounted.read.number == node->judged_read) {
		node->surely_accounted = node->accounted.read;
		node->accounted.read = judgement->node_read;
		node->accounted.all_jobs_known = false;
	}
}

static void judge_unlisted(struct node_audit *node, const struct judgement *judgement)
{
	node->doubt = DOUBT_NODE_HIDDEN;
	node->partly_verified = false;
	comparison_clear(&node->comparison);
	while (node->tracks->len)
		drop_track(node, track_at(node, 0), "the controller no longer lists the node",
			   judgement);
}

static void judge_listed(struct node_audit *node, const struct judgement *judgement)
{
	bool still = true;

	comparison_clear(&node->comparison);
	node->comparison = compare(node, judgement);
	node->doubt = DOUBT_NONE;
	node->partly_verified = false;
	drop_lapsed_tracks(node, judgement);
	for (guint i = 0; i < node->comparison.balances->len; i++) {
		const struct balance *balance =
			&g_array_index(node->comparison.balances, struct balance, i);
		const enum doubt doubt = judge_balance(node, judgement, balance);
		node->doubt = MAX(node->doubt, doubt);
		node->partly_verified |= !doubt;
		still &= balance->exact || balance->verdict == VERDICT_UNVERIFIED;
	}
	node->inexact_rounds = still ? 0 : node->inexact_rounds + 1;
	still &= drift_account(node, judgement);
	open_new_findings(node, judgement);
	if (node_audit_is_confirming(node))
		node->doubt = DOUBT_CONFIRMING;
	node->settled = still && node->doubt < DOUBT_JOBS_MOVING;
	node->settled_revision = node->books->revision;
}

void node_audit_judge(struct node_audit *node, const struct judgement *judgement)
{
	if (!node->listed)
		judge_unlisted(node, judgement);
	else if (is_settled(node))
		carry_forward(node, judgement);
	else
		judge_listed(node, judgement);
	node->judged_read = judgement->node_read.number;
	if (!node->doubt)
		node->verified_at = moment_seconds(judgement->node_read_at);
}
