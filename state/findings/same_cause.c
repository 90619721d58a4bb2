#include "state/findings/same_cause.h"

#include <inttypes.h>
#include <stdlib.h>

#include "state/defects/catalogue.h"

enum {
	/* The counters of one node are compared together, but proved by different reads. */
	TOGETHER_SECONDS = 60,
	/* A busy node or account may be verified only once in ten minutes. */
	NOTICED_WITHIN_SECONDS = 900,
	/* An undercount closes as its last holder ends, which is also when Slurm logs it. */
	LOGGED_AFTER_SECONDS = 30,
	JOBS_AS_CLUES = 16, /* of a long list of jobs, only the first so many are looked up */
};

static bool is_within(int64_t a, int64_t b, int64_t seconds)
{
	return llabs(a - b) <= seconds;
}

struct root_cause root_cause_of(const struct finding *finding)
{
	FOR_EACH_STRUCT (const struct fault, fault, finding->faults) {
		/* A stored fault may lack `struck`, the rebuild's time. `time` then serves, since
		 * one read found all of that rebuild's damage. */
		if (fault->by_rebuild)
			return (struct root_cause){fault->struck ? fault->struck : fault->time, 0,
						   false};
		if (fault->culprit)
			return (struct root_cause){fault->time, fault->culprit,
						   catalogue_recurs(fault->defect)};
	}
	return (struct root_cause){0};
}

/* Whether both are a defect that the same job sets off again and again, as a scrontab entry does
 * with each run. That is one cause whatever the times. */
static bool is_one_recurring_fault(struct root_cause a, struct root_cause b)
{
	return a.recurs && b.recurs && a.job == b.job;
}

bool root_causes_differ(struct root_cause a, struct root_cause b)
{
	if (!a.time || !b.time || is_one_recurring_fault(a, b))
		return false;
	/* Only a job's fault gets slack: each counter dates it by the read that showed it. */
	const int64_t slack = a.job ? NOTICED_WITHIN_SECONDS : 0;

	return a.job != b.job || !is_within(a.time, b.time, slack);
}

static bool ended_before(const struct finding *finding, int64_t time)
{
	return !finding->open && finding->closed_at < time;
}

/* Whether their open times overlap, or lie at most `slack` seconds apart. */
static bool were_open_together(const struct finding *a, const struct finding *b, int64_t slack)
{
	return !ended_before(a, b->first_seen - slack) && !ended_before(b, a->first_seen - slack);
}

/* Whether they began at most `seconds` apart and were open at the same time. The slack of -1 rules
 * out a finding that closed in the very second in which the other opened. */
static bool began_together(const struct finding *a, const struct finding *b, int64_t seconds)
{
	return is_within(a->first_seen, b->first_seen, seconds) && were_open_together(a, b, -1);
}

static bool have_a_job_in_common(const GArray *a, const GArray *b)
{
	for (guint i = 0; i < MIN(a->len, JOBS_AS_CLUES); i++)
		if (job_ids_have(b, g_array_index(a, uint32_t, i)))
			return true;
	return false;
}

static bool share_a_node(const struct finding *a, const struct finding *b)
{
	return a->node && g_strcmp0(a->node, b->node) == 0;
}

/* The counter minus what the jobs held, in the finding's first sample. */
static int64_t first_difference(const struct finding *finding)
{
	const GArray *samples = finding->counter.samples;
	const struct sample first = samples->len ? g_array_index(samples, struct sample, 0)
						 : (struct sample){0, finding->counter.controller,
								   finding->counter.ledger};

	return (int64_t)(first.controller - first.ledger);
}

static bool is_parent_of(const struct finding *parent, const struct finding *child)
{
	return g_strcmp0(child->usage->parent, parent->subject) == 0;
}

/* Two usage findings share a cause if they began together on one subject, or with the same
 * difference on parent and child or in two scopes. A job is charged alike to its association, to
 * each ancestor and to its QOS. */
static bool usage_shares_cause(const struct finding *a, const struct finding *b)
{
	const bool one_scope = a->counter.scope == b->counter.scope;

	if (one_scope && g_strcmp0(a->subject, b->subject) == 0)
		return began_together(a, b, TOGETHER_SECONDS);
	if (g_strcmp0(a->resource, b->resource) != 0)
		return false;
	const bool parent_and_child = one_scope && (is_parent_of(a, b) || is_parent_of(b, a));

	/* One defect can strike several children at once, or count again at each level. */
	if (first_difference(a) != first_difference(b))
		return parent_and_child && a->defect && g_strcmp0(a->defect, b->defect) == 0 &&
		       began_together(a, b, TOGETHER_SECONDS);
	if (one_scope)
		return parent_and_child && began_together(a, b, NOTICED_WITHIN_SECONDS);
	return began_together(a, b, TOGETHER_SECONDS);
}

/* Whether two findings about counters share a cause, where at least one is traced to no rebuild and
 * no single job. Circumstances must then decide: the kind of cause, the jobs that may be to blame
 * (`candidates`), the subject and the time. */
static bool counters_share_cause(const struct finding *a, const struct finding *b)
{
	const bool both_have_suspects = a->candidates->len && b->candidates->len;

	if (a->cause != b->cause && a->cause != CAUSE_UNKNOWN && b->cause != CAUSE_UNKNOWN)
		return false;
	if (both_have_suspects && !have_a_job_in_common(a->candidates, b->candidates))
		return false;
	if (both_have_suspects && began_together(a, b, TOGETHER_SECONDS))
		return true;
	if (finding_is_usage(a) && finding_is_usage(b))
		return usage_shares_cause(a, b);
	if (!share_a_node(a, b))
		return false;
	/* A device that is given out twice follows from the drift, however much later. */
	if (finding_is_drift(a) != finding_is_drift(b) && g_strcmp0(a->resource, b->resource) == 0)
		return were_open_together(a, b, 0);
	return began_together(a, b, TOGETHER_SECONDS);
}

/* `lines` reports underflow lines in Slurm's log. Whether `other` is the wrong counter behind them,
 * or more lines about the same job. */
static bool lines_share_cause(const struct finding *lines, const struct finding *other)
{
	if (other->kind == FINDING_LOGGED_UNDERFLOW)
		return have_a_job_in_common(lines->jobs, other->jobs) &&
		       began_together(lines, other, TOGETHER_SECONDS);
	if (!finding_is_about_counter(other) ||
	    !were_open_together(lines, other, LOGGED_AFTER_SECONDS) ||
	    other->first_seen > lines->last_seen + TOGETHER_SECONDS)
		return false;
	/* Only a counter that is too low underflows. */
	const bool can_underflow =
		other->kind == FINDING_UNDERCOUNT || other->kind == FINDING_WRONG_DEVICES;

	return have_a_job_in_common(lines->jobs, other->candidates) ||
	       (share_a_node(lines, other) && can_underflow);
}

/* A flood of underflow lines belongs with a finding that counted such lines while it lasted. */
static bool flood_shares_cause(const struct finding *flood, const struct finding *other)
{
	return other->lines && other->kind != FINDING_LOG_FLOOD &&
	       were_open_together(flood, other, 0);
}

/* Two hazards belong together if they warn of the same defect at the same time, and either name a
 * common job or appeared together. */
static bool hazards_share_cause(const struct finding *a, const struct finding *b)
{
	return a->kind == b->kind && g_strcmp0(a->defect, b->defect) == 0 &&
	       were_open_together(a, b, 0) &&
	       (have_a_job_in_common(a->jobs, b->jobs) ||
		is_within(a->first_seen, b->first_seen, TOGETHER_SECONDS));
}

/* `record` reports a job's record that contradicts itself. Whether that job is `other`'s
 * culprit. */
static bool record_shares_cause(const struct finding *record, const struct finding *other)
{
	return finding_is_about_counter(other) && job_ids_have(record->jobs, other->culprit) &&
	       were_open_together(record, other, 0);
}

/* One job on several nodes is one incident. So are jobs or nodes that got stuck together and for
 * one reason, as when a file system hangs. */
static bool stuck_share_cause(const struct finding *a, const struct finding *b)
{
	const bool strikes_many = a->kind == FINDING_STUCK_JOB || a->kind == FINDING_STUCK_NODE;

	if (a->kind != b->kind)
		return false;
	if (a->culprit && a->culprit == b->culprit)
		return were_open_together(a, b, 0);
	return strikes_many && a->cause == b->cause && a->cause != CAUSE_UNKNOWN &&
	       began_together(a, b, TOGETHER_SECONDS);
}

/* Whether two findings with root causes have the same one. The same job is not enough if one closed
 * before the other's fault: a requeued job can go wrong again after the first was cured. */
static bool is_one_fault(const struct finding *a, const struct finding *b)
{
	const struct root_cause left = root_cause_of(a);
	const struct root_cause right = root_cause_of(b);
	const bool cured_in_between = ended_before(a, right.time) || ended_before(b, left.time);

	return !root_causes_differ(left, right) &&
	       (left.time == right.time || is_one_recurring_fault(left, right) ||
		!cured_in_between);
}

bool findings_share_cause(const struct finding *a, const struct finding *b)
{
	static const struct {
		enum finding_kind kind;
		bool (*shares_cause)(const struct finding *of_kind, const struct finding *other);
	} rules[] = {
		{FINDING_HAZARD, hazards_share_cause},
		{FINDING_LOG_FLOOD, flood_shares_cause},
		{FINDING_LOGGED_UNDERFLOW, lines_share_cause},
		{FINDING_JOB_INCONSISTENT, record_shares_cause},
	};

	if (finding_is_stuck(a) || finding_is_stuck(b))
		return stuck_share_cause(a, b);
	/* The first rule whose kind either finding has decides, so their order matters. */
	for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
		if (a->kind == rules[i].kind)
			return rules[i].shares_cause(a, b);
		if (b->kind == rules[i].kind)
			return rules[i].shares_cause(b, a);
	}
	if (!finding_is_about_counter(a) || !finding_is_about_counter(b))
		return false;
	return root_cause_of(a).time && root_cause_of(b).time ? is_one_fault(a, b)
							      : counters_share_cause(a, b);
}

static void add_job_clues(GPtrArray *clues, const char *role, const GArray *jobs)
{
	for (guint i = 0; i < MIN(jobs->len, JOBS_AS_CLUES); i++)
		g_ptr_array_add(clues,
				g_strdup_printf("%s %u", role, g_array_index(jobs, uint32_t, i)));
}

GPtrArray *same_cause_clues(const struct finding *finding)
{
	GPtrArray *clues = g_ptr_array_new_with_free_func(g_free);
	const struct root_cause root = root_cause_of(finding);

	if (finding->kind == FINDING_HAZARD) {
		add_job_clues(clues, "endangered", finding->jobs);
		g_ptr_array_add(clues, g_strconcat("hazard ", finding->defect, NULL));
		return clues;
	}
	if (finding_is_stuck(finding)) {
		g_ptr_array_add(clues, g_strdup_printf("stuck job %u", finding->culprit));
		g_ptr_array_add(clues, g_strconcat("stuck by ", cause_names[finding->cause], NULL));
		return clues;
	}
	if (root.time)
		g_ptr_array_add(clues, root.job ? g_strdup_printf("job %u", root.job)
						: g_strdup_printf("rebuild %" PRId64, root.time));
	add_job_clues(clues, "job",
		      finding_is_about_counter(finding) ? finding->candidates : finding->jobs);
	if (finding->node)
		g_ptr_array_add(clues, g_strconcat("node ", finding->node, NULL));
	if (finding_is_usage(finding)) {
		g_ptr_array_add(clues,
				g_strjoin(" ", finding->counter.scope, finding->subject, NULL));
		if (finding->usage->parent)
			g_ptr_array_add(clues, g_strjoin(" ", finding->counter.scope,
							 finding->usage->parent, NULL));
		g_ptr_array_add(clues,
				g_strdup_printf("off by %" PRId64 " %s", first_difference(finding),
						finding->resource));
	}
	if (finding->lines)
		g_ptr_array_add(clues, g_strdup("logged"));
	return clues;
}
