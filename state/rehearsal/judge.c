#include "state/rehearsal/judge.h"

#include "state/rehearsal/counters.h"
#include "state/rehearsal/job_changes.h"
#include "state/rehearsal/usage_counters.h"

static void note_lost_reservations(const struct rehearsed *rehearsed, struct forecast *forecast)
{
	GHashTableIter each;
	void *name = NULL;

	for (g_hash_table_iter_init(&each, rehearsed->live_inventory->reservations);
	     g_hash_table_iter_next(&each, &name, NULL);)
		if (!g_hash_table_contains(rehearsed->copy_inventory->reservations, name))
			g_ptr_array_add(
				forecast->notes,
				g_strdup_printf("reservation %s would be dropped, unless it is "
						"only too new to have been saved",
						(const char *)name));
}

typedef void rehearsal_judge(const struct rehearsed *rehearsed, struct forecast *forecast);

void judge_rehearsal(const struct rehearsed *rehearsed, struct forecast *forecast)
{
	/* Another scope of counters is one more entry. */
	static rehearsal_judge *const judges[] = {job_changes_judge, counters_judge_nodes,
						  usage_counters_judge, note_lost_reservations};

	for (size_t i = 0; i < G_N_ELEMENTS(judges); i++)
		judges[i](rehearsed, forecast);
}
