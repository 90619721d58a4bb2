#include "state/rehearsal/job_changes.h"
#include "state/base/lists.h"
#include "state/rehearsal/changes.h"
#include "state/rehearsal/edits.h"
#include "state/rehearsal/trials.h"
#include <string.h>

enum {

	LONGEST_SAVE_SECONDS = 60, /* from the packing of the jobs to the time of the file */
};

enum {
	FIRST_RELEASE_KNOWN_TO_CHECK_TYPES = 2411
};

/* Whether any partition of a list still exists. True also if the job's partitions are unknown. */
static bool has_a_partition(const struct inventory *inventory, const char *partitions)
{
	g_auto(GStrv) names = g_strsplit(partitions ? partitions : "", ",", -1);

	for (size_t i = 0; names[i]; i++)
		if (g_hash_table_contains(inventory->partitions, g_intern_string(names[i])))
			return true;
	return !names[0];
}

/* Whether the edit changes the number, or drops the type, of devices that the job holds on the
 * node. Slurm keeps a bit in the job for each device of the node, so adding devices ends the job
 * just as removing them does. */
static bool loses_its_devices(const struct rehearsed *rehearsed, const struct share *share)
{
	const struct node_audit *live = audit_find_node(rehearsed->before.audit, share->node);
	const struct gres_list *after = rehearsed_node_gres(rehearsed, share->node);
	const bool checks_types =
		audit_facts(rehearsed->after.audit)->release >= FIRST_RELEASE_KNOWN_TO_CHECK_TYPES;

	for (uint32_t i = 0; live && live->reading.gres_readable && after && i < share->gres.length;
	     i++) {
		const struct gres_item *item = &share->gres.items[i];
		const char *name =
			gres_is_shared(item->name) ? g_intern_static_string("gpu") : item->name;
		const struct gres_total total = gres_list_total(after, name);
		/* A GRES that is no longer among GresTypes is dropped from the job too. */
		const bool is_dropped = !total.listed && rehearsed->gres_types_edited;
		if (item->count == 0 || !item->has_devices || is_dropped)
			continue;
		if (total.count != gres_list_total(&live->reading.gres, name).count)
			return true;
		const bool type_matters = checks_types && item->type && total.has_types;
		if (type_matters && gres_list_count_of_type(after, name, item->type) == 0)
			return true;
	}
	return false;
}

/* Whether the node is gone, is down, or has another number of cores: a start then ends the job. */
static bool loses_its_node(const struct rehearsed *rehearsed, const struct ledger_job *job,
			   const char *node)
{
	const struct node_setup *before = inventory_node(rehearsed->before.inventory, node);
	const struct node_setup *after = inventory_node(rehearsed->after.inventory, node);
	const struct node_audit *copy = audit_find_node(rehearsed->after.audit, node);
	const bool is_down =
		(copy && copy->reading.down) ||
		(rehearsed->started_down && g_hash_table_contains(rehearsed->started_down, node));

	if (!before || !after)
		return before != NULL;
	/* A down node is sure to end only a one-node job: a larger one may have --no-kill. */
	if (is_down && job->holdings->len == 1 && job->record.phase == JOB_PHASE_RUNNING)
		return true;
	return before->cores != after->cores && !audit_facts(rehearsed->after.audit)->linear;
}

/* Whether it fails one of the checks that every starting slurmctld makes of a job. */
static bool unsaved_job_would_end(const struct rehearsed *rehearsed, const struct ledger_job *live)
{
	FOR_EACH_POINTER (const struct holding, holding, live->holdings) {
		const struct share *share = &holding->share;
		if (loses_its_node(rehearsed, live, share->node) ||
		    loses_its_devices(rehearsed, share))
			return true;
	}
	return !has_a_partition(rehearsed->after.inventory, live->record.partition);
}

/* A `revoked` job is a federation's, and runs on another cluster. */
static bool is_active(const struct job_record *record)
{
	return !job_phase_is_over(record->phase) && !record->profile.revoked;
}

bool job_change_is_same_holder(const struct job_record *live, const struct job_record *copy)
{
	return job_phase_holds(live->phase) && live->phase == copy->phase &&
	       live->restarts == copy->restarts && live->start_time == copy->start_time &&
	       live->suspend_time == copy->suspend_time && live->resize_time == copy->resize_time;
}

static bool holds_node(const struct ledger_job *job, const char *node)
{
	FOR_EACH_POINTER (const struct holding, holding, job->holdings)
		if (holding->share.node == node)
			return true;
	return false;
}

static bool has_lost_a_node(const struct ledger_job *live, const struct ledger_job *copy)
{
	for (guint i = 0; copy->holdings->len < live->holdings->len && i < live->holdings->len; i++)
		if (!holds_node(copy,
				((const struct holding *)live->holdings->pdata[i])->share.node))
			return true;
	return false;
}

/* For a job that has changed since the save, so that the copy cannot show its fate. A start by
 * backfill brings no save, so a job can stay unsaved for up to five minutes. */
static enum job_change job_change_of_unsaved(const struct rehearsed *rehearsed,
					     const struct ledger_job *live)
{
	return unsaved_job_would_end(rehearsed, live) ? JOB_CHANGE_WILL_END : JOB_CHANGE_UNSAVED;
}

/* Whether the saved state had already given out the job's id. The copy has used some more since,
 * one at most for each array task that it has started. */
static bool has_id_from_before_save(const struct rehearsed *rehearsed,
				    const struct job_record *record)
{
	const char *next_id = settings_get(rehearsed->after.inventory->settings, "NEXT_JOB_ID");
	const uint64_t used_since = rehearsed->started ? g_hash_table_size(rehearsed->started) : 0;

	return next_id && record->profile.submit_time < rehearsed->saved_at &&
	       record->id + used_since < g_ascii_strtoull(next_id, NULL, 10);
}

/* Whether the job was submitted before the save: well before it, by its id, or no later than the
 * job with the next id, which the copy has. An array task does not count, since the copy gives ids
 * to those that it starts. */
static bool predates_save(const struct rehearsed *rehearsed, const struct job_record *record)
{
	const struct job_record *next = audit_find_job(rehearsed->after.audit, record->id + 1);

	return record->profile.submit_time + LONGEST_SAVE_SECONDS < rehearsed->saved_at ||
	       has_id_from_before_save(rehearsed, record) ||
	       (next && !next->profile.array_job &&
		next->profile.submit_time >= record->profile.submit_time);
}

/* For a job that the copy has no record of. It is lost only if the save must have had it. */
static enum job_change job_change_of_absent(const struct rehearsed *rehearsed,
					    const struct ledger_job *live)
{
	const struct job_record *record = &live->record;
	const uint32_t array = record->profile.array_job;

	/* An array task can be newer than the save although its submit time is older: it gets a
	 * record of its own only when it starts or is updated. */
	const bool may_be_new_task =
		array && array != record->id && audit_find_job(rehearsed->after.audit, array);

	if (!predates_save(rehearsed, record) || may_be_new_task)
		return job_change_of_unsaved(rehearsed, live);
	return JOB_CHANGE_LOST;
}

/* Whether the job was given another partition since the save. An update leaves no time in the
 * record, so it shows only as a partition that the save lacks. */
static bool has_changed_partition(const struct job_record *live, const struct job_record *copy)
{
	if (!live->partition || !copy->partition)
		return false;
	g_auto(GStrv) now = g_strsplit(live->partition, ",", -1);
	g_auto(GStrv) saved = g_strsplit(copy->partition, ",", -1);

	for (size_t i = 0; now[i]; i++)
		if (!g_strv_contains((const char *const *)saved, now[i]))
			return true;
	return false;
}

/* A job that ends while suspended gets the time of its suspension as its end time, which then does
 * not tell when it ended. */
bool job_may_be_ended_by_copy(const struct rehearsed *rehearsed, const struct job_record *copy)
{
	return job_phase_is_over(copy->phase) &&
	       (copy->end_time >= rehearsed->began_at || copy->end_time == copy->suspend_time);
}

/* Whether the job has merely reached its deadline or its time limit. That is not the edit's doing:
 * the running controller is about to do the same, or has given the job more time since the save. An
 * early end for want of budget (such as GrpTRESMins), or after a change of OverTimeLimit, is the
 * edit's doing. */
static bool has_run_out_of_time(const struct job_record *before, const struct job_record *after,
				const struct forecast *forecast)
{
	const uint32_t limit = after->profile.time_limit;
	const bool was_extended =
		limit && (!before->profile.time_limit || before->profile.time_limit > limit) &&
		(forecast->triggers & RECONFIGURE_OR_RESTART);
	const bool was_due = before->end_time && before->end_time <= after->end_time &&
			     !changes_have(forecast, CHANGE_OF_SETTING, "OverTimeLimit") &&
			     !changes_have(forecast, CHANGE_OF_PARTITION, "OverTimeLimit");

	if (g_strcmp0(after->profile.reason, "DeadLine") == 0)
		return true;
	return (g_strcmp0(after->profile.state, "TIMEOUT") == 0 ||
		g_strcmp0(after->profile.reason, "TimeLimit") == 0) &&
	       (was_extended || was_due);
}

/* With kill_invalid_depend, Slurm ends a job when one that it waits for fails. Only that other job
 * is counted as harm. */
static bool has_followed_its_dependency(const struct job_record *before,
					const struct job_record *after)
{
	return g_strcmp0(before->profile.reason, "Dependency") == 0 &&
	       g_str_has_prefix(after->profile.reason ? after->profile.reason : "", "Dependency");
}

/* Whether the copy's run of the job is not the real one: the copy's log or record shows that it
 * started the job itself, or the real start came after the save. No job can be launched in the
 * sandbox, so the end of such a run is no harm. */
static bool was_started_by_copy(const struct rehearsed *rehearsed, const struct job_record *live,
				const struct job_record *copy)
{
	return (rehearsed->started &&
		g_hash_table_contains(rehearsed->started, GUINT_TO_POINTER(copy->id))) ||
	       (copy->restarts == live->restarts && copy->profile.allocated_tres &&
		copy->start_time >= rehearsed->began_at) ||
	       (job_phase_holds(live->phase) && live->start_time > rehearsed->saved_at);
}

/* Slurm holds a job by taking its priority away. A hold by a user or an admin has the reason
 * JobHeldUser or JobHeldAdmin. */
static bool is_held_by_controller(const struct job_record *record)
{
	return !record->has_priority && record->profile.reason &&
	       !g_str_has_prefix(record->profile.reason, "JobHeld");
}

/* Compares the running controller's record with the copy's. A copy that is behind only lacks a
 * save; one that has ended, requeued, held or shrunk the job shows harm, unless time explains
 * that. */
static enum job_change job_change_in_copy(const struct rehearsed *rehearsed,
					  const struct ledger_job *live,
					  const struct forecast *forecast)
{
	const struct job_record *now = &live->record;
	const struct ledger_job *copied =
		ledger_find_job(audit_ledger(rehearsed->after.audit), now->id);

	if (!copied)
		return job_change_of_absent(rehearsed, live);

	const struct job_record *copy = &copied->record;
	const bool holds = job_phase_holds(now->phase);
	if (was_started_by_copy(rehearsed, now, copy))
		return holds ? job_change_of_unsaved(rehearsed, live) : JOB_CHANGE_MOVED;
	if (copy->restarts < now->restarts)
		return job_change_of_unsaved(rehearsed, live);
	if (copy->restarts > now->restarts)
		return holds ? JOB_CHANGE_REQUEUED : JOB_CHANGE_MOVED;
	if (job_phase_is_over(copy->phase)) {
		/* It ended in the running controller, between our read of it and the save. */
		if (!job_may_be_ended_by_copy(rehearsed, copy) &&
		    copy->end_time + 1 >= live->last_seen)
			return JOB_CHANGE_MOVED;
		if (has_followed_its_dependency(now, copy) ||
		    has_run_out_of_time(now, copy, forecast))
			return JOB_CHANGE_MOVED;
		if (has_changed_partition(now, copy))
			return job_change_of_unsaved(rehearsed, live);
		return holds ? JOB_CHANGE_KILLED : JOB_CHANGE_FAILED;
	}
	if (!holds && job_phase_holds(copy->phase))
		return JOB_CHANGE_MOVED;
	if (!holds)
		return now->has_priority && is_held_by_controller(copy) ? JOB_CHANGE_HELD
									: JOB_CHANGE_NONE;
	if (job_phase_holds(copy->phase) && has_lost_a_node(live, copied))
		return JOB_CHANGE_SHRUNK;
	return job_change_is_same_holder(now, copy) ? JOB_CHANGE_NONE
						    : job_change_of_unsaved(rehearsed, live);
}

/* Whether the forecast from before the guard's command said that this job would end. */
static bool is_foretold(const struct rehearsed *rehearsed, uint32_t job)
{
	FOR_EACH_POINTER (const struct finding, hazard, rehearsed->real->foretold->hazards)
		if ((hazard->hazard.effect == EFFECT_ENDS_JOBS ||
		     g_strcmp0(hazard->subject, "jobs shrunk") == 0) &&
		    job_ids_have(hazard->jobs, job))
			return true;
	return false;
}

static bool lost_a_node_to_an_outage(const struct rehearsed *rehearsed,
				     const struct ledger_job *job)
{
	FOR_EACH_POINTER (const struct holding, holding, job->holdings) {
		const struct node_audit *node =
			audit_find_node(rehearsed->after.audit, holding->share.node);
		if (!node || !node->subject.listed || node->reading.down || node->reading.invalid)
			return true;
	}
	return false;
}

/* Where jobs preempt each other all day, one more is not the command's doing. */
static bool is_preemption_routine(const struct rehearsed *rehearsed,
				  const struct forecast *forecast)
{
	const char *type = settings_get(rehearsed->before.inventory->settings, "PreemptType");

	return type && *type && !strstr(type, "none") &&
	       !changes_have(forecast, CHANGE_OF_SETTING, "Preempt") &&
	       !changes_have(forecast, CHANGE_OF_PARTITION, "PreemptMode") &&
	       !changes_have(forecast, CHANGE_OF_PARTITION, "PriorityTier");
}

/* Whether the guard's command is to blame for the job's end. On the real cluster jobs end all the
 * time, so it goes by the state and the reason with which each has ended. */
static bool was_ended_by_command(const struct rehearsed *rehearsed, const struct job_record *before,
				 const struct job_record *after, const struct forecast *forecast)
{
	const char *state = after->profile.state ? after->profile.state : "";
	const char *reason = after->profile.reason;
	/* Slurm's times are whole seconds, and it gives a suspended job the time of the suspend. */
	const bool met_command = after->end_time <= rehearsed->real->ended_at + 1;

	/* One that goes on without a node can still die of that, as when its script ran there. */
	if (list_has("NODE_FAIL,BOOT_FAIL", state) || is_foretold(rehearsed, after->id) ||
	    after->resize_time >= rehearsed->began_at)
		return strcmp(state, "COMPLETED") != 0;
	if (strcmp(state, "TIMEOUT") == 0)
		return !has_run_out_of_time(before, after, forecast);
	if (strcmp(state, "PREEMPTED") == 0)
		return !is_preemption_routine(rehearsed, forecast);
	/* It failed without having an allocation, so not by its own doing. */
	if (strcmp(state, "FAILED") == 0 && !after->profile.allocated_tres)
		return true;
	if (list_has("COMPLETED,OUT_OF_MEMORY,DEADLINE", state) ||
	    has_followed_its_dependency(before, after))
		return false;
	/* It has failed or was cancelled. Slurm names a reason if it has seen to that itself. A
	 * cancellation is blamed too if it came during a command that we do not recognise. */
	return list_has("BadConstraints,DependencyNeverSatisfied,InactiveLimit,InvalidAccount,"
			"InvalidQOS,NodeDown,PartitionDown,SystemFailure",
			reason) ||
	       (!rehearsed->real->is_known && met_command && strcmp(state, "FAILED") != 0);
}

/* Compares the real controller's records from before and after a guard's command. What jobs do
 * anyway, such as ending by themselves or being preempted as usual, is JOB_CHANGE_MOVED. */
static enum job_change job_change_by_command(const struct rehearsed *rehearsed,
					     const struct ledger_job *job,
					     const struct forecast *forecast)
{
	const struct audit *audit = rehearsed->after.audit;
	const struct ledger_job *later = ledger_find_job(audit_ledger(audit), job->record.id);
	const struct job_record *before = &job->record;
	const uint32_t kept_for = audit_facts(audit)->min_job_age;
	const bool held = job_phase_holds(before->phase);

	/* A job that has ended stays listed for MinJobAge (0 is for ever), so one that is gone
	 * sooner was lost. */
	if (!later)
		return !kept_for || audit_node_read(audit).time < job->last_seen + kept_for
			       ? JOB_CHANGE_LOST
			       : JOB_CHANGE_MOVED;
	const struct job_record *after = &later->record;

	if (after->restarts > before->restarts) {
		const bool is_routine = after->profile.requeues_itself ||
					is_preemption_routine(rehearsed, forecast);
		return held && (!is_routine || is_foretold(rehearsed, after->id) ||
				lost_a_node_to_an_outage(rehearsed, job))
			       ? JOB_CHANGE_REQUEUED
			       : JOB_CHANGE_MOVED;
	}
	if (job_phase_is_over(after->phase) &&
	    was_ended_by_command(rehearsed, before, after, forecast))
		return held ? JOB_CHANGE_KILLED : JOB_CHANGE_FAILED;
	if (job_phase_holds(after->phase))
		return held && has_lost_a_node(job, later) &&
				       lost_a_node_to_an_outage(rehearsed, job)
			       ? JOB_CHANGE_SHRUNK
			       : JOB_CHANGE_MOVED;
	if (job_phase_is_over(after->phase))
		return JOB_CHANGE_MOVED;
	return before->has_priority && is_held_by_controller(after) ? JOB_CHANGE_HELD
								    : JOB_CHANGE_NONE;
}

enum job_change job_change_of(const struct rehearsed *rehearsed, const struct ledger_job *live,
			      const struct forecast *forecast)
{
	if (!is_active(&live->record))
		return JOB_CHANGE_MOVED;
	return (rehearsed->real ? job_change_by_command : job_change_in_copy)(rehearsed, live,
									      forecast);
}
