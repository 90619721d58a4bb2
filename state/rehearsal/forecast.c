#include "state/rehearsal/forecast.h"

#include <string.h>

#include "state/ledger/nodes/rebuilds.h"

const char *const gap_kind_names[] = {
	[GAP_EDITS] = "edits",
	[GAP_KEYS] = "keys",
	[GAP_SECRETS] = "secrets",
	[GAP_SLURMD] = "slurmd",
	[GAP_DELAYED] = "delayed",
	[GAP_SCRIPTS] = "scripts",
	[GAP_NODES] = "nodes",
	[GAP_COUNTERS] = "counters",
	[GAP_JOBS] = "jobs",
	[GAP_PENDING] = "pending",
	[GAP_RECONFIGURE] = "reconfigure",
	[GAP_CONTROLLER] = "controller",
};

static void gap_free(void *data)
{
	struct gap *gap = data;

	g_ptr_array_unref(gap->names);
	g_array_unref(gap->jobs);
	g_free(gap);
}

struct forecast *forecast_create(void)
{
	struct forecast *forecast = g_new0(struct forecast, 1);

	forecast->hazards = g_ptr_array_new_with_free_func(finding_free);
	forecast->cured = g_ptr_array_new_with_free_func(finding_free);
	forecast->gaps = g_ptr_array_new_with_free_func(gap_free);
	forecast->notes = g_ptr_array_new_with_free_func(g_free);
	forecast->edited_files = g_ptr_array_new();
	forecast->edited_keys = g_ptr_array_new();
	return forecast;
}

void forecast_destroy(struct forecast *forecast)
{
	if (!forecast)
		return;
	g_free(forecast->obstacle);
	g_free(forecast->remedy);
	g_free(forecast->slurmctld);
	g_free(forecast->version);
	g_ptr_array_unref(forecast->hazards);
	g_ptr_array_unref(forecast->cured);
	g_ptr_array_unref(forecast->gaps);
	g_ptr_array_unref(forecast->notes);
	g_ptr_array_unref(forecast->edited_files);
	g_ptr_array_unref(forecast->edited_keys);
	g_free(forecast->fingerprint);
	g_free(forecast);
}

struct finding *forecast_add_hazard(struct forecast *forecast, enum hazard_effect effect,
				    const char *node, const char *resource, const char *format, ...)
{
	struct finding *hazard =
		finding_create(FINDING_HAZARD, node, resource, hazard_effect_names[effect]);
	va_list arguments;

	va_start(arguments, format);
	hazard->detail = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	hazard->hazard.effect = effect;
	hazard->hazard.triggers = REBUILD_BIT(REBUILD_RESTART) | REBUILD_BIT(REBUILD_RECONFIGURE);
	g_ptr_array_add(forecast->hazards, hazard);
	return hazard;
}

struct gap *forecast_gap(struct forecast *forecast, enum gap_kind kind, const char *why)
{
	why = g_intern_string(why);
	FOR_EACH_POINTER (struct gap, gap, forecast->gaps)
		if (gap->kind == kind && gap->why == why)
			return gap;
	struct gap *gap = g_new(struct gap, 1);

	*gap = (struct gap){kind, g_ptr_array_new(), job_ids_create(), why};
	g_ptr_array_add(forecast->gaps, gap);
	return gap;
}

void gap_add_name(struct gap *gap, const char *name)
{
	g_ptr_array_add(gap->names, (void *)g_intern_string(name));
}

void forecast_leave_to_slurmd(struct forecast *forecast, const char *key_or_file)
{
	gap_add_name(forecast_gap(forecast, GAP_SLURMD,
				  "they were edited and act on the nodes, where a mistake can stop "
				  "slurmd, drain the node or fail new jobs"),
		     key_or_file);
}

void forecast_add_edited_key(struct forecast *forecast, const char *key)
{
	if (!forecast_edits_key(forecast, key))
		g_ptr_array_add(forecast->edited_keys, (void *)g_intern_string(key));
}

bool forecast_edits_key(const struct forecast *forecast, const char *key)
{
	for (guint i = 0; i < forecast->edited_keys->len; i++)
		if (g_ascii_strcasecmp(forecast->edited_keys->pdata[i], key) == 0)
			return true;
	return false;
}

void forecast_take_drift(struct forecast *forecast, const struct finding *drift, bool cured)
{
	const struct counter_key key = finding_counter_key(drift);

	if (!cured) {
		g_ptr_array_add(forecast->notes,
				g_strdup_printf("the %s of %s on %s %s would not be cured",
						finding_traits(drift)->name, key.resource,
						key.scope, key.subject));
		return;
	}
	struct finding *kept = finding_create_for_counter(drift->kind, key);

	kept->id = forecast->cured->len + 1;
	kept->open = true;
	kept->first_seen = drift->first_seen;
	kept->last_seen = drift->last_seen;
	kept->detail = g_strdup(drift->detail);
	finding_copy_amounts(kept, drift);
	g_array_append_vals(kept->jobs, drift->jobs->data, drift->jobs->len);
	g_ptr_array_add(forecast->cured, kept);
}

static int compare_texts(const char *a, const char *b)
{
	return strverscmp(a ? a : "", b ? b : "");
}

static int compare_names(const void *a, const void *b)
{
	return compare_texts(*(const char *const *)a, *(const char *const *)b);
}

static void sort_without_repeats(GPtrArray *names)
{
	guint kept = 0;

	g_ptr_array_sort(names, compare_names);
	for (guint i = 0; i < names->len; i++)
		if (!kept || names->pdata[kept - 1] != names->pdata[i])
			names->pdata[kept++] = names->pdata[i];
	g_ptr_array_set_size(names, (gint)kept);
}

static int compare_hazards(const void *a, const void *b)
{
	static const int gravity[HAZARD_EFFECTS] = {
		[EFFECT_STOPS_CONTROLLER] = 3, [EFFECT_ENDS_JOBS] = 2, [EFFECT_HURTS_JOBS] = 1};
	const struct finding *left = *(const struct finding *const *)a;
	const struct finding *right = *(const struct finding *const *)b;
	int order = gravity[right->hazard.effect] - gravity[left->hazard.effect];

	order = order ? order : compare_texts(left->node, right->node);
	order = order ? order : compare_texts(left->subject, right->subject);
	return order ? order : compare_texts(left->resource, right->resource);
}

static int compare_gaps(const void *a, const void *b)
{
	return (int)(*(const struct gap *const *)a)->kind -
	       (int)(*(const struct gap *const *)b)->kind;
}

void forecast_finish(struct forecast *forecast, int64_t now)
{
	g_ptr_array_sort(forecast->hazards, compare_hazards);
	for (guint i = 0; i < forecast->hazards->len; i++) {
		struct finding *hazard = forecast->hazards->pdata[i];
		hazard->id = i + 1;
		hazard->open = true;
		hazard->first_seen = hazard->last_seen = now;
	}
	g_ptr_array_sort(forecast->gaps, compare_gaps);
	FOR_EACH_POINTER (struct gap, gap, forecast->gaps)
		sort_without_repeats(gap->names);
	sort_without_repeats(forecast->edited_keys);
}

bool forecast_has_effect(const struct forecast *forecast, enum hazard_effect effect)
{
	FOR_EACH_POINTER (const struct finding, finding, forecast->hazards)
		if (finding->hazard.effect == effect)
			return true;
	return false;
}

const struct gap *forecast_find_gap(const struct forecast *forecast, enum gap_kind kind)
{
	FOR_EACH_POINTER (const struct gap, gap, forecast->gaps)
		if (gap->kind == kind)
			return gap;
	return NULL;
}

bool forecast_has_unrehearsed_edit(const struct forecast *forecast)
{
	return forecast_find_gap(forecast, GAP_EDITS) || forecast_find_gap(forecast, GAP_KEYS);
}

void forecast_no_start(struct forecast *forecast, const char *reason)
{
	forecast_add_hazard(forecast, EFFECT_STOPS_CONTROLLER, NULL, NULL,
			    "slurmctld would not start: %s", reason);
}
