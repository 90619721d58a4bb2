/* Begins reads, judges each round, and says when the controller is out of sight. */
#include "state/rounds/audit_private.h"

enum {
	/* A restart or a reconfigure fails a read or two; that is not yet blindness. */
	BLIND_AFTER_FAILING_MS = 8000,
	BLIND_AFTER_SILENCE_MS = 20000,
	BLIND_AFTER_LOW_COVERAGE_MS = 600000,
	BLIND_FOR_STEP_SECONDS = 60,
	FORGET_EVERY_MS = 60000,
};

#define CONTROLLER "controller"
#define COVERAGE "coverage"

void audit_set_blind(struct audit *audit, const char *subject, const char *detail,
		     struct moment now)
{
	struct finding *finding =
		findings_find_open(audit->findings, FINDING_BLIND, NULL, NULL, subject);

	if (!detail) {
		if (finding)
			findings_close(audit->findings, finding, "it works again",
				       moment_seconds(now));
	} else if (!finding) {
		finding = finding_create(FINDING_BLIND, NULL, NULL, subject);
		finding->detail = g_strdup(detail);
		findings_open(audit->findings, finding, moment_seconds(now));
	} else {
		finding->last_seen = moment_seconds(now);
		if (finding_set_text(&finding->detail, g_strdup(detail)))
			findings_updated(audit->findings, finding);
	}
}

/* Bundles what the judging of any subject needs to know about this round. */
static struct judgement judgement_of(struct audit *audit)
{
	return (struct judgement){
		audit->ledger,       &audit->facts,           &audit->rebuilds,
		audit->findings,     audit->node_read,        audit->node_read_at,
		audit->listing_time, audit->jobs_known_since, audit->clock.frozen,
	};
}

/* The planner's callback: collects the reads that nodes, jobs and usage need to settle their
 * differences. */
static void survey(void *context, struct read_needs *needs)
{
	struct audit *audit = context;
	const struct judgement judgement = judgement_of(audit);

	for (guint i = 0; i < audit->nodes->len; i++)
		subject_audit_survey(&audit_node_at(audit, i)->subject, &judgement, needs);
	job_audit_survey(&audit->jobs, &judgement, needs);
	stuck_audit_survey(audit->stuck, &judgement, needs);
	if (audit->planner.step == STEP_JOBS_AFTER)
		usage_audit_survey(audit->usage, &judgement, needs);
}

/* Opens `blind` when reads succeed but most nodes have stayed unverified for ten minutes, and
 * closes it when that ends. */
static void watch_coverage(struct audit *audit)
{
	const struct coverage coverage = audit_coverage(audit);

	if (!coverage.low)
		audit->coverage_low_since_ms = 0;
	else if (!audit->coverage_low_since_ms)
		audit->coverage_low_since_ms = audit->now.steady_ms;
	/* A finding restored after a restart of sledger stays open without another ten minutes of
	 * waiting. */
	const bool lost = coverage.low && (audit->now.steady_ms - audit->coverage_low_since_ms >=
						   BLIND_AFTER_LOW_COVERAGE_MS ||
					   findings_find_open(audit->findings, FINDING_BLIND, NULL,
							      NULL, COVERAGE));
	/* Without counts, which `show stats` has, so that the finding does not change each round.
	 */
	g_autofree char *detail =
		lost ? g_strconcat("for ten minutes, fewer than half of the verifiable nodes have "
				   "been verified; the most common reason: ",
				   doubt_explanations[coverage.commonest], NULL)
		     : NULL;

	audit_set_blind(audit, COVERAGE, detail, audit->now);
}

/* Judges licences, associations and QOS, and reports `blind` while they cannot be read. Returns
 * whether a suspicion waits for its second proof. */
static bool judge_usage(struct audit *audit, const struct judgement *judgement)
{
	usage_audit_judge(audit->usage, judgement);
	const char *failure = usage_audit_failure(audit->usage, audit->now);
	g_autofree char *detail =
		failure ? g_strconcat("licences, associations and QOS cannot be read: ", failure,
				      NULL)
			: NULL;

	audit_set_blind(audit, "usage", detail, audit->now);
	return usage_audit_is_confirming(audit->usage);
}

/* Ends a round whose reads are done: updates the `blind` findings, judges nodes, jobs and usage,
 * and then the waiting log lines, which can join the findings that have just opened. */
void audit_judge_round(struct audit *audit, struct moment now)
{
	const struct judgement judgement = judgement_of(audit);
	bool confirming = false;

	g_assert(audit_can_judge(audit));
	audit->now = now;
	audit->failing_since_ms = 0;
	audit_set_blind(audit, CONTROLLER, NULL, audit->now);
	audit_set_blind(audit, "jobs",
			audit->facts.jobs_hidden ? doubt_explanations[DOUBT_JOBS_HIDDEN] : NULL,
			audit->now);
	/* After its clock steps back, slurmctld reports old counts until the clock has caught up.
	 * That is worth a finding only while it has over a minute to go. */
	audit_set_blind(audit, "clock",
			audit->clock.frozen && audit->clock.reached - audit->node_read.time >
						       BLIND_FOR_STEP_SECONDS
				? doubt_explanations[DOUBT_CLOCK_STEPPED]
				: NULL,
			audit->now);
	/* If PrivateData hides jobs from us, what they hold would look like leaks. */
	if (!audit->facts.jobs_hidden) {
		FOR_EACH_POINTER (struct node_audit, node, audit->nodes) {
			subject_audit_judge(&node->subject, &judgement);
			confirming |= subject_audit_is_confirming(&node->subject);
			audit->stats.comparisons += !node->subject.doubt;
		}
		confirming |= job_audit_judge(&audit->jobs, &judgement);
		confirming |= stuck_audit_judge(audit->stuck, &judgement, audit->read.number);
		confirming |= judge_usage(audit, &judgement);
		watch_coverage(audit);
	}
	log_audit_settle(audit->log, audit->round_first_read, audit->now);
	if (audit->now.steady_ms - audit->forgot_ms >= FORGET_EVERY_MS) {
		audit->forgot_ms = audit->now.steady_ms;
		ledger_forget(audit->ledger, audit->node_read.time);
	}
	audit->stats.rounds++;
	planner_end_round(&audit->planner, confirming, audit->now.steady_ms);
	if (audit->listener.round_ended)
		audit->listener.round_ended(audit->listener.context);
}

/* Opens `blind` for a read that hangs. A large listing or the rate limit can make a healthy read
 * slow, so both lengthen the wait. */
static void watch_silence(struct audit *audit)
{
	const int64_t patience_ms =
		MAX(BLIND_AFTER_SILENCE_MS, 4 * audit->planner.listing_cost_us / 1000) +
		planner_throttled_ms(&audit->planner, &audit->request);

	if (audit->now.steady_ms - audit->read_began.steady_ms < patience_ms ||
	    audit->failing_since_ms)
		return;
	audit->failing_since_ms = audit->read_began.steady_ms;
	g_autofree char *limit = rate_limit_word(audit->facts.rate_limit);
	g_autofree char *detail = g_strjoin(
		"; it may be throttled: ", "slurmctld has not answered a request", limit, NULL);
	audit_set_blind(audit, CONTROLLER, detail, audit->now);
}

void audit_take_failure(struct audit *audit, const char *error)
{
	audit->stats.failed_reads++;
	if (!audit->failing_since_ms)
		audit->failing_since_ms = audit->read_began.steady_ms;
	if (audit->now.steady_ms - audit->failing_since_ms < BLIND_AFTER_FAILING_MS)
		return;
	g_autofree char *detail = g_strdup_printf("the controller cannot be read: %s", error);
	audit_set_blind(audit, CONTROLLER, detail, audit->now);
}

int64_t audit_controller_time(const struct audit *audit, struct moment now)
{
	return (now.wall_ms + audit->controller_clock_offset_ms) / SECOND_MS;
}

/* Between rounds, too, a logged line can have waited long enough, or a read have hung for too long.
 */
void audit_pass_time(struct audit *audit, struct moment now)
{
	audit->now = now;
	log_audit_settle(audit->log, 0, now);
	if (audit->reading)
		watch_silence(audit);
}

void audit_begin_read(struct audit *audit, const struct read_request *request, struct moment now)
{
	g_assert(!audit->reading);
	audit->request = *request;
	audit->reading = true;
	audit->now = audit->read_began = now;
	audit->read.number++;
	audit->read.time = audit->read.asked = audit_controller_time(audit, now);
	if (request->kind == READ_CONTROLLER)
		audit->round_first_read = audit->read.number;
}

const struct read_request *audit_next_read(struct audit *audit, struct moment now)
{
	struct read_request request;

	audit_pass_time(audit, now);
	if (audit->reading)
		return NULL;
	if (planner_next(&audit->planner, now.steady_ms, survey, audit, &request)) {
		audit_begin_read(audit, &request, now);
		return &audit->request;
	}
	if (audit->planner.step == STEP_JUDGE)
		audit_judge_round(audit, now);
	return NULL;
}

GArray *audit_next_questions(struct audit *audit, struct moment now)
{
	return stuck_audit_questions(audit->stuck, now, audit_controller_time(audit, now));
}
