#include "state/stuck/stuck_wording.h"

#include "state/base/job_ids.h"
#include "state/base/loops.h"
#include "state/base/words.h"

#define NOT_BY_DOWN_AND_RESUME                                                                     \
	" Do not set the node DOWN and resume it: Slurm would give the job's GPUs and memory to "  \
	"another job while they are still in use."

static char *word_pids(const struct finding *finding)
{
	const char *pids = finding->stuck.pids;

	return pids ? g_strdup_printf(" (pid%s %s)", strchr(pids, ',') ? "s" : "", pids)
		    : g_strdup("");
}

static char *word_why_job_is_stuck(const struct finding *finding, const struct stuck_scene *scene,
				   bool completing)
{
	g_autofree char *pids = word_pids(finding);

	switch (finding->cause) {
	case CAUSE_EPILOG_HANGS:
		return g_strdup(
			"its processes have ended, and the Epilog or a health check in it has not");
	case CAUSE_PROLOG_HANGS:
		return g_strdup(completing ? "it was ended during its Prolog, and that or the "
					     "Epilog after it still runs"
					   : "the Prolog has not ended");
	case CAUSE_CONTROLLER_SCRIPT_HANGS:
		return g_strconcat(completing ? "Epilog" : "Prolog",
				   "Slurmctld has not ended on the controller", NULL);
	case CAUSE_UNKILLABLE_TASK:
		return g_strconcat("a process of it does not die", pids, NULL);
	case CAUSE_STUCK_STEPD:
		return g_strdup("slurmd times out on listing its steps, so a slurmstepd is stuck");
	case CAUSE_SILENT_NODE:
		return g_strdup("a node of it does not respond");
	default:
		return g_strdup(scene->rules.asks_nodes ? "the node has not said why"
							: "the node was not asked why");
	}
}

static char *word_stuck_job(const struct finding *finding, const struct stuck_scene *scene,
			    const char *since)
{
	const bool completing = finding->stuck.blocks != BLOCKS_SHARE;
	g_autofree char *why = word_why_job_is_stuck(finding, scene, completing);
	const char *const consequences[BLOCKAGES] = {[BLOCKS_NOTHING] = "",
						     [BLOCKS_LICENSES] = "; it keeps its licences",
						     [BLOCKS_SHARE] =
							     "; it holds its resources meanwhile",
						     [BLOCKS_NODE] = "; the node takes no new job"};

	return g_strdup_printf("job %u has been %s%s%s since %s: %s%s", finding->culprit,
			       completing ? "completing" : "starting", finding->node ? " on " : "",
			       finding->node ? finding->node : "", since, why,
			       consequences[finding->stuck.blocks]);
}

static char *word_orphan(const struct finding *finding)
{
	const bool several = finding->jobs->len > 1;
	g_autofree char *pids = word_pids(finding);
	g_autofree char *heirs = job_ids_format(finding->jobs);
	g_autofree char *gpus = index_set_format(&finding->stuck.gpus);
	GString *text = g_string_new(NULL);

	g_string_printf(text,
			"%s still runs a step of job %u%s, which slurmctld no longer has there",
			finding->node, finding->culprit, pids);
	if (finding->jobs->len && *gpus)
		g_string_append_printf(text, "; job%s %s %s been given its GPUs (index %s)",
				       several ? "s" : "", heirs, several ? "have" : "has", gpus);
	else if (finding->jobs->len)
		g_string_append_printf(text, "; job%s %s may have been given its GPUs",
				       several ? "s" : "", heirs);
	return g_string_free(text, FALSE);
}

static char *word_stuck_node(const struct finding *finding, const struct node_reading *node)
{
	if (finding->cause == CAUSE_ASLEEP_AS_SILENT)
		return g_strdup_printf("%s is asleep and marked as not responding, so Slurm %s",
				       finding->node,
				       finding->confirmed ? "no longer wakes it for a job"
							  : "does not wake it for a job once it "
							    "has been reconfigured or restarted");
	if (node->completing || node->allocated)
		return g_strdup_printf("%s is %s, but no job %s there", finding->node,
				       node->completing ? "COMPLETING" : "ALLOCATED",
				       node->completing ? "is completing" : "runs");
	return g_strdup_printf("%s is idle, but Slurm does not %s", finding->node,
			       node->reboot_requested ? "make the reboot that was asked for"
						      : "power it down");
}

char *word_stuck(const struct finding *finding, const struct stuck_scene *scene,
		 const struct stuck_case *stuck)
{
	/* A job that is cancelled in its Prolog keeps its finding, and has been completing for
	 * less. */
	g_autofree char *since = word_time(stuck->since ? stuck->since : finding->first_seen);

	if (stuck->node && finding->kind == FINDING_STUCK_NODE)
		return word_stuck_node(finding, &stuck->node->reading);
	if (finding->kind == FINDING_ORPHAN_STEP)
		return word_orphan(finding);
	if (finding->kind == FINDING_STUCK_JOB)
		return word_stuck_job(finding, scene, since);
	return g_strdup_printf("slurmctld shows job %u as running, but %s does not run its script "
			       "(first missed at %s)%s",
			       finding->culprit, finding->node, since,
			       scene->judgement->facts->has_prolog && !finding->defect
				       ? "; if it never began, the Prolog may hang"
				       : "");
}

/* "64000 MB, 8 CPUs, 4 gpu". */
static char *word_losses(const struct finding *finding)
{
	GString *text = g_string_new(NULL);

	FOR_EACH_STRUCT (const struct lost_amount, loss, finding->stuck.lost) {
		g_autofree char *amount = word_amount(loss->resource, loss->amount);

		if (loss->amount)
			g_string_append_printf(text, "%s%s", text->len ? ", " : "", amount);
	}
	return g_string_free(text, FALSE);
}

char *word_stuck_risk(const struct finding *finding)
{
	g_autofree char *lost = word_losses(finding);

	if (finding->kind == FINDING_ORPHAN_STEP)
		return g_strdup("Slurm believes that the step's GPUs, memory and cores are free, "
				"and gives them to other jobs while the step still uses them.");
	if (!*lost)
		return g_strdup("It keeps nothing from other jobs at present.");
	return g_strdup_printf(
		"Other jobs cannot use %s until this ends.%s", lost,
		finding->stuck.blocks == BLOCKS_SHARE
			? " The job also uses up its time limit, and its owner is charged for it."
			: "");
}

static char *word_ghost_advice(const struct finding *finding)
{
	return g_strdup_printf(
		"First make sure that it is dead: look on %s for its processes, or a Prolog, with "
		"'ps'. A job that has only lost its socket in SlurmdSpoolDir looks the same. Then "
		"run 'scontrol requeue %u' or 'scancel %u'. Until you know, do not resume or "
		"undrain %s, nor restart its slurmd: Slurm would then end the job by itself.",
		finding->node, finding->culprit, finding->culprit, finding->node);
}

char *word_stuck_advice(const struct finding *finding)
{
	const char *node = finding->node ? finding->node : "the controller";
	g_autofree char *pids = word_pids(finding);

	if (finding->kind == FINDING_ORPHAN_STEP)
		return g_strdup_printf(
			"Run 'sledger repair', which drains %s until the step has gone. Then end "
			"the step's processes there%s, or reboot the node if they do not die.",
			node, pids);
	switch (finding->cause) {
	case CAUSE_SCRIPT_MISSING:
		return word_ghost_advice(finding);
	case CAUSE_EPILOG_HANGS:
	case CAUSE_PROLOG_HANGS:
		return g_strdup_printf(
			"On %s, see with 'ps -ef --forest' what the %s is waiting for. Fix that, "
			"or kill the process that hangs. If the script then fails, Slurm drains "
			"the node; once it is healthy, run 'scontrol update NodeName=%s "
			"State=RESUME'. PrologEpilogTimeout in slurm.conf sets a limit for the "
			"next time.",
			node, finding->cause == CAUSE_EPILOG_HANGS ? "Epilog" : "Prolog", node);
	case CAUSE_CONTROLLER_SCRIPT_HANGS:
		return g_strdup("On the controller, see with 'ps -ef --forest' what that script is "
				"waiting for. Fix that, or kill the process that hangs. "
				"PrologEpilogTimeout in "
				"slurm.conf sets a limit for the next time.");
	case CAUSE_UNKILLABLE_TASK:
		return g_strdup_printf("On %s, see what the process%s is waiting for; mostly it is "
				       "a file system or a device that hangs. Fix that, or drain "
				       "and reboot the node." NOT_BY_DOWN_AND_RESUME,
				       node, pids);
	case CAUSE_STUCK_STEPD:
		return g_strdup_printf(
			"On %s, see what the slurmstepd of job %u is waiting for. Fix that, or "
			"drain and reboot the node. Do not run 'scontrol show slurmd' there: each "
			"call costs slurmd a thread." NOT_BY_DOWN_AND_RESUME,
			node, finding->culprit);
	case CAUSE_SILENT_NODE:
		return g_strdup_printf("See whether %s is up and its slurmd runs. Slurm sets a "
				       "silent node DOWN after SlurmdTimeout, which frees the job. "
				       "Do so earlier only if you know that the node is off.",
				       node);
	case CAUSE_ASLEEP_AS_SILENT:
		return g_strdup_printf(
			"Run 'sledger repair', or 'scontrol update NodeName=%s State=POWER_DOWN'. "
			"Either runs SuspendProgram for the node once more.",
			node);
	case CAUSE_JOB_COUNT_WRONG:
		return g_strdup("Run 'sledger guard -- systemctl restart slurmctld', so that Slurm "
				"counts each node's jobs afresh.");
	default:
		return g_strdup_printf("On %s, look for the job's processes and for a Prolog or "
				       "Epilog that still runs, with 'ps -ef --forest'. Set the "
				       "node DOWN and resume it only once there are none.",
				       node);
	}
}
