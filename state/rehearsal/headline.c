#include "state/rehearsal/headline.h"

#include "state/rehearsal/trials.h"

static guint count_ended_jobs(const struct forecast *forecast)
{
	g_autoptr(GHashTable) jobs = g_hash_table_new(NULL, NULL);

	FOR_EACH_POINTER (const struct finding, hazard, forecast->hazards)
		if (hazard->hazard.effect == EFFECT_ENDS_JOBS)
			FOR_EACH_JOB_ID (job, hazard->jobs)
				g_hash_table_add(jobs, GUINT_TO_POINTER(job));
	return g_hash_table_size(jobs);
}

/* What the admin should not do. If only one of a reconfigure and a restart is harmful, the other is
 * called safe, but only if a copy of the controller has been through it with every edit. */
static const char *advice(const struct forecast *forecast)
{
	uint32_t harmful = 0;

	FOR_EACH_POINTER (const struct finding, hazard, forecast->hazards)
		harmful |= hazard->hazard.triggers;
	const uint32_t safe =
		forecast_has_unrehearsed_edit(forecast) ? 0 : forecast->rehearsed & ~harmful;

	if (!(forecast->asked & RECONFIGURE_OR_RESTART))
		return "do not run that command now";
	if (rebuild_kinds_have(safe, REBUILD_RESTART))
		return "do not reconfigure; a restart is safe";
	/* Files that slurmctld cannot start on are a trap, even if it can be reconfigured with
	 * them. */
	if (rebuild_kinds_have(safe, REBUILD_RECONFIGURE) &&
	    !forecast_has_effect(forecast, EFFECT_STOPS_CONTROLLER))
		return "do not restart; a reconfigure is safe";
	if (!rebuild_kinds_have(forecast->asked, REBUILD_RESTART))
		return "do not reconfigure now";
	return rebuild_kinds_have(forecast->asked, REBUILD_RECONFIGURE)
		       ? "do not reconfigure or restart now"
		       : "do not restart now";
}

/* The headline without hazards. It claims no more than was checked. */
static char *word_all_clear(const struct forecast *forecast)
{
	if (forecast->basis != BASIS_REHEARSAL)
		return g_strconcat("OK: no known Slurm bug would make a counter wrong in a "
				   "reconfigure or restart now",
				   forecast_find_gap(forecast, GAP_EDITS)
					   ? "; the edits were not checked"
					   : NULL,
				   NULL);
	return g_strconcat("OK: in a rehearsal no job was hurt, no node went out of service and no "
			   "counter went wrong",
			   forecast->gaps->len ? "; some things were not checked" : NULL, NULL);
}

char *forecast_headline(const struct forecast *forecast)
{
	const guint count = forecast->hazards->len;
	const guint ended = count_ended_jobs(forecast);

	if (forecast_has_effect(forecast, EFFECT_STOPS_CONTROLLER))
		return g_strconcat("CRITICAL: slurmctld would not start, or would die; ",
				   advice(forecast), NULL);
	if (ended)
		return g_strdup_printf("CRITICAL: %u job%s would end; %s", ended,
				       ended == 1 ? "" : "s", advice(forecast));
	if (forecast_outcome(forecast) == OUTCOME_UNKNOWN)
		return g_strdup(forecast->basis == BASIS_REHEARSAL
					? "UNKNOWN: a part of the change could not be tried"
					: "UNKNOWN: the change could not be tried");
	return count ? g_strdup_printf("WARNING: %u hazard%s; %s", count, count == 1 ? "" : "s",
				       advice(forecast))
		     : word_all_clear(forecast);
}
