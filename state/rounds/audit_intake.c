/* Takes in what the reads and the log bring. */
#include "state/rounds/audit_private.h"

enum {
	EXPECTED_ENDS_LIMIT = 100000
};

/* Has every node compared again, even if neither its counters nor its jobs have moved. */
static void unsettle_nodes(const struct audit *audit)
{
	for (guint i = 0; i < audit->nodes->len; i++)
		audit_node_at(audit, i)->subject.settled = false;
}

/* Tells every part of the audit of a rebuild; NULL means that there was none. After a restart all
 * jobs are read and all nodes compared again, since a crash can take jobs back to their last saved
 * state. */
static void take_rebuild(struct audit *audit, const struct rebuild *rebuild)
{
	if (!rebuild)
		return;
	if (rebuild->new_process)
		planner_demand_listing(&audit->planner);
	if (rebuild->new_process) {
		clock_watch_take_restart(&audit->clock);
		unsettle_nodes(audit);
	}
	for (guint i = 0; i < audit->nodes->len; i++)
		subject_audit_take_rebuild(&audit_node_at(audit, i)->subject, rebuild,
					   audit->findings);
	usage_audit_take_rebuild(audit->usage, rebuild);
	if (rebuild->proved)
		log_audit_take_rebuild(audit->log, rebuild->earliest, audit->now);
	if (audit->listener.rebuilt)
		audit->listener.rebuilt(audit->listener.context, rebuild);
}

/* The first step of a round: notices a rebuild, and passes the controller's settings on to the
 * planner and the usage audit. */
void audit_take_facts(struct audit *audit, const struct controller_facts *facts)
{
	const struct rebuild *rebuild = rebuilds_take_facts(
		&audit->rebuilds, audit->has_facts ? &audit->facts : NULL, facts, audit->read);
	/* These settings decide what jobs are charged or whether we see them, so a change voids
	 * earlier comparisons. */
	const bool rules_changed = facts->gang != audit->facts.gang ||
				   facts->linear != audit->facts.linear ||
				   facts->counts_memory != audit->facts.counts_memory ||
				   facts->jobs_hidden != audit->facts.jobs_hidden;

	if (rules_changed)
		unsettle_nodes(audit);
	clock_watch_take_stamp(&audit->clock, facts->boot_time, false);
	if (rules_changed)
		planner_demand_listing(&audit->planner);
	audit->planner.jobs_hidden = facts->jobs_hidden;
	audit->planner.rate.limit = facts->rate_limit;
	audit_restore_facts(audit, facts);
	take_rebuild(audit, rebuild);
	usage_audit_begin_round(audit->usage, !audit->request.skips_usage, audit->read);
	audit->planner.usage_applies = usage_audit_applies(audit->usage) && !facts->jobs_hidden;
	audit->planner.usage_urgent = usage_audit_is_urgent(audit->usage);
}

void audit_take_rules(struct audit *audit, struct inventory *rules)
{
	inventory_destroy(audit->rules);
	audit->rules = rules;
}

void audit_take_remark(struct audit *audit, const struct log_event *event, struct remark *remark,
		       int64_t logged_at, struct moment now)
{
	const int64_t time = logged_at ? logged_at : audit_controller_time(audit, now);

	remarks_take_line(&audit->remarks, event, time);
	if (!remark)
		return;
	remark->time = time;
	remarks_add(&audit->remarks, *remark);
}

void audit_take_usage(struct audit *audit, const struct usage_reading *reading)
{
	usage_audit_take_reading(audit->usage, reading, audit->read.number);
}

void audit_take_node(struct audit *audit, const struct node_reading *reading)
{
	struct node_audit *node = audit_node_named(audit, reading->name);

	/* Cloud nodes come and go from the list as they are powered, and that rebuilds nothing. */
	audit->node_set_changed |=
		!node->subject.listed && !reading->power_saving && !reading->hidden;
	const bool was_out = node->subject.listed && (node->reading.down || node->reading.silent);

	/* The log has no line for a reason that Slurm gives by itself, such as "Not responding". */
	if (reading->down && reading->reason && !node->reading.down)
		remarks_add(&audit->remarks, (struct remark){.kind = REMARK_NODE_REASON,
							     .time = reading->reason_time,
							     .node = g_strdup(reading->name),
							     .text = g_strdup(reading->reason)});
	node_audit_take_reading(node, reading, audit->read.number);
	/* Slurm has taken the jobs off a node that was down, and they may still be running. */
	if (was_out)
		stuck_audit_doubt_node(audit->stuck, node);
}

/* Moves the audit's time on to `now`, and returns the stamp for a record that has just come. The
 * controller made it at some time between the start of the read and now. */
static struct read_stamp stamp_record(struct audit *audit, struct moment now)
{
	audit->now = now;
	return (struct read_stamp){audit->read.number, audit_controller_time(audit, now),
				   audit->read.time};
}

/* Whether the id now belongs to a new job: the known one was submitted before slurmctld started,
 * and this one after, without a requeue. A crash takes back the ids given out since the last
 * save. */
static bool id_was_reused_after_crash(const struct audit *audit, const struct job_record *known,
				      const struct job_record *record)
{
	const int64_t before = known->profile.submit_time;
	const int64_t now = record->profile.submit_time;
	const int64_t boot = audit->facts.boot_time;
	const bool submitted_anew = before && before != now && record->restarts == 0;
	const bool booted_in_between = before <= boot && now >= boot;

	return submitted_anew && booted_in_between;
}

/* Forgets an earlier job that had this id, so that the new one does not inherit its past. The
 * earlier one is either still in the ledger, after a crash, or already gone from it. */
static void forget_job_of_same_id(struct audit *audit, const struct job_record *record,
				  struct read_stamp read)
{
	const struct ledger_job *known = ledger_find_job(audit->ledger, record->id);

	if (known && id_was_reused_after_crash(audit, &known->record, record))
		ledger_take_job_gone(audit->ledger, record->id, read);
	else if (known && known->last_read)
		return;
	usage_audit_forget_job(audit->usage, record->id);
}

void audit_take_job(struct audit *audit, const struct job_record *record, struct moment now)
{
	/* Read it again if it still holds after its end was logged: Slurm logs a cancellation
	 * before it acts, so a job can outlive its line by a moment. */
	if (g_hash_table_remove(audit->expected_ends, GUINT_TO_POINTER(record->id)) &&
	    job_phase_holds(record->phase))
		planner_hint(&audit->planner, record->id);
	if (record->share_count > 0)
		clock_watch_take_stamp(&audit->clock, record->start_time, true);
	const struct read_stamp read = stamp_record(audit, now);

	forget_job_of_same_id(audit, record, read);
	const struct ledger_job *known = ledger_find_job(audit->ledger, record->id);
	const int64_t last_seen = known && known->last_read ? known->last_seen : 0;

	ledger_take_job(audit->ledger, record, read);
	stuck_audit_take_job(audit->stuck, record, read.time);
	usage_audit_take_job(audit->usage, record, last_seen, read);
}

void audit_take_job_gone(struct audit *audit, uint32_t id, struct moment now)
{
	g_hash_table_remove(audit->expected_ends, GUINT_TO_POINTER(id));
	ledger_take_job_gone(audit->ledger, id, stamp_record(audit, now));
	usage_audit_take_job_gone(audit->usage, id, stamp_record(audit, now));
}

void audit_take_testimony(struct audit *audit, struct testimony *testimony, struct moment asked)
{
	stuck_audit_take_testimony(audit->stuck, audit_node_named(audit, testimony->node),
				   testimony, audit_controller_time(audit, asked));
}

void audit_take_job_change(struct audit *audit, uint32_t id)
{
	planner_hint(&audit->planner, id);
}

/* Marks the nodes that a full answer left out as unlisted. A node that comes or goes hints at a
 * rebuild, except in the first read, where all are new. */
static void finish_node_read(struct audit *audit, const struct read_result *result)
{
	const struct read_stamp previous = audit->node_read;

	for (guint i = 0; !result->changes_only && i < audit->nodes->len; i++) {
		struct node_audit *node = audit->nodes->pdata[i];
		if (node->listed_read == audit->read.number)
			continue;
		audit->node_set_changed |= node->subject.listed && !node->reading.power_saving;
		node->subject.listed = node->subject.hidden = false;
	}
	audit->node_read = (struct read_stamp){audit->read.number, result->controller_time,
					       result->controller_time};
	audit->node_read_at = audit->now;
	if (clock_watch_take_node_read(&audit->clock, result->controller_time, audit->read_began,
				       audit->now))
		unsettle_nodes(audit);
	take_rebuild(audit, rebuilds_take_nodes(&audit->rebuilds,
						previous.number && audit->node_set_changed,
						previous, audit->node_read));
	audit->node_set_changed = false;
}

/* Has a job read again if it still holds after its end was logged. TRUE empties the table. */
static gboolean hint_if_holding(void *id, void *value G_GNUC_UNUSED, void *context)
{
	struct audit *audit = context;
	const struct ledger_job *job = ledger_find_job(audit->ledger, GPOINTER_TO_UINT(id));

	if (job && job_phase_holds(job->record.phase))
		planner_hint(&audit->planner, job->record.id);
	return TRUE;
}

/* Ends a read of all jobs, from which the ledger and the usage audit learn which jobs are gone. */
static void finish_listing(struct audit *audit, const struct read_result *result)
{
	const struct read_stamp read = stamp_record(audit, audit->now);
	const int64_t kept_for = audit->facts.min_job_age;

	/* Jobs that ended more than MinJobAge before this listing may have been purged unseen. */
	if (kept_for && !result->changes_only && read.time - audit->listing_time >= kept_for)
		audit->jobs_known_since = read.time - kept_for;
	audit->listing_time = result->changes_only ? read.time : result->controller_time;
	ledger_finish_listing(audit->ledger, result->changes_only || result->omits_unchanged, read);
	usage_audit_finish_listing(audit->usage, result, read);
	g_hash_table_foreach_remove(audit->expected_ends, hint_if_holding, audit);
}

/* Corrects the offset of the controller's clock from ours, if a reply's time does not fit it. On
 * the controller's own host the offset is nil; elsewhere it is known to a second. */
static void follow_controller_clock(struct audit *audit, int64_t replied_at)
{
	const int64_t began = audit->read_began.wall_ms;
	const int64_t ended = audit->now.wall_ms;
	const int64_t offset = audit->controller_clock_offset_ms;

	if (replied_at >= began / SECOND_MS && replied_at <= ended / SECOND_MS)
		audit->controller_clock_offset_ms = 0;
	else if (replied_at < (began + offset) / SECOND_MS ||
		 replied_at > (ended + offset) / SECOND_MS)
		audit->controller_clock_offset_ms = replied_at * SECOND_MS - began;
}

void audit_finish_read(struct audit *audit, const struct read_result *result, struct moment now)
{
	const struct read_request *request = &audit->request;

	g_assert(audit->reading);
	audit->now = now;
	audit->reading = false;
	planner_take_result(&audit->planner, request, result, now.steady_ms);
	if (request->kind == READ_USAGE)
		usage_audit_finish_read(audit->usage, result, stamp_record(audit, now), now);
	if (result->error) {
		audit_take_failure(audit, result->error);
		return;
	}
	audit->stats.reads[request->kind]++;
	audit->stats.unchanged_listings += request->kind == READ_ALL_JOBS && result->changes_only;
	audit->stats.single_job_reads += request->job_count;
	audit->stats.single_job_reads += result->extra_reads;
	audit->stats.reads[READ_ALL_JOBS] += result->extra_listings;
	audit->stats.cost_us += result->cost_us + planner_extra_cost_us(&audit->planner, result);
	if (result->controller_time)
		follow_controller_clock(audit, result->controller_time);
	if (request->kind == READ_NODES)
		finish_node_read(audit, result);
	else if (request->kind == READ_ALL_JOBS)
		finish_listing(audit, result);
}

/* Whether the line suspends a job that is suspended already, as when an admin suspends one that
 * gang scheduling had paused. Slurm then sets its priority to 0 but goes on answering "no change",
 * so only a fresh read of all jobs shows it. */
static bool is_second_suspend(const struct audit *audit, const struct log_event *event)
{
	const struct ledger_job *job = ledger_find_job(audit->ledger, event->job);

	return event->happening == HAPPENING_SUSPEND && job &&
	       job->record.phase == JOB_PHASE_SUSPENDED;
}

/* Whether this is a job's start that should be read at once: on 24.11 with enforced limits, if
 * there are few jobs. A reconfigure can move a running job's record to another QOS, and only an
 * earlier read tells in which QOS it started and still counts. */
static bool is_start_to_read_soon(const struct audit *audit, const struct log_event *event)
{
	const struct controller_facts *facts = audit_facts(audit);

	return event->happening == HAPPENING_START && facts && facts->release == 2411 &&
	       facts->limits_enforced && planner_listing_is_cheap(&audit->planner);
}

void audit_take_log_event(struct audit *audit, const struct log_event *event, struct moment now)
{
	enum urgency urgency = is_start_to_read_soon(audit, event) ? URGENCY_ALARM : URGENCY_NEWS;

	audit->stats.log_events++;
	if (is_second_suspend(audit, event))
		planner_demand_listing(&audit->planner);
	ledger_take_log_event(audit->ledger, event, audit_controller_time(audit, now));
	rebuilds_take_log_event(&audit->rebuilds, event, audit->read);
	switch (event->kind) {
	case LOG_EVENT_UNDERFLOW:
		/* A line like one that is waiting already needs no round of its own. */
		if (!log_audit_take_underflow(audit->log, event, audit->read.number, now))
			return;
		urgency = URGENCY_ALARM;
		break;
	case LOG_EVENT_REBUILD:
	case LOG_EVENT_OVERALLOCATED:
		urgency = URGENCY_ALARM;
		break;
	case LOG_EVENT_NODE_REASON:
		/* It can be set DOWN and resumed between two rounds. */
		if (audit_find_node(audit, event->node))
			stuck_audit_doubt_node(audit->stuck, audit_find_node(audit, event->node));
		break;
	case LOG_EVENT_NODE_IDLE:
		stuck_audit_take_resumed_node(audit->stuck, audit_find_node(audit, event->node),
					      audit_controller_time(audit, now));
		break;
	case LOG_EVENT_JOB_ENDED:
		if (g_hash_table_size(audit->expected_ends) < EXPECTED_ENDS_LIMIT)
			g_hash_table_add(audit->expected_ends, GUINT_TO_POINTER(event->job));
		break;
	default:
		break;
	}
	if (event->job)
		planner_hint(&audit->planner, event->job);
	planner_wake(&audit->planner, urgency, now.steady_ms);
}

void audit_take_log_growth(struct audit *audit, uint64_t bytes, int64_t free_bytes)
{
	rebuilds_take_log_growth(&audit->rebuilds);
	log_audit_take_growth(audit->log, bytes, free_bytes);
}

void audit_flush_log(struct audit *audit, struct moment now)
{
	log_audit_flush(audit->log, now);
}

void audit_take_log_gap(struct audit *audit, struct moment now)
{
	ledger_take_log_gap(audit->ledger);
	audit->remarks.whole_since = 0;
	planner_demand_listing(&audit->planner);
	planner_wake(&audit->planner, URGENCY_NEWS, now.steady_ms);
}

void audit_request_thorough_round(struct audit *audit)
{
	audit->planner.thorough_next = true;
}
