#include "state/accounting/slurm_kills.h"

enum acct_reason slurm_kill_reason(const struct acct_settings *settings)
{
	return settings->uses_pss || settings->gatherer == GATHER_CGROUP ? REASON_SLURM_KILL
									 : REASON_SLURM_KILL_BY_SUM;
}

/* Whether OverMemoryKill may have ended the step. That leaves it CANCELLED or OUT_OF_MEMORY, so any
 * other known state rules it out. The extern step is never taken for its victim. */
static bool may_have_been_killed(const struct acct_row *step)
{
	return step->step != STEP_EXTERN &&
	       (step->state == ROW_OUT_OF_MEMORY || !step->state_name ||
		g_ascii_strncasecmp(step->state_name, "CANCEL", 6) == 0);
}

/* What slurmd's log says about Slurm's own kills in this run of the job. */
struct logged_kills {
	const struct slurmd_note *own; /* the kill of this step; NULL if none is logged */
	bool of_other_step;
	bool heard; /* this step logged a kill, but not whose */
};

static struct logged_kills look_in_notes(const GArray *notes, const struct acct_row *step)
{
	struct logged_kills logged = {0};

	for (guint i = 0; notes && i < notes->len && !logged.own; i++) {
		const struct slurmd_note *note = &g_array_index(notes, struct slurmd_note, i);
		if (!slurmd_note_fits(note, step))
			continue;
		logged.heard |= note->kind == NOTE_SLURM_KILL_HEARD && note->step == step->step;
		if (note->kind != NOTE_SLURM_KILL && note->kind != NOTE_SLURM_KILL_VIRTUAL)
			continue;
		/* A kill of the whole job counts for each step whose state is known and fits it. */
		const bool of_all =
			note->step == STEP_OF_JOB && step->state_name &&
			(step->state == ROW_OUT_OF_MEMORY || may_have_been_killed(step));
		if (note->step == step->step || of_all)
			logged.own = note;
		else
			logged.of_other_step = true;
	}
	return logged;
}

/* The sum by which Slurm killed is false if it is more than the cgroup or the node can hold. */
static struct acct_verdict verdict_on_note(const struct slurmd_note *note,
					   const struct acct_settings *settings,
					   int64_t charge_limit)
{
	struct acct_verdict verdict = {.reason = slurm_kill_reason(settings),
				       .bound = note->limit_bytes,
				       .sum_bytes = note->sum_bytes,
				       .kill_time = note->time,
				       .victim = note->step};
	const int64_t possible = charge_limit > 0 ? charge_limit : note->node_bytes;

	if (note->kind == NOTE_SLURM_KILL_VIRTUAL) {
		verdict.reason = REASON_SLURM_KILL_VIRTUAL;
	} else if (possible > 0 && memory_exceeds(note->sum_bytes, possible)) {
		verdict.reason = REASON_SLURM_KILL_FALSE_SUM;
		verdict.possible_bytes = possible;
	}
	return verdict;
}

bool slurm_kill_find(const struct acct_evidence *evidence, const struct acct_settings *settings,
		     const struct acct_row *step, int64_t granted, int64_t charge_limit,
		     struct acct_verdict *verdict)
{
	const struct logged_kills logged = look_in_notes(acct_evidence_notes(evidence, step), step);

	if (logged.own) {
		*verdict = verdict_on_note(logged.own, settings, charge_limit);
		/* The state does not fit a kill, so the line may be of a run before a requeue,
		 * unless times tie it to this one. With INT32_MAX as slack, the call only asks
		 * whether the times are known; look_in_notes() has already compared them. */
		if (step->state_name && !may_have_been_killed(step) &&
		    !acct_row_spans(step, logged.own->time, INT32_MAX))
			verdict->assumption = ASSUMES_SAME_RUN;
		return true;
	}
	/* No line names this step as killed. Assume a kill if MaxRSS is over the limit under
	 * OverMemoryKill, or if the step logged a kill and no other step is named as the victim. */
	const bool over = granted > 0 && step->max_rss_bytes > granted &&
			  acct_settings_kill_over_memory(settings) == SWITCH_ON;
	const bool heard_of_own_kill = logged.heard && !logged.of_other_step;
	if ((!over && !heard_of_own_kill) || !may_have_been_killed(step))
		return false;
	*verdict = (struct acct_verdict){.reason = slurm_kill_reason(settings),
					 .assumption = ASSUMES_SLURM_KILL,
					 .bound = over ? granted : 0,
					 .sum_bytes = over ? step->max_rss_bytes : 0};
	return true;
}
