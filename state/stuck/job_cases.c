/* Jobs that stay completing, or in a Prolog. */
#include "state/base/job_ids.h"
#include "state/base/loops.h"
#include "state/stuck/cases.h"

enum {
	/* An answer that is older than this as a job becomes due may be from before it got stuck.
	 */
	FRESH_ANSWER_SECONDS = 5,
	ASK_AGAIN_SECONDS = 60,
};

bool job_is_in_transit(const struct job_record *record)
{
	return record->profile.completing || job_record_is_in_prolog(record) ||
	       (record->profile.configuring && job_phase_holds(record->phase));
}

const struct holding *holding_on_node(const struct node_audit *node, uint32_t job)
{
	const struct holding *last = NULL;

	FOR_EACH_POINTER (const struct holding, holding, node->subject.books->holders)
		if (holding->job_id == job)
			return holding;
	FOR_EACH_POINTER (const struct holding, holding, node->subject.books->departed)
		last = holding->job_id == job ? holding : last;
	return last;
}

uint64_t episode_of_job(const struct ledger_job *job)
{
	if (!job)
		return 0;

	const struct job_record *record = &job->record;
	/* A job that waits has the time at which it may start. */
	const uint64_t start =
		record->phase == JOB_PHASE_PENDING ? 0 : (uint64_t)record->start_time;

	return start << 24 ^ (uint64_t)record->restarts << 2 ^
	       (uint64_t)job_phase_holds(record->phase) << 1 ^ record->profile.completing;
}

static const struct transit *find_transit(const struct stuck_scene *scene, uint32_t job)
{
	return g_hash_table_lookup(scene->jobs_in_transit, GUINT_TO_POINTER(job));
}

/* Slurm runs the Epilog only when the job's steps have gone, so a step that is left is a process
 * that does not die. */
static enum cause cause_by_answer(const struct stuck_scene *scene, const struct stuck_case *stuck,
				  const struct testimony *answer)
{
	const struct controller_facts *facts = scene->judgement->facts;

	if (job_ids_have(answer->scripts, stuck->job) || job_ids_have(answer->tasks, stuck->job))
		return CAUSE_UNKILLABLE_TASK;
	/* A job that is ended in its Prolog goes on waiting for that. */
	if (find_transit(scene, stuck->job)->was_in_prolog)
		return CAUSE_PROLOG_HANGS;
	/* With PrologFlags=RunInJob, it is the extern step that runs the Epilog. */
	if (job_ids_have(answer->externs, stuck->job) && !facts->runs_epilog_in_job)
		return CAUSE_UNKILLABLE_TASK;
	if (facts->has_epilog)
		return CAUSE_EPILOG_HANGS;
	return facts->has_prolog ? CAUSE_PROLOG_HANGS : CAUSE_UNKNOWN;
}

/* Sets why the job is still completing on its node, as far as the node has told. */
static void find_cause_on_node(const struct stuck_scene *scene, struct stuck_case *stuck)
{
	struct witness *witness = witness_of(scene->witnesses, stuck->node);
	const int64_t now = scene->judgement->node_read.time;
	const int64_t due = stuck->since + stuck->patience;

	if (stuck->node->reading.silent) {
		stuck->cause = CAUSE_SILENT_NODE;
		return;
	}
	if (find_transit(scene, stuck->job)->was_in_prolog)
		stuck->cause = CAUSE_PROLOG_HANGS;
	if (!scene->rules.asks_nodes || now < due)
		return;

	const bool was_asked = witness->asked_at >= due - FRESH_ANSWER_SECONDS;

	if (!was_asked || now - witness->asked_at >= ASK_AGAIN_SECONDS ||
	    (witness->answer && !witness->error && witness->answer->traced_job != stuck->job &&
	     !node_audit_stuck(stuck->node, FINDING_STUCK_JOB)))
		witness_doubt(scene->witnesses, witness, stuck->job);
	stuck->awaits_answer = witness->is_being_asked || witness->is_in_doubt;
	if (witness->restraint && job_ids_have(witness->restraint->jobs, stuck->job))
		stuck->cause = CAUSE_STUCK_STEPD;
	else if (witness->answer && witness->answer_time >= due - FRESH_ANSWER_SECONDS)
		stuck->cause = cause_by_answer(scene, stuck, witness->answer);
}

/* Slurm erases the end of a job that it requeues, and gives one that ends while suspended the time
 * of its suspension. These count from when we first saw them completing. */
static int64_t completing_since(const struct stuck_scene *scene, const struct job_record *record)
{
	const bool end_is_known = record->phase != JOB_PHASE_PENDING && record->end_time &&
				  record->end_time != record->suspend_time;

	return end_is_known ? record->end_time : find_transit(scene, record->id)->completing_since;
}

static void find_completing(const struct stuck_scene *scene, struct stuck_case stuck,
			    const struct job_record *record, GArray *cases)
{
	g_auto(GStrv) names = g_strsplit(
		record->profile.completing_on ? record->profile.completing_on : "", ",", -1);

	stuck.since = completing_since(scene, record);
	stuck.holds_licenses = true;
	if (!*names) {
		stuck.cause = scene->judgement->facts->has_controller_epilog
				      ? CAUSE_CONTROLLER_SCRIPT_HANGS
				      : CAUSE_UNKNOWN;
		stuck.blocks = record->profile.license_amounts ? BLOCKS_LICENSES : BLOCKS_NOTHING;
		g_array_append_val(cases, stuck);
	}
	for (char **name = names; *name; name++) {
		struct stuck_case on_node = stuck;

		on_node.node = g_hash_table_lookup(scene->nodes_by_name, *name);
		/* The nodes are read in every round, and the job may not have been. */
		if (!on_node.node || !on_node.node->reading.completing)
			continue;
		on_node.blocks = BLOCKS_NODE;
		find_cause_on_node(scene, &on_node);
		g_array_append_val(cases, on_node);
		stuck.holds_licenses = false;
	}
}

/* A job is CONFIGURING while its nodes boot too. That is rightly slow, and ResumeTimeout bounds it,
 * so the time counts from the last slurmd's start. The record does not tell on which node a Prolog
 * hangs. */
static void find_starting(const struct stuck_scene *scene, struct stuck_case stuck,
			  const struct ledger_job *job, GArray *cases)
{
	const bool in_prolog = job_record_is_in_prolog(&job->record);

	stuck.since = job->record.start_time;
	stuck.cause = in_prolog ? CAUSE_PROLOG_HANGS : CAUSE_CONTROLLER_SCRIPT_HANGS;
	stuck.blocks = BLOCKS_SHARE;
	if (!in_prolog && !scene->judgement->facts->has_controller_prolog)
		return;
	FOR_EACH_POINTER (const struct holding, holding, job->holdings) {
		const struct node_audit *node =
			g_hash_table_lookup(scene->nodes_by_name, holding->share.node);

		if (!node || node->reading.booting || node->reading.power_saving)
			return;
		if (in_prolog && node->reading.silent)
			stuck.cause = CAUSE_SILENT_NODE;
		stuck.since = MAX(stuck.since, node->reading.slurmd_start_time);
	}
	FOR_EACH_POINTER (const struct holding, holding, job->holdings) {
		stuck.node = g_hash_table_lookup(scene->nodes_by_name, holding->share.node);
		stuck.holds_licenses = holding == job->holdings->pdata[0];
		g_array_append_val(cases, stuck);
	}
}

void job_cases_find(const struct stuck_scene *scene, GArray *cases)
{
	GHashTableIter each;
	void *id = NULL;

	for (g_hash_table_iter_init(&each, scene->jobs_in_transit);
	     g_hash_table_iter_next(&each, &id, NULL);) {
		const struct ledger_job *job =
			ledger_find_job(scene->judgement->ledger, GPOINTER_TO_UINT(id));
		const struct stuck_case stuck = {.kind = FINDING_STUCK_JOB,
						 .job = GPOINTER_TO_UINT(id),
						 .episode = episode_of_job(job),
						 .patience = scene->rules.seconds,
						 .seen_at = scene->judgement->node_read.time};

		if (!job || !job_is_in_transit(&job->record))
			g_hash_table_iter_remove(&each);
		else if (job->record.profile.completing)
			find_completing(scene, stuck, &job->record, cases);
		else
			find_starting(scene, stuck, job, cases);
	}
}
