#include "protocol/text/remark_line.h"

#include "protocol/text/cursor.h"

enum {
	TEXT_LIMIT = 200
};

/* The id that the log gives the record itself: N of "JobId=N" or "JobId=A_T(N)". */
static uint32_t own_id(const char *text)
{
	uint32_t id = 0;

	take_number(&text, &id);
	if (skip_past(&text, "("))
		take_number(&text, &id);
	return id;
}

/* "the 60 cpu minutes that QOS long allows (GrpTRESMins)", from the rest of a line such as "the job
 * is at or exceeds QOS long's group max tres(cpu) minutes of 60 with 61". */
static char *word_budget(const char *text)
{
	const char *name = strstr(text, "group wall")  ? "GrpWall"
			   : strstr(text, "group max") ? "GrpTRESMins"
						       : "MaxTRESMins";
	const char *owner = text;
	const char *tres = text;
	const bool of_qos = skip_past(&owner, "exceeds QOS ");
	uint64_t minutes = 0;

	if (!of_qos && !skip_past(&owner, " for account ") && !skip_past(&owner, "("))
		return NULL;
	if (!skip_past(&tres, " tres("))
		tres = "wall-clock)";
	if (!(skip_past(&text, " minutes of ") || skip_past(&text, " wall limit of ") ||
	      skip_past(&text, " wall limit ")) ||
	    !take_amount(&text, &minutes))
		return NULL;
	return g_strdup_printf("the %" G_GUINT64_FORMAT " %.*s minute%s that %s %.*s allows (%s)",
			       minutes, (int)strcspn(tres, ")"), tres, minutes == 1 ? "" : "s",
			       of_qos ? "QOS" : "account", (int)strcspn(owner, "'/ "), owner, name);
}

/* A line is known by how it begins, since a user's own text can come later in some. */
static const struct {
	const char *opening;
	const char *marker; /* what the remark keeps comes after this */
	enum remark_kind kind;
} wordings[] = {
	{"sched: _hold_job_rec: hold on ", " by uid ", REMARK_HELD},
	{"sched: _release_job_rec: release hold on ", " by uid ", REMARK_RELEASED},
	{"_slurm_rpc_kill_job: REQUEST_KILL_JOB ", " uid ", REMARK_CANCELLED},
	{"Requeuing JobId=", "", REMARK_REQUEUED},
	{"_slurm_rpc_requeue: ", " returned an error", REMARK_REQUEUE_REFUSED},
	{"Killing JobId=", " on failed node ", REMARK_NODE_FAILED},
	{"requeue job JobId=", " due to failure of node ", REMARK_NODE_FAILED},
	{"requeue JobId=", " due to failure of node ", REMARK_NODE_FAILED},
	{"Killing JobId=", " on defunct partition ", REMARK_PARTITION_DELETED},
	{"preempted JobId=", " to reclaim resources for JobId=", REMARK_PREEMPTED},
	{"JobId=", " timed out, ", REMARK_OUT_OF_BUDGET},
	{"Reservation ended for JobId=", "", REMARK_RESERVATION_ENDED},
	{"job_time_limit: inactivity time limit reached for JobId=", "", REMARK_INACTIVE},
	{"_kill_dependent: Job dependency can't be satisfied", "", REMARK_DEPENDENCY_FAILED},
	{"_update_job: setting min_cpus ", "", REMARK_RESIZED},
	{"_update_job: setting max_cpus ", "", REMARK_RESIZED},
	{"_update_job: setting min_nodes ", "", REMARK_RESIZED},
	{"_update_job: setting max_nodes ", "", REMARK_RESIZED},
	{"_update_job: setting pn_min_cpus ", "", REMARK_RESIZED},
	{"_update_job: setting num_tasks ", "", REMARK_RESIZED},
	{"_update_job: setting cpus_per_task ", "", REMARK_RESIZED},
	{"sched: _update_job: setting ntasks_per_node ", "", REMARK_RESIZED},
	{"sched: _update_job: setting tres_per_", "", REMARK_RESIZED},
	{"sched: _update_job: setting min_memory_", "", REMARK_RESIZED},
	{"sched: _update_job: setting time_limit ", "", REMARK_RESIZED},
	{"sched: _update_job: setting deadline ", "", REMARK_RESIZED},
	{"update_node: node ", " reason set to: ", REMARK_NODE_REASON},
	{"error: validate_node_specs: Prolog ", " on node ", REMARK_PROLOG_FAILED},
};

/* scancel's request is logged with the job as it was typed: "JobId=5_4". */
static void take_task(const char *line, struct remark *remark)
{
	uint32_t array = 0;

	if (skip_past(&line, "JobId=") && take_number(&line, &array) && skip(&line, "_")) {
		remark->names_task = true;
		remark->job = array;
		if (!take_number(&line, &remark->task))
			remark->task = UINT32_MAX; /* a list of tasks, which is taken for none */
	}
}

static bool take_rest(const char *rest, const struct log_event *event, struct remark *remark)
{
	switch (remark->kind) {
	case REMARK_CANCELLED:
		take_task(event->line, remark);
		return take_number(&rest, &remark->user_id);
	case REMARK_HELD:
	case REMARK_RELEASED:
		return take_number(&rest, &remark->user_id);
	case REMARK_NODE_FAILED:
	case REMARK_PROLOG_FAILED:
		remark->node = g_strndup(rest, MIN(strcspn(rest, " ,"), TEXT_LIMIT));
		return true;
	case REMARK_PREEMPTED:
		remark->other_job = own_id(rest);
		return true;
	case REMARK_OUT_OF_BUDGET:
		remark->text = word_budget(rest);
		return remark->text != NULL;
	case REMARK_NODE_REASON:
		remark->node = g_strdup(event->node);
		remark->text = g_strndup(rest, MIN(strlen(rest), TEXT_LIMIT));
		return true;
	case REMARK_PARTITION_DELETED:
		remark->text = g_strndup(rest, MIN(strlen(rest), TEXT_LIMIT));
		return true;
	default:
		return true;
	}
}

bool remark_from_log_event(const struct log_event *event, struct remark *remark)
{
	if (event->happening == HAPPENING_START && event->word) {
		*remark = (struct remark){
			.kind = REMARK_STARTED,
			.job = event->job,
			.text = g_strndup(event->word, MIN(strcspn(event->word, " "), TEXT_LIMIT))};
		return true;
	}
	for (size_t i = 0; event->line && i < G_N_ELEMENTS(wordings); i++) {
		const char *rest = event->line;

		if (!g_str_has_prefix(rest, wordings[i].opening) ||
		    !skip_past(&rest, wordings[i].marker))
			continue;
		*remark = (struct remark){.kind = wordings[i].kind, .job = event->job};
		return take_rest(rest, event, remark);
	}
	return false;
}
