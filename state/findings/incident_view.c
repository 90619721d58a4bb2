#include "state/findings/incident_view.h"

#include "state/findings/same_cause.h"

uint32_t finding_weight(const struct finding *finding)
{
	/* In order of importance: each is one bit, and outweighs all those after it. */
	const bool traits[] = {
		finding_is_critical(finding),
		finding_severity(finding) > SEVERITY_INFO,
		finding_is_about_counter(finding),
		finding->cause != CAUSE_UNKNOWN,
		finding->usage && finding->usage->waiting->len,
		finding->usage && finding->usage->limit,
		finding_traits(finding)->loss == LOSS_OVERSUBSCRIBED,
		g_strcmp0(finding->resource, "cpu") != 0,
	};
	uint32_t weight = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(traits); i++)
		weight = weight << 1 | traits[i];
	return weight;
}

static bool is_worse(const struct finding *a, const struct finding *b)
{
	if (finding_severity(a) != finding_severity(b))
		return finding_severity(a) > finding_severity(b);
	if (finding_traits(a)->danger_to_jobs != finding_traits(b)->danger_to_jobs)
		return finding_traits(a)->danger_to_jobs > finding_traits(b)->danger_to_jobs;
	return finding_weight(a) > finding_weight(b);
}

/* Fills in what comes from all findings, closed ones too: the times, the number open, the worst,
 * the rebuild and the culprit. */
static void take_history(struct incident_view *view)
{
	bool several_culprits = false;

	FOR_EACH_POINTER (const struct finding, finding, view->findings) {
		const struct root_cause root = root_cause_of(finding);
		if (!view->worst || is_worse(finding, view->worst))
			view->worst = finding;
		view->open += finding->open;
		view->first_seen = MIN(view->first_seen, finding->first_seen);
		view->closed_at = MAX(view->closed_at, finding->closed_at);
		if (!view->rebuild && !root.job)
			view->rebuild = root.time;
		if (!view->culprit)
			view->culprit = finding->culprit;
		several_culprits |= finding->culprit && finding->culprit != view->culprit;
	}
	if (several_culprits)
		view->culprit = 0;
	if (view->open)
		view->closed_at = 0;
}

struct incident_view incident_view_of(const struct findings *findings, uint64_t incident)
{
	return incident_view_of_some(findings_of_incident(findings, incident));
}

struct incident_view incident_view_of_some(GPtrArray *findings)
{
	g_assert(findings->len);
	g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
	struct incident_view view = {.id = ((const struct finding *)findings->pdata[0])->incident,
				     .findings = findings,
				     .first_seen = INT64_MAX,
				     .nodes = g_ptr_array_new()};

	take_history(&view);
	FOR_EACH_POINTER (const struct finding, finding, view.findings) {
		if (view.open && !finding->open)
			continue;
		if (!view.leading || finding_weight(finding) > finding_weight(view.leading))
			view.leading = finding;
		view.severity = MAX(view.severity, finding_severity(finding));
		if (finding->node && g_hash_table_add(named, finding->node))
			g_ptr_array_add(view.nodes, finding->node);
	}
	return view;
}

void incident_view_clear(struct incident_view *view)
{
	g_ptr_array_unref(view->findings);
	g_ptr_array_unref(view->nodes);
}

GArray *incident_ids_of(const GPtrArray *findings)
{
	g_autoptr(GHashTable) listed = g_hash_table_new(g_int64_hash, g_int64_equal);
	GArray *ids = g_array_new(FALSE, FALSE, sizeof(uint64_t));

	FOR_EACH_POINTER (struct finding, finding, findings)
		if (g_hash_table_add(listed, &finding->incident))
			g_array_append_val(ids, finding->incident);
	return ids;
}
