#include "state/people/overview.h"

#include <string.h>

#include "state/findings/owners.h"
#include "state/people/job_request.h"
#include "state/repair/drains.h"
#include "state/rounds/coverage.h"
#include "state/stuck/stuck_finding.h"

static int compare_incidents(const void *a, const void *b)
{
	const struct incident_view *left = a;
	const struct incident_view *right = b;

	if (left->severity != right->severity)
		return left->severity > right->severity ? -1 : 1;
	return (left->id < right->id) - (left->id > right->id);
}

const char *hazard_name(const struct finding *hazard)
{
	return hazard->defect ? hazard->defect : hazard->subject;
}

/* Adds the hazard to the group of its name, which is made if it is new. */
static void add_hazard(GArray *groups, struct finding *finding)
{
	struct hazard_group *group = NULL;

	for (guint i = 0; i < groups->len && !group; i++) {
		struct hazard_group *each = &g_array_index(groups, struct hazard_group, i);
		if (g_strcmp0(hazard_name(each->findings->pdata[0]), hazard_name(finding)) == 0)
			group = each;
	}
	if (!group) {
		const struct hazard_group fresh = {g_ptr_array_new(), g_ptr_array_new(), false,
						   finding->hazard.until};
		group = &g_array_index(g_array_append_val(groups, fresh), struct hazard_group,
				       groups->len - 1);
	}
	g_ptr_array_add(group->findings, finding);
	if (finding->node && !g_ptr_array_find(group->nodes, g_intern_string(finding->node), NULL))
		g_ptr_array_add(group->nodes, (void *)g_intern_string(finding->node));
	group->certain |= finding->confirmed;
	group->until = group->until && finding->hazard.until
			       ? MAX(group->until, finding->hazard.until)
			       : 0;
}

/* Adds what no job can get on this node. If we drained it, that is all that its jobs do not hold,
 * which includes any leak; otherwise only the leak. Capacity that Slurm has lost comes on top. */
static void add_node_losses(GArray *losses, const struct node_audit *node, bool drained)
{
	const GArray *balances = node->subject.comparison.balances;

	FOR_EACH_STRUCT (const struct balance, balance, balances) {
		const uint64_t held = balance->counts_devices ? balance->held : balance->high;
		losses_add(losses, balance->resource,
			   drained ? balance->capacity - MIN(held, balance->capacity)
				   : node_leaked(node, balance->resource));
		if (subject_audit_finding(&node->subject, FINDING_LOST_CAPACITY, balance->resource))
			losses_add(losses,
				   balance->bare_devices ? resource_of_gres("gpu")
							 : balance->resource,
				   balance->bare_devices + balance->configured -
					   MIN(balance->capacity, balance->configured));
	}
}

static void add_license_loss(GArray *losses, const struct finding *finding)
{
	const struct counter_part *counter = &finding->counter;

	if (finding->kind != FINDING_USAGE_LEAK || counter->scope != scope_name_of_licenses())
		return;
	g_autofree char *resource = g_strconcat("license/", finding->subject, NULL);
	losses_add(losses, resource,
		   counter->controller - MIN(counter->ledger, counter->controller));
}

/* Also asks `drains`, since a drain that has just been made is not yet in the node's reading. */
static bool is_drained_by_us(const struct audit *audit, const struct node_audit *node,
			     GHashTable *drains)
{
	const struct drain *made = drains ? g_hash_table_lookup(drains, node->subject.name) : NULL;

	return node->subject.listed &&
	       (node_has_our_drain(&node->reading) ||
		(made && made->reason_time >= audit_node_read(audit).asked));
}

static void count_if_out_of_service(struct overview *overview, const struct node_reading *node)
{
	if (node->invalid)
		overview->invalid++;
	else if (node->down)
		overview->down++;
	else if (node->drained)
		overview->drained_by_others++;
	else if (node->silent && !node->power_saving && !node->booting)
		overview->silent++;
}

static void survey_nodes(struct overview *overview, const struct audit *audit, GHashTable *drains)
{
	for (uint32_t i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		const bool drained = is_drained_by_us(audit, node, drains);
		if (drained)
			g_ptr_array_add(overview->drained, (void *)node->subject.name);
		else if (node->subject.listed)
			count_if_out_of_service(overview, &node->reading);
		if (drained || node->subject.tracks->len > 0)
			add_node_losses(overview->losses, node, drained);
	}
}

struct overview overview_of(const struct audit *audit, GHashTable *drains)
{
	const struct findings *findings = audit_findings(audit);
	g_autoptr(GPtrArray) open = findings_list(findings, false);
	g_autoptr(GPtrArray) damage = g_ptr_array_new();
	struct overview overview = {
		.incidents = g_array_new(FALSE, FALSE, sizeof(struct incident_view)),
		.hazards = g_array_new(FALSE, FALSE, sizeof(struct hazard_group)),
		.blind = g_ptr_array_new(),
		.drained = g_ptr_array_new(),
		.losses = g_array_new(FALSE, FALSE, sizeof(struct lost_amount))};
	const bool seen = audit_sees_controller(audit) && !audit_facts(audit)->jobs_hidden &&
			  !audit_coverage(audit).low;
	enum severity gravest = SEVERITY_INFO;

	survey_nodes(&overview, audit, drains);
	stuck_losses_add(overview.losses, open, overview.drained);
	FOR_EACH_POINTER (struct finding, finding, open) {
		gravest = MAX(gravest, finding_severity(finding));
		if (finding->kind == FINDING_HAZARD)
			add_hazard(overview.hazards, finding);
		else
			g_ptr_array_add(finding->kind == FINDING_BLIND ? overview.blind : damage,
					finding);
		add_license_loss(overview.losses, finding);
	}

	g_autoptr(GArray) ids = incident_ids_of(damage);
	FOR_EACH_FINDING_ID (id, ids) {
		const struct incident_view view = incident_view_of(findings, id);
		g_array_append_val(overview.incidents, view);
	}
	g_array_sort(overview.incidents, compare_incidents);
	if (gravest == SEVERITY_CRITICAL)
		overview.verdict = OVERALL_CRITICAL;
	else if (gravest == SEVERITY_WARNING || overview.drained->len > 0)
		overview.verdict = OVERALL_WARNING;
	else
		overview.verdict = seen ? OVERALL_OK : OVERALL_UNKNOWN;
	return overview;
}

void overview_clear(struct overview *overview)
{
	FOR_EACH_STRUCT (struct incident_view, view, overview->incidents)
		incident_view_clear(view);
	FOR_EACH_STRUCT (const struct hazard_group, group, overview->hazards) {
		g_ptr_array_unref(group->findings);
		g_ptr_array_unref(group->nodes);
	}
	g_array_unref(overview->incidents);
	g_array_unref(overview->hazards);
	g_ptr_array_unref(overview->blind);
	g_ptr_array_unref(overview->drained);
	g_array_unref(overview->losses);
}

/* Adds the `ids` to the set `jobs`, and their owners, where the finding knows them, to `users`. */
static void count_jobs(const struct finding *finding, const GArray *ids, GHashTable *jobs,
		       GHashTable *users)
{
	FOR_EACH_JOB_ID (id, ids) {
		const struct job_owner *owner = finding_owner(finding, id);
		g_hash_table_add(jobs, GUINT_TO_POINTER(id));
		if (owner)
			g_hash_table_add(users, (void *)owner->user);
	}
}

static GPtrArray *sorted_names(GHashTable *set)
{
	g_autoptr(GList) names = g_list_sort(g_hash_table_get_keys(set), (GCompareFunc)strcmp);
	GPtrArray *array = g_ptr_array_new();

	for (const GList *link = names; link; link = link->next)
		g_ptr_array_add(array, link->data);
	return array;
}

struct hurt hurt_by(const GPtrArray *findings)
{
	g_autoptr(GHashTable) at_risk = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) waiting = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) users_at_risk = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) users_waiting = g_hash_table_new(NULL, NULL);

	FOR_EACH_POINTER (const struct finding, finding, findings) {
		if (finding->open && finding_puts_jobs_at_risk(finding))
			count_jobs(finding, finding->jobs, at_risk, users_at_risk);
		if (finding->open)
			count_jobs(finding, finding_waiting_jobs(finding), waiting, users_waiting);
	}
	return (struct hurt){g_hash_table_size(at_risk), g_hash_table_size(waiting),
			     sorted_names(users_at_risk), sorted_names(users_waiting)};
}

void hurt_clear(struct hurt *hurt)
{
	g_ptr_array_unref(hurt->users_at_risk);
	g_ptr_array_unref(hurt->users_waiting);
}
