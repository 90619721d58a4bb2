#include "state/forensics/incident.h"

#include <inttypes.h>
#include <stdlib.h>

#include "state/base/moment.h"
#include "state/base/version.h"
#include "state/defects/catalogue.h"

#define SAME_INCIDENT_MS (MINUTE_MS * 60 * 24)

enum {
	SAME_MOMENT_MS = 2000,
	/* A killed job is reported complete only once its processes are gone. */
	CLEANUP_DELAY_MS = 300000,
	/* A job is really released once, or at worst twice, so a third burst of lines is the
	 * scheduler trying out its release. */
	OCCASIONS_OF_DRY_RUNS = 3,
	TIME_LIMIT_BEFORE_MS = 60000,
	DISTURBANCES_SEARCHED = 200,
	INCIDENTS_SEARCHED = 1000,
	DISTURBANCES_KEPT = 10,
};

const char *const scan_verdict_names[] = {"undetermined",         "step_counter", "trial_release",
					  "finished_job_release", "flood",        "overcommit"};

const char *const scan_verdict_meanings[] = {
	[SCAN_UNDETERMINED] = ("Slurm counted less in use on the node than one job held there, so "
			       "its counter was too low. The log does not show whether that job "
			       "had ended, or the scheduler was only simulating its end."),
	[SCAN_STEP_COUNTER] = ("A counter of a job step went below zero. That concerns only this "
			       "job, and does not mean that the node's counters are wrong."),
	[SCAN_DRY_RUN_RELEASE] = ("The scheduler simulated the end of a running job, and found the "
				  "node's counter lower than what that job held. The simulation "
				  "changed nothing, but the counter was already too low."),
	[SCAN_FINISHED_JOB_RELEASE] =
		("When a job ended, the node's counter was lower than what the job had held. It "
		 "went wrong earlier, so the job in the error line may not be the cause."),
	[SCAN_FLOOD] = ("The same underflow is logged again and again, as happens when the "
			"scheduler keeps simulating a job's end. The counter is too low, and the "
			"log can fill its disk."),
	[SCAN_OVERCOMMIT] = "slurmctld counted more in use than the node has.",
};

const char *const happening_names[HAPPENINGS] = {
	[HAPPENING_START] = "start",
	[HAPPENING_SUSPEND] = "suspend",
	[HAPPENING_RESUME] = "resume",
	[HAPPENING_SHRINK] = "shrink",
	[HAPPENING_HEALTH_CHECK_HUNG] = "health_check_hung",
	[HAPPENING_EXIT] = "exit",
	[HAPPENING_CANCEL] = "cancel",
	[HAPPENING_TIME_LIMIT] = "time_limit",
	[HAPPENING_EVICTION] = "eviction",
	[HAPPENING_CLEANUP] = "complete",
	[HAPPENING_RECONFIGURE] = "reconfigure",
	[HAPPENING_RESTART] = "restart",
	[HAPPENING_REBUILD] = "rebuild",
};

static const struct logged_job *job_of(const struct log_history *history, uint32_t id)
{
	return g_hash_table_lookup(history->jobs, GUINT_TO_POINTER(id));
}

/* Of two verdicts, the one that says more about the node's counters. */
static enum scan_verdict stronger(enum scan_verdict a, enum scan_verdict b)
{
	static const uint8_t strength[SCAN_VERDICTS] = {
		[SCAN_UNDETERMINED] = 0,    [SCAN_STEP_COUNTER] = 1,
		[SCAN_DRY_RUN_RELEASE] = 2, [SCAN_FINISHED_JOB_RELEASE] = 3,
		[SCAN_FLOOD] = 4,           [SCAN_OVERCOMMIT] = 5};

	return strength[b] > strength[a] ? b : a;
}

/* Tells a real release from the scheduler's trial of one, by whether the job had ended at that
 * place in the log. `life` is the job's milestones. */
static enum scan_verdict judge_underflow_at(const struct log_history *history, const GArray *life,
					    struct log_place place)
{
	const guint past = milestones_before(life, place);
	const struct milestone *before = milestone_at(life, past - 1);
	const struct milestone *after = milestone_at(life, past);

	/* An earlier end counts only if it is just before, or the log is whole since: a missing
	 * line could have started a requeued job again. */
	if (before && happening_ends_job(before->happening))
		return place.time_ms - before->place.time_ms <= SAME_MOMENT_MS ||
				       log_history_is_whole(history, before->place, place)
			       ? SCAN_FINISHED_JOB_RELEASE
			       : SCAN_UNDETERMINED;
	if (!after || !happening_ends_job(after->happening) || !after->place.time_ms ||
	    !place.time_ms)
		return SCAN_UNDETERMINED;
	const int64_t wait_ms = after->place.time_ms - place.time_ms;
	if (wait_ms <= SAME_MOMENT_MS)
		return SCAN_FINISHED_JOB_RELEASE;
	/* A later end proves a trial only if the log is whole: a missing line could have ended the
	 * job already, and a late scancel or cleanup logs an end again. */
	if (!log_history_is_whole(history, before ? before->place : (struct log_place){0},
				  after->place))
		return SCAN_UNDETERMINED;
	/* A job that is reported complete soon afterwards may have been killed before the line. */
	return after->happening != HAPPENING_CLEANUP || wait_ms > CLEANUP_DELAY_MS
		       ? SCAN_DRY_RUN_RELEASE
		       : SCAN_UNDETERMINED;
}

enum scan_verdict symptom_verdict(const struct log_history *history, const struct symptom *symptom)
{
	if (symptom->overallocated)
		return SCAN_OVERCOMMIT;
	if (symptom->of_step)
		return SCAN_STEP_COUNTER;

	const GArray *life = job_of(history, symptom->job)->milestones;
	/* Judge the first and the last line. If neither tells, repeated bursts show a trial. */
	const enum scan_verdict verdict =
		stronger(judge_underflow_at(history, life, symptom->first),
			 judge_underflow_at(history, life, symptom->last));
	return verdict == SCAN_UNDETERMINED && symptom->job &&
			       symptom->occasions >= OCCASIONS_OF_DRY_RUNS
		       ? SCAN_DRY_RUN_RELEASE
		       : verdict;
}

/* Union-find: the first symptom of the group that symptom i has been joined to. */
static guint find_root(guint *parents, guint i)
{
	while (parents[i] != i)
		i = parents[i] = parents[parents[i]];
	return i;
}

/* Whether two symptoms on one node can come from one wrong counter: no rebuild has recomputed it
 * between them, and they are at most a day apart. */
static bool may_be_same_drift(const struct log_history *history, const struct symptom *earlier,
			      const struct symptom *later)
{
	const bool timed = earlier->last.time_ms && later->first.time_ms;

	return milestones_before(history->rebuilds, later->first) <=
		       milestones_before(history->rebuilds, earlier->last) &&
	       (!timed || later->first.time_ms - earlier->last.time_ms <= SAME_INCIDENT_MS);
}

/* Groups the symptoms that name the same job, or may be the same drift of one node. It takes only
 * those whose `overallocated` and `of_step` are as given, so that these kinds never mix. `parents`
 * holds the groups for find_root(); the root of each is its earliest symptom. */
static void join_symptoms(const struct log_history *history, bool overallocated, bool of_step,
			  guint *parents)
{
	g_autoptr(GHashTable) by_job = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) by_node = g_hash_table_new(NULL, NULL);
	const struct symptom *const *symptoms =
		(const struct symptom *const *)history->symptoms->pdata;

	for (guint i = 0; i < history->symptoms->len; i++) {
		const struct symptom *symptom = symptoms[i];
		if (symptom->overallocated != overallocated || symptom->of_step != of_step)
			continue;
		/* The tables hold an index plus one, so that 0 means none. */
		guint related[] = {GPOINTER_TO_UINT(g_hash_table_lookup(
					   by_job, GUINT_TO_POINTER(symptom->job))),
				   GPOINTER_TO_UINT(g_hash_table_lookup(by_node, symptom->node))};
		if (related[1] && !may_be_same_drift(history, symptoms[related[1] - 1], symptom))
			related[1] = 0;
		for (size_t k = 0; k < G_N_ELEMENTS(related); k++) {
			const guint ours = find_root(parents, i);
			const guint theirs = related[k] ? find_root(parents, related[k] - 1) : ours;
			parents[MAX(ours, theirs)] = MIN(ours, theirs);
		}
		if (symptom->job)
			g_hash_table_insert(by_job, GUINT_TO_POINTER(symptom->job),
					    GUINT_TO_POINTER(i + 1));
		/* For each node, remember the symptom whose lines go on longest in this drift. */
		if (symptom->node &&
		    (!related[1] ||
		     log_place_before(symptoms[related[1] - 1]->last, symptom->last)))
			g_hash_table_insert(by_node, (void *)symptom->node,
					    GUINT_TO_POINTER(i + 1));
	}
}

static void incident_free(void *data)
{
	struct scan_incident *incident = data;

	g_ptr_array_unref(incident->symptoms);
	g_ptr_array_unref(incident->disturbances);
	g_array_unref(incident->jobs);
	g_array_unref(incident->victims);
	g_array_unref(incident->suspects);
	g_free(incident);
}

static struct scan_incident *incident_create(const struct symptom *first)
{
	struct scan_incident *incident = g_new(struct scan_incident, 1);

	*incident = (struct scan_incident){.first = first->first,
					   .last = first->last,
					   .symptoms = g_ptr_array_new(),
					   .disturbances = g_ptr_array_new(),
					   .jobs = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
					   .victims = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
					   .suspects = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
	return incident;
}

static void add_symptom(struct scan_incident *incident, const struct log_history *history,
			struct symptom *symptom)
{
	g_ptr_array_add(incident->symptoms, symptom);
	if (symptom->job)
		job_ids_add(symptom->refused ? incident->victims : incident->jobs, symptom->job);
	if (log_place_before(incident->last, symptom->last))
		incident->last = symptom->last;
	incident->lines += symptom->lines;
	incident->events += symptom_events(symptom);
	incident->verdict = stronger(incident->verdict, symptom_verdict(history, symptom));
	/* Only a symptom with more lines than one release prints can be part of a flood. */
	if (symptom_events(symptom) > LINES_OF_ONE_RELEASE)
		incident->peak_lines =
			MAX(incident->peak_lines, job_of(history, symptom->job)->peak_lines);
	if (incident->peak_lines >= SCAN_FLOOD_LINES && !symptom->of_step)
		incident->verdict = stronger(incident->verdict, SCAN_FLOOD);
}

/* Collects the last suspensions, shrinks and the like of its jobs or on its nodes before the
 * incident. The catalogue looks among them for the pattern of a defect. */
static void find_disturbances(struct scan_incident *incident, const struct log_history *history,
			      hostlist_query *names_any)
{
	g_autoptr(GHashTable) nodes = g_hash_table_new(g_str_hash, g_str_equal);
	const guint past = milestones_before(history->disturbances, incident->first);

	FOR_EACH_POINTER (const struct symptom, symptom, incident->symptoms)
		if (symptom->node)
			g_hash_table_add(nodes, (void *)symptom->node);
	for (guint i = past; i > 0 && past - i < DISTURBANCES_SEARCHED &&
			     incident->disturbances->len < DISTURBANCES_KEPT;
	     i--) {
		const struct milestone *milestone = milestone_at(history->disturbances, i - 1);
		if (job_ids_have(incident->jobs, milestone->job) ||
		    (milestone->word && names_any(milestone->word, nodes)))
			g_ptr_array_insert(incident->disturbances, 0, (void *)milestone);
	}
}

/* Finds the rebuilds before and after the incident, and any job that reached its time limit just
 * before it. They are shown with it as what may have begun and ended it. */
static void find_context(struct scan_incident *incident, const struct log_history *history)
{
	const struct milestone *time_limit =
		milestone_last_before(history->time_limits, incident->first);

	incident->rebuild_before = milestone_last_before(history->rebuilds, incident->first);
	incident->rebuild_after = milestone_at(
		history->rebuilds, milestones_before(history->rebuilds, incident->last));
	if (time_limit &&
	    incident->first.time_ms - time_limit->place.time_ms <= TIME_LIMIT_BEFORE_MS)
		incident->time_limit = time_limit;
}

/* Merges an incident into the last one with suspects if both have the same defect, rebuild and
 * suspects: one fault can show on several nodes. It also numbers the incidents that remain. */
static void join_by_defect(GPtrArray *incidents, const struct log_history *history)
{
	struct scan_incident *earlier = NULL;

	for (guint i = 0; i < incidents->len; i++) {
		struct scan_incident *incident = incidents->pdata[i];
		incident->id = i + 1;
		if (!incident->suspects->len)
			continue;
		if (!earlier || earlier->defect != incident->defect ||
		    earlier->rebuild_before != incident->rebuild_before ||
		    !job_ids_equal(earlier->suspects, incident->suspects)) {
			earlier = incident;
			continue;
		}
		FOR_EACH_POINTER (struct symptom, symptom, incident->symptoms)
			add_symptom(earlier, history, symptom);
		g_ptr_array_remove_index(incidents, i--);
	}
}

GPtrArray *scan_incidents_find(const struct log_history *history, const char *version,
			       hostlist_query *names_any)
{
	const guint count = history->symptoms->len;
	GPtrArray *incidents = g_ptr_array_new_with_free_func(incident_free);
	g_autofree guint *parents = g_new(guint, count);
	g_autofree struct scan_incident **of_root = g_new0(struct scan_incident *, count);
	guint rebuilds_passed = 0;

	for (guint i = 0; i < count; i++)
		parents[i] = i;
	join_symptoms(history, false, false, parents);
	join_symptoms(history, false, true, parents);
	join_symptoms(history, true, false, parents);
	for (guint i = 0; i < count; i++) {
		const guint root = find_root(parents, i);
		if (!of_root[root]) {
			of_root[root] = incident_create(history->symptoms->pdata[i]);
			g_ptr_array_add(incidents, of_root[root]);
		}
		add_symptom(of_root[root], history, history->symptoms->pdata[i]);
	}
	for (guint i = 0; i < incidents->len; i++) {
		struct scan_incident *incident = incidents->pdata[i];
		/* The incident's Slurm version is the one that slurmctld last logged before it. */
		for (; rebuilds_passed < milestones_before(history->rebuilds, incident->first);
		     rebuilds_passed++)
			if (milestone_at(history->rebuilds, rebuilds_passed)->version)
				version = milestone_at(history->rebuilds, rebuilds_passed)->word;
		incident->version = version;
		find_context(incident, history);
		/* The search is limited to the first incidents, to bound the time for a large
		 * log. */
		if (i < INCIDENTS_SEARCHED)
			find_disturbances(incident, history, names_any);
		if (incident->rebuild_before && incident->verdict != SCAN_OVERCOMMIT)
			incident->defect = catalogue_match_log(
				&(struct log_case){history, incident->symptoms,
						   incident->disturbances, incident->rebuild_before,
						   incident->verdict == SCAN_STEP_COUNTER,
						   incident->suspects},
				version_number(version));
	}
	join_by_defect(incidents, history);
	return incidents;
}

/* A finding for the symptom's node and resource, with the incident's verdict and defect. It is
 * unconfirmed, since only a log speaks for it. The caller adds the lines and jobs. */
static struct finding *finding_for(const struct scan_incident *incident,
				   const struct symptom *symptom)
{
	enum finding_kind kind =
		incident->verdict == SCAN_FLOOD ? FINDING_LOG_FLOOD : FINDING_LOGGED_UNDERFLOW;
	struct finding *finding = finding_create(symptom->overallocated ? FINDING_OVERCOMMIT : kind,
						 symptom->node, symptom->resource, NULL);

	finding->open = true;
	finding->confirmed = false;
	finding->first_seen = symptom->first.time_ms / SECOND_MS;
	finding->detail = g_strdup(scan_verdict_meanings[incident->verdict]);
	if (finding->kind == FINDING_LOG_FLOOD)
		finding->flood.lines_per_second =
			incident->peak_lines * SECOND_MS / SCAN_FLOOD_WINDOW_MS;
	if (incident->defect) {
		finding->cause = incident->defect->cause;
		finding->defect = g_strdup(incident->defect->name);
		g_array_append_vals(finding->candidates, incident->suspects->data,
				    incident->suspects->len);
		finding->culprit = incident->suspects->len == 1
					   ? g_array_index(incident->suspects, uint32_t, 0)
					   : 0;
	}
	return finding;
}

GPtrArray *scan_incident_findings(const struct scan_incident *incident, uint64_t first_id)
{
	g_autoptr(GHashTable) by_place =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	GPtrArray *findings = g_ptr_array_new_with_free_func(finding_free);

	FOR_EACH_POINTER (const struct symptom, symptom, incident->symptoms) {
		g_autofree char *key = g_strjoin(" ", symptom->resource, symptom->node, NULL);
		struct finding *finding = g_hash_table_lookup(by_place, key);
		if (!finding) {
			finding = finding_for(incident, symptom);
			finding->id = first_id + findings->len;
			g_ptr_array_add(findings, finding);
			g_hash_table_insert(by_place, g_steal_pointer(&key), finding);
		}
		finding->lines += symptom->lines;
		finding->last_seen = MAX(finding->last_seen, symptom->last.time_ms / SECOND_MS);
		if (symptom->job && !symptom->refused)
			job_ids_add(finding->jobs, symptom->job);
	}
	return findings;
}
