#include "state/hazards/usage_hazard.h"

#include <string.h>

#include "state/base/version.h"
#include "state/base/words.h"
#include "state/defects/catalogue.h"
#include "state/diagnosis/usage_diagnosis.h"
#include "state/proof/usage_scope.h"

enum {
	JOBS_NAMED = 5
};

/* The harms of one defect to one resource of a licence, of a QOS, or of any association. */
struct group {
	const struct defect *defect;
	const char *resource;
	char *place; /* "QOS long" */
	enum harm_direction direction;
	bool certain;
	bool enforced;    /* for any of its subjects; see usage_is_enforced() */
	GHashTable *jobs; /* a set of ids */
};

bool usage_is_enforced(const struct usage_subject *subject, const char *resource)
{
	return subject->reading.kind == USAGE_LICENSE ||
	       usage_limit_depending_on(subject, resource).name;
}

static void group_free(void *data)
{
	struct group *group = data;

	g_free(group->place);
	g_hash_table_unref(group->jobs);
	g_free(group);
}

/* How a hazard names the subject. It gives no user or account, so all associations are one place.
 * The caller frees it. */
static char *place_of(const struct usage_subject *subject)
{
	if (subject->reading.kind == USAGE_ASSOCIATION)
		return g_strdup("an association");
	return subject->reading.kind == USAGE_LICENSE
		       ? g_strconcat("licence ", subject->name, NULL)
		       : g_strconcat("QOS ", subject->reading.qos, NULL);
}

/* Adds the harm's job to the group with the same defect, resource, place and certainty, so that
 * many jobs make one hazard. Starts that group if there is none. */
static void add_to_group(GPtrArray *groups, const struct usage_harm *harm, bool certain)
{
	g_autofree char *place = place_of(harm->subject);
	struct group *group = NULL;

	for (guint i = 0; !group && i < groups->len; i++) {
		struct group *each = groups->pdata[i];
		if (each->defect == harm->defect && each->resource == harm->resource &&
		    each->certain == certain && g_str_equal(each->place, place))
			group = each;
	}
	if (!group) {
		group = g_new(struct group, 1);
		*group = (struct group){
			harm->defect, harm->resource, g_steal_pointer(&place),     harm->direction,
			certain,      false,          g_hash_table_new(NULL, NULL)};
		g_ptr_array_add(groups, group);
	}
	group->enforced |= usage_is_enforced(harm->subject, harm->resource);
	g_hash_table_add(group->jobs, GUINT_TO_POINTER(harm->job));
}

/* Whether it is a hazard that this file makes: one of a defect, and on no node. */
static bool is_usage_hazard(const struct finding *finding)
{
	return finding->kind == FINDING_HAZARD && !finding->node && finding->defect;
}

/* Whether an open hazard already names this job for this harm. That keeps the harm certain after
 * we have forgotten how the job waited. */
static bool was_foreseen(const GPtrArray *open, const struct usage_harm *harm)
{
	FOR_EACH_POINTER (const struct finding, hazard, open) {
		if (!is_usage_hazard(hazard) || !job_ids_have(hazard->jobs, harm->job))
			continue;
		g_autofree char *place = place_of(harm->subject);
		g_autofree char *subject = g_strconcat(harm->defect->name, " in ", place, NULL);
		if (g_strcmp0(hazard->subject, subject) == 0)
			return true;
	}
	return false;
}

/* Whether a finding on this counter already has this defect, with this job as a suspect. A job that
 * has set a defect off does so again, whatever its record tells. */
static bool has_struck(const struct usage_harm *harm)
{
	const struct finding *finding =
		harm->subject->audit ? usage_finding_of_counter(harm->subject, harm->resource)
				     : NULL;

	return finding && g_strcmp0(finding->defect, harm->defect->name) == 0 &&
	       (finding->culprit == harm->job || job_ids_have(finding->candidates, harm->job));
}

/* The last charge in which the job was seen to wait, while that is remembered. */
static const struct charge *wait_of(const struct charged_job *job)
{
	const struct charge *charge = job ? job->last : NULL;

	while (charge && (charge->phase != JOB_PHASE_PENDING || charge->inferred))
		charge = charge->earlier;
	return charge;
}

/* Each charged job as a struct recount_job, with the partitions and QOS that it asked for while it
 * waited. Its record loses those lists when it starts. */
static GArray *jobs_of(const struct audit *audit)
{
	GArray *jobs = g_array_new(FALSE, FALSE, sizeof(struct recount_job));
	GHashTable *charged = usage_audit_charges(audit_usage(audit))->jobs;

	FOR_EACH_VALUE (const struct charged_job, job, charged) {
		const struct ledger_job *known = ledger_find_job(audit_ledger(audit), job->id);
		if (!known)
			continue;
		/* A task has waited in the record of its array. */
		const struct charged_job *array = g_hash_table_lookup(
			charged, GUINT_TO_POINTER(known->record.profile.array_job));
		const struct charge *wait = wait_of(job) ? wait_of(job) : wait_of(array);
		const struct recount_job one = {&known->record, job->last,
						wait ? wait->partition : NULL,
						wait ? wait->qos : NULL};
		g_array_append_val(jobs, one);
	}
	return jobs;
}

/* What the next recount would harm, as an array of struct group. Uncertain harms are grouped apart,
 * since only certain ones become hazards. */
static GPtrArray *foresee_harm_groups(const struct audit *audit)
{
	g_autoptr(GPtrArray) defects = catalogue_for(version_number(audit_facts(audit)->version));
	g_autoptr(GPtrArray) open = findings_list(audit_findings(audit), false);
	g_autoptr(GArray) jobs = jobs_of(audit);
	g_autoptr(GArray) harms = g_array_new(FALSE, FALSE, sizeof(struct usage_harm));
	GPtrArray *groups = g_ptr_array_new_with_free_func(group_free);
	struct recount_case recount;

	recount_case_init(&recount, usage_audit_books(audit_usage(audit)));
	FOR_EACH_STRUCT (const struct recount_job, job, jobs)
		recount_case_take_job(&recount, job);
	FOR_EACH_POINTER (const struct defect, defect, defects) {
		for (guint i = 0; defect->foresee_usage && i < jobs->len; i++) {
			defect->foresee_usage(&recount, &g_array_index(jobs, struct recount_job, i),
					      harms);
			FOR_EACH_STRUCT (struct usage_harm, harm, harms) {
				harm->defect = defect;
				const bool certain =
					harm->known || has_struck(harm) || was_foreseen(open, harm);
				add_to_group(groups, harm, certain);
			}
			g_array_set_size(harms, 0);
		}
	}
	recount_case_clear(&recount);
	return groups;
}

static int compare_ids(const void *a, const void *b)
{
	return (GPOINTER_TO_UINT(a) > GPOINTER_TO_UINT(b)) -
	       (GPOINTER_TO_UINT(a) < GPOINTER_TO_UINT(b));
}

/* The group's lowest job ids, in order, at most USAGE_JOBS_LISTED. The caller frees the array. */
static GArray *ids_of(const struct group *group)
{
	g_autoptr(GList) sorted = g_list_sort(g_hash_table_get_keys(group->jobs), compare_ids);
	GArray *ids = job_ids_create();

	for (const GList *each = sorted; each && ids->len < USAGE_JOBS_LISTED; each = each->next)
		job_ids_add(ids, GPOINTER_TO_UINT(each->data));
	return ids;
}

static char *word_group(const struct group *group)
{
	g_autoptr(GArray) ids = ids_of(group);
	g_autofree char *jobs =
		job_ids_format_some(ids, g_hash_table_size(group->jobs), JOBS_NAMED);
	g_autofree char *resource = word_resource(group->resource);
	g_autofree char *counted = strcmp(group->resource, RESOURCE_LICENSE) == 0
					   ? g_strdup(group->place)
					   : g_strconcat(resource, " in ", group->place, NULL);

	return g_strdup_printf("a reconfigure or restart would make Slurm's count of %s too %s, "
			       "because of job%s %s",
			       counted, group->direction == HARM_TAKES ? "low" : "high",
			       ids->len > 1 ? "s" : "", jobs);
}

/* When the last of the jobs reaches its time limit; 0 if one has no limit or is not running. */
static int64_t last_end(const struct audit *audit, const struct group *group)
{
	g_autoptr(GList) ids = g_hash_table_get_keys(group->jobs);
	int64_t last = 0;

	for (const GList *id = ids; id; id = id->next) {
		const struct job_record *record = audit_find_job(audit, GPOINTER_TO_UINT(id->data));
		if (record->phase != JOB_PHASE_RUNNING || !record->end_time)
			return 0;
		last = MAX(last, record->end_time);
	}
	return last;
}

static struct finding *hazard_of(const struct audit *audit, const struct group *group)
{
	g_autofree char *subject = g_strconcat(group->defect->name, " in ", group->place, NULL);
	struct finding *hazard = finding_create(FINDING_HAZARD, NULL, group->resource, subject);

	g_array_unref(hazard->jobs);
	hazard->jobs = ids_of(group);
	hazard->confirmed = true;
	hazard->detail = word_group(group);
	hazard->defect = g_strdup(group->defect->name);
	hazard->hazard.releases = defect_releases(group->defect);
	hazard->hazard.triggers =
		defect_triggers(group->defect, version_number(audit_facts(audit)->version));
	hazard->hazard.until = last_end(audit, group);
	return hazard;
}

/* Whether the hazard lasts while its jobs run, and does not end with an Epilog. The first job tells
 * for all, since a defect strikes either through running jobs or through completing ones. */
static bool is_of_running_jobs(const struct audit *audit, const struct group *group)
{
	g_autoptr(GArray) ids = ids_of(group);

	return job_phase_holds(audit_find_job(audit, g_array_index(ids, uint32_t, 0))->phase);
}

static bool is_list(const char *names)
{
	return names && strchr(names, ',');
}

/* A cheap test that spares most rounds the pass over all jobs. A running job is a hazard only if it
 * was seen to ask for several partitions or QOS, or if an open finding points to it. */
static bool may_have_lasting_hazards(const struct audit *audit)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(audit), false);

	FOR_EACH_POINTER (const struct finding, finding, open)
		if (finding_is_usage(finding) || is_usage_hazard(finding))
			return true;
	FOR_EACH_VALUE (const struct charged_job, job,
			usage_audit_charges(audit_usage(audit))->jobs) {
		const struct charge *wait = job_phase_holds(job->last->phase) ? wait_of(job) : NULL;
		if (wait && (is_list(wait->partition) || is_list(wait->qos)))
			return true;
	}
	return false;
}

void usage_hazards_lasting(const struct audit *audit, GPtrArray *hazards)
{
	if (!may_have_lasting_hazards(audit))
		return;
	g_autoptr(GPtrArray) groups = foresee_harm_groups(audit);

	FOR_EACH_POINTER (const struct group, group, groups)
		if (group->certain && group->enforced && is_of_running_jobs(audit, group))
			g_ptr_array_add(hazards, hazard_of(audit, group));
}

void usage_hazards_passing(const struct audit *audit, GPtrArray *hazards, GPtrArray *notes)
{
	g_autoptr(GPtrArray) groups = foresee_harm_groups(audit);

	FOR_EACH_POINTER (const struct group, group, groups) {
		g_autofree char *harm = word_group(group);
		if (!group->certain)
			g_ptr_array_add(
				notes,
				g_strdup_printf(
					"%s, if it was submitted to several partitions (%s); a "
					"running job's record does not show that, %s",
					harm, group->defect->name,
					group->enforced ? "but --rehearse=yes does"
							: "and no limit depends on that count"));
		else if (!group->enforced)
			g_ptr_array_add(
				notes,
				g_strdup_printf("%s (%s), but no limit depends on that count", harm,
						group->defect->name));
		else if (!is_of_running_jobs(audit, group))
			g_ptr_array_add(hazards, hazard_of(audit, group));
	}
}
