#include "state/hazards/hazard.h"

#include <string.h>

#include "state/base/version.h"
#include "state/base/words.h"
#include "state/defects/catalogue.h"
#include "state/hazards/usage_hazard.h"

/* Adds the job, and sets `until` to the latest of the jobs' time limits, or 0 if one has none. */
static void add_job(struct finding *hazard, const struct job_record *record)
{
	const bool unlimited = !record->end_time || (hazard->jobs->len && !hazard->hazard.until);

	job_ids_add(hazard->jobs, record->id);
	hazard->hazard.until = unlimited ? 0 : MAX(hazard->hazard.until, record->end_time);
}

/* A new finding for the harm. Its jobs are the one that causes it, or else all that hold the
 * resource on that node. `until` is when their time limits will have ended the hazard; 0 if
 * unknown. */
static struct finding *hazard_of(const struct audit *audit, const struct harm *harm)
{
	const struct defect *defect = harm->defect;
	const GPtrArray *holders = audit_find_node(audit, harm->node)->subject.books->holders;
	g_autofree char *subject =
		harm->job ? g_strdup_printf("%s job %u", defect->name, harm->job->record.id)
			  : g_strdup(defect->name);
	struct finding *hazard =
		finding_create(FINDING_HAZARD, harm->node, harm->resource, subject);

	hazard->confirmed = harm->certain;
	hazard->detail = g_strdup(harm->detail);
	hazard->defect = g_strdup(defect->name);
	hazard->hazard.releases = defect_releases(defect);
	hazard->hazard.triggers =
		defect_triggers(defect, version_number(audit_facts(audit)->version));
	if (defect->of_state && defect->cause == CAUSE_SCRIPT_MISSING)
		hazard->hazard.effect = EFFECT_HURTS_JOBS;
	if (harm->job)
		add_job(hazard, &harm->job->record);
	for (guint i = 0; !harm->job && i < holders->len; i++) {
		const struct holding *holding = holders->pdata[i];
		if (share_amount(&holding->share, harm->resource))
			add_job(hazard, &holding->job->record);
	}
	/* The time limit of a suspended job does not run. */
	if (harm->job && harm->job->record.phase == JOB_PHASE_SUSPENDED)
		hazard->hazard.until = 0;
	return hazard;
}

/* Whether every holder has been read since the last of them changed. Otherwise one may have ended
 * unread, and only seem to be there beside its successor. */
static bool holders_were_seen_together(const struct live_case *live)
{
	uint64_t last_change = 0;

	FOR_EACH_POINTER (const struct holding, holding, live->books->holders)
		last_change = MAX(last_change, holding->job->changed_read);
	for (guint i = 0; last_change && i < live->books->holders->len; i++)
		if (!ledger_job_read_since(live->ledger, live_holder(live, i)->job,
					   last_change - 1))
			return false;
	return true;
}

/* Appends the hazards of a node. `harms` is only scratch space, reused from node to node. */
static void collect_from_node(const struct audit *audit, const GPtrArray *defects,
			      const struct subject_audit *node, GArray *harms, GPtrArray *hazards)
{
	const struct live_case live = subject_audit_case(
		node, audit_facts(audit), audit_ledger(audit), audit_rebuilds(audit));

	g_array_set_size(harms, 0);
	catalogue_foresee(defects, &live, harms);
	FOR_EACH_STRUCT (const struct harm, harm, harms) {
		struct finding *hazard = hazard_of(audit, harm);
		/* A new hazard of jobs that do not fit together needs proof that they coexist. */
		if (!harm->defect->of_jobs_together || holders_were_seen_together(&live) ||
		    findings_find_like(audit_findings(audit), hazard))
			g_ptr_array_add(hazards, hazard);
		else
			finding_destroy(hazard);
	}
}

static int compare_hazards(const void *a, const void *b)
{
	const struct finding *left = *(const struct finding *const *)a;
	const struct finding *right = *(const struct finding *const *)b;
	const int by_node =
		strverscmp(left->node ? left->node : "", right->node ? right->node : "");
	const int by_subject = by_node ? by_node : strverscmp(left->subject, right->subject);

	return by_subject ? by_subject : g_strcmp0(left->resource, right->resource);
}

void hazards_tidy(GPtrArray *hazards)
{
	g_ptr_array_sort(hazards, compare_hazards);
	for (guint i = hazards->len; i-- > 1;)
		if (!compare_hazards(&hazards->pdata[i - 1], &hazards->pdata[i]))
			g_ptr_array_remove_index(hazards, i);
}

bool hazard_passes(const struct finding *hazard)
{
	const struct defect *defect = catalogue_find(hazard->defect);

	return defect && defect->passes;
}

/* Appends the hazards on nodes: those that come and go too often to be findings, or else the
 * others. */
static void collect_from_nodes(const struct audit *audit, bool passing, GPtrArray *hazards)
{
	const struct controller_facts *facts = audit_facts(audit);
	g_autoptr(GPtrArray) of_release = catalogue_for(version_number(facts->version));
	g_autoptr(GPtrArray) defects = g_ptr_array_new();
	g_autoptr(GArray) harms = harms_create();

	/* select/linear keeps other counters, which have none of the known defects. */
	FOR_EACH_POINTER (struct defect, defect, of_release)
		if ((defect->passes || defect->is_everyday) == passing &&
		    (defect->of_state || !facts->linear))
			g_ptr_array_add(defects, defect);
	for (uint32_t i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		const bool may_be_lost = node->subject.listed &&
					 node_sleeps_as_silent(&node->reading) &&
					 !node_audit_stuck(node, FINDING_STUCK_NODE);

		if (node->subject.books->holders->len || may_be_lost)
			collect_from_node(audit, defects, &node->subject, harms, hazards);
	}
}

GPtrArray *hazards_collect(const struct audit *audit)
{
	GPtrArray *hazards = g_ptr_array_new_with_free_func(finding_free);

	if (audit_facts(audit)->jobs_hidden)
		return hazards;
	collect_from_nodes(audit, false, hazards);
	usage_hazards_lasting(audit, hazards);
	hazards_tidy(hazards);
	return hazards;
}

void hazards_add_passing(const struct audit *audit, GPtrArray *hazards, GPtrArray *notes)
{
	collect_from_nodes(audit, true, hazards);
	usage_hazards_passing(audit, hazards, notes);
}

/* Updates the open hazard from `now`, the same hazard as just predicted, and takes over its texts
 * and jobs. Returns whether the text, the jobs or `until` changed, which is worth announcing. */
static bool refresh(struct finding *open, struct finding *now)
{
	GArray *jobs = open->jobs;
	const bool changed = finding_set_text(&open->detail, g_steal_pointer(&now->detail)) ||
			     open->hazard.until != now->hazard.until ||
			     open->confirmed != now->confirmed || !job_ids_equal(jobs, now->jobs);

	finding_set_text(&open->defect, g_steal_pointer(&now->defect));
	finding_set_text(&open->hazard.releases, g_steal_pointer(&now->hazard.releases));
	open->hazard.triggers = now->hazard.triggers;
	open->confirmed = now->confirmed;
	open->hazard.until = now->hazard.until;
	open->jobs = now->jobs;
	now->jobs = jobs;
	return changed;
}

void hazards_follow(struct audit *audit)
{
	g_autoptr(GPtrArray) hazards = hazards_collect(audit);
	g_autoptr(GPtrArray) before = findings_list(audit_findings(audit), false);
	g_autoptr(GHashTable) standing = g_hash_table_new(NULL, NULL);
	const int64_t now = moment_seconds(audit_now(audit));

	for (guint i = 0; i < hazards->len; i++) {
		struct finding *hazard = hazards->pdata[i];
		struct finding *open = findings_find_like(audit_findings(audit), hazard);
		if (!open) {
			findings_open(audit_findings(audit), g_steal_pointer(&hazards->pdata[i]),
				      now);
			continue;
		}
		g_hash_table_add(standing, open);
		open->last_seen = now;
		if (refresh(open, hazard))
			findings_updated(audit_findings(audit), open);
	}
	/* Close those that are gone. While jobs are hidden, finding no hazard proves nothing. */
	for (guint i = 0; i < before->len && !audit_facts(audit)->jobs_hidden; i++) {
		struct finding *finding = before->pdata[i];
		if (finding->kind == FINDING_HAZARD && !hazard_is_of_guard(finding) &&
		    !g_hash_table_contains(standing, finding))
			findings_close(audit_findings(audit), finding,
				       "a reconfigure, restart or partition update would no longer "
				       "do this harm",
				       now);
	}
}
