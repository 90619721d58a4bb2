/* Helpers for the defects of licences, associations and QOS. Their recognise() says how well the
 * defect explains one wrong counter through one job; see enum match in defect.h.
 *
 * - `drift` is what went wrong between two reads, `from` and `until`. Its `step` is the change of
 *   the error: above 0 Slurm counts too much (a leak), below 0 too little.
 * - `suspect` is the job, or NULL to ask whether the defect struck without one. `charged` is what
 *   it should add to the counter now; `released` and `acquired` are how far that fell and rose
 *   between the reads. `submitted`, `started`, `ended`, `requeued` and `resized` tell what it did
 *   between them. `belongs` is false if nothing that was seen links it to the counter's QOS.
 * - `suspect->charges` is the job's history, newest first. An `inferred` charge is one that no read
 *   showed, but that the job must have passed through.
 *
 * The counter "jobs" counts running jobs, "submitted" waiting ones too, and "accruing" the waiting
 * jobs that gain age priority. Run minutes are a job's TRES times its remaining time limit. */
#pragma once

#include "state/defects/defect.h"

static inline bool usage_leaks(const struct usage_case *drift, const char *resource)
{
	return drift->step > 0 && g_str_equal(drift->resource, resource);
}

static inline bool usage_falls_short(const struct usage_case *drift, const char *resource)
{
	return drift->step < 0 && g_str_equal(drift->resource, resource);
}

static inline bool usage_leaks_run_minutes(const struct usage_case *drift)
{
	return drift->step > 0 && usage_run_minutes_of(drift->resource);
}

static inline bool usage_is_of_license(const struct usage_case *drift)
{
	return drift->subject->reading.kind == USAGE_LICENSE;
}

static inline bool usage_is_of_association(const struct usage_case *drift)
{
	return drift->subject->reading.kind == USAGE_ASSOCIATION;
}

static inline bool usage_is_of_a_partitions_qos(const struct usage_case *drift)
{
	const GPtrArray *all = usage_subjects_qos_of_all_partitions(drift->books->subjects);

	return usage_qos_of(drift) && g_ptr_array_find((GPtrArray *)all, usage_qos_of(drift), NULL);
}

/* Whether an earlier read accounted for the counter. If not, as in `sledger check`, only the jobs'
 * last records are known, and what seems to have happened between the reads can be of any age. */
static inline bool usage_was_watched(const struct usage_case *drift)
{
	return drift->from.number != 0;
}

/* Whether the job was charged to the counter, now or between the reads. */
static inline bool suspect_had_a_part(const struct usage_suspect *suspect)
{
	return suspect->charged || suspect->released;
}

static inline bool suspect_has_run(const struct usage_suspect *suspect)
{
	const struct charge *charge = suspect->charges;

	while (charge && !job_phase_holds(charge->phase))
		charge = charge->earlier;
	return charge != NULL;
}

/* Whether Slurm requeues it unasked, as for a scrontab entry or for RequeueExit. */
static inline bool suspect_requeues_itself(const struct usage_suspect *suspect)
{
	return suspect->record && suspect->record->profile.requeues_itself;
}

static inline bool suspect_ended_as(const struct usage_suspect *suspect, const char *state)
{
	return suspect->record && g_strcmp0(suspect->record->profile.state, state) == 0;
}

/* Whether it is the first component of a heterogeneous job that was submitted between the reads.
 * That component is blamed for the whole job. */
static inline bool suspect_leads_a_new_hetjob(const struct usage_suspect *suspect)
{
	return suspect && suspect->submitted && suspect->record &&
	       suspect->record->profile.het_job == suspect->id;
}

/* Whether it gave all its nodes to another job, which leaves it ended, resized and with no CPU. */
static inline bool suspect_was_absorbed(const struct usage_suspect *suspect)
{
	const struct job_record *record = suspect->record;

	return record && job_phase_is_over(record->phase) && record->resize_time &&
	       !amounts_find(record->profile.allocated, g_intern_static_string("cpu"));
}

/* Whether the charge begins with the requeue of a job that was seen to have ended. */
static inline bool charge_follows_an_end(const struct charge *charge)
{
	const struct charge *before = charge->earlier;

	return before && !before->inferred && job_phase_is_over(before->phase) &&
	       before->restarts != charge->restarts;
}

/* The job's newest charge that began between the reads and passes `suits`, or NULL. */
static inline const struct charge *suspect_changed(const struct usage_case *drift,
						   const struct usage_suspect *suspect,
						   bool (*suits)(const struct charge *charge))
{
	for (const struct charge *charge = suspect->charges;
	     charge && charge->opened_read > drift->from.number; charge = charge->earlier)
		if (suits(charge))
			return charge;
	return NULL;
}
