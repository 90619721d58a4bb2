#include "state/people/people.h"

#include "state/findings/owners.h"

enum {
	LOOK_EVERY_MS = 10000,
	/* Each different request is fitted to every node, so a look stops after so many fits. */
	FITS_LIMIT = 500000,
	WAITING_LIMIT = 1000, /* for each finding */
};

bool people_note_owners(const struct audit *audit, struct finding *finding)
{
	g_autoptr(GArray) named = finding_named_jobs(finding);
	bool changed = false;

	finding_keep_owners(finding, named);
	FOR_EACH_JOB_ID (id, named) {
		const struct job_record *job = audit_find_job(audit, id);
		if (job && job->profile.state)
			changed |= finding_set_owner(finding, job_owner_of(job));
	}
	return changed;
}

struct look {
	const struct audit *audit;
	job_request_reader *read_request;
	GHashTable *verdicts; /* partitions and needs -> the findings in the way of such a job */
	GHashTable *waiting;  /* finding -> job ids */
	GPtrArray *stuck;     /* the open findings of those kinds */
	uint64_t fits;
};

static void free_array(void *array)
{
	g_array_unref(array);
}

/* The ids of the findings that keep the job waiting; jobs that ask for the same share one answer.
 * NULL if it does not wait for nodes, or its request is new and FITS_LIMIT is reached. */
static const GArray *findings_in_the_way(struct look *look, const struct job_record *job)
{
	g_autofree char *shape = g_strjoin(" ", job->partition, job->profile.needs, NULL);
	GArray *ids = g_hash_table_lookup(look->verdicts, shape);

	if (ids || look->fits >= FITS_LIMIT)
		return ids;
	struct job_request *request = look->read_request(job->profile.needs);
	if (!request || request->waits_for == WAIT_KIND_OTHER) {
		job_request_destroy(request);
		return NULL;
	}
	struct wait_cause verdict =
		waiting_judge(look->audit, job, request, (struct node_access){0});
	ids = g_array_ref(verdict.findings);
	g_hash_table_insert(look->verdicts, g_steal_pointer(&shape), ids);
	look->fits += audit_node_count(look->audit);
	wait_cause_clear(&verdict);
	job_request_destroy(request);
	return ids;
}

/* Adds a pending job to the waiting list of each finding that is in its way. */
static void note_job_as_waiting(struct look *look, const struct job_record *job)
{
	if (job->phase != JOB_PHASE_PENDING || !job->profile.needs || !job->partition)
		return;

	g_autoptr(GArray) keepers = waiting_license_keepers(look->audit, look->stuck, job);
	const GArray *ids = keepers->len ? keepers : findings_in_the_way(look, job);

	FOR_EACH_FINDING_ID (id, ids) {
		GArray *jobs = g_hash_table_lookup(
			look->waiting, findings_find_id(audit_findings(look->audit), id));

		if (jobs && jobs->len < WAITING_LIMIT)
			job_ids_add(jobs, job->id);
	}
}

/* Gives each finding on a node an empty list of waiting jobs. Returns whether any of those nodes
 * can hold a job back; if not, no job needs to be looked at. */
static bool start_waiting_lists(struct look *look, const GPtrArray *open)
{
	bool troubled = false;

	FOR_EACH_POINTER (struct finding, finding, open) {
		const struct node_audit *node =
			finding->node ? audit_find_node(look->audit, finding->node) : NULL;
		if (node || finding_is_stuck(finding))
			g_hash_table_insert(look->waiting, finding, job_ids_create());
		if (finding_is_stuck(finding))
			g_ptr_array_add(look->stuck, finding);
		troubled |= node && waiting_node_is_troubled(node);
	}
	return troubled || look->stuck->len > 0;
}

void people_follow(struct people_watch *watch, const struct audit *audit)
{
	const struct findings *findings = audit_findings(audit);
	const int64_t now_ms = audit_now(audit).steady_ms;

	if (findings->next_id == watch->next_finding_id &&
	    now_ms - watch->looked_ms < LOOK_EVERY_MS)
		return;
	watch->next_finding_id = findings->next_id;
	watch->looked_ms = now_ms;

	g_autoptr(GPtrArray) open = findings_list(findings, false);
	g_autoptr(GHashTable) verdicts =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_array);
	g_autoptr(GHashTable) waiting = g_hash_table_new_full(NULL, NULL, NULL, free_array);
	g_autoptr(GPtrArray) stuck = g_ptr_array_new();
	struct look look = {audit, watch->read_request, verdicts, waiting, stuck, 0};
	g_autoptr(GPtrArray) jobs = start_waiting_lists(&look, open) ? audit_jobs(audit) : NULL;

	FOR_EACH_POINTER (const struct job_record, record, jobs)
		note_job_as_waiting(&look, record);
	FOR_EACH_POINTER (struct finding, finding, open) {
		GArray *ids = g_hash_table_lookup(waiting, finding);
		const bool moved = ids && !job_ids_equal(ids, finding->waiting);
		if (moved) {
			g_array_unref(finding->waiting);
			finding->waiting = g_array_ref(ids);
		}
		if (people_note_owners(audit, finding) || moved)
			findings_updated(findings, finding);
	}
}
