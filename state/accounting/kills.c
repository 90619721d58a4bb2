#include "state/accounting/kills.h"

#include <string.h>

#include "state/accounting/slurm_kills.h"
#include "state/base/loops.h"

enum {
	CLOCK_SLACK = 2,    /* seconds by which a log's times may differ from sacct's */
	NEARBY_SECONDS = 5, /* a kill that names no job may be a step's if this close to it */
};

/* The step whose kills are looked for, and the nodes on which it ran. */
struct search {
	const struct acct_evidence *evidence;
	const struct acct_row *step;
	GPtrArray *nodes; /* NULL if unknown */
};

/* What the kernel logs show of kills in the step's job. */
struct sightings {
	const struct oom_kill *own;     /* job, step, node and time all fit */
	const struct oom_kill *sibling; /* in another step of the job, while this one ran */
	bool own_untimed;               /* step and node fit, but a time is unknown */
	bool own_elsewhere;             /* at another time or node, or a step's id is unreadable */
	bool any;                       /* the logs name the job at all */
};

/* Whether the log can be from one of these nodes. It can if either side's nodes are unknown. */
static bool span_may_include_any(const struct kernel_span *span, const GPtrArray *nodes)
{
	for (guint i = 0; span->nodes && nodes && i < nodes->len; i++)
		if (g_hash_table_contains(span->nodes, nodes->pdata[i]))
			return true;
	return !span->nodes || !nodes;
}

/* Goes by the node in the kill's cgroup path, or else by the nodes that its log is from. */
static bool may_be_on_its_nodes(const struct search *search, const struct oom_kill *kill)
{
	if (kill->node && search->nodes)
		return g_ptr_array_find_with_equal_func(search->nodes, kill->node, g_str_equal,
							NULL);
	return span_may_include_any(kill->span, search->nodes);
}

/* Sorts the job's kills by how well each fits the step. Where several fit, the first is kept. */
static struct sightings look_for_kills(const struct search *search)
{
	const struct acct_row *step = search->step;
	const GArray *kills = acct_evidence_kills(search->evidence, step);
	struct sightings seen = {.any = kills != NULL};

	FOR_EACH_STRUCT (const struct oom_kill, kill, kills) {
		const bool on_its_nodes = may_be_on_its_nodes(search, kill);
		const bool while_it_ran = acct_row_spans(step, kill->time, CLOCK_SLACK);
		const bool step_unknown =
			kill->step == STEP_UNREADABLE || step->step == STEP_UNREADABLE;
		const bool untimed = !kill->time || !step->start || !step->end;
		if (kill->step != step->step && !step_unknown)
			seen.sibling = while_it_ran && !seen.sibling ? kill : seen.sibling;
		else if (on_its_nodes && while_it_ran && !step_unknown)
			seen.own = seen.own ? seen.own : kill;
		else if (on_its_nodes && !step_unknown && untimed)
			seen.own_untimed = true;
		else
			seen.own_elsewhere = true;
	}
	return seen;
}

/* Whether the kernel logs are complete for a step, so that no line in them means no kill. */
struct cover {
	bool whole;
	const char *damage; /* why not, if a log for those nodes is there */
};

/* Why the log may lack lines from the time of the step; NULL if it has no gap then. */
static const char *gap_during(const struct kernel_span *span, const struct acct_row *step)
{
	FOR_EACH_STRUCT (const struct log_gap, gap, span->gaps)
		if (gap->from <= step->end + CLOCK_SLACK && gap->until >= step->start - CLOCK_SLACK)
			return gap->why;
	return NULL;
}

/* Whole if one log of the node runs from before the step to after it, with no gap during it. `node`
 * is NULL if the step's nodes are unknown. Only a log of all nodes covers it then. */
static struct cover cover_of_node(const struct search *search, const char *node)
{
	const GPtrArray *spans = search->evidence->spans;
	struct cover cover = {0};

	FOR_EACH_POINTER (const struct kernel_span, span, spans) {
		if (!span->all_nodes &&
		    !(node && span->nodes && g_hash_table_contains(span->nodes, node)))
			continue;
		const bool reaches = span->first && span->first < search->step->start &&
				     span->last > search->step->end;
		const char *damage = gap_during(span, search->step);
		if (reaches && !damage)
			return (struct cover){.whole = true};
		/* Blame a gap only if the log would otherwise cover the step, or has no times. */
		if (damage && (reaches || !span->first))
			cover.damage = damage;
	}
	return cover;
}

/* Whole if every node of the step has an unbroken kernel log from before it to after it. */
static struct cover cover_of_step(const struct search *search, const struct acct_run *run)
{
	const struct acct_row *step = search->step;

	if (!step->job || !step->start || !step->end || run->starts_unknown)
		return (struct cover){0};
	if (!search->nodes || !search->nodes->len)
		return cover_of_node(search, NULL);
	FOR_EACH_POINTER (const char, node, search->nodes) {
		const struct cover cover = cover_of_node(search, node);
		if (!cover.whole)
			return cover;
	}
	return (struct cover){.whole = true};
}

/* Whether one of the kills may have been on the step's nodes at about the time that it ran. A kill
 * without a time may have been. */
static bool any_nearby(const struct search *search, const GArray *kills)
{
	FOR_EACH_STRUCT (const struct oom_kill, kill, kills)
		if ((!kill->time || acct_row_spans(search->step, kill->time, NEARBY_SECONDS)) &&
		    may_be_on_its_nodes(search, kill))
			return true;
	return false;
}

/* Whether a kill that is tied to no job may be this step's. A kill by SLUID counts as such until
 * the row's SLUID is known. */
static bool unattributed_kill_nearby(const struct search *search)
{
	return any_nearby(search, search->evidence->bare_kills) ||
	       (!search->step->sluid && any_nearby(search, search->evidence->sluid_kills));
}

/* The extern step holds what Slurm did not launch, such as ssh sessions. An OOM there alone is the
 * pattern of version_invents_ooms(). False if rows are missing, since one may be an OOM too. */
static bool only_extern_is_oom(const struct acct_run *run, const struct acct_row *step)
{
	if (step->step != STEP_EXTERN || !run->job || run->job->state == ROW_OUT_OF_MEMORY ||
	    run->lacks_rows)
		return false;
	for (uint32_t i = 0; i < run->step_count; i++)
		if (&run->steps[i] != step && run->steps[i].state == ROW_OUT_OF_MEMORY)
			return false;
	return true;
}

/* Without a kernel log an OOM stays unverified, unless it has the pattern of the releases that
 * invent them: only the extern step, with jobacct_gather/cgroup. An unknown gatherer is assumed to
 * fit, and so is an unknown release unless sacct's output shows 21.08 or later. */
static struct acct_verdict judge_oom_without_kernel_log(const struct search *search,
							const struct acct_settings *settings,
							const struct acct_run *run)
{
	const uint32_t version = search->evidence->slurmd_version ? search->evidence->slurmd_version
								  : settings->version;
	const bool may_invent =
		(version ? version_invents_ooms(version) : !run->from_21_08) &&
		(settings->gatherer == GATHER_CGROUP || settings->gatherer == GATHER_UNKNOWN);

	if (!may_invent || !only_extern_is_oom(run, search->step))
		return (struct acct_verdict){.reason = REASON_NO_KERNEL_LOG};
	return (struct acct_verdict){.reason = REASON_RELEASE_INVENTS_OOMS,
				     .assumption = version && settings->gatherer ? ASSUMES_NO_KILL
										 : ASSUMES_RELEASE};
}

static struct acct_verdict verdict_on_kill(enum acct_reason reason, const struct oom_kill *kill)
{
	return (struct acct_verdict){
		.reason = reason, .victim = kill->step, .kill_time = kill->time};
}

/* Judges a step that is OUT_OF_MEMORY although no kill matches it. To prove the record false, the
 * logs must cover the step and have no kill that can be its own. */
static struct acct_verdict judge_oom(const struct search *search, const struct sightings *seen,
				     const struct acct_settings *settings,
				     const struct acct_run *run)
{
	if (seen->own_elsewhere || (seen->any && !seen->sibling))
		return (struct acct_verdict){.reason = REASON_KILL_NOT_MATCHED};
	const struct cover cover = cover_of_step(search, run);
	if (cover.damage)
		return (struct acct_verdict){.reason = REASON_DAMAGED_LOG, .damage = cover.damage};
	if (!cover.whole)
		return seen->any ? (struct acct_verdict){.reason = REASON_NO_KERNEL_LOG}
				 : judge_oom_without_kernel_log(search, settings, run);
	if (unattributed_kill_nearby(search))
		return (struct acct_verdict){.reason = REASON_UNATTRIBUTED_KILL};
	if (seen->sibling)
		return verdict_on_kill(REASON_OTHER_STEP_KILLED, seen->sibling);
	/* slurmd marks the steps that it kills itself, and never the extern step alone. */
	const enum switch_state by_slurm = only_extern_is_oom(run, search->step)
						   ? SWITCH_OFF
						   : acct_settings_kill_over_memory(settings);
	if (by_slurm == SWITCH_ON)
		return (struct acct_verdict){.reason = slurm_kill_reason(settings),
					     .assumption = ASSUMES_SLURM_KILL};
	return (struct acct_verdict){.reason = REASON_NO_KILL,
				     .assumption = by_slurm == SWITCH_OFF ? ASSUMES_NOTHING
									  : ASSUMES_NO_SLURM_KILL};
}

/* Judges slurmd's lines about the memory limit of a step that is not OUT_OF_MEMORY: harmless, or
 * perhaps a hidden kill. Returns false if it has none, or if a recorded kill explains them. */
static bool judge_notes(const struct search *search, const struct acct_run *run,
			struct acct_verdict *verdict)
{
	const struct acct_row *step = search->step;
	const GArray *notes = acct_evidence_notes(search->evidence, step);
	bool mentioned = false;
	bool only_extern_count = true;

	for (uint32_t i = 0; notes && i < run->step_count; i++)
		if (run->steps[i].state == ROW_OUT_OF_MEMORY)
			return false;
	FOR_EACH_STRUCT (const struct slurmd_note, note, notes) {
		if (note->kind == NOTE_LIMIT_SET || !slurmd_note_fits(note, step))
			continue;
		/* Every other kind of note tells of a kill, which explains the lines. */
		if (note->kind != NOTE_LIMIT_TOUCHED && note->kind != NOTE_EVENT_COUNT)
			return false;
		mentioned |= note->step == step->step;
		only_extern_count &= note->kind == NOTE_EVENT_COUNT && note->step == STEP_EXTERN;
	}
	if (!mentioned)
		return false;
	const bool unattributed_kill = unattributed_kill_nearby(search);
	const struct cover cover = cover_of_step(search, run);
	const bool cleared = cover.whole && !unattributed_kill;
	/* The lines are harmless if complete kernel logs show no kill. Event counts of the extern
	 * step alone are assumed to be harmless even without such logs. */
	verdict->reason = cleared || (only_extern_count && !unattributed_kill)
				  ? REASON_LOG_NOISE
				  : REASON_LIMIT_TOUCHED;
	verdict->damage = cover.damage;
	verdict->assumption =
		verdict->reason == REASON_LOG_NOISE && !cleared ? ASSUMES_NO_KILL : ASSUMES_NOTHING;
	return true;
}

/* The names of the step's nodes. NULL if unknown, or if there is no kernel log to match them
 * with. */
static GPtrArray *nodes_of(const struct acct_evidence *evidence, const struct acct_row *step)
{
	return step->nodes && evidence->spans->len > 0 ? evidence->expand(step->nodes, NULL) : NULL;
}

bool kills_check(const struct acct_evidence *evidence, const struct acct_settings *settings,
		 const struct acct_run *run, const struct acct_row *step,
		 const struct acct_verdict *by_slurm, struct acct_verdict *verdict)
{
	const bool oom = step->state == ROW_OUT_OF_MEMORY;

	if (!oom && !by_slurm && !acct_evidence_kills(evidence, step) &&
	    !acct_evidence_notes(evidence, step))
		return false;
	g_autoptr(GPtrArray) nodes = nodes_of(evidence, step);
	const struct search search = {evidence, step, nodes};
	const struct sightings seen = look_for_kills(&search);
	struct acct_verdict found = {0};

	if (seen.own && step->state == ROW_STATE_UNKNOWN)
		return false; /* no state to compare the kill with */
	if (oom && (seen.own || seen.own_untimed))
		return true; /* the record is right, so there is no verdict */
	if (seen.own)
		found = verdict_on_kill(REASON_KILL_NOT_RECORDED, seen.own);
	else if (by_slurm)
		found = *by_slurm;
	else if (oom)
		found = judge_oom(&search, &seen, settings, run);
	else if (seen.own_untimed)
		found.reason = REASON_KILL_WITHOUT_TIME;
	else if (seen.any || !judge_notes(&search, run, &found))
		return false;
	found.row = step;
	*verdict = found;
	return !reason_is_unverified(found.reason);
}

int64_t kills_usage_of(const struct acct_evidence *evidence, const struct acct_row *step)
{
	g_autoptr(GPtrArray) nodes = nodes_of(evidence, step);
	const struct oom_kill *kill = look_for_kills(&(struct search){evidence, step, nodes}).own;

	return kill ? kill->usage_bytes : 0;
}
