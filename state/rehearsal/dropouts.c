#include "state/rehearsal/dropouts.h"

#include <string.h>

#include "state/base/lists.h"
#include "state/repair/drains.h"
#include "state/rounds/coverage.h"

#define SUBJECT_SILENT "node silent"
#define SUBJECT_UNVERIFIED "node unverified"

enum {
	FIRST_RELEASE_TO_CHECK_OVERRIDDEN_GRES = 2205
};

static struct finding *add_dropout(const struct rehearsed *rehearsed, const char *node,
				   const char *state, const char *why, struct forecast *forecast)
{
	return forecast_add_hazard(forecast, EFFECT_DRAINS_NODE, node, NULL, "%s %s %s: %s", node,
				   rehearsed_tense(rehearsed, "would be", "is"), state,
				   why ? why : "no reason is given");
}

/* Our own drain does not count: it is not the change's doing. */
static bool is_out(const struct node_reading *node)
{
	return node->down || node->invalid || (node->drained && !node_has_our_drain(node));
}

/* "drained as invalid", "down" or "drained" if the change has taken the node out; else NULL. A node
 * that was out already counts only if it is newly invalid or down. `before` is NULL for a new
 * node. */
static const char *new_outage(const struct rehearsed *rehearsed, const struct node_audit *before,
			      const struct node_reading *after)
{
	if (after->invalid)
		return before && before->reading.invalid ? NULL : "drained as invalid";
	/* A copy that has an older reason was saved before the node was resumed. */
	const bool is_stale =
		!rehearsed->real && after->reason_time && after->reason_time < rehearsed->began_at;
	const bool was_out = !before || is_out(&before->reading);

	if (is_stale || !is_out(after) ||
	    (was_out && !(before && after->down && !before->reading.down)))
		return NULL;
	return after->down ? "down" : "drained";
}

/* Why the node's slurmd seems to be gone, or NULL. Its port is asked first, since slurmctld itself
 * takes up to SlurmdTimeout to miss a slurmd that has died. */
static const char *why_silent(const struct rehearsed *rehearsed, const struct node_audit *node)
{
	if (g_hash_table_contains(rehearsed->real->refusing, node->subject.name))
		return "no slurmd listens on its port";
	if (!node->reading.registered)
		return "its slurmd has not registered again";
	return node->reading.out_of_service ? "it does not respond" : NULL;
}

/* After a real command: reports a node that was in touch before and is now silent, or that can no
 * longer be verified. A copy reaches no real node, so it cannot show this. */
static void judge_contact(const struct rehearsed *rehearsed, const struct node_audit *before,
			  const struct node_audit *after, struct forecast *forecast)
{
	const char *name = after->subject.name;
	const char *silence = why_silent(rehearsed, after);
	const enum doubt doubt = coverage_doubt_of_node(rehearsed->after.audit, after);
	struct finding *hazard = NULL;

	if (!before->reading.registered || before->reading.out_of_service ||
	    after->reading.power_saving)
		return;
	if (silence) {
		hazard = add_dropout(rehearsed, name, "silent", silence, forecast);
		finding_set_text(&hazard->subject, g_strdup(SUBJECT_SILENT));
	} else if (doubt && !doubt_is_passing(doubt) &&
		   !coverage_doubt_of_node(rehearsed->before.audit, before)) {
		hazard = add_dropout(rehearsed, name, "no longer verified",
				     doubt_explanations[doubt], forecast);
		finding_set_text(&hazard->subject, g_strdup(SUBJECT_UNVERIFIED));
	}
}

/* The copy always has config_overrides, with which an old release takes whatever GRES a node
 * reports.
 */
static bool excuses_more_than_the_site(const struct rehearsed *rehearsed)
{
	return audit_facts(rehearsed->after.audit)->release <
		       FIRST_RELEASE_TO_CHECK_OVERRIDDEN_GRES &&
	       !*settings_option(rehearsed->before.inventory->settings, "SlurmdParameters",
				 "config_overrides");
}

/* If the stand-in's slurmd failed or was refused as invalid, all nodes that it speaks for drop out.
 * But it has other hardware than they do, so with no edit to blame they are only unchecked, unless
 * it read the very gres.conf that they read. The hazard is only possible if they may have another
 * gres.conf. */
static void judge_stand_in(const struct rehearsed *rehearsed, const struct stand_in *stand_in,
			   struct forecast *forecast)
{
	const struct node_audit *node = audit_find_node(rehearsed->after.audit, stand_in->node);
	const bool is_invalid = node && node->reading.invalid;
	const bool has_failed = stand_in->last_words && *stand_in->last_words;

	if (!is_invalid && !has_failed) {
		if (!stand_in->registered)
			gap_add_name(forecast_gap(forecast,
						  stand_in->is_edited ? GAP_STAND_INS : GAP_NODES,
						  "their simulated slurmd did not register with "
						  "the test copy"),
				     stand_in->node);
		else if (stand_in->is_edited && excuses_more_than_the_site(rehearsed))
			gap_add_name(forecast_gap(forecast, GAP_STAND_INS,
						  "before Slurm 22.05, the test copy accepts any "
						  "GRES that a simulated slurmd reports"),
				     stand_in->node);
		return;
	}
	g_autofree char *why =
		has_failed ? g_strconcat("its slurmd would not start: ", stand_in->last_words, NULL)
			   : g_strdup(node->reading.reason);

	FOR_EACH_POINTER (const char, name, stand_in->kin) {
		if (forecast->edited_files->len || forecast->changes->len ||
		    stand_in->surely_reads_it)
			add_dropout(rehearsed, name, has_failed ? "lost" : "drained as invalid",
				    why, forecast)
				->confirmed =
				stand_in->surely_reads_it || !stand_in->reads_gres_conf;
		else
			gap_add_name(forecast_gap(forecast, GAP_NODES, why), name);
	}
}

void dropouts_judge(const struct rehearsed *rehearsed, const GPtrArray *stand_ins,
		    struct forecast *forecast)
{
	FOR_EACH_POINTER (const struct stand_in, stand_in, stand_ins)
		judge_stand_in(rehearsed, stand_in, forecast);
	for (uint32_t i = 0; i < audit_node_count(rehearsed->after.audit); i++) {
		const struct node_audit *after = audit_node_at(rehearsed->after.audit, i);
		const struct node_audit *before =
			audit_find_node(rehearsed->before.audit, after->subject.name);
		/* In a copy, invalid nodes are for judge_stand_in() to report. */
		if (!after->subject.listed || (stand_ins && after->reading.invalid))
			continue;
		const char *outage = new_outage(rehearsed, before, &after->reading);
		if (outage)
			add_dropout(rehearsed, after->subject.name, outage, after->reading.reason,
				    forecast);
		else if (rehearsed->real && before && !is_out(&after->reading))
			judge_contact(rehearsed, before, after, forecast);
	}
}

static void leave_unchecked(const GPtrArray *nodes, const char *why, struct forecast *forecast)
{
	FOR_EACH_POINTER (const char, node, nodes)
		gap_add_name(forecast_gap(forecast, GAP_NODES, why), node);
}

/* Whether the edit may claim hardware that the node lacks: more memory or disk, or any change to
 * its CPUs, its specialised resources or its GRES. */
static bool asks_more_of_hardware(const struct change *change)
{
	if (list_has("RealMemory,TmpDisk", change->key))
		return g_ascii_strtoull(change->after, NULL, 10) >
		       g_ascii_strtoull(change->before, NULL, 10);
	return list_has("CPUs,Boards,Sockets,CoresPerSocket,ThreadsPerCore,CoreSpecCount,"
			"MemSpecLimit,Gres",
			change->key);
}

void dropouts_name_unchecked(const GPtrArray *stand_ins, bool gres_conf_edited,
			     struct forecast *forecast)
{
	FOR_EACH_POINTER (const struct change, change, forecast->changes) {
		if (change->scope != CHANGE_OF_NODE || !change->after)
			continue;
		if (!change->before || asks_more_of_hardware(change))
			leave_unchecked(change->names,
					"Slurm will drain them if their hardware does not match "
					"the edited files",
					forecast);
		else if (list_has("NodeHostname,NodeAddr,Port", change->key))
			leave_unchecked(change->names,
					"their address or port was edited, and the test copy "
					"cannot contact real nodes",
					forecast);
	}
	FOR_EACH_POINTER (const struct stand_in, stand_in, stand_ins)
		if (gres_conf_edited && !stand_in->is_local)
			leave_unchecked(stand_in->kin,
					"gres.conf was edited, and only the nodes can tell whether "
					"they have those devices",
					forecast);
}

void dropouts_do_without_stand_ins(const GPtrArray *stand_ins, const char *remedy,
				   struct forecast *forecast)
{
	forecast_add_note(forecast, g_strconcat("no node could be simulated, because this host has "
						"no slurmd of the same Slurm release. ",
						remedy, NULL));
	FOR_EACH_POINTER (const struct stand_in, stand_in, stand_ins)
		FOR_EACH_POINTER (const char, node, stand_in->is_edited ? stand_in->kin : NULL)
			gap_add_name(forecast_gap(forecast, GAP_STAND_INS,
						  "they were edited, and this host has no slurmd "
						  "to simulate them with"),
				     node);
}

bool dropout_may_pass(const struct finding *hazard)
{
	return strcmp(hazard->subject, SUBJECT_SILENT) == 0 ||
	       strcmp(hazard->subject, SUBJECT_UNVERIFIED) == 0;
}
