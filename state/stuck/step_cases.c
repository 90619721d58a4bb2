/* Where a slurmd's answer and the ledger differ: a running job whose script is not there (a ghost),
 * and a step whose job should not be (an orphan).
 *
 * Short jobs come and go between a read of the controller and a question to their node, so one
 * answer proves nothing. Each case needs two, some seconds apart, about the same run of the job. */
#include "state/base/job_ids.h"
#include "state/base/loops.h"
#include "state/stuck/cases.h"

enum {
	BETWEEN_ANSWERS_SECONDS = 10,
	LAUNCH_SLACK_SECONDS = 10, /* beyond BatchStartTimeout */
};

#define FIRST_ID_WITHOUT_ALLOCATION 0xffff0000U /* of the steps of "srun -Z" */

/* Only a batch job must have a step, and only on one of its nodes. Without PrologFlags=Alloc
 * nothing shows that a Prolog still runs, so where there is one, a job gets as long as a stuck one
 * would. */
static bool should_have_its_script(const struct stuck_scene *scene, const struct node_audit *node,
				   const struct job_record *job, int64_t asked_at)
{
	const struct controller_facts *facts = scene->judgement->facts;
	const int64_t grace = MAX(facts->batch_start_timeout + LAUNCH_SLACK_SECONDS,
				  facts->has_prolog ? scene->rules.seconds : 0);
	const struct finding *known = node_audit_stuck(node, FINDING_GHOST_JOB);
	/* The job may have waited for the node to boot. */
	const int64_t since = known && known->culprit == job->id
				      ? job->start_time
				      : MAX(job->start_time, node->reading.slurmd_start_time);

	return job->profile.batch_host == node->subject.name && !job_is_in_transit(job) &&
	       asked_at > since + grace;
}

static bool has_place_on(const struct ledger_job *job, const struct node_audit *node)
{
	const struct holding *holding = job ? holding_on_node(node, job->record.id) : NULL;

	return (holding && holding->job) ||
	       (job && list_has(job->record.profile.completing_on, node->subject.name));
}

static void find_orphans(const struct stuck_scene *scene, struct stuck_case stuck,
			 const struct testimony *answer, GArray *cases)
{
	const GArray *const lists[] = {answer->scripts, answer->externs, answer->tasks};
	g_autoptr(GArray) listed = job_ids_create();

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		FOR_EACH_JOB_ID (id, lists[i])
			job_ids_add(listed, id);
	stuck.kind = FINDING_ORPHAN_STEP;
	stuck.cause = CAUSE_UNKILLABLE_TASK;
	FOR_EACH_JOB_ID (id, listed) {
		const struct ledger_job *job = ledger_find_job(scene->judgement->ledger, id);

		if (id >= FIRST_ID_WITHOUT_ALLOCATION || has_place_on(job, stuck.node))
			continue;
		stuck.job = id;
		stuck.episode = episode_of_job(job);
		g_array_append_val(cases, stuck);
	}
}

static void find_ghosts(const struct stuck_scene *scene, struct stuck_case stuck,
			const struct testimony *answer, GArray *cases)
{
	stuck.kind = FINDING_GHOST_JOB;
	stuck.cause = CAUSE_SCRIPT_MISSING;
	stuck.blocks = BLOCKS_SHARE;
	stuck.holds_licenses = true;
	stuck.node->may_have_ghost = false;
	FOR_EACH_POINTER (const struct holding, holding, stuck.node->subject.books->holders) {
		if (job_ids_have(answer->scripts, holding->job_id) ||
		    !should_have_its_script(scene, stuck.node, &holding->job->record,
					    stuck.seen_at))
			continue;
		stuck.job = holding->job_id;
		stuck.episode = episode_of_job(holding->job);
		stuck.node->may_have_ghost = true;
		g_array_append_val(cases, stuck);
	}
}

void step_cases_find(const struct stuck_scene *scene, struct node_audit *node, GArray *cases)
{
	struct witness *witness = witness_of(scene->witnesses, node);
	const struct stuck_case stuck = {
		.node = node, .watch = BETWEEN_ANSWERS_SECONDS, .seen_at = witness->answer_time};
	const guint first = cases->len;

	/* A node that is off runs nothing, whatever it said before. */
	if (!witness->answer || !node->subject.listed || node->reading.asleep) {
		node->may_have_ghost = false;
		return;
	}
	find_orphans(scene, stuck, witness->answer, cases);

	const uint32_t orphan =
		cases->len > first ? g_array_index(cases, struct stuck_case, first).job : 0;

	find_ghosts(scene, stuck, witness->answer, cases);
	if (cases->len > first &&
	    scene->judgement->node_read.time - witness->asked_at >= BETWEEN_ANSWERS_SECONDS)
		witness_doubt(scene->witnesses, witness, orphan);
}
