#include "state/diagnosis/origins.h"

struct origin {
	const char *resource;
	struct finding *diagnosed; /* only its diagnosis and timeline are set */
};

static void origin_clear(void *origin)
{
	finding_destroy(((struct origin *)origin)->diagnosed);
}

void origins_clear(struct origins *origins)
{
	g_clear_pointer(&origins->list, g_array_unref);
}

static struct origin *find(const struct origins *origins, const char *resource)
{
	for (guint i = 0; origins->list && i < origins->list->len; i++)
		if (g_array_index(origins->list, struct origin, i).resource == resource)
			return &g_array_index(origins->list, struct origin, i);
	return NULL;
}

void origins_forget(struct origins *origins, const char *resource)
{
	const struct origin *origin = find(origins, resource);

	if (origin)
		g_array_remove_index(origins->list,
				     (guint)(origin - (struct origin *)origins->list->data));
}

static void copy_diagnosis(const struct finding *from, struct finding *into)
{
	into->cause = from->cause;
	into->culprit = from->culprit;
	finding_set_text(&into->defect, g_strdup(from->defect));
	g_array_append_vals(into->faults, from->faults->data, from->faults->len);
	FOR_EACH_JOB_ID (job, from->candidates)
		job_ids_add(into->candidates, job);
	FOR_EACH_STRUCT (const struct timeline_entry, timeline_entry, from->timeline) {
		struct timeline_entry entry = *timeline_entry;
		entry.text = g_strdup(entry.text);
		finding_add_to_timeline(into, entry);
	}
}

void origins_note(struct origins *origins, const struct finding *finding)
{
	const struct origin origin = {g_intern_string(finding->resource),
				      finding_create(finding->kind, NULL, NULL, NULL)};

	origins_forget(origins, origin.resource);
	if (!origins->list) {
		origins->list = g_array_new(FALSE, FALSE, sizeof origin);
		g_array_set_clear_func(origins->list, origin_clear);
	}
	copy_diagnosis(finding, origin.diagnosed);
	g_array_append_val(origins->list, origin);
}

const GArray *origins_faults(const struct origins *origins, const char *resource)
{
	const struct origin *origin = find(origins, resource);

	return origin && origin->diagnosed->faults->len ? origin->diagnosed->faults : NULL;
}

bool origins_pass_on(const struct origins *origins, const char *resource, struct finding *finding)
{
	if (finding->faults->len || !origins_faults(origins, resource))
		return false;
	copy_diagnosis(find(origins, resource)->diagnosed, finding);
	return true;
}
