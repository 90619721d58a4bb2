/* A job that waits for something to happen, and not for room: a release, another job or a time. */
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "state/observation/job_name.h"
#include "state/people/cluster_view.h"
#include "state/people/telling.h"

enum {
	DEPENDENCIES_SHOWN = 4,
	DRAIN_FOLLOWS_SECONDS = 5,
};

static bool has_reason(const struct telling *telling, const char *reason)
{
	return g_strcmp0(telling->job->profile.reason, reason) == 0;
}

static bool reason_text_has(const struct telling *telling, const char *part)
{
	return telling->job->profile.reason_text && strstr(telling->job->profile.reason_text, part);
}

static const char *own_id(struct telling *telling)
{
	return phrase_keep(telling, job_record_slurm_id(telling->job));
}

/* The user directory may block, so a name is known only from a job of that user. */
static const char *phrase_user(struct telling *telling, uint32_t user_id)
{
	if (user_id == 0)
		return "root";
	if (user_id == telling->job->user_id)
		return "its owner";
	if (telling->viewer->is_ordinary_user)
		return "an admin or a coordinator";
	FOR_EACH_VALUE (const struct ledger_job, other, audit_ledger(telling->audit)->jobs)
		if (other->record.user_id == user_id && other->record.profile.user)
			return other->record.profile.user;
	return phrase(telling, "the user with uid %u", user_id);
}

/* Where the launch failed, or NULL. The record forgets that at the requeue, which it gives as the
 * time of submission. Without the log, one of its nodes that a Prolog drained just then will do. */
static const char *host_of_launch(const struct telling *telling, const struct remark *requeue)
{
	const char *found = NULL;

	if (requeue && requeue->text)
		return requeue->text;
	if (!telling->request || !viewer_sees_nodes(telling->viewer))
		return NULL;
	for (uint32_t i = 0; i < audit_node_count(telling->audit); i++) {
		const struct node_reading *node = &audit_node_at(telling->audit, i)->reading;

		if (!node->drained || !node->reason || !g_str_has_prefix(node->reason, "Prolog") ||
		    llabs(node->reason_time - telling->job->profile.submit_time) >
			    DRAIN_FOLLOWS_SECONDS ||
		    !job_request_allows(telling->request, telling->job->partition, node))
			continue;
		if (found)
			return NULL;
		found = node->name;
	}
	return found;
}

static void tell_failed_launch(struct telling *telling)
{
	const struct remark *requeue =
		remark_list_last(telling->story->remarks, REMARK_REQUEUED, 0);
	const char *host = host_of_launch(telling, requeue);
	const struct node_audit *node = host ? audit_find_node(telling->audit, host) : NULL;
	const char *drained = node && node->reading.drained && viewer_sees_nodes(telling->viewer)
				      ? node->reading.reason
				      : NULL;
	const char *where = host ? phrase(telling, " on %s", host) : "";

	if (reason_text_has(telling, "user env retrieval"))
		tell(telling,
		     "Slurm holds it because its launch failed%s: the user's login environment "
		     "could not be read in time.",
		     where);
	else if ((requeue && requeue->node) || (drained && g_str_has_prefix(drained, "Prolog")))
		tell(telling,
		     "Slurm holds it because its launch failed%s: the Prolog failed there.", where);
	else
		tell(telling,
		     "Slurm holds it because its launch failed%s. Mostly that is a Prolog that "
		     "failed.",
		     where);
	if (has_reason(telling, "JobHoldMaxRequeue"))
		tell(telling, "That has happened more often than MaxBatchRequeue allows.");
	if (drained)
		tell(telling, "Node %s is drained (%s).", host, drained);
	advise(telling,
	       "An admin finds the error in slurmd's log%s. Once that is mended%s, run 'scontrol "
	       "release %s'.",
	       where, telling->job->profile.requested_nodes ? "" : ", or to try another node",
	       own_id(telling));
}

static void tell_hold(struct telling *telling)
{
	const GArray *remarks = telling->story->remarks;
	const struct remark *hold =
		remark_list_last(remarks, REMARK_HELD, telling->job->profile.submit_time - 1);
	const struct remark *release = remark_list_last(remarks, REMARK_RELEASED, 0);
	const bool by_admin = has_reason(telling, "JobHeldAdmin");

	if (g_strcmp0(telling->job->profile.state, "SPECIAL_EXIT") == 0 &&
	    telling->job->profile.requeues_itself)
		tell(telling,
		     "Its last run ended with exit code %d, for which Slurm requeues and holds a "
		     "job (RequeueExitHold).",
		     WEXITSTATUS(telling->job->profile.exit_code));
	else if (g_strcmp0(telling->job->profile.state, "SPECIAL_EXIT") == 0 ||
		 reason_text_has(telling, "special exit"))
		tell(telling, "It was requeued and held in the special exit state, by "
			      "RequeueExitHold or 'scontrol requeuehold State=SpecialExit'.");
	else if (reason_text_has(telling, "requeued in held state"))
		tell(telling, "It was requeued and held, as 'scontrol requeuehold' does.");
	else if (hold && (!release || release < hold))
		tell(telling, "It was put on hold by %s at %s.",
		     phrase_user(telling, hold->user_id),
		     phrase_time(telling, MIN(hold->time, telling->now)));
	else if (log_covers_job(telling->audit, telling->job))
		tell(telling, "It has been on hold since it was submitted at %s, %s.",
		     phrase_time(telling, telling->job->profile.submit_time),
		     by_admin ? "most likely by the site's submit filter" : "as with --hold");
	else
		tell(telling, "It is on hold, %s. sledgerd has not seen in the log who did that.",
		     by_admin ? "put there by an admin or by Slurm"
			      : "as with --hold or 'scontrol hold'");
	advise(telling, "%s can release it with 'scontrol release %s'.",
	       by_admin ? "Only an admin" : "Its owner", own_id(telling));
}

/* The one job that a dependency names; NULL for a whole array, or if Slurm has forgotten it. */
static const struct job_record *find_awaited(const struct telling *telling, const char *slurm_id)
{
	struct job_name name;

	if (!slurm_id || !job_name_parse(slurm_id, &name, NULL))
		return NULL;
	if (name.form == JOB_NAME_ID)
		return audit_find_job(telling->audit, name.id);
	FOR_EACH_VALUE (const struct ledger_job, other, audit_ledger(telling->audit)->jobs)
		if (job_name_matches(name, &other->record))
			return &other->record;
	return NULL;
}

/* Of an array that must succeed as a whole, a task that has not; otherwise NULL. */
static const struct job_record *find_failed_task(const struct telling *telling,
						 const struct dependency *dependency)
{
	if (!dependency->slurm_id || !strchr(dependency->slurm_id, '*') ||
	    !g_str_equal(dependency->type, "afterok"))
		return NULL;

	const uint64_t array = g_ascii_strtoull(dependency->slurm_id, NULL, 10);
	const struct job_record *first = NULL;

	FOR_EACH_VALUE (const struct ledger_job, booked, audit_ledger(telling->audit)->jobs) {
		const struct job_record *task = &booked->record;

		if (task->profile.array_job == array && task->phase == JOB_PHASE_ENDED &&
		    task->profile.state && !g_str_equal(task->profile.state, "COMPLETED") &&
		    viewer_sees_job(telling->viewer, task) && (!first || task->id < first->id))
			first = task;
	}
	return first;
}

static const char *awaited_reason(const struct dependency *dependency,
				  const struct job_record *other)
{
	const char *reason = dependency->reason ? dependency->reason : other->profile.reason;

	return reason ? reason : "None";
}

/* "; that job is suspended", or nothing if that is not known or may not be shown. */
static const char *phrase_state(struct telling *telling, const struct dependency *dependency,
				const struct job_record *other)
{
	if (!other || !other->profile.state || !viewer_sees_job(telling->viewer, other))
		return "";
	if (other->phase == JOB_PHASE_COMPLETING)
		return "; that job has ended, but Slurm is still cleaning up after it";
	if (job_phase_is_over(other->phase))
		return phrase(telling, "; that job ended as %s", other->profile.state);
	if (other->phase == JOB_PHASE_PENDING)
		return phrase(telling, "; that job is itself pending (%s)",
			      awaited_reason(dependency, other));
	if (other->phase == JOB_PHASE_RUNNING && other->end_time > telling->now &&
	    other->end_time < telling->now + FARTHEST_PLAN_SECONDS)
		return phrase(telling, "; that job is running, until %s at the latest",
			      phrase_time(telling, other->end_time));
	return phrase(telling, "; that job is %s", job_phase_names[other->phase]);
}

static const char *phrase_condition(struct telling *telling, const struct dependency *dependency)
{
	static const char *const events[][2] = {
		{"after", "to start"},
		{"afterany", "to end"},
		{"afterok", "to end successfully"},
		{"afternotok", "to fail"},
		{"aftercorr", "to succeed, each task for the one of the same index"},
		{"afterburstbuffer", "to end and copy out its burst buffer"},
		{"expand", "to take its nodes"},
	};
	const char *id = dependency->slurm_id;
	const char *event = "";

	if (!id) {
		g_autoptr(GPtrArray) names = g_ptr_array_new();

		FOR_EACH_JOB_ID (namesake, telling->details->namesakes)
			g_ptr_array_add(names, (void *)phrase(telling, "job %u", namesake));
		return phrase(telling,
			      "its user's other jobs of the same name to end (singleton)%s%s",
			      names->len ? ": " : "", phrase_names(telling, names));
	}
	for (size_t i = 0; i < G_N_ELEMENTS(events); i++)
		if (strcmp(dependency->type, events[i][0]) == 0)
			event = events[i][1];

	const char *twin = phrase(telling, "%.*s_%u", (int)strcspn(id, "_"), id,
				  telling->job->profile.array_task);

	/* Each task of the job waits for the task of the same index, if there is one. */
	if (g_str_equal(dependency->type, "aftercorr") && telling->job->profile.array_job &&
	    !telling->job->profile.array_tasks && find_awaited(telling, twin)) {
		id = twin;
		event = "to end successfully";
	}

	const bool is_array = strchr(id, '*') != NULL;
	const struct job_record *other = find_awaited(telling, id);
	const struct job_record *task = find_failed_task(telling, dependency);
	const char *state = phrase_state(telling, dependency, other);

	if (task)
		state = phrase(telling, "; its task %s ended as %s",
			       phrase_keep(telling, job_record_slurm_id(task)),
			       task->profile.state);
	if (dependency->failed && other && other->restarts &&
	    viewer_sees_job(telling->viewer, other))
		state = phrase(telling, "; Slurm went by an earlier run of that job, which has "
					"since been requeued");
	if (dependency->delay_minutes && other && job_phase_holds(other->phase) &&
	    viewer_sees_job(telling->viewer, other))
		state = phrase(
			telling, "; that will be at %s",
			phrase_time(telling,
				    other->start_time + (int64_t)dependency->delay_minutes * 60));
	return phrase(telling, "%s %.*s %s%s (%s)%s", is_array ? "all of array" : "job",
		      (int)(is_array ? strcspn(id, "_") : strlen(id)), id, event,
		      dependency->delay_minutes ? phrase(telling, ", and then for another %u min",
							 dependency->delay_minutes)
						: "",
		      dependency->type, state);
}

/* Waiting does not help if a task has failed already, or the awaited job itself waits in vain. */
static void tell_dead_end(struct telling *telling, const struct dependency *dependency)
{
	const struct job_record *other = find_awaited(telling, dependency->slurm_id);

	if (dependency->failed && dependency->slurm_id && !other &&
	    !find_failed_task(telling, dependency))
		tell(telling, "'sledger explain job %.*s' tells how that ended.",
		     (int)strcspn(dependency->slurm_id,
				  strchr(dependency->slurm_id, '*') ? "_" : ""),
		     dependency->slurm_id);
	if (!dependency->failed && !telling->details->any_dependency_will_do &&
	    find_failed_task(telling, dependency))
		advise(telling, "Waiting will not help unless that task is requeued and succeeds. "
				"Otherwise cancel this job, or remove its dependency.");
	if (!other || other->phase != JOB_PHASE_PENDING ||
	    !viewer_sees_job(telling->viewer, other) || telling->details->any_dependency_will_do ||
	    g_strcmp0(awaited_reason(dependency, other), "DependencyNeverSatisfied") != 0)
		return;
	tell(telling, "That job can never start as it is, so waiting will not help.");
	advise(telling, "Run 'sledger explain job %s', and mend that job first. Or cancel both.",
	       dependency->slurm_id);
}

static void tell_dependencies(struct telling *telling, bool failed)
{
	const struct job_details *details = telling->details;
	guint told = 0;

	FOR_EACH_STRUCT (const struct dependency, dependency, details->dependencies) {
		if (dependency->failed != failed || told++ >= DEPENDENCIES_SHOWN)
			continue;
		tell(telling, "%s for %s.",
		     told > 1 ? (details->any_dependency_will_do ? "Or else it waits"
								 : "It also waits")
		     : failed ? "It can never start: it waits in vain"
			      : "It waits",
		     phrase_condition(telling, dependency));
		tell_dead_end(telling, dependency);
	}
	if (told > DEPENDENCIES_SHOWN)
		tell(telling, "'scontrol show job' lists its other dependencies.");
	if (!told)
		tell_plain_reason(telling);
	telling->story->never |= failed;
	advise(telling,
	       failed ? "Cancel it, or let it start all the same with 'scontrol update JobId=%s "
			"Dependency='."
		      : "Wait, or remove the dependency with 'scontrol update JobId=%s "
			"Dependency='.",
	       own_id(telling));
}

/* Slurm stops looking at the first condition that is not met, so its reason can lag. */
static bool dependency_has_failed(const struct job_details *details)
{
	guint failed = 0;

	FOR_EACH_STRUCT (const struct dependency, dependency, details->dependencies)
		failed += dependency->failed;
	return failed && (!details->any_dependency_will_do || failed == details->dependencies->len);
}

static void tell_begin_time(struct telling *telling)
{
	const int64_t begin = telling->details->begin_time;
	const bool requeued = telling->job->restarts && !telling->job->profile.requeues_itself;
	const uint32_t status = telling->job->profile.exit_code;

	if (telling->job->restarts && telling->job->profile.requeues_itself &&
	    WEXITSTATUS(status)) {
		tell(telling, "Its last run failed with exit code %d, and Slurm will run it again.",
		     WEXITSTATUS(status));
		advise(telling, "Look for the error in its output. If it fails every time, it is "
				"run again and again until it is cancelled.");
	}
	if (begin <= telling->now)
		tell(telling, "Its earliest start has just come, and the scheduler has not looked "
			      "at it since.");
	else
		tell(telling, "It may not start before %s, %s.", phrase_time(telling, begin),
		     requeued                 ? "since Slurm delays a job that it has requeued"
		     : telling->job->restarts ? "which is its next time in scrontab, or the delay "
						"after a requeue (RequeueExit)"
					      : "its begin time (--begin or scrontab)");
	if (requeued || begin <= telling->now)
		advise(telling, "Nothing needs to be done: it goes on by itself.");
	advise(telling, "Wait, or let it start now with 'scontrol update JobId=%s StartTime=now'.",
	       own_id(telling));
}

static void tell_array_limit(struct telling *telling)
{
	const uint32_t array = telling->job->profile.array_job;
	const uint32_t most = telling->details->array_limit;
	g_autoptr(GArray) tasks = g_array_new(FALSE, FALSE, sizeof(struct holder));

	FOR_EACH_VALUE (const struct ledger_job, other, audit_ledger(telling->audit)->jobs)
		if (other->record.profile.array_job == array &&
		    job_phase_holds(other->record.phase))
			g_array_append_vals(tasks, &(struct holder){&other->record, 0}, 1);

	const char *running = phrase_holders(telling, tasks, NULL);

	tell(telling, "Its array may run only %u task%s at once (%%%u in --array)%s%s.", most,
	     most == 1 ? "" : "s", most, running ? ". Running now: " : "", running ? running : "");
	tell_first_end(telling, tasks);
	advise(telling, "Wait, or allow more with 'scontrol update JobId=%u ArrayTaskThrottle=N'.",
	       array);
}

static void tell_closed_partition(struct telling *telling)
{
	const char *state = has_reason(telling, "PartitionDown") ? "DOWN" : "INACTIVE";
	const char *partition = telling->job->partition;

	if (!partition || strchr(partition, ',')) {
		tell_plain_reason(telling);
		return;
	}
	tell(telling, "Partition %s is %s, and starts no job.", partition, state);
	advise(telling,
	       "Move the job to another partition, or have an admin run 'scontrol update "
	       "PartitionName=%s State=UP'.",
	       partition);
}

static void tell_lost_reservation(struct telling *telling)
{
	const char *text = telling->job->profile.reason_text;

	tell(telling, "Slurm holds it because it has lost its reservation%s%s.", text ? ": " : "",
	     text ? text : "");
	advise(telling,
	       "Run 'scontrol update JobId=%s Reservation=', with or without another name, and "
	       "then 'scontrol release %s'.",
	       own_id(telling), own_id(telling));
}

static bool tell_wait_for_release(struct telling *telling)
{
	if (reason_text_has(telling, "requeued held") || has_reason(telling, "JobHoldMaxRequeue"))
		tell_failed_launch(telling);
	else if (has_reason(telling, "ReservationDeleted") ||
		 has_reason(telling, "ReservationInvalid"))
		tell_lost_reservation(telling);
	else if (has_reason(telling, "JobHeldUser") || has_reason(telling, "JobHeldAdmin"))
		tell_hold(telling);
	else
		return false;
	return true;
}

bool tell_wait_for_event(struct telling *telling)
{
	if (has_reason(telling, "DependencyNeverSatisfied") ||
	    dependency_has_failed(telling->details)) {
		tell_dependencies(telling, true);
		tell_wait_for_release(telling);
	} else if (has_reason(telling, "Dependency")) {
		tell_dependencies(telling, false);
	} else if (has_reason(telling, "BeginTime") && telling->details->begin_time) {
		tell_begin_time(telling);
	} else if (has_reason(telling, "JobArrayTaskLimit") && telling->details->array_limit) {
		tell_array_limit(telling);
	} else if (has_reason(telling, "PartitionDown") ||
		   has_reason(telling, "PartitionInactive")) {
		tell_closed_partition(telling);
	} else {
		return tell_wait_for_release(telling);
	}
	return true;
}
