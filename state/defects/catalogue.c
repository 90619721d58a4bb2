#include "state/defects/catalogue.h"

#include "state/base/version.h"

enum {
	OLDEST_AUDITED_VERSION = 201100 /* 20.11; a defect as old as that is in "all" releases */
};

#define DEFECTS(X)                                                                                 \
	X(suspended_job_lost)                                                                      \
	X(release_after_health_check)                                                              \
	X(device_counters_after_restart)                                                           \
	X(step_gres_after_rebuild)                                                                 \
	X(shrunk_shares_leak)                                                                      \
	X(lost_node)                                                                               \
	X(gres_count_lowered)                                                                      \
	X(gres_count_raised)                                                                       \
	X(released_suspended)                                                                      \
	X(untyped_sharing)                                                                         \
	X(typed_sharing_capacity)                                                                  \
	X(type_not_requested)                                                                      \
	X(shared_cores)                                                                            \
	X(resume_onto_busy_cores)                                                                  \
	X(shrink_keeps_cores)                                                                      \
	X(suspended_job_loses_node)                                                                \
	X(entered_twice)                                                                           \
	X(empty_gres_record)                                                                       \
	X(shared_gpu_freed_early)                                                                  \
	X(garbled_expansion)                                                                       \
	X(linear_threads_per_core)                                                                 \
	X(running_job_changes_qos)                                                                 \
	X(qos_deleted_under_job)                                                                   \
	X(partition_qos_changed)                                                                   \
	X(shared_nodes_summed)                                                                     \
	X(absorbed_job_still_counted)                                                              \
	X(hetjob_erases_usage)                                                                     \
	X(hetjob_leaks_run_minutes)                                                                \
	X(failed_reconfigure_zeroes_usage)                                                         \
	X(automatic_requeue_uncounted)                                                             \
	X(federated_job_ends_elsewhere)                                                            \
	X(refused_job_uncounted)                                                                   \
	X(cancelled_while_requeued)                                                                \
	X(finished_job_requeued)                                                                   \
	X(requeued_without_qos)                                                                    \
	X(other_partitions_uncounted)                                                              \
	X(requeued_job_accrues)                                                                    \
	X(accrue_time_reset)                                                                       \
	X(association_deleted_under_job)                                                           \
	X(suspended_time_limit)                                                                    \
	X(usage_factor_not_refunded)                                                               \
	X(completing_licenses_lost)                                                                \
	X(requeued_job_changes_licenses)                                                           \
	X(expansion_leaks_licenses)                                                                \
	X(failed_reconfigure_doubles_licenses)                                                     \
	X(dynamic_node_jobs_doubled)                                                               \
	X(suspended_jobs_doubled)                                                                  \
	X(deferred_launch_lost)                                                                    \
	X(sleeping_node_lost)                                                                      \
	X(shards_on_some_gpus)                                                                     \
	X(reconfigure_with_other_nodes)                                                            \
	X(reconfigure_with_other_gres)

#define DECLARE(name) extern const struct defect defect_##name;
#define LIST(name) &defect_##name,

DEFECTS(DECLARE)

const struct defect *const catalogue[] = {DEFECTS(LIST) NULL};

const struct defect *catalogue_find(const char *name)
{
	const struct defect *const *defect = catalogue;

	while (*defect && g_strcmp0((*defect)->name, name) != 0)
		defect++;
	return *defect;
}

bool catalogue_recurs(const char *name)
{
	const struct defect *defect = name ? catalogue_find(name) : NULL;

	return defect && defect->recurs;
}

bool defect_applies(const struct defect *defect, uint32_t version)
{
	return version >= defect->first_version &&
	       (!defect->fixed_version || version < defect->fixed_version);
}

uint32_t defect_triggers(const struct defect *defect, uint32_t version)
{
	if (defect->trigger == TRIGGER_NEW_PROCESS)
		return rebuild_kinds_that_restart(version);
	if (defect->trigger == TRIGGER_RECOUNT)
		return REBUILD_BIT(REBUILD_RESTART) | REBUILD_BIT(REBUILD_RECONFIGURE);
	if (defect->trigger == TRIGGER_RECONFIGURE)
		return REBUILD_BIT(REBUILD_RECONFIGURE);
	return defect->trigger == TRIGGER_ANY_REBUILD ? ANY_REBUILD : 0;
}

char *defect_releases(const struct defect *defect)
{
	g_autofree char *first = version_text(defect->first_version);
	g_autofree char *fixed = version_text(defect->fixed_version);

	if (!defect->fixed_version)
		return defect->first_version > OLDEST_AUDITED_VERSION
			       ? g_strconcat(first, " and later", NULL)
			       : g_strdup("all");
	return defect->first_version ? g_strconcat("from ", first, ", before ", fixed, NULL)
				     : g_strconcat("before ", fixed, NULL);
}

char *defect_fixed_in(const struct defect *defect)
{
	g_autofree char *text = version_text(defect->fixed_version);

	return defect->fixed_version
		       ? g_strconcat(text, defect->fixed_version % 100 ? "" : ".0", NULL)
		       : NULL;
}

static void harm_clear(void *harm)
{
	g_free(((struct harm *)harm)->detail);
}

GArray *harms_create(void)
{
	GArray *harms = g_array_new(FALSE, FALSE, sizeof(struct harm));

	g_array_set_clear_func(harms, harm_clear);
	return harms;
}

GPtrArray *catalogue_for(uint32_t version)
{
	GPtrArray *defects = g_ptr_array_new();

	for (const struct defect *const *defect = catalogue; *defect; defect++)
		if (defect_applies(*defect, version ? version : UINT32_MAX))
			g_ptr_array_add(defects, (void *)*defect);
	return defects;
}

void catalogue_foresee(const GPtrArray *defects, const struct live_case *live, GArray *harms)
{
	FOR_EACH_POINTER (const struct defect, defect, defects) {
		guint first = harms->len;
		if (defect->foresee)
			defect->foresee(live, harms);
		while (first < harms->len)
			g_array_index(harms, struct harm, first++).defect = defect;
	}
}

struct recognition catalogue_recognise(const GPtrArray *defects, const struct drift_case *drift,
				       const struct holding *holding, bool of_capacity)
{
	struct recognition best = {MATCH_NO, NULL};

	for (guint i = 0; i < defects->len && drift->live->node; i++) {
		const struct defect *defect = defects->pdata[i];
		const enum match match =
			defect->recognise && defect->of_capacity == of_capacity &&
					defect->of_linear == drift->live->facts->linear
				? defect->recognise(drift, holding)
				: MATCH_NO;
		if (match == MATCH_CERTAIN)
			return (struct recognition){match, defect};
		if (match && !best.match)
			best = (struct recognition){match, defect};
	}
	return best;
}

const struct defect *catalogue_match_log(const struct log_case *log, uint32_t version)
{
	for (const struct defect *const *defect = catalogue; version && *defect; defect++)
		if ((*defect)->fits_log && (*defect)->of_steps == log->of_steps &&
		    defect_applies(*defect, version) && (*defect)->fits_log(log))
			return *defect;
	return NULL;
}
