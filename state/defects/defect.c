#include "state/defects/defect.h"

#include "state/base/version.h"

void harms_add(GArray *harms, const char *node, const char *resource, const struct ledger_job *job,
	       bool certain, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	const struct harm harm = {node, resource, job, certain, g_strdup_vprintf(format, arguments),
				  NULL};
	va_end(arguments);
	g_array_append_val(harms, harm);
}

static int compare_job_ids(const void *a, const void *b)
{
	const uint32_t left = (*(const struct holding *const *)a)->job_id;
	const uint32_t right = (*(const struct holding *const *)b)->job_id;

	return (left > right) - (left < right);
}

GPtrArray *live_holders_by_age(const struct live_case *live)
{
	GPtrArray *holders = g_ptr_array_new();

	FOR_EACH_POINTER (struct holding, holding, live->books->holders)
		g_ptr_array_add(holders, holding);
	g_ptr_array_sort(holders, compare_job_ids);
	return holders;
}

const char *live_word_for_restart(const struct live_case *live)
{
	return rebuild_kinds_have(rebuild_kinds_that_restart(version_number(live->facts->version)),
				  REBUILD_RECONFIGURE)
		       ? "reconfigure or restart"
		       : "restart";
}

enum match drift_match_new_process(const struct drift_case *drift, const struct holding *holding)
{
	const int64_t started = drift->live->facts->boot_time;
	const int64_t began = holding->job ? holding->job->record.start_time : holding->began;
	const bool left_before_start = !holding->job && holding->ended_latest < started;
	const bool started_before_window = drift->from.number != 0 && started < drift->from.time;

	if (began > started || left_before_start || started_before_window)
		return MATCH_NO;
	/* Times are whole seconds, so a job that began in the same second may have come later. The
	 * end of a holding that has left is known only within bounds. */
	return holding->job && began < started ? MATCH_CERTAIN : MATCH_POSSIBLE;
}

bool live_met_reconfigure(const struct live_case *live, const struct holding *holding)
{
	FOR_EACH_STRUCT (const struct rebuild, rebuild, live->rebuilds->recent)
		if (rebuild->kind == REBUILD_RECONFIGURE && rebuild->latest >= holding->began &&
		    rebuild->earliest <= holding->ended_latest)
			return true;
	return false;
}
