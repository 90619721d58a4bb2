#include "state/repair/explanation.h"

#include <inttypes.h>

#include "state/findings/wording.h"
#include "state/hazards/hazard.h"
#include "state/repair/usage_advice.h"
#include "state/stuck/stuck_wording.h"

/* Says as much as the evidence allows: the proved culprits, else the jobs that may be at fault,
 * else only the kind of cause. NULL if there is nothing to say. */
static char *tell_cause(const struct finding *finding)
{
	g_autofree char *candidates = job_ids_format(finding->candidates);
	GString *text = g_string_new(NULL);
	const bool of_usage = finding_is_usage(finding);
	bool unnamed = false;

	FOR_EACH_STRUCT (const struct fault, fault, finding->faults) {
		unnamed |= !fault->culprit;
		if (fault->culprit)
			g_string_append_printf(text, "Job %u %s. ", fault->culprit,
					       cause_phrase(fault->cause, of_usage));
	}
	/* The finding's own sentence has told what these come to. */
	const bool is_of_no_job =
		finding->cause == CAUSE_PARTIAL_REGISTRATION ||
		(finding_is_stuck(finding) && (finding->cause == CAUSE_UNKNOWN ||
					       (!finding->culprit && !finding->candidates->len)));

	if (is_of_no_job)
		return g_string_free(text, TRUE);
	if (!text->len && finding->culprit)
		g_string_printf(text, "Job %u %s.", finding->culprit,
				cause_phrase(finding->cause, of_usage));
	else if ((unnamed || !text->len) && finding->candidates->len)
		g_string_append_printf(
			text,
			finding->candidates->len > 1
				? "A job %s. It may be any of jobs %s; sledger cannot tell which."
				: "A job %s. It is probably job %s, but that is not proved.",
			cause_phrase(finding->cause, of_usage), candidates);
	else if (!text->len && finding->cause != CAUSE_UNKNOWN)
		g_string_printf(text, "A job %s.", cause_phrase(finding->cause, of_usage));
	else if (!text->len && finding_has_amounts(finding))
		g_string_assign(text, "Unknown. Nothing that sledger saw happen to a job explains "
				      "the difference.");
	g_strchomp(text->str);
	return g_string_free(text, !text->len);
}

/* Slurm's underflow line names the job whose release found the counter too low, which need not be
 * the job that made it so. This clears such jobs; NULL if there are none. */
static char *tell_bystanders(const struct finding *finding)
{
	g_autoptr(GArray) cleared = g_array_new(FALSE, FALSE, sizeof(uint32_t));

	FOR_EACH_STRUCT (const struct timeline_entry, entry, finding->timeline)
		if (entry->blame == BLAME_BYSTANDER)
			job_ids_add(cleared, entry->job);
	if (!cleared->len)
		return NULL;
	g_autofree char *jobs = job_ids_format(cleared);
	return cleared->len == 1
		       ? g_strdup_printf("Slurm's underflow error names job %s, but that job is "
					 "not the cause: the counter was already too low.",
					 jobs)
		       : g_strdup_printf("Slurm's underflow errors name jobs %s, but those jobs "
					 "are not the cause: the counter was already too low.",
					 jobs);
}

static char *tell_undercount_risk(const struct finding *finding)
{
	const struct counter_part *counter = &finding->counter;
	const char *bound = counter->ledger_is_bound ? "at least " : "";
	g_autofree char *gap = word_counter_amount(
		finding, counter->ledger - MIN(counter->controller, counter->ledger));
	g_autofree char *excess = word_counter_amount(
		finding, counter->ledger - MIN(counter->capacity, counter->ledger));

	/* Only an undercount of CPUs is less than critical. */
	if (!finding_is_critical(finding))
		return g_strdup_printf(
			"Slurm can start other jobs on cores of %s that are already in use.",
			finding->node);
	if (counter->ledger > counter->capacity)
		return g_strdup_printf("Jobs already hold %s%s more than %s has, and Slurm still "
				       "counts %s%s as free that jobs are using.",
				       bound, excess, finding->node, bound, gap);
	return g_strdup_printf("Slurm counts %s%s on %s as free that jobs are using, and can give "
			       "that to other jobs.",
			       bound, gap, finding->node);
}

static char *tell_lost_capacity(const struct finding *finding)
{
	const struct counter_part *counter = &finding->counter;
	g_autofree char *lost =
		word_counter_amount(finding, MAX(counter->controller, counter->ledger) -
						     MIN(counter->controller, counter->ledger));
	/* What a present job is charged in excess can go with that job. */
	const bool lasts =
		finding->kind == FINDING_LOST_CAPACITY || finding->cause == CAUSE_MISSED_RELEASE;

	return g_strdup_printf("%s%s on %s cannot be scheduled%s.",
			       counter->ledger_is_bound ? "At least " : "", lost, finding->node,
			       lasts && !g_str_equal(finding->resource, "cpu")
				       ? ", even once the node is idle"
				       : "");
}

/* A hazard is harm that is yet to come. If the same counter already has an open finding, this
 * points to it, so that the admin does not take the counter for right. */
static char *tell_hazard_risk(const struct finding *finding, const struct node_audit *node)
{
	g_autoptr(GPtrArray) others =
		node ? subject_audit_findings(&node->subject) : g_ptr_array_new();
	const struct defect *defect = catalogue_find(finding->defect);
	g_autofree char *what =
		finding->node
			? g_strdup_printf(defect && defect->of_state
						  ? "The change named above %s leave a job stuck "
						    "on %s, or the node unusable."
						  : "The change named above %s make Slurm miscount "
						    "what is in use on %s.",
					  finding->confirmed ? "would" : "may", finding->node)
			: g_strdup(finding->defect ? "A reconfigure or restart would make that "
						     "count wrong, so Slurm would enforce a limit "
						     "too strictly or too loosely."
						   : "Nothing is wrong until that change is made.");

	FOR_EACH_POINTER (const struct finding, other, others)
		if (g_strcmp0(other->resource, finding->resource) == 0)
			return g_strdup_printf(
				"%s This counter is already wrong: see finding %" PRIu64 ".", what,
				other->id);
	return g_steal_pointer(&what);
}

static char *tell_risk(const struct finding *finding, const struct node_audit *node)
{
	if (!finding->open)
		return g_strconcat("Nothing now. This finding is closed: ", finding->resolution,
				   ".", NULL);
	if (finding_is_stuck(finding))
		return word_stuck_risk(finding);
	if (finding->kind == FINDING_UNDERCOUNT)
		return tell_undercount_risk(finding);
	if (finding->kind == FINDING_LEAK || finding->kind == FINDING_LOST_CAPACITY)
		return tell_lost_capacity(finding);
	if (finding->kind == FINDING_HAZARD)
		return tell_hazard_risk(finding, node);
	return g_strdup(finding_traits(finding)->risk);
}

/* When a holding's job must end; INT64_MAX if it has no limit, so that it sorts last. */
static int64_t time_limit_of(const void *element)
{
	const int64_t end = (*(const struct holding *const *)element)->job->record.end_time;

	return end ? end : INT64_MAX;
}

static int compare_time_limits(const void *a, const void *b)
{
	return (time_limit_of(a) > time_limit_of(b)) - (time_limit_of(a) < time_limit_of(b));
}

/* Predicts which job's end will underflow, or returns NULL if none will. Slurm logs an underflow
 * when a job releases more than the counter holds, and blames that job. Jobs are taken to end in
 * the order of their time limits; `at_once` are those that would underflow even if they ended
 * first. */
static char *tell_forecast(const struct finding *finding, const struct node_audit *node)
{
	g_autoptr(GPtrArray) holders = g_ptr_array_new();
	g_autoptr(GArray) at_once = g_array_new(FALSE, FALSE, sizeof(uint32_t));
	const char *resource = g_intern_string(finding->resource);
	uint64_t left = finding->counter.controller;
	guint last = 0;

	FOR_EACH_POINTER (struct holding, holding, node->subject.books->holders) {
		if (share_amount(&holding->share, resource))
			g_ptr_array_add(holders, holding);
		if (share_amount(&holding->share, resource) > finding->counter.controller)
			job_ids_add(at_once, holding->job_id);
	}
	g_ptr_array_sort(holders, compare_time_limits);
	for (; last < holders->len &&
	       share_amount(&((struct holding *)holders->pdata[last])->share, resource) <= left;
	     last++)
		left -= share_amount(&((struct holding *)holders->pdata[last])->share, resource);
	if (last == holders->len)
		return NULL;

	const uint32_t job = ((const struct holding *)holders->pdata[last])->job_id;
	const char *innocence = finding->candidates->len && !job_ids_have(finding->candidates, job)
					? ", though it is not the cause"
					: "";
	g_autofree char *all = job_ids_format(finding->jobs);
	g_autofree char *large = job_ids_format(at_once);
	if (holders->len == 1)
		return g_strdup_printf(
			"When job %u ends, Slurm will log an underflow error that names it%s.", job,
			innocence);
	if (at_once->len == holders->len)
		return g_strdup_printf(
			"When any of jobs %s ends, Slurm will log an underflow error.", all);
	if (time_limit_of(&holders->pdata[last]) != INT64_MAX)
		return g_strdup_printf("If all jobs run to their time limits, Slurm will log an "
				       "underflow error at the end of job %u%s.",
				       job, innocence);
	if (at_once->len)
		return g_strdup_printf(
			"If job %s ended now, Slurm would log an underflow error. It will log one "
			"at the latest when the last of jobs %s ends.",
			large, all);
	return g_strdup_printf("Slurm will log an underflow error at the latest when the last of "
			       "jobs %s ends. The job that it names need not be the cause.",
			       all);
}

static char *tell_hazard_advice(const struct finding *finding)
{
	g_autoptr(GPtrArray) hazards = g_ptr_array_new();

	if (hazard_is_of_guard(finding))
		return g_strdup("Let the running 'sledger guard' finish; 'sledger show repair' "
				"shows how far it has got.");
	g_ptr_array_add(hazards, (void *)finding);
	g_autofree char *end = hazards_word_end(hazards);
	return g_strdup_printf(
		"This lasts %s. Avoid %s until then, or run the command through 'sledger guard', "
		"which %s.",
		end,
		rebuild_kinds_have(finding->hazard.triggers, REBUILD_PARTITION_UPDATE)
			? "reconfigures, restarts and partition updates"
		: rebuild_kinds_have(finding->hazard.triggers, REBUILD_RECONFIGURE)
			? "reconfigures and restarts"
			: "restarts",
		finding->node ? "first drains the nodes that could be oversubscribed"
			      : "reports afterwards which counts went wrong");
}

/* Prefers the plan's advice, which also knows of the hazards of a reconfigure. */
static char *tell_usage_advice(const struct finding *finding, const GPtrArray *plan)
{
	g_autofree char *unplanned = usage_advice(finding, NULL);
	const char *advice = unplanned;

	FOR_EACH_POINTER (const struct repair_step, step, plan)
		if (finding_ids_have(step->findings, finding->id))
			advice = step->why;
	return g_strdup_printf("%c%s.", g_ascii_toupper(*advice), advice + 1);
}

static char *tell_advice(const struct finding *finding, const GPtrArray *plan)
{
	if (!finding->open)
		return NULL;
	if (finding->kind == FINDING_HAZARD)
		return tell_hazard_advice(finding);
	if (finding_is_usage(finding))
		return tell_usage_advice(finding, plan);
	if (finding_is_stuck(finding))
		return word_stuck_advice(finding);
	if (!finding_is_drift(finding))
		return g_strdup(finding_traits(finding)->advice);
	FOR_EACH_POINTER (const struct repair_step, step, plan) {
		if (!finding_ids_have(step->findings, finding->id))
			continue;
		if (step->action == ACTION_REBUILD)
			return g_strdup(
				"Run 'sledger repair': it makes Slurm rebuild its counters with a "
				"partition update that changes no setting. No job is disturbed.");
		return step->action == ACTION_DRAIN
			       ? g_strdup_printf("Run 'sledger repair' to drain %s. It cannot "
						 "correct the counter now, because %s.",
						 step->node, step->why)
			       : g_strdup_printf("'sledger repair' would do nothing about this "
						 "now, because %s.",
						 step->why);
	}
	return g_strdup(
		"While sledgerd runs, 'sledger repair --dry-run' shows what can safely be done.");
}

static char *tell_defect(const struct finding *finding)
{
	const struct defect *defect = catalogue_find(finding->defect);

	return defect ? g_strdup_printf("%s: %s %s", defect->name, defect->description,
					defect->advice)
		      : NULL;
}

struct explanation explain(const struct finding *finding, const struct node_audit *node,
			   const GPtrArray *plan)
{
	const bool will_underflow = node && finding->open && finding->kind == FINDING_UNDERCOUNT &&
				    finding_is_critical(finding) &&
				    !finding->counter.counts_devices;

	return (struct explanation){
		tell_cause(finding),        tell_bystanders(finding),
		tell_risk(finding, node),   will_underflow ? tell_forecast(finding, node) : NULL,
		tell_advice(finding, plan), tell_defect(finding)};
}

void explanation_clear(struct explanation *explanation)
{
	g_free(explanation->cause);
	g_free(explanation->cleared);
	g_free(explanation->risk);
	g_free(explanation->forecast);
	g_free(explanation->advice);
	g_free(explanation->defect);
}

char *explain_timeline_entry(const struct timeline_entry *entry)
{
	static const char *const verdicts[BLAME_COUNT] = {
		[BLAME_NONE] = "",
		[BLAME_CULPRIT] = ", which is the cause",
		[BLAME_CANDIDATE] = ", which may be the cause",
		[BLAME_BYSTANDER] = ", which is not the cause",
		[BLAME_DRY_RUN] =
			", which is still running: the scheduler was only simulating its end",
	};

	if (!entry->lines)
		return g_strdup(entry->text);
	g_autofree char *lines =
		entry->lines == 1 ? g_strdup("an underflow")
				  : g_strdup_printf("%" PRIu64 " underflow lines", entry->lines);
	return entry->job ? g_strdup_printf("Slurm logs %s for job %u%s", lines, entry->job,
					    verdicts[entry->blame])
			  : g_strdup_printf("Slurm logs %s", lines);
}
