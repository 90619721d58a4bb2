/* Nodes whose state no job explains. slurmctld counts each node's running, completing and suspended
 * jobs. These counts cannot be read, but when they drift the node stays ALLOCATED or COMPLETING, or
 * is never quiet enough to reboot or power down. */
#include "state/base/loops.h"
#include "state/base/version.h"
#include "state/defects/catalogue.h"
#include "state/stuck/cases.h"

enum {
	/* Slurm acts on a request to reboot or power down within a second or two. */
	CHECK_WATCHES_SECONDS = 3
};

struct survey {
	const struct stuck_scene *scene;
	GHashTable *with_completing_job; /* a set of nodes */
	bool some_power_down;            /* SuspendRate may then hold back the others */
};

static int64_t watch_seconds(const struct stuck_rules *rules)
{
	if (rules->view == VIEW_OF_FILES)
		return 0;
	return rules->view == VIEW_OF_CHECK ? CHECK_WATCHES_SECONDS : rules->seconds;
}

/* Whether Slurm has a waiting job that proves the node unavailable. */
static bool is_refused_to_a_job(const struct stuck_scene *scene, const struct node_audit *node)
{
	static const char list_key[] = "UnavailableNodes:";
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	g_hash_table_add(names, (void *)node->subject.name);
	FOR_EACH_VALUE (const struct ledger_job, job, scene->judgement->ledger->jobs) {
		const struct job_profile *profile = &job->record.profile;
		const char *text = profile->reason_text ? profile->reason_text : "";
		const char *list = strstr(text, list_key);

		if (job->record.phase != JOB_PHASE_PENDING ||
		    g_strcmp0(profile->reason, "ReqNodeNotAvail") != 0)
			continue;
		if (list ? scene->rules.names_any(list + strlen(list_key), names)
			 : g_strcmp0(profile->requested_nodes, node->subject.name) == 0 &&
				    !strstr(text, "maintenance") && !node->reading.reserved)
			return true;
	}
	return false;
}

/* When slurmctld first worked out its available nodes after `time`; 0 if it has not. */
static int64_t recount_after(const struct stuck_scene *scene, const struct node_audit *node,
			     int64_t time)
{
	FOR_EACH_STRUCT (const struct rebuild, rebuild, scene->judgement->rebuilds->recent) {
		const bool loses_it =
			node->reading.cloud
				? rebuild->new_process || rebuild->kind == REBUILD_RECONFIGURE
				: rebuild->kind == REBUILD_RECONFIGURE && !rebuild->new_process;

		if (loses_it && rebuild->earliest > time)
			return rebuild->earliest;
	}
	return 0;
}

/* Since when the node is known to sleep as a silent one. An open hazard remembers that across a
 * restart of sledgerd. */
static int64_t silent_sleeper_since(const struct stuck_scene *scene, struct node_audit *node)
{
	const struct finding *hazard =
		findings_find_open(scene->judgement->findings, FINDING_HAZARD, node->subject.name,
				   NULL, "sleeping_node_lost");

	if (!g_hash_table_contains(scene->silent_sleepers, node))
		g_hash_table_insert(scene->silent_sleepers, node,
				    GSIZE_TO_POINTER(hazard ? hazard->first_seen
							    : scene->judgement->node_read.time));
	return (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(scene->silent_sleepers, node));
}

/* The node's record is the same before and after it is lost. So it takes a reconfigure or restart
 * since we saw it in that state, or a job that is refused the node. Saved files allow only a guess.
 */
static bool is_lost_asleep(const struct stuck_scene *scene, struct stuck_case *stuck)
{
	const uint32_t version = version_number(scene->judgement->facts->version);

	if (!node_sleeps_as_silent(&stuck->node->reading)) {
		g_hash_table_remove(scene->silent_sleepers, stuck->node);
		return false;
	}
	if (!defect_applies(catalogue_find("sleeping_node_lost"), version))
		return false;

	const struct finding *known = node_audit_stuck(stuck->node, FINDING_STUCK_NODE);
	const int64_t silent_since = silent_sleeper_since(scene, stuck->node);

	stuck->cause = CAUSE_ASLEEP_AS_SILENT;
	stuck->watch = 0;
	stuck->since = recount_after(scene, stuck->node, silent_since);
	stuck->is_possible = scene->rules.view == VIEW_OF_FILES;
	return stuck->since || stuck->is_possible || (known && known->first_seen >= silent_since) ||
	       is_refused_to_a_job(scene, stuck->node);
}

/* Whether an idle node has waited for a reboot or a power-down that only a wrong count can hold
 * back. It still takes jobs unless the request has drained it. */
static bool waits_in_vain(const struct survey *survey, struct stuck_case *stuck)
{
	const struct node_reading *reading = &stuck->node->reading;
	const struct stuck_scene *scene = survey->scene;
	const bool is_overdue = reading->sleeps_after && reading->last_busy && !reading->drained &&
				!reading->reserved &&
				scene->judgement->node_read.time > reading->last_busy +
									   reading->sleeps_after +
									   scene->rules.seconds;
	const bool should_sleep =
		(reading->power_down_requested && scene->judgement->facts->saves_power) ||
		is_overdue;

	stuck->blocks = reading->drained ? BLOCKS_NODE : BLOCKS_NOTHING;
	if (reading->silent || reading->power_saving || reading->booting || !reading->registered)
		return false;
	if (reading->reboot_requested)
		return true;
	if (node_audit_stuck(stuck->node, FINDING_STUCK_NODE))
		return should_sleep;
	/* SuspendRate counts by the minute, which is longer than `check` watches. */
	return should_sleep && !survey->some_power_down && scene->rules.view == VIEW_OF_DAEMON;
}

static bool is_stuck(const struct survey *survey, struct stuck_case *stuck)
{
	const struct node_audit *node = stuck->node;

	if (is_lost_asleep(survey->scene, stuck))
		return true;
	if (node->reading.down || g_hash_table_contains(survey->with_completing_job, node))
		return false;
	stuck->cause = CAUSE_JOB_COUNT_WRONG;
	stuck->watch = watch_seconds(&survey->scene->rules);
	if (node->reading.completing)
		return true;
	return !node->subject.books->holders->len &&
	       (node->reading.allocated || waits_in_vain(survey, stuck));
}

void node_cases_find(const struct stuck_scene *scene, GArray *cases)
{
	g_autoptr(GHashTable) with_completing_job = g_hash_table_new(NULL, NULL);
	struct survey survey = {scene, with_completing_job, false};

	FOR_EACH_STRUCT (const struct stuck_case, stuck, cases)
		if (stuck->kind == FINDING_STUCK_JOB && stuck->blocks == BLOCKS_NODE)
			g_hash_table_add(with_completing_job, stuck->node);
	FOR_EACH_POINTER (const struct node_audit, node, scene->nodes)
		survey.some_power_down |= node->subject.listed && node->reading.powering_down;
	FOR_EACH_POINTER (struct node_audit, node, scene->nodes) {
		struct stuck_case stuck = {.kind = FINDING_STUCK_NODE,
					   .node = node,
					   .episode = node->subject.books->revision,
					   .blocks = BLOCKS_NODE,
					   .seen_at = scene->judgement->node_read.time};

		if (node->subject.listed && is_stuck(&survey, &stuck))
			g_array_append_val(cases, stuck);
	}
}
