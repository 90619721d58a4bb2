#include "state/audit/hazard.h"

#include <string.h>

#include "state/audit/wording.h"

struct defect {
	const char *name;
	const char *releases;
	uint32_t first_release;
	uint32_t triggers;
};

static const struct defect lost_node = {"lost_node", "all", 0, ANY_REBUILD};
static const struct defect count_lowered = {"gres_count_lowered", "21.08 and later", 2108,
					    ANY_REBUILD};
static const struct defect released_suspended = {"released_suspended", "all", 0, ANY_REBUILD};
static const struct defect untyped_sharing = {"untyped_sharing", "23.11 and later", 2311,
					      1U << REBUILD_RESTART | 1U << REBUILD_RECONFIGURE};

static const struct defect type_unasked = {"type_not_requested", "21.08 and later", 2108,
					   ANY_REBUILD};

static struct finding *add_hazard(GPtrArray *hazards, const struct defect *defect, const char *node,
				  const char *resource, uint32_t job)
{
	g_autofree char *subject =
		job ? g_strdup_printf("%s job %u", defect->name, job) : g_strdup(defect->name);
	struct finding *hazard = finding_create(FINDING_HAZARD, node, resource, subject);

	hazard->hazard.releases = g_strdup(defect->releases);
	hazard->hazard.triggers = defect->triggers;
	if (job)
		job_ids_add(hazard->jobs, job);
	g_ptr_array_add(hazards, hazard);
	return hazard;
}

/* Whether a rebuild since the resize has already shown that it does no harm on this node. */
static bool survived_a_rebuild(const struct audit *audit, const struct holding *holding)
{
	const struct node_audit *node = audit_find_node(audit, holding->share.node);

	if (!node || node->subject.doubt ||
	    rebuilds_last(audit_rebuilds(audit))->earliest <= holding->job->record.resize_time + 1)
		return false;
	for (guint i = 0; i < node->subject.comparison.balances->len; i++) {
		const struct balance *balance =
			&g_array_index(node->subject.comparison.balances, struct balance, i);
		if (resource_gres_name(balance->resource) &&
		    (balance->verdict != VERDICT_AGREES || !balance->exact))
			return false;
	}
	return true;
}

/* A GRES that can have differed between the job's nodes, or NULL. */
static const char *gres_that_varies(const struct holding *holding)
{
	for (uint32_t i = 0; i < holding->share.gres.length; i++) {
		const struct gres_item *item = &holding->share.gres.items[i];
		if (item->count &&
		    (item->form != GRES_FORM_COUNT || holding->job->record.whole_node ||
		     strcmp(item->name, "gpu") == 0))
			return item->name;
	}
	return NULL;
}

static const char *gres_that_differs(const struct gres_list *a, const struct gres_list *b)
{
	for (uint32_t i = 0; i < a->length; i++) {
		const struct gres_total left = gres_list_total(a, a->items[i].name);
		const struct gres_total right = gres_list_total(b, a->items[i].name);
		if (left.count != right.count || !index_set_equal(&left.devices, &right.devices))
			return a->items[i].name;
	}
	return NULL;
}

/* A rebuild charges the job's k-th node with the GRES that its k-th node had at the start. */
static void collect_lost_node(const struct audit *audit, const struct ledger_job *job,
			      GPtrArray *hazards)
{
	const GArray *before = job->shares_before_resize;
	const uint32_t id = job->record.id;

	for (guint k = 0; k < job->holdings->len; k++) {
		const struct holding *holding = job->holdings->pdata[k];
		const struct share *share = &holding->share;
		const struct share *then =
			k < before->len ? &g_array_index(before, struct share, k) : NULL;
		const bool exact = then && then->gres_known && share->gres_known;
		const char *name = exact ? gres_that_differs(&share->gres, &then->gres)
					 : gres_that_varies(holding);
		if (exact && !name)
			name = gres_that_differs(&then->gres, &share->gres);
		if (exact ? !name
			  : (!name && share->gres_known) || survived_a_rebuild(audit, holding))
			continue;

		struct finding *hazard = add_hazard(hazards, &lost_node, share->node,
						    name ? resource_of_gres(name) : NULL, id);
		hazard->confirmed = exact;
		hazard->hazard.until = job->record.end_time;
		hazard->detail = exact ? g_strdup_printf("job %u has lost a node, and until it "
							 "ends a rebuild charges %s with the "
							 "%s that it had on %s",
							 id, share->node, name, then->node)
				       : g_strdup_printf("job %u has lost a node, and until it "
							 "ends a rebuild may charge %s with "
							 "the GRES that it had elsewhere; which "
							 "node it lost was not seen",
							 id, share->node);
	}
}

static void collect_released_suspended(const struct ledger_job *job, GPtrArray *hazards)
{
	for (guint k = 0; k < job->holdings->len; k++) {
		const char *node = ((const struct holding *)job->holdings->pdata[k])->share.node;
		add_hazard(hazards, &released_suspended, node, resource_cpu(), job->record.id)
			->detail =
			g_strdup_printf("job %u is suspended but was released, so a rebuild "
					"charges its idle cores on %s, until it is "
					"held, resumed or ended",
					job->record.id, node);
	}
}

/* Adds those who hold the resource, and the last of their time limits. */
static void add_holders(struct finding *hazard, const struct node_audit *node, const char *resource)
{
	bool unlimited = false;

	for (guint i = 0; i < node->subject.books->holders->len; i++) {
		const struct holding *holding = node->subject.books->holders->pdata[i];
		if (!share_amount(&holding->share, resource))
			continue;
		job_ids_add(hazard->jobs, holding->job_id);
		unlimited |= !holding->job->record.end_time;
		hazard->hazard.until =
			unlimited ? 0 : MAX(hazard->hazard.until, holding->job->record.end_time);
	}
}

static bool later_job_holds(const struct node_audit *node, uint32_t job,
			    const struct gres_item *item)
{
	for (guint i = 0; i < node->subject.books->holders->len; i++) {
		const struct holding *holding = node->subject.books->holders->pdata[i];
		if (holding->job_id > job &&
		    gres_list_count_of_type(&holding->share.gres, item->name, item->type))
			return true;
	}
	return false;
}

/* A rebuild goes through the jobs in order, and gives each the first type that has room. */
static const char *earlier_type_with_room(const struct node_audit *node, uint32_t job,
					  const struct gres_item *held)
{
	for (uint32_t i = 0; i < node->reading.gres.length; i++) {
		const struct gres_item *item = &node->reading.gres.items[i];
		if (item->name != held->name)
			continue;
		if (item->type == held->type)
			break;
		if (gres_list_count_of_type(&node->reading.gres_used, item->name, item->type) <
			    item->count ||
		    later_job_holds(node, job, item))
			return item->type;
	}
	return NULL;
}

static void collect_unasked_types(const struct audit *audit, const struct ledger_job *job,
				  GPtrArray *hazards)
{
	for (guint k = 0; k < job->holdings->len && !job->record.whole_node; k++) {
		const struct share *share =
			&((const struct holding *)job->holdings->pdata[k])->share;
		for (uint32_t i = 0; i < share->gres.length; i++) {
			const struct gres_item *item = &share->gres.items[i];
			const struct node_audit *node =
				item->type_unasked && item->count
					? audit_find_node(audit, share->node)
					: NULL;
			const char *other =
				node ? earlier_type_with_room(node, job->record.id, item) : NULL;
			if (!other)
				continue;
			struct finding *hazard =
				add_hazard(hazards, &type_unasked, share->node,
					   resource_of_gres(item->name), job->record.id);
			hazard->hazard.until = job->record.end_time;
			hazard->detail = g_strdup_printf("job %u asked for any %s and holds type "
							 "%s on %s, so until it ends a rebuild "
							 "charges it with type %s",
							 job->record.id, item->name, item->type,
							 share->node, other);
			break;
		}
	}
}

static void collect_from_node(const struct audit *audit, const struct node_audit *node,
			      GPtrArray *hazards)
{
	const GArray *balances = node->subject.comparison.balances;

	for (guint i = 0; balances && node->subject.books->holders->len && i < balances->len; i++) {
		const struct balance *balance = &g_array_index(balances, struct balance, i);
		const char *name = balance->held ? resource_gres_name(balance->resource) : NULL;
		if (!name)
			continue;
		/* Jobs that only seem to overlap, because one has ended unread, are no hazard. */
		const bool too_many =
			balance->held > balance->capacity && node->reading.registered &&
			(node->subject.comparison.holders_reread ||
			 findings_find_open(audit_findings(audit), FINDING_OVERCOMMIT,
					    node->subject.name, balance->resource, NULL));
		if (too_many && audit_facts(audit)->release >= count_lowered.first_release) {
			g_autofree char *held = word_amount(balance->resource, balance->held);
			struct finding *hazard = add_hazard(
				hazards, &count_lowered, node->subject.name, balance->resource, 0);
			add_holders(hazard, node, balance->resource);
			hazard->detail = g_strdup_printf(
				"jobs hold %s on %s, which has only %" G_GUINT64_FORMAT
				", so a rebuild leaves "
				"out a job, until enough have ended or the count is restored",
				held, node->subject.name, balance->capacity);
		}
		if (gres_is_shared(name) &&
		    audit_facts(audit)->release >= untyped_sharing.first_release &&
		    !gres_list_total(&node->reading.gres, name).has_types) {
			struct finding *hazard =
				add_hazard(hazards, &untyped_sharing, node->subject.name,
					   balance->resource, 0);
			add_holders(hazard, node, balance->resource);
			hazard->detail =
				g_strdup_printf("the GPUs of %s have no Type, so a reconfigure or "
						"restart forgets the %s that "
						"jobs hold there, until they end",
						node->subject.name, name);
		}
	}
}

static int compare_hazards(const void *a, const void *b)
{
	const struct finding *left = *(const struct finding *const *)a;
	const struct finding *right = *(const struct finding *const *)b;
	const int by_node = strverscmp(left->node, right->node);

	return by_node ? by_node : strverscmp(left->subject, right->subject);
}

GPtrArray *hazards_collect(const struct audit *audit)
{
	GPtrArray *hazards = g_ptr_array_new_with_free_func(finding_free);
	GHashTableIter jobs;
	void *value = NULL;

	if (audit_facts(audit)->linear || audit_facts(audit)->jobs_hidden)
		return hazards;
	for (g_hash_table_iter_init(&jobs, audit_ledger(audit)->jobs);
	     g_hash_table_iter_next(&jobs, NULL, &value);) {
		const struct ledger_job *job = value;
		if (job_record_resized(&job->record))
			collect_lost_node(audit, job, hazards);
		if (job->has_unasked_types &&
		    audit_facts(audit)->release >= type_unasked.first_release)
			collect_unasked_types(audit, job, hazards);
		if (job->record.phase == JOB_PHASE_SUSPENDED && job->record.has_priority &&
		    !audit_facts(audit)->gang)
			collect_released_suspended(job, hazards);
	}
	for (guint i = 0; i < audit_node_count(audit); i++)
		collect_from_node(audit, audit_node_at(audit, i), hazards);
	g_ptr_array_sort(hazards, compare_hazards);
	return hazards;
}

/* Returns whether anything has changed. */
static bool refresh(struct finding *open, struct finding *now)
{
	GArray *jobs = open->jobs;
	const bool changed = finding_set_text(&open->detail, g_steal_pointer(&now->detail)) ||
			     open->hazard.until != now->hazard.until ||
			     !job_ids_equal(jobs, now->jobs);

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
		struct finding *open =
			findings_find_open(audit_findings(audit), FINDING_HAZARD, hazard->node,
					   hazard->resource, hazard->subject);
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
	for (guint i = 0; i < before->len && !audit_facts(audit)->jobs_hidden; i++) {
		struct finding *finding = before->pdata[i];
		if (finding->kind == FINDING_HAZARD && !g_hash_table_contains(standing, finding))
			findings_close(audit_findings(audit), finding,
				       "a rebuild no longer does this harm", now);
	}
}

GPtrArray *hazards_stuck_epilogs(const struct ledger *ledger, int64_t now)
{
	GPtrArray *notes = g_ptr_array_new_with_free_func(g_free);
	GHashTableIter jobs;
	void *value = NULL;

	for (g_hash_table_iter_init(&jobs, ledger->jobs);
	     g_hash_table_iter_next(&jobs, NULL, &value);) {
		const struct job_record *record = &((const struct ledger_job *)value)->record;
		/* A job cancelled while suspended has the time of its suspension for its end. */
		if (record->phase != JOB_PHASE_COMPLETING ||
		    record->end_time == record->suspend_time ||
		    now - record->end_time <= STUCK_EPILOG_SECONDS)
			continue;
		g_autofree char *duration = word_duration(now - record->end_time);
		g_ptr_array_add(
			notes,
			g_strdup_printf(
				"job %u has been completing for %s, so its Epilog or health check "
				"may be stuck; it holds nothing, and a rebuild is safe for it",
				record->id, duration));
	}
	return notes;
}
