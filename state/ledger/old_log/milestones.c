#include "state/ledger/old_log/milestones.h"

static void milestone_clear(void *data)
{
	g_free(((struct milestone *)data)->word);
}

GArray *milestones_create(void)
{
	GArray *milestones = g_array_new(FALSE, FALSE, sizeof(struct milestone));

	g_array_set_clear_func(milestones, milestone_clear);
	return milestones;
}

struct milestone *milestones_add(GArray *milestones, guint limit, struct log_place place,
				 enum happening happening, uint32_t job)
{
	if (milestones->len == limit)
		g_array_remove_range(milestones, 1, limit / 2);
	/* g_array_append_val() would stall on reading what has only just been written. */
	g_array_set_size(milestones, milestones->len + 1);
	struct milestone *added = &g_array_index(milestones, struct milestone, milestones->len - 1);

	*added = (struct milestone){
		.place = {place.time_ms, place.order}, .happening = happening, .job = job};
	return added;
}

static int compare_milestones(const void *a, const void *b)
{
	return log_place_compare(((const struct milestone *)a)->place,
				 ((const struct milestone *)b)->place);
}

void milestones_sort(GArray *milestones)
{
	g_array_sort(milestones, compare_milestones);
}

const struct milestone *milestone_at(const GArray *milestones, guint i)
{
	return i < milestones->len ? &g_array_index(milestones, struct milestone, i) : NULL;
}

guint milestones_before(const GArray *milestones, struct log_place place)
{
	guint low = 0;
	guint high = milestones->len;

	while (low < high) {
		const guint middle = (low + high) / 2;
		if (log_place_before(g_array_index(milestones, struct milestone, middle).place,
				     place))
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct milestone *milestone_last_before(const GArray *milestones, struct log_place place)
{
	return milestone_at(milestones, milestones_before(milestones, place) - 1);
}
