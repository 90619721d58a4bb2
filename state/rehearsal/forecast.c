#include "state/rehearsal/forecast.h"

#include <string.h>

#include "state/hazards/hazard.h"
#include "state/ledger/nodes/rebuilds.h"
#include "state/observation/usage_reading.h"

const char *const gap_kind_names[] = {
	[GAP_EDITS] = "edits",           [GAP_KEYS] = "keys",
	[GAP_SECRETS] = "secrets",       [GAP_SLURMD] = "slurmd",
	[GAP_DELAYED] = "delayed",       [GAP_SCRIPTS] = "scripts",
	[GAP_NODES] = "nodes",           [GAP_STAND_INS] = "stand_ins",
	[GAP_COUNTERS] = "counters",     [GAP_JOBS] = "jobs",
	[GAP_PENDING] = "pending",       [GAP_RECONFIGURE] = "reconfigure",
	[GAP_CONTROLLER] = "controller", [GAP_COMMAND] = "command",
};

const char *const change_scope_names[] = {"setting", "partition", "node", "reservation"};

static void change_free(void *data)
{
	g_ptr_array_unref(((struct change *)data)->names);
	g_free(data);
}

static void gap_free(void *data)
{
	struct gap *gap = data;

	g_ptr_array_unref(gap->names);
	g_array_unref(gap->jobs);
	g_free(gap);
}

struct forecast *forecast_create(uint32_t asked)
{
	struct forecast *forecast = g_new0(struct forecast, 1);

	forecast->hazards = g_ptr_array_new_with_free_func(finding_free);
	forecast->cured = g_ptr_array_new_with_free_func(finding_free);
	forecast->gaps = g_ptr_array_new_with_free_func(gap_free);
	forecast->notes = g_ptr_array_new_with_free_func(g_free);
	forecast->asked = forecast->triggers = asked;
	forecast->changes = g_ptr_array_new_with_free_func(change_free);
	forecast->change_index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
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
	g_ptr_array_unref(forecast->changes);
	g_hash_table_unref(forecast->change_index);
	g_free(forecast->loaded_folder);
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
	hazard->hazard.triggers = forecast->triggers;
	g_ptr_array_add(forecast->hazards, hazard);
	return hazard;
}

void forecast_give_up(struct forecast *forecast, const char *obstacle, const char *remedy)
{
	forecast->basis = BASIS_UNREHEARSED;
	finding_set_text(&forecast->obstacle, g_strdup(obstacle));
	finding_set_text(&forecast->remedy, g_strdup(remedy));
}

/* A command that rebuilds nothing has no triggers, and nor have its own hazards and changes. */
static bool is_relevant(const struct forecast *forecast, uint32_t triggers)
{
	return !triggers || (triggers & forecast->asked);
}

void forecast_keep_relevant(struct forecast *forecast)
{
	for (guint i = forecast->hazards->len; i-- > 0;) {
		const struct hazard_part *hazard =
			&((const struct finding *)forecast->hazards->pdata[i])->hazard;
		/* Files that slurmctld cannot start on are a trap, however they are loaded now. */
		if (is_relevant(forecast, hazard->triggers) ||
		    hazard->effect == EFFECT_STOPS_CONTROLLER)
			continue;
		forecast->rehearsed &= ~hazard->triggers; /* so that nobody calls that safe */
		g_ptr_array_remove_index(forecast->hazards, i);
	}
	g_hash_table_remove_all(forecast->change_index);
	for (guint i = forecast->changes->len; i-- > 0;)
		if (!is_relevant(forecast,
				 ((const struct change *)forecast->changes->pdata[i])->triggers))
			g_ptr_array_remove_index(forecast->changes, i);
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

void forecast_add_change(struct forecast *forecast, enum change_scope scope, const char *name,
			 const char *key, const char *before, const char *after)
{
	const struct change fresh = {
		scope, g_intern_string(key), g_intern_string(before), g_intern_string(after), NULL,
		0};
	g_autofree char *identity = g_strdup_printf(
		"%d %s %p %p", scope, key, (const void *)fresh.before, (const void *)fresh.after);
	struct change *change = g_hash_table_lookup(forecast->change_index, identity);

	if (!change) {
		change = g_memdup(&fresh, sizeof fresh);
		change->names = g_ptr_array_new();
		g_ptr_array_add(forecast->changes, change);
		g_hash_table_insert(forecast->change_index, g_steal_pointer(&identity), change);
	}
	change->triggers |= forecast->triggers;
	if (name)
		g_ptr_array_add(change->names, (void *)g_intern_string(name));
}

void forecast_add_note(struct forecast *forecast, char *sentence)
{
	if (g_ptr_array_find_with_equal_func(forecast->notes, sentence, g_str_equal, NULL))
		g_free(sentence);
	else
		g_ptr_array_add(forecast->notes, sentence);
}

void forecast_add_edited_key(struct forecast *forecast, const char *key)
{
	if (!forecast_edits_key(forecast, key))
		g_ptr_array_add(forecast->edited_keys, (void *)g_intern_string(key));
}

bool forecast_edits_key(const struct forecast *forecast, const char *key)
{
	FOR_EACH_POINTER (const char, edited, forecast->edited_keys)
		if (g_ascii_strcasecmp(edited, key) == 0)
			return true;
	return false;
}

void forecast_take_drift(struct forecast *forecast, const struct finding *drift, bool cured)
{
	const struct counter_key key = finding_counter_key(drift);

	if (!cured) {
		forecast_add_note(forecast,
				  g_strdup_printf("the %s of %s on %s %s would not be corrected",
						  finding_traits(drift)->name, key.resource,
						  key.scope, key.subject));
		return;
	}
	FOR_EACH_POINTER (const struct finding, told, forecast->cured)
		if (g_strcmp0(told->detail, drift->detail) == 0)
			return;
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

/* The names are interned, so equal ones have one address. */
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
	order = order ? order : compare_texts(left->resource, right->resource);
	return order ? order : compare_texts(left->detail, right->detail);
}

/* The hazards are sorted, so the same one from two rehearsals stands side by side. */
static void join_repeated_hazards(GPtrArray *hazards)
{
	for (guint i = hazards->len; i-- > 1;) {
		struct finding *earlier = hazards->pdata[i - 1];
		const struct finding *later = hazards->pdata[i];
		if (compare_hazards(&earlier, &later) != 0 ||
		    !job_ids_equal(earlier->jobs, later->jobs))
			continue;
		earlier->hazard.triggers |= later->hazard.triggers;
		g_ptr_array_remove_index(hazards, i);
	}
}

static int compare_changes(const void *a, const void *b)
{
	const struct change *left = *(const struct change *const *)a;
	const struct change *right = *(const struct change *const *)b;
	int order = (int)left->scope - (int)right->scope;

	if (!order && left->names->len)
		order = compare_texts(left->names->pdata[0], right->names->pdata[0]);
	return order ? order : compare_texts(left->key, right->key);
}

static int compare_gaps(const void *a, const void *b)
{
	return (int)(*(const struct gap *const *)a)->kind -
	       (int)(*(const struct gap *const *)b)->kind;
}

void forecast_finish(struct forecast *forecast, int64_t now)
{
	g_ptr_array_sort(forecast->hazards, compare_hazards);
	join_repeated_hazards(forecast->hazards);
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
	FOR_EACH_POINTER (struct change, change, forecast->changes)
		sort_without_repeats(change->names);
	g_ptr_array_sort(forecast->changes, compare_changes);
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
	return forecast_find_gap(forecast, GAP_EDITS) || forecast_find_gap(forecast, GAP_KEYS) ||
	       forecast_find_gap(forecast, GAP_STAND_INS) ||
	       forecast_find_gap(forecast, GAP_COMMAND);
}

void forecast_no_start(struct forecast *forecast, const char *reason)
{
	forecast_add_hazard(forecast, EFFECT_STOPS_CONTROLLER, NULL, NULL,
			    "slurmctld would not start: %s", reason);
}

enum outcome forecast_outcome(const struct forecast *forecast)
{
	if (forecast_has_effect(forecast, EFFECT_ENDS_JOBS) ||
	    forecast_has_effect(forecast, EFFECT_STOPS_CONTROLLER))
		return OUTCOME_CRITICAL;
	if (forecast_has_unrehearsed_edit(forecast) && !forecast->catalogue_was_chosen)
		return OUTCOME_UNKNOWN;
	return forecast->hazards->len ? OUTCOME_WARNING : OUTCOME_OK;
}

const char *forecast_objection(const struct forecast *forecast)
{
	if (forecast_has_effect(forecast, EFFECT_STOPS_CONTROLLER))
		return "the controller would not start, or would die";
	if (forecast_has_effect(forecast, EFFECT_ENDS_JOBS))
		return "a job would end";
	if (forecast_has_effect(forecast, EFFECT_REFUSED))
		return "Slurm would reject the command with an error";
	/* No drain shields a licence. */
	FOR_EACH_POINTER (const struct finding, hazard, forecast->hazards)
		if (g_strcmp0(hazard->resource, RESOURCE_LICENSE) == 0 && !hazard_passes(hazard))
			return "a licence would be miscounted";
	return forecast_has_unrehearsed_edit(forecast) ? "the change could not be tried" : NULL;
}

static bool is_same_harm(const struct finding *a, const struct finding *b)
{
	return a->hazard.effect == b->hazard.effect && g_strcmp0(a->node, b->node) == 0 &&
	       g_strcmp0(a->resource, b->resource) == 0;
}

/* Whether the agreed forecast has the same harm, to that job unless `job` is 0. */
static bool warns_of(const struct forecast *agreed, const struct finding *hazard, uint32_t job)
{
	FOR_EACH_POINTER (const struct finding, known, agreed->hazards)
		if (is_same_harm(known, hazard) && (!job || job_ids_have(known->jobs, job)))
			return true;
	return false;
}

/* Which jobs set off a miscount changes by the second on a busy cluster, and the drain is the same
 * for any. Which jobs are hurt is what the admin has agreed to. */
bool forecast_covers(const struct forecast *agreed, const struct finding *hazard)
{
	const enum hazard_effect effect = hazard->hazard.effect;

	if (effect == EFFECT_ENDS_JOBS || effect == EFFECT_HURTS_JOBS)
		FOR_EACH_JOB_ID (job, hazard->jobs)
			if (!warns_of(agreed, hazard, job))
				return false;
	return warns_of(agreed, hazard, 0);
}
