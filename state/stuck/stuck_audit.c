#include "state/stuck/stuck_audit.h"

#include "state/base/job_ids.h"
#include "state/base/loops.h"
#include "state/stuck/stuck_finding.h"

enum {
	LONGEST_SWEEP_SECONDS = 540, /* which leaves a minute of the ten for slow nodes */
	AWAITS_ANSWER_SECONDS = 30,
	READ_AGAIN_SECONDS = 15,
	ASK_DRAINED_NODE_SECONDS = 15,
};

/* One case, from round to round. */
struct track {
	struct stuck_case last;
	int64_t first_seen;
	int64_t due_at;          /* when it had lasted long enough; 0 until then */
	uint64_t due_read;       /* the last read by then */
	uint64_t round;          /* in which it was last found */
	struct finding *finding; /* NULL until it is proved */
};

struct stuck_audit {
	struct stuck_scene scene;
	GHashTable *tracks; /* kind, node and job as text -> struct track */
	uint64_t round;
};

struct stuck_audit *stuck_audit_create(const GPtrArray *nodes, GHashTable *nodes_by_name,
				       const struct ledger *ledger)
{
	struct stuck_audit *audit = g_new0(struct stuck_audit, 1);

	audit->scene = (struct stuck_scene){.nodes = nodes,
					    .nodes_by_name = nodes_by_name,
					    .witnesses = witnesses_create(nodes, ledger),
					    .jobs_in_transit =
						    g_hash_table_new_full(NULL, NULL, NULL, g_free),
					    .disputed = g_hash_table_new(NULL, NULL),
					    .silent_sleepers = g_hash_table_new(NULL, NULL)};
	audit->tracks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return audit;
}

void stuck_audit_destroy(struct stuck_audit *audit)
{
	witnesses_destroy(audit->scene.witnesses);
	g_hash_table_unref(audit->scene.jobs_in_transit);
	g_hash_table_unref(audit->scene.disputed);
	g_hash_table_unref(audit->scene.silent_sleepers);
	g_hash_table_unref(audit->tracks);
	g_free(audit);
}

void stuck_audit_set_rules(struct stuck_audit *audit, struct stuck_rules rules)
{
	audit->scene.rules = rules;
}

const struct stuck_rules *stuck_audit_rules(const struct stuck_audit *audit)
{
	return &audit->scene.rules;
}

struct witnesses *stuck_audit_witnesses(const struct stuck_audit *audit)
{
	return audit->scene.witnesses;
}

/* Makes one if the case is new. */
static struct track *track_of(const struct stuck_audit *audit, const struct stuck_case *stuck)
{
	g_autofree char *key = g_strdup_printf("%u %u %s", stuck->kind, stuck->job,
					       stuck->node ? stuck->node->subject.name : "");
	struct track *track = g_hash_table_lookup(audit->tracks, key);

	if (!track) {
		track = g_new(struct track, 1);
		*track = (struct track){.last = *stuck, .first_seen = stuck->seen_at};
		g_hash_table_insert(audit->tracks, g_steal_pointer(&key), track);
	}
	return track;
}

static void attach(struct track *track, struct finding *finding)
{
	struct node_audit *node = track->last.node;

	track->finding = finding;
	if (node && !node->stuck)
		node->stuck = g_ptr_array_new();
	if (node)
		g_ptr_array_add(node->stuck, finding);
}

/* Makes one if the job has none. */
static struct transit *transit_of(const struct stuck_audit *audit, uint32_t job)
{
	GHashTable *in_transit = audit->scene.jobs_in_transit;

	if (!g_hash_table_contains(in_transit, GUINT_TO_POINTER(job)))
		g_hash_table_insert(in_transit, GUINT_TO_POINTER(job), g_new0(struct transit, 1));
	return g_hash_table_lookup(in_transit, GUINT_TO_POINTER(job));
}

void stuck_audit_adopt(struct stuck_audit *audit, struct finding *finding, struct node_audit *node)
{
	const struct stuck_case stuck = {
		.kind = finding->kind,
		.node = node,
		.job = finding->kind == FINDING_STUCK_NODE ? 0 : finding->culprit,
		.seen_at = finding->first_seen};

	attach(track_of(audit, &stuck), finding);
	if (finding->cause == CAUSE_ASLEEP_AS_SILENT)
		stuck_audit_take_resumed_node(audit, node, finding->first_seen);
	if (finding->kind == FINDING_STUCK_JOB)
		*transit_of(audit, stuck.job) =
			(struct transit){finding->first_seen, finding->cause == CAUSE_PROLOG_HANGS};
}

void stuck_audit_take_job(struct stuck_audit *audit, const struct job_record *record, int64_t time)
{
	if (!job_is_in_transit(record)) {
		g_hash_table_remove(audit->scene.jobs_in_transit, GUINT_TO_POINTER(record->id));
		return;
	}

	struct transit *transit = transit_of(audit, record->id);
	const bool says_prolog = g_strcmp0(record->profile.reason, "Prolog") == 0;
	/* A job keeps that reason when it is cancelled, but soon gets another if it is requeued. */
	const bool has_lost_reason = record->phase == JOB_PHASE_PENDING && transit->was_in_prolog;

	transit->was_in_prolog = says_prolog || has_lost_reason;
	if (!record->profile.completing)
		transit->completing_since = 0;
	else if (!transit->completing_since)
		transit->completing_since = time;
}

void stuck_audit_take_testimony(struct stuck_audit *audit, struct node_audit *node,
				struct testimony *testimony, int64_t asked_at)
{
	struct witnesses *witnesses = audit->scene.witnesses;

	if (testimony->outcome == TESTIMONY_GIVEN)
		g_hash_table_add(audit->scene.disputed, node);
	witnesses_take(witnesses, witness_of(witnesses, node), testimony, asked_at);
}

void stuck_audit_doubt_node(struct stuck_audit *audit, const struct node_audit *node)
{
	struct witnesses *witnesses = audit->scene.witnesses;

	if (audit->scene.rules.asks_nodes)
		witness_doubt(witnesses, witness_of(witnesses, node), 0);
}

void stuck_audit_take_resumed_node(struct stuck_audit *audit, const struct node_audit *node,
				   int64_t time)
{
	if (node)
		g_hash_table_insert(audit->scene.silent_sleepers, (void *)node,
				    GSIZE_TO_POINTER(time));
}

GArray *stuck_audit_questions(struct stuck_audit *audit, struct moment now, int64_t time)
{
	const struct stuck_rules *rules = &audit->scene.rules;

	if (!rules->asks_nodes || !rules->seconds || !audit->round)
		return g_array_new(FALSE, FALSE, sizeof(struct node_question));
	return witnesses_choose(audit->scene.witnesses,
				MIN(2 * rules->seconds, LONGEST_SWEEP_SECONDS), now, time);
}

/* Whether the controller has been asked about the case since it became due. */
static bool is_proved(const struct track *track, const struct ledger *ledger)
{
	const struct ledger_job *job = ledger_find_job(ledger, track->last.job);

	return job ? ledger_job_read_since(ledger, job, track->due_read)
		   : ledger->complete_read > track->due_read;
}

void stuck_audit_survey(const struct stuck_audit *audit, const struct judgement *judgement,
			struct read_needs *needs)
{
	FOR_EACH_VALUE (const struct track, track, audit->tracks) {
		const struct ledger_job *job = ledger_find_job(judgement->ledger, track->last.job);
		const bool awaits_proof =
			track->due_at && !track->finding && !is_proved(track, judgement->ledger);
		const bool may_have_moved_on =
			track->finding && job && track->last.kind == FINDING_STUCK_JOB &&
			judgement->node_read.time - job->last_seen >= READ_AGAIN_SECONDS;

		if (job && (awaits_proof || may_have_moved_on))
			g_hash_table_add(needs->jobs, GUINT_TO_POINTER(track->last.job));
		else
			needs->listing |= awaits_proof;
	}
}

static GArray *find_cases(const struct stuck_scene *scene)
{
	GArray *cases = g_array_new(FALSE, FALSE, sizeof(struct stuck_case));
	GHashTableIter each;
	void *node = NULL;

	job_cases_find(scene, cases);
	node_cases_find(scene, cases);
	for (g_hash_table_iter_init(&each, scene->disputed);
	     g_hash_table_iter_next(&each, &node, NULL);) {
		const guint before = cases->len;

		((struct node_audit *)node)->may_have_ghost = false;
		if (scene->rules.asks_nodes)
			step_cases_find(scene, node, cases);
		if (cases->len == before)
			g_hash_table_iter_remove(&each);
	}
	return cases;
}

static bool has_lasted(const struct track *track, int64_t now)
{
	const struct stuck_case *stuck = &track->last;

	return now >= (stuck->since ? stuck->since : track->first_seen) + stuck->patience &&
	       stuck->seen_at >= track->first_seen + stuck->watch;
}

/* Returns whether the next round should come early for it. */
static bool follow_case(const struct stuck_audit *audit, const struct stuck_case *stuck,
			uint64_t last_read)
{
	const struct judgement *judgement = audit->scene.judgement;
	const int64_t now = judgement->node_read.time;
	struct track *track = track_of(audit, stuck);

	if (!track->finding && track->last.episode != stuck->episode)
		*track = (struct track){.first_seen = stuck->seen_at};
	track->last = *stuck;
	track->round = audit->round;
	if (track->finding) {
		if (stuck_finding_update(track->finding, &audit->scene, stuck))
			findings_updated(judgement->findings, track->finding);
		return false;
	}
	if (!has_lasted(track, now))
		return audit->scene.rules.view == VIEW_OF_CHECK && stuck->watch;
	if (!track->due_at) {
		track->due_at = now;
		track->due_read = last_read;
		return true;
	}
	/* The first alert should tell the cause. */
	if (is_proved(track, judgement->ledger) &&
	    (!stuck->awaits_answer || now - track->due_at >= AWAITS_ANSWER_SECONDS)) {
		attach(track,
		       stuck_finding_create(&audit->scene, stuck,
					    stuck->since ? stuck->since : track->first_seen));
		findings_open(judgement->findings, track->finding,
			      moment_seconds(judgement->node_read_at));
	}
	return false;
}

/* Whether a ghost or an orphan from before sledgerd's start may still be there, since its node has
 * not answered yet. */
static bool awaits_first_answer(const struct stuck_audit *audit, const struct track *track)
{
	const struct stuck_case *stuck = &track->last;

	if (!audit->scene.rules.asks_nodes || !stuck->node || !stuck->node->subject.listed ||
	    stuck->node->reading.asleep ||
	    (stuck->kind != FINDING_GHOST_JOB && stuck->kind != FINDING_ORPHAN_STEP))
		return false;

	const struct holding *holding = holding_on_node(stuck->node, stuck->job);
	struct witness *witness = witness_of(audit->scene.witnesses, stuck->node);

	if (witness->answer || (stuck->kind == FINDING_GHOST_JOB && !(holding && holding->job)))
		return false;
	if (audit->scene.judgement->node_read.time - witness->asked_at >= READ_AGAIN_SECONDS)
		witness_doubt(audit->scene.witnesses, witness, stuck->job);
	return true;
}

/* Drops a track whose case this round has not found, and closes its finding. */
static gboolean end_if_gone(void *key G_GNUC_UNUSED, void *value, void *context)
{
	struct stuck_audit *audit = context;
	const struct judgement *judgement = audit->scene.judgement;
	const struct track *track = value;
	const struct node_audit *node = track->last.node;

	if (track->round == audit->round || (track->finding && awaits_first_answer(audit, track)))
		return FALSE;
	if (!track->finding)
		return TRUE;
	if (node)
		g_ptr_array_remove(node->stuck, track->finding);
	/* The job may have been taken off the node by force, and have left its step there. */
	if (node && track->last.kind == FINDING_STUCK_JOB)
		stuck_audit_doubt_node(audit, node);
	g_autofree char *resolution = stuck_finding_resolution(track->finding, &audit->scene, node);

	findings_close(judgement->findings, track->finding, resolution,
		       moment_seconds(judgement->node_read_at));
	return TRUE;
}

/* Lifting a drain of ours must not come upon a ghost that the sweep has yet to find. */
static void doubt_drained_nodes(struct stuck_audit *audit)
{
	const int64_t now = audit->scene.judgement->node_read.time;

	FOR_EACH_POINTER (const struct node_audit, node, audit->scene.nodes)
		if (node_has_our_drain(&node->reading) &&
		    now - witness_of(audit->scene.witnesses, node)->asked_at >=
			    ASK_DRAINED_NODE_SECONDS)
			stuck_audit_doubt_node(audit, node);
}

bool stuck_audit_judge(struct stuck_audit *audit, const struct judgement *judgement,
		       uint64_t last_read)
{
	bool is_urgent = false;

	if (!audit->scene.rules.seconds)
		return false;
	audit->scene.judgement = judgement;
	audit->round++;

	g_autoptr(GArray) cases = find_cases(&audit->scene);

	FOR_EACH_STRUCT (const struct stuck_case, stuck, cases)
		is_urgent |= follow_case(audit, stuck, last_read);
	g_hash_table_foreach_remove(audit->tracks, end_if_gone, audit);
	doubt_drained_nodes(audit);
	audit->scene.judgement = NULL;
	return is_urgent;
}
