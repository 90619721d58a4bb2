#include "state/rehearsal/job_changes.h"

#include "state/rehearsal/rehearsed.h"

enum {
	COMPLAINTS_QUOTED = 3,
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
	const struct node_audit *live = audit_find_node(rehearsed->live, share->node);
	const struct gres_list *after = rehearsed_node_gres(rehearsed, share->node);
	const bool checks_types =
		audit_facts(rehearsed->copy)->release >= FIRST_RELEASE_KNOWN_TO_CHECK_TYPES;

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
	const struct node_setup *before = inventory_node(rehearsed->live_inventory, node);
	const struct node_setup *after = inventory_node(rehearsed->copy_inventory, node);
	const struct node_audit *copy = audit_find_node(rehearsed->copy, node);

	if (!before || !after)
		return before != NULL;
	/* A down node is sure to end only a one-node job: a larger one may have --no-kill. */
	if (copy && copy->reading.down && job->holdings->len == 1 &&
	    job->record.phase == JOB_PHASE_RUNNING)
		return true;
	return before->cores != after->cores && !audit_facts(rehearsed->copy)->linear;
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
	return !has_a_partition(rehearsed->copy_inventory, live->record.partition);
}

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

/* Whether the job was submitted before the save: well before it, or no later than the job with the
 * next id, which the copy has. */
static bool predates_save(const struct rehearsed *rehearsed, const struct job_record *record)
{
	const struct job_record *next = audit_find_job(rehearsed->copy, record->id + 1);

	return record->profile.submit_time + LONGEST_SAVE_SECONDS < rehearsed->saved_at ||
	       (next && next->profile.submit_time >= record->profile.submit_time);
}

static enum job_change job_change_of_absent(const struct rehearsed *rehearsed,
					    const struct ledger_job *live)
{
	const struct job_record *record = &live->record;
	const uint32_t array = record->profile.array_job;

	/* An array task can be newer than the save although its submit time is older: it gets a
	 * record of its own only when it starts or is updated. */
	const bool may_be_new_task =
		array && array != record->id && audit_find_job(rehearsed->copy, array);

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

/* Whether the job may have ended after the copy started. One that ends while suspended is given the
 * time of its suspension, so that end time counts too. */
static bool may_be_ended_by_copy(const struct rehearsed *rehearsed, const struct job_record *copy)
{
	return job_phase_is_over(copy->phase) &&
	       (copy->end_time >= audit_facts(rehearsed->copy)->boot_time ||
		copy->end_time == copy->suspend_time);
}

/* Such an end is not the edit's doing: the running controller is about to do the same, or has given
 * the job more time since the save. */
static bool has_run_out_of_time(const struct job_record *copy)
{
	return g_strcmp0(copy->profile.reason, "TimeLimit") == 0 ||
	       g_strcmp0(copy->profile.reason, "DeadLine") == 0;
}

/* Slurm holds a job by taking its priority away. A hold by a user or an admin has the reason
 * JobHeldUser or JobHeldAdmin. */
static bool is_held_by_controller(const struct job_record *record)
{
	return !record->has_priority && record->profile.reason &&
	       !g_str_has_prefix(record->profile.reason, "JobHeld");
}

enum job_change job_change_of(const struct rehearsed *rehearsed, const struct ledger_job *live)
{
	const struct job_record *now = &live->record;
	const struct ledger_job *copied = ledger_find_job(audit_ledger(rehearsed->copy), now->id);

	if (!is_active(now))
		return JOB_CHANGE_MOVED;
	if (!copied)
		return job_change_of_absent(rehearsed, live);

	const struct job_record *copy = &copied->record;
	const bool holds = job_phase_holds(now->phase);
	if (copy->restarts < now->restarts)
		return job_change_of_unsaved(rehearsed, live);
	if (copy->restarts > now->restarts)
		return holds ? JOB_CHANGE_REQUEUED : JOB_CHANGE_MOVED;
	if (job_phase_is_over(copy->phase)) {
		/* It ended in the running controller, between our read of it and the save. */
		if (!may_be_ended_by_copy(rehearsed, copy) && copy->end_time + 1 >= live->last_seen)
			return JOB_CHANGE_MOVED;
		if (has_changed_partition(now, copy) || has_run_out_of_time(copy))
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

/* What the copy logged about the first few of these jobs, to end a sentence with; or "". */
static char *quote_complaints(const struct rehearsed *rehearsed, const GArray *jobs)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0, quoted = 0;
	     rehearsed->complaints && i < jobs->len && quoted < COMPLAINTS_QUOTED; i++) {
		const char *line = g_hash_table_lookup(
			rehearsed->complaints, GUINT_TO_POINTER(g_array_index(jobs, uint32_t, i)));
		if (line)
			g_string_append_printf(text, "%s\"%s\"", quoted++ ? ", " : "; Slurm says ",
					       line);
	}
	return g_string_free(text, FALSE);
}

/* The words for each change that is a hazard. The other changes have a NULL `subject`. */
static const struct {
	const char *subject;
	const char *adjective;
	const char *outcome;
} harms[JOB_CHANGES] = {
	[JOB_CHANGE_KILLED] = {"killed", "running ", "be killed"},
	[JOB_CHANGE_REQUEUED] = {"requeued", "running ", "be killed and requeued"},
	[JOB_CHANGE_FAILED] = {"failed", "pending ", "fail"},
	[JOB_CHANGE_LOST] = {"lost", "", "be dropped from the queue"},
	[JOB_CHANGE_WILL_END] =
		{"unsaved", "unsaved ",
		 "end, since Slurm keeps no job whose partition or node is gone, or whose "
		 "node has other cores or devices"},
	[JOB_CHANGE_HELD] = {"held", "pending ", "be held"},
	[JOB_CHANGE_SHRUNK] = {"shrunk", "running ", "lose a node"},
};

static void add_hazard_to_jobs(const struct rehearsed *rehearsed, enum job_change change,
			       const GArray *jobs, struct forecast *forecast)
{
	g_autofree char *complaints = quote_complaints(rehearsed, jobs);
	struct finding *hazard = forecast_add_hazard(
		forecast, job_change_ends_run(change) ? EFFECT_ENDS_JOBS : EFFECT_HURTS_JOBS, NULL,
		NULL, "%u %sjob%s would %s%s", jobs->len, harms[change].adjective,
		jobs->len == 1 ? "" : "s", harms[change].outcome, complaints);
	bool unlimited = false;

	finding_set_text(&hazard->subject, g_strconcat("jobs ", harms[change].subject, NULL));
	g_array_append_vals(hazard->jobs, jobs->data, jobs->len);
	FOR_EACH_JOB_ID (job, jobs) {
		const struct job_record *record = audit_find_job(rehearsed->live, job);
		unlimited |= record->phase != JOB_PHASE_RUNNING || !record->end_time;
		hazard->hazard.until = unlimited ? 0 : MAX(hazard->hazard.until, record->end_time);
	}
}

/* Whether something that a waiting job may count on is gone or different. */
static bool offers_less(const struct rehearsed *rehearsed)
{
	GHashTableIter each;
	void *name = NULL;
	void *value = NULL;

	for (g_hash_table_iter_init(&each, rehearsed->live_inventory->partitions);
	     g_hash_table_iter_next(&each, &name, &value);)
		if (g_hash_table_lookup(rehearsed->copy_inventory->partitions, name) != value)
			return true;
	for (g_hash_table_iter_init(&each, rehearsed->live_inventory->nodes);
	     g_hash_table_iter_next(&each, &name, &value);) {
		const struct node_setup *before = value;
		const struct node_setup *after = inventory_node(rehearsed->copy_inventory, name);
		if (!after || after->sizes != before->sizes || after->features != before->features)
			return true;
	}
	return false;
}

void job_changes_judge(const struct rehearsed *rehearsed, struct forecast *forecast)
{
	g_autoptr(GPtrArray) records = audit_jobs(rehearsed->live);
	const bool may_strand = offers_less(rehearsed) ||
				forecast_edits_key(forecast, "Licenses") ||
				forecast_edits_key(forecast, "Gres");
	GArray *jobs[JOB_CHANGES];

	for (size_t change = 0; change < JOB_CHANGES; change++)
		jobs[change] = job_ids_create();
	FOR_EACH_POINTER (const struct job_record, record, records) {
		const enum job_change change = job_change_of(
			rehearsed, ledger_find_job(audit_ledger(rehearsed->live), record->id));
		job_ids_add(jobs[change], record->id);
		if (change == JOB_CHANGE_UNSAVED)
			job_ids_add(forecast_gap(
					    forecast, GAP_JOBS,
					    "the controller has not yet saved them as they are now")
					    ->jobs,
				    record->id);
		else if (change == JOB_CHANGE_NONE && record->phase == JOB_PHASE_PENDING &&
			 may_strand)
			job_ids_add(forecast_gap(forecast, GAP_PENDING,
						 "they stay in the queue, but may ask for what the "
						 "edit takes away")
					    ->jobs,
				    record->id);
	}
	for (size_t change = 0; change < JOB_CHANGES; change++) {
		if (harms[change].subject && jobs[change]->len)
			add_hazard_to_jobs(rehearsed, (enum job_change)change, jobs[change],
					   forecast);
		g_array_unref(jobs[change]);
	}
}

bool judge_needs_later_read(const struct rehearsed *rehearsed)
{
	g_autoptr(GPtrArray) live = audit_jobs(rehearsed->live);
	g_autoptr(GPtrArray) copied = audit_jobs(rehearsed->copy);

	FOR_EACH_POINTER (const struct job_record, record, live) {
		const uint32_t id = record->id;
		if (harms[job_change_of(rehearsed,
					ledger_find_job(audit_ledger(rehearsed->live), id))]
			    .subject)
			return true;
	}
	FOR_EACH_POINTER (const struct job_record, copy, copied) {
		const struct job_record *now = audit_find_job(rehearsed->live, copy->id);
		/* Our read lacks this run, so only a later one can tell if the copy ended it. */
		const bool is_ahead = !now || copy->restarts > now->restarts;
		if (is_ahead && (may_be_ended_by_copy(rehearsed, copy) || copy->profile.completing))
			return true;
	}
	return false;
}

int64_t time_of_last_job_change(const struct audit *live)
{
	g_autoptr(GPtrArray) records = audit_jobs(live);
	int64_t last = 0;

	FOR_EACH_POINTER (const struct job_record, record, records) {
		last = MAX(last, record->profile.submit_time);
		/* The start of a waiting job, and the end of a running one, are only expected. */
		if (record->phase != JOB_PHASE_PENDING)
			last = MAX(last, MAX(record->start_time,
					     MAX(record->suspend_time, record->resize_time)));
		if (job_phase_is_over(record->phase))
			last = MAX(last, record->end_time);
	}
	return last;
}
