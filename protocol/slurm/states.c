/* Names the jobs whose state has changed, on releases that can list states cheaply. That serves
 * where there is no log, and where it is silent, as 26.05 is about backfill. */
#include "protocol/slurm/reader.h"

struct survey {
	struct slurm_reader *reader;
	GHashTable *states;
};

static void take_state(void *context, uint32_t id, uint32_t state)
{
	const struct survey *survey = context;
	GHashTable *before = survey->reader->job_states;
	const uint32_t base = state & JOB_STATE_BASE;

	/* Pending jobs are many and hold nothing, so they count as absent. */
	if (base == JOB_PENDING)
		return;
	g_hash_table_insert(survey->states, GUINT_TO_POINTER(id), GUINT_TO_POINTER(base));
	if (!before)
		return;
	if (GPOINTER_TO_UINT(g_hash_table_lookup(before, GUINT_TO_POINTER(id))) != base)
		survey->reader->sink.job_changed(id);
	g_hash_table_remove(before, GUINT_TO_POINTER(id));
}

static void take_absent(void *id, void *base, void *context)
{
	if (GPOINTER_TO_UINT(base) == JOB_RUNNING || GPOINTER_TO_UINT(base) == JOB_SUSPENDED)
		((const struct slurm_reader *)context)->sink.job_changed(GPOINTER_TO_UINT(id));
}

/* A failure loses nothing: the next survey covers both spans. */
void slurm_survey_job_states(struct slurm_reader *reader)
{
	const int64_t began = g_get_monotonic_time();
	g_autoptr(GHashTable) states = g_hash_table_new(NULL, NULL);
	const bool surveyed = release_job_states(take_state, &(struct survey){reader, states});

	slurm_reader_charge(reader, began);
	reader->facts.lists_job_states = surveyed;
	if (!surveyed)
		return;
	if (reader->job_states) {
		g_hash_table_foreach(reader->job_states, take_absent, reader);
		g_hash_table_unref(reader->job_states);
	}
	reader->job_states = g_steal_pointer(&states);
}
