#include "state/people/job_story.h"

#include <inttypes.h>
#include <string.h>

#include "state/base/words.h"
#include "state/findings/owners.h"
#include "state/findings/usage_wording.h"
#include "state/rounds/usage_view.h"

enum {
	NAMES_SHOWN = 3
};

const char *pending_reason_meaning(const char *reason)
{
	static const char *const meanings[][2] = {
		{"Resources", "it is next, and no nodes have room for it"},
		{"Priority", "jobs of a higher priority go first"},
		{"Dependency", "it waits for another job"},
		{"DependencyNeverSatisfied",
		 "the job that it waits for can no longer end as asked"},
		{"BeginTime", "its earliest start has not come"},
		{"JobHeldUser", "its owner holds it"},
		{"JobHeldAdmin", "an admin holds it"},
		{"JobArrayTaskLimit", "its array runs as many tasks as it may"},
		{"Licenses", "too few of its licences are free"},
		{"Reservation", "its reservation has not begun, or is full"},
		{"PartitionDown", "its partition is down"},
		{"PartitionTimeLimit", "it asks for more time than its partition allows"},
		{"PartitionNodeLimit", "it asks for a number of nodes that its partition refuses"},
		{"ReqNodeNotAvail", "nodes that it needs are down, drained or reserved"},
	};

	if (!reason)
		return "the scheduler has not looked at it yet";
	for (size_t i = 0; i < G_N_ELEMENTS(meanings); i++)
		if (strcmp(reason, meanings[i][0]) == 0)
			return meanings[i][1];
	if (g_str_has_prefix(reason, "Assoc"))
		return "it would exceed a limit of its user or account";
	return g_str_has_prefix(reason, "QOS") ? "it would exceed a limit of its QOS" : NULL;
}

/* "n1", "n1, n2" or "n1, n2, n3 and 5 more". */
static char *word_names(const GPtrArray *names)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; word_list_next(text, i, names->len, NAMES_SHOWN); i++)
		g_string_append(text, names->pdata[i]);
	return g_string_free(text, FALSE);
}

static char *word_findings(const GArray *ids)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	FOR_EACH_FINDING_ID (id, ids)
		g_ptr_array_add(names, g_strdup_printf("%" PRIu64, id));
	g_autofree char *list = word_names(names);
	return g_strdup_printf("finding%s %s", ids->len == 1 ? "" : "s", list);
}

/* What is in the job's way, as in "a wrong counter on n1 (finding 7)". */
static char *word_obstacle(const struct wait_cause *verdict)
{
	g_autofree char *nodes = word_names(verdict->nodes);
	g_autofree char *findings = word_findings(verdict->findings);
	const char *what = verdict->behind_drain ? "sledger's drain of" : "a wrong counter on";

	return verdict->findings->len ? g_strdup_printf("%s %s (%s)", what, nodes, findings)
				      : g_strdup_printf("%s %s", what, nodes);
}

static char *word_wait_without_fault(const struct wait_cause *verdict)
{
	const char *lacks = verdict->lacks;
	const char *what = lacks == resource_memory() ? "memory"
			   : lacks == resource_cpu()  ? "CPUs"
			   : lacks                    ? resource_gres_name(lacks)
						      : NULL;

	if (verdict->has_room)
		return g_strdup(
			"No wrong counter and no drain of sledger's keeps it waiting: nodes "
			"have room for it, and the scheduler decides when it gets them.");
	if (!what)
		return g_strdup(
			"No wrong counter and no drain of sledger's keeps it waiting: too few "
			"of its nodes are in service, or they have too little free together.");
	return g_strdup_printf("No wrong counter and no drain of sledger's keeps it waiting: other "
			       "jobs really hold the %s that it needs.",
			       what);
}

static char *word_wait(const struct wait_cause *verdict, const struct job_request *request)
{
	g_autofree char *obstacle = word_obstacle(verdict);
	g_autofree char *nodes = word_names(verdict->nodes);

	switch (verdict->obstacle) {
	case OBSTACLE_CERTAIN:
		return g_strdup_printf("It waits because of %s. But for that, it would fit now.",
				       obstacle);
	case OBSTACLE_POSSIBLE:
		return g_strdup_printf("It would fit now but for %s. %s", obstacle,
				       request->waits_for == WAIT_KIND_TURN
					       ? "Jobs ahead of it may get that room first."
					       : "It has further needs that sledger does not work "
						 "out, so it might wait even then.");
	case OBSTACLE_UNKNOWN:
		return verdict->nodes->len
			       ? g_strdup_printf(
					 "Whether a wrong counter keeps it waiting cannot be "
					 "told: that of %s is not verified.",
					 nodes)
			       : g_strdup(
					 "Whether a wrong counter keeps it waiting cannot be told: "
					 "no node that it may use is known.");
	default:
		return word_wait_without_fault(verdict);
	}
}

static void tell_wait_for_nodes(struct job_story *story, const struct audit *audit,
				const struct job_record *job, const struct job_request *request)
{
	struct wait_cause verdict = waiting_judge(audit, job, request);

	story->verdict = word_wait(&verdict, request);
	story->obstacle = verdict.obstacle;
	g_array_append_vals(story->findings, verdict.findings->data, verdict.findings->len);
	FOR_EACH_POINTER (char, node, verdict.nodes)
		g_ptr_array_add(story->nodes, node);
	wait_cause_clear(&verdict);
}

/* Why it cannot be told whether the counters of licences and limits are right, or NULL. */
static const char *doubt_about_limits(const struct audit *audit)
{
	const struct usage_audit *usage = audit_usage(audit);

	if (!usage_audit_applies(usage))
		return "they are not audited here";
	if (usage_audit_is_confirming(usage))
		return doubt_explanations[DOUBT_CONFIRMING];
	for (size_t i = 0; i < USAGE_SCOPES; i++) {
		if (!usage_audit_has_scope(usage, usage_scope_names[i]))
			continue;
		const struct usage_coverage coverage = usage_view_coverage(
			usage, usage_scope_names[i], moment_seconds(audit_now(audit)));
		if (coverage.doubt)
			return doubt_explanations[coverage.doubt];
		if (coverage.unverified)
			return "not all of them are verified";
	}
	return NULL;
}

/* For a job that waits for a licence, or under a limit of its association or QOS. Without a leak to
 * blame, the counters are called right only if they are verified. */
static void tell_wait_for_limit(struct job_story *story, const struct audit *audit,
				const struct job_record *job)
{
	g_autoptr(GPtrArray) leaks = usage_view_blockers(audit_usage(audit), job);
	const char *doubt = leaks->len ? NULL : doubt_about_limits(audit);

	FOR_EACH_POINTER (const struct finding, finding, leaks)
		g_array_append_val(story->findings, finding->id);
	if (leaks->len) {
		g_autofree char *subject = word_usage_subject(leaks->pdata[0]);
		g_autofree char *findings = word_findings(story->findings);
		story->obstacle = OBSTACLE_CERTAIN;
		story->verdict =
			g_strdup_printf("It waits because of a wrong counter of %s (%s). But for "
					"that, it would be within its limits.",
					subject, findings);
	} else if (doubt) {
		story->obstacle = OBSTACLE_UNKNOWN;
		story->verdict =
			g_strdup_printf("Whether a wrong counter of a licence or a limit keeps it "
					"waiting cannot be told: %s.",
					doubt);
	} else {
		story->verdict =
			g_strdup("No wrong counter keeps it waiting: it would exceed that with "
				 "every counter right.");
	}
}

/* Adds to the story every finding that puts the job at risk, closed ones too if it has ended.
 * Returns the gravest, or NULL. */
static const struct finding *gather_risks(struct job_story *story, const struct audit *audit,
					  uint32_t job, bool has_ended)
{
	g_autoptr(GPtrArray) findings = findings_list(audit_findings(audit), has_ended);
	const struct finding *gravest = NULL;

	FOR_EACH_POINTER (const struct finding, finding, findings) {
		/* A hazard is nothing to a job that has ended: it is harm that is yet to come. */
		const bool is_moot = has_ended && finding->kind == FINDING_HAZARD;
		if (!finding_puts_jobs_at_risk(finding) || !job_ids_have(finding->jobs, job) ||
		    is_moot)
			continue;
		g_array_append_val(story->findings, finding->id);
		if (!gravest || finding_traits(finding)->danger_to_jobs >
					finding_traits(gravest)->danger_to_jobs)
			gravest = finding;
	}
	return gravest;
}

/* The finding's jobs other than `job`, with their users where those are known. */
static char *word_other_jobs(const struct finding *finding, uint32_t job)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	FOR_EACH_JOB_ID (id, finding->jobs) {
		const struct job_owner *owner = finding_owner(finding, id);
		if (id != job)
			g_ptr_array_add(names, owner ? g_strdup_printf("%s (%s)", owner->slurm_id,
								       owner->user)
						     : g_strdup_printf("%u", id));
	}
	g_autofree char *list = word_names(names);
	return names->len ? g_strdup_printf("job%s %s", names->len == 1 ? "" : "s", list)
			  : g_strdup("no other job");
}

static char *word_risk(const struct finding *finding, uint32_t job)
{
	g_autofree char *others = word_other_jobs(finding, job);
	const char *place = finding->node ? finding->node : finding->subject;

	switch (finding->kind) {
	case FINDING_DOUBLE_BOOKED:
		return g_strdup_printf(
			"It shares a %s on %s with %s, which it should not (finding "
			"%" PRIu64 ").",
			resource_gres_name(g_intern_string(finding->resource)) ? "device" : "core",
			place, others, finding->id);
	case FINDING_OVERCOMMIT:
		return g_strdup_printf("Together with %s it holds more %s than %s has (finding "
				       "%" PRIu64 ").",
				       others, finding->resource, place, finding->id);
	case FINDING_HAZARD:
		return g_strdup_printf("It shares nothing that it should not, but a reconfigure or "
				       "restart would miscount it (finding %" PRIu64 ").",
				       finding->id);
	default:
		return g_strdup_printf(
			"It shares nothing that it should not so far, but Slurm "
			"miscounts %s on %s and can give away what it holds (finding "
			"%" PRIu64 ").",
			finding->resource, place, finding->id);
	}
}

/* For a job that is running or suspended. It is called safe only if no finding puts it at risk and
 * all its nodes are verified; `story->nodes` gets those that are not. */
static void tell_run(struct job_story *story, const struct audit *audit, uint32_t id)
{
	const struct ledger_job *job = ledger_find_job(audit_ledger(audit), id);
	const struct finding *risk = gather_risks(story, audit, id, false);

	for (guint i = 0; job && i < job->holdings->len; i++) {
		const struct holding *holding = job->holdings->pdata[i];
		const struct node_audit *node = audit_find_node(audit, holding->share.node);
		if (!node || !waiting_node_is_verified(audit, node))
			g_ptr_array_add(story->nodes, (void *)holding->share.node);
	}
	g_autofree char *unverified = word_names(story->nodes);
	/* A hazard's sentence says that the job shares nothing, so its nodes must be verified. */
	if (risk && (risk->kind != FINDING_HAZARD || !story->nodes->len))
		story->verdict = word_risk(risk, id);
	else if (!job || !job->holdings->len)
		story->verdict =
			g_strdup("sledgerd has not read what it holds yet; ask again shortly.");
	else if (story->nodes->len)
		story->verdict = g_strdup_printf("Whether it shares what it should not cannot be "
						 "told: %s is not verified.",
						 unverified);
	else
		story->verdict = g_strdup("It shares no device or memory that it should not.");
}

static void tell_end(struct job_story *story, const struct audit *audit, uint32_t id)
{
	const struct finding *risk = gather_risks(story, audit, id, true);

	story->verdict = risk ? g_strdup_printf("While it ran, %s (finding %" PRIu64 ").",
						risk->detail, risk->id)
			      : NULL;
}

struct job_story job_story_of(const struct audit *audit, const struct job_record *job,
			      const struct job_request *request,
			      const struct viewer *viewer G_GNUC_UNUSED)
{
	struct job_story story = {.findings = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
				  .nodes = g_ptr_array_new()};

	if (job_phase_is_over(job->phase)) {
		tell_end(&story, audit, job->id);
	} else if (!audit_sees_controller(audit)) {
		story.obstacle = OBSTACLE_UNKNOWN;
		story.verdict = g_strdup("sledgerd cannot read the controller at present, so it "
					 "cannot tell whether a counter is wrong.");
	} else if (job_phase_holds(job->phase)) {
		tell_run(&story, audit, job->id);
	} else if (request && request->waits_for != WAIT_KIND_OTHER) {
		tell_wait_for_nodes(&story, audit, job, request);
	} else if (job_waits_for_a_limit(job)) {
		tell_wait_for_limit(&story, audit, job);
	} else {
		story.verdict = g_strdup(
			"No wrong counter and no drain of sledger's is behind that reason.");
	}
	return story;
}

void job_story_clear(struct job_story *story)
{
	g_free(story->verdict);
	g_array_unref(story->findings);
	g_ptr_array_unref(story->nodes);
}
