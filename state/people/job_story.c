#include "state/people/job_story.h"

#include <inttypes.h>
#include <string.h>

#include "state/base/words.h"
#include "state/findings/owners.h"
#include "state/people/cluster_view.h"

static void append_item(GString *list, const char *item)
{
	g_string_append_printf(list, "%s%s", list->len ? ", " : "", item);
}

static void append_gres(struct telling *telling, GString *text, const struct gres_list *list,
			const char *bound, const char *where)
{
	for (uint32_t i = 0; i < list->length; i++) {
		const struct gres_item *item = &list->items[i];

		append_item(
			text,
			phrase(telling, "%s%s%s%s%s", bound,
			       phrase_amount(telling, resource_of_gres(item->name), item->count),
			       item->type ? " of type " : "", item->type ? item->type : "", where));
	}
}

/* "1 whole node, 8 CPUs, 8000 MB, 2 gpu, time limit 01:00:00, QOS normal". */
static char *word_request(struct telling *telling)
{
	const struct job_request *request = telling->request;
	const struct job_profile *profile = &telling->job->profile;
	const uint32_t nodes = MAX(request->min_nodes, 1);
	const char *const named[][2] = {{"licences", profile->licenses},
					{"features", request->features},
					{"on", profile->requested_nodes},
					{"QOS", profile->qos},
					{"reservation", telling->details->reservation}};
	const bool may_spread =
		request->max_nodes ? request->max_nodes > nodes
				   : request->cpus > nodes * MAX(request->cpus_on_each_node, 1) ||
					     request->gres_in_all.length;
	const struct amounts *counted = telling->counted;
	const struct amount *cpus = amounts_find(counted, resource_cpu());
	const struct amount *memory = amounts_find(counted, resource_memory());
	const struct amount *gpus = amounts_find(counted, resource_of_gres("gpu"));
	GString *text = g_string_new(NULL);

	g_string_printf(text, "%s%u %snode%s", may_spread ? "at least " : "", nodes,
			request->whole_nodes ? "whole " : "", nodes == 1 ? "" : "s");
	if (request->whole_nodes && gpus && counted != profile->requested)
		g_string_append_printf(text, " with %s",
				       phrase_amount(telling, gpus->resource, gpus->least));
	if (cpus)
		append_item(text, phrase_amount(telling, resource_cpu(),
						MAX(MAX(cpus->least, request->cpus),
						    nodes * request->cpus_on_each_node)));
	if (memory)
		append_item(text, phrase_amount(telling, resource_memory(),
						MAX(memory->least,
						    request->cpus * request->memory_per_cpu_mb)));
	append_gres(telling, text, &request->gres_on_each_node,
		    request->max_nodes != 1 && request->gres_in_all.length ? "at least " : "",
		    request->max_nodes == 1 ? "" : " on each node");
	if (request->max_nodes != 1)
		append_gres(telling, text, &request->gres_in_all, "", " in all");
	append_item(text,
		    telling->story->minutes
			    ? phrase(telling, "time limit %s",
				     phrase_keep(telling, word_time_limit(telling->story->minutes)))
			    : "no time limit of its own");
	for (size_t i = 0; i < G_N_ELEMENTS(named); i++)
		if (named[i][1])
			append_item(text, phrase(telling, "%s %s", named[i][0], named[i][1]));
	return g_string_free(text, FALSE);
}

static uint32_t minutes_of(const struct telling *telling)
{
	const struct partition_setup *partition = partition_of(telling);
	const uint32_t own = telling->job->profile.time_limit;

	return own || !partition ? own : partition->max_minutes;
}

bool tell_own_stuck(struct telling *telling)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(telling->audit), false);
	const struct finding *first = NULL;

	FOR_EACH_POINTER (const struct finding, finding, open) {
		if (!finding_is_stuck(finding) || finding->kind == FINDING_STUCK_NODE ||
		    finding->culprit != telling->job->id)
			continue;
		g_array_append_val(telling->story->findings, finding->id);
		first = first ? first : finding;
	}
	if (!first)
		return false;

	const char *where = first->node ? phrase(telling, " on %s", first->node) : "";
	const char *what =
		first->kind == FINDING_GHOST_JOB
			? phrase(telling, "Slurm calls it running, but its script no longer runs%s",
				 where)
		: first->kind == FINDING_ORPHAN_STEP
			? phrase(telling,
				 "A step of it still runs%s, although Slurm has taken it off that "
				 "node",
				 where)
			: phrase(telling, "It is stuck %s%s",
				 job_phase_holds(telling->job->phase) ? "as it starts"
								      : "as it ends",
				 where);

	if (first->kind == FINDING_STUCK_JOB && viewer_sees_findings(telling->viewer))
		tell(telling, "It is stuck (%s): %s.", phrase_findings(telling), first->detail);
	else
		tell(telling, "%s, since %s (%s).", what, phrase_time(telling, first->first_seen),
		     phrase_findings(telling));
	advise_on_findings(telling);
	return true;
}

/* Adds to the story every finding that puts the job at risk, closed ones too if it has ended.
 * Returns the gravest, or NULL. */
static const struct finding *gather_risks(struct telling *telling)
{
	const bool has_ended = job_phase_is_over(telling->job->phase);
	g_autoptr(GPtrArray) findings = findings_list(audit_findings(telling->audit), has_ended);
	const struct finding *gravest = NULL;

	FOR_EACH_POINTER (const struct finding, finding, findings) {
		/* A hazard is nothing to a job that has ended: it is harm that is yet to come. */
		const bool is_moot = has_ended && finding->kind == FINDING_HAZARD;
		if (!finding_puts_jobs_at_risk(finding) ||
		    !job_ids_have(finding->jobs, telling->job->id) || is_moot)
			continue;
		g_array_append_val(telling->story->findings, finding->id);
		if (!gravest || finding_traits(finding)->danger_to_jobs >
					finding_traits(gravest)->danger_to_jobs)
			gravest = finding;
	}
	return gravest;
}

/* The finding's other jobs. It still knows their owners after Slurm has forgotten the jobs. */
static const char *phrase_other_jobs(struct telling *telling, const struct finding *finding)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	if (!viewer_sees_job(telling->viewer, NULL))
		return "other jobs";
	FOR_EACH_JOB_ID (id, finding->jobs) {
		const struct job_owner *owner = finding_owner(finding, id);

		if (id != telling->job->id)
			g_ptr_array_add(names, (void *)(owner ? phrase(telling, "%s (%s)",
								       owner->slurm_id, owner->user)
							      : phrase(telling, "%u", id)));
	}
	return names->len ? phrase(telling, "job%s %s", names->len == 1 ? "" : "s",
				   phrase_names(telling, names))
			  : "no other job";
}

static void tell_risk(struct telling *telling, const struct finding *finding)
{
	const char *others = phrase_other_jobs(telling, finding);
	const char *place = finding->node                        ? finding->node
			    : viewer_sees_usage(telling->viewer) ? finding->subject
								 : "a limit";
	const char *id = phrase(telling, "finding %" PRIu64, finding->id);

	switch (finding->kind) {
	case FINDING_DOUBLE_BOOKED:
		tell(telling, "It shares a %s on %s with %s, which it should not (%s).",
		     resource_gres_name(g_intern_string(finding->resource)) ? "device" : "core",
		     place, others, id);
		break;
	case FINDING_OVERCOMMIT:
		tell(telling, "Together with %s it holds more %s than %s has (%s).", others,
		     finding->resource, place, id);
		break;
	case FINDING_ORPHAN_STEP:
		tell(telling,
		     "On %s a step that %s left behind is still running, and may be using this "
		     "job's GPUs, memory or cores (%s).",
		     place, phrase_job(telling, finding->culprit), id);
		break;
	case FINDING_HAZARD:
		tell(telling,
		     "It shares nothing that it should not, but a reconfigure or restart would "
		     "miscount it (%s).",
		     id);
		break;
	default:
		tell(telling,
		     "It shares nothing that it should not so far, but Slurm miscounts %s on %s "
		     "and can give away what it holds (%s).",
		     finding->resource, place, id);
	}
	advise_on_findings(telling);
}

static void tell_progress(struct telling *telling, const GPtrArray *nodes)
{
	const struct job_record *job = telling->job;
	const char *where =
		nodes->len ? phrase(telling, " on %s", phrase_names(telling, nodes)) : "";

	if (job->phase == JOB_PHASE_SUSPENDED)
		tell(telling, "It has been suspended%s since %s, %s.", where,
		     phrase_time(telling, job->suspend_time),
		     job->has_priority
			     ? "by the scheduler, which resumes it when its cores are free again"
			     : "by an admin, who can run 'scontrol resume'");
	else if (g_strcmp0(job->profile.state, "STOPPED") == 0)
		tell(telling,
		     "It was stopped with SIGSTOP%s, and keeps its resources while its time limit "
		     "runs on. 'scancel --full --signal=CONT %s' lets it go on.",
		     where, phrase_keep(telling, job_record_slurm_id(job)));
	else if (job->profile.configuring)
		tell(telling,
		     "It has had its resources%s since %s, and waits for nodes to boot or for "
		     "PrologSlurmctld.",
		     where, phrase_time(telling, job->start_time));
	else if (job_record_is_in_prolog(job))
		tell(telling,
		     "It has had its resources%s since %s, and waits for the Prolog to end.", where,
		     phrase_time(telling, job->start_time));
	else if (job->end_time && job->end_time <= telling->now)
		tell(telling,
		     "It has been running%s since %s, and reached its time limit at %s. Slurm "
		     "looks for such jobs twice a minute, and lets them run on for any "
		     "OverTimeLimit.",
		     where, phrase_time(telling, job->start_time),
		     phrase_time(telling, job->end_time));
	else
		tell(telling, "It has been running%s since %s%s.", where,
		     phrase_time(telling, job->start_time),
		     job->end_time && job->end_time < telling->now + FARTHEST_PLAN_SECONDS
			     ? phrase(telling, ", and reaches its time limit at %s",
				      phrase_time(telling, job->end_time))
			     : "");

	const struct reservation *own = job_details_own_reservation(telling->details);

	if (own && !own->flexible && own->end_time < job->end_time &&
	    viewer_sees_reservations(telling->viewer))
		tell(telling,
		     "Its reservation %s ends before that, at %s, and Slurm stops its jobs then, "
		     "or after ResvOverRun.",
		     own->name, phrase_time(telling, own->end_time));
}

/* For a job that is running or suspended. It is called safe only if no finding puts it at risk and
 * all its nodes are verified; the story's `nodes` are those that are not. */
static void tell_run(struct telling *telling)
{
	const struct ledger_job *job =
		ledger_find_job(audit_ledger(telling->audit), telling->job->id);
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();
	GPtrArray *unverified = telling->story->nodes;
	const struct finding *risk = gather_risks(telling);

	for (guint i = 0; job && i < job->holdings->len; i++) {
		const char *name = ((const struct holding *)job->holdings->pdata[i])->share.node;
		const struct node_audit *node = audit_find_node(telling->audit, name);
		const struct finding *orphan =
			node ? node_audit_stuck(node, FINDING_ORPHAN_STEP) : NULL;

		g_ptr_array_add(nodes, (void *)name);
		/* An orphan names only the jobs that have its GPUs, but it uses memory and cores
		 * too. */
		if (orphan && (!risk || risk->kind == FINDING_HAZARD)) {
			g_array_prepend_val(telling->story->findings, orphan->id);
			risk = orphan;
		}
		if (!node || !waiting_node_is_verified(telling->audit, node))
			g_ptr_array_add(unverified, (void *)name);
	}
	if (risk && risk->kind != FINDING_HAZARD)
		tell_risk(telling, risk);
	tell_progress(telling, nodes);
	if (risk && risk->kind != FINDING_HAZARD)
		return;
	if (!nodes->len)
		tell(telling, "What it holds is not known to sledgerd yet; ask again shortly.");
	else if (unverified->len)
		tell(telling,
		     "Whether it shares what it should not cannot be told: %s is not verified.",
		     phrase_names(telling, unverified));
	else if (risk)
		tell_risk(telling, risk);
	else
		tell(telling, "It shares no device or memory that it should not.");
}

/* The job's owner can do nothing about that, so it is for admins alone. */
static void tell_miscount(struct telling *telling)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(telling->audit), false);

	FOR_EACH_POINTER (const struct finding, finding, open) {
		if (finding->culprit != telling->job->id || !finding_is_damage(finding) ||
		    !viewer_sees_findings(telling->viewer))
			continue;
		tell(telling, "It %s (finding %" PRIu64 ").",
		     cause_phrase(finding->cause, finding_is_usage(finding)), finding->id);
		return;
	}
}

static void tell_end(struct telling *telling)
{
	const struct finding *risk = gather_risks(telling);

	if (risk && viewer_sees_findings(telling->viewer))
		tell(telling, "While it ran, %s (finding %" PRIu64 ").", risk->detail, risk->id);
	else if (risk)
		tell(telling,
		     "While it ran, a fault on its node put it at risk (finding %" PRIu64 ").",
		     risk->id);
	else if (telling->job->profile.completing_on)
		tell(telling,
		     "It is still being cleaned up on %s: Slurm waits for its processes to end, "
		     "and for any Epilog.",
		     telling->job->profile.completing_on);
	tell_miscount(telling);
}

/* Why it was last requeued, by the lines that Slurm logs at that moment. */
static const char *phrase_requeue(struct telling *telling, const struct remark *requeue)
{
	const GArray *remarks = telling->story->remarks;
	const struct remark *failure =
		remark_list_last(remarks, REMARK_NODE_FAILED, requeue->time - 1);
	const struct remark *preemption =
		remark_list_last(remarks, REMARK_PREEMPTED, requeue->time - 1);

	if (failure && failure->time <= requeue->time + 1)
		return phrase(telling, ", because node %s failed%s", failure->node,
			      failure->text ? phrase(telling, " (%s)", failure->text) : "");
	if (preemption && preemption->time <= requeue->time + 1)
		return phrase(telling, ", because it was preempted for %s",
			      phrase_job(telling, preemption->other_job));
	return requeue->node ? phrase(telling, ", because the Prolog failed on %s", requeue->node)
			     : "";
}

static char *word_earlier_runs(struct telling *telling)
{
	const uint32_t count = telling->job->restarts;
	const struct remark *requeue =
		remark_list_last(telling->story->remarks, REMARK_REQUEUED, 0);

	if (!count)
		return NULL;
	return g_strdup_printf("It has been requeued %s%s%s%s.",
			       count == 1 ? "once" : phrase(telling, "%u times", count),
			       !requeue     ? ""
			       : count == 1 ? ", at "
					    : ". The last time was at ",
			       requeue ? phrase_time(telling, MIN(requeue->time, telling->now))
				       : "",
			       requeue ? phrase_requeue(telling, requeue) : "");
}

static GArray *remarks_for(const struct audit *audit, struct job_question question)
{
	GArray *remarks = remarks_on_job(audit_remarks(audit), question.job);

	FOR_EACH_STRUCT (struct remark, remark, remarks) {
		if (remark->kind == REMARK_NODE_FAILED && !viewer_sees_events(question.viewer))
			g_clear_pointer(&remark->text, g_free);
		if (!viewer_sees_job(question.viewer, audit_find_job(audit, remark->other_job)))
			remark->other_job = 0;
	}
	return remarks;
}

static void tell_all(struct telling *telling, job_request_reader *read_request)
{
	const struct job_record *job = telling->job;

	if (job->profile.revoked) {
		tell(telling, "Another cluster of the federation has taken it.");
	} else if (job_phase_is_over(job->phase)) {
		if (!tell_own_stuck(telling))
			tell_end(telling);
	} else if (!audit_sees_controller(telling->audit)) {
		telling->story->obstacle = OBSTACLE_UNKNOWN;
		if (job->phase == JOB_PHASE_PENDING)
			tell_plain_reason(telling);
		tell(telling,
		     "No more can be told, since sledgerd cannot read the controller at present.");
	} else if (job->phase == JOB_PHASE_PENDING) {
		tell_wait(telling, read_request);
	} else if (!tell_own_stuck(telling)) {
		tell_run(telling);
	}
}

struct job_story job_story_of(const struct audit *audit, struct job_question question)
{
	const struct job_record *job = question.job;
	struct job_request *request =
		job->profile.needs ? question.read_request(job->profile.needs) : NULL;
	g_autoptr(GPtrArray) phrases = g_ptr_array_new_with_free_func(g_free);
	struct job_story story = {.findings = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
				  .nodes = g_ptr_array_new(),
				  .remarks = remarks_for(audit, question)};
	struct telling telling = {
		.audit = audit,
		.viewer = question.viewer,
		.job = job,
		.details = question.details,
		.request = request,
		/* What a whole node comes to tells the size of the nodes. */
		.counted = request && viewer_sees_nodes(question.viewer)
				   ? job_counted_request(cluster_as_it_runs(audit), job, request)
				   : amounts_keep(job->profile.requested),
		.now = moment_seconds(audit_now(audit)),
		.story = &story,
		.text = g_string_new(NULL),
		.phrases = phrases};

	story.minutes = minutes_of(&telling);
	story.request = request ? word_request(&telling) : NULL;
	story.earlier = word_earlier_runs(&telling);
	tell_all(&telling, question.read_request);
	story.verdict = g_string_free(telling.text, telling.text->len == 0);
	amounts_release(telling.counted);
	job_request_destroy(request);
	return story;
}

void job_story_clear(struct job_story *story)
{
	g_free(story->verdict);
	g_free(story->advice);
	g_free(story->earlier);
	g_free(story->request);
	g_array_unref(story->findings);
	g_array_unref(story->remarks);
	g_ptr_array_unref(story->nodes);
}
