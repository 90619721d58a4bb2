#include "state/stuck/stuck_finding.h"

#include "state/base/job_ids.h"
#include "state/base/loops.h"
#include "state/base/version.h"
#include "state/defects/catalogue.h"
#include "state/stuck/stuck_wording.h"

#define LICENSE_PREFIX "license/"

static struct lost_amount *find_loss(const GArray *losses, const char *interned_resource)
{
	FOR_EACH_STRUCT (struct lost_amount, loss, losses)
		if (loss->resource == interned_resource)
			return loss;
	return NULL;
}

void losses_add(GArray *losses, const char *resource, uint64_t amount)
{
	const struct lost_amount loss = {g_intern_string(resource), amount, 0};
	struct lost_amount *known = find_loss(losses, loss.resource);

	if (known)
		known->amount += amount;
	else if (amount)
		g_array_append_val(losses, loss);
}

uint64_t stuck_finding_lost(const struct finding *finding, const char *interned_resource)
{
	const struct lost_amount *loss = find_loss(finding->stuck.lost, interned_resource);

	return loss ? loss->amount : 0;
}

void stuck_losses_add(GArray *losses, const GPtrArray *findings, const GPtrArray *counted_nodes)
{
	g_autoptr(GHashTable) blocked = g_hash_table_new(g_str_hash, g_str_equal);

	FOR_EACH_POINTER (char, name, counted_nodes)
		g_hash_table_add(blocked, name);

	FOR_EACH_POINTER (const struct finding, finding, findings) {
		if (!finding_is_stuck(finding))
			continue;

		const bool node_is_counted = finding->node &&
					     finding->stuck.blocks == BLOCKS_NODE &&
					     !g_hash_table_add(blocked, finding->node);

		FOR_EACH_STRUCT (const struct lost_amount, loss, finding->stuck.lost)
			if (!node_is_counted || g_str_has_prefix(loss->resource, LICENSE_PREFIX))
				losses_add(losses, loss->resource, loss->amount);
	}
}

/* All that is free on the node, unless somebody has taken the node out of service anyway. */
static void add_free_capacity(GArray *losses, const struct node_audit *node)
{
	const struct node_reading *reading = &node->reading;
	const bool drain_is_a_request = reading->reboot_requested || reading->power_down_requested;

	if (reading->drained && !drain_is_a_request && !node_has_our_drain(reading))
		return;
	losses_add(losses, resource_memory(),
		   reading->memory_mb - MIN(reading->memory_used_mb, reading->memory_mb));
	losses_add(losses, resource_cpu(), reading->cpus - MIN(reading->cpus_used, reading->cpus));
	for (uint32_t i = 0; i < reading->gres.length; i++) {
		const char *name = reading->gres.items[i].name;
		uint64_t left = gres_list_total(&reading->gres, name).count;

		FOR_EACH_POINTER (const struct holding, holding, node->subject.books->holders)
			left -= MIN(gres_list_total(&holding->share.gres, name).count, left);
		if (!find_loss(losses, resource_of_gres(name)))
			losses_add(losses, resource_of_gres(name), left);
	}
}

static void add_share(GArray *losses, const struct holding *holding)
{
	const struct share *share = &holding->share;

	losses_add(losses, resource_memory(), share->memory_mb);
	if (holding->job && holding->job->record.phase == JOB_PHASE_RUNNING)
		losses_add(losses, resource_cpu(), share->cpus);
	for (uint32_t i = 0; i < share->gres.length; i++)
		losses_add(losses, resource_of_gres(share->gres.items[i].name),
			   share->gres.items[i].count);
}

static GArray *losses_of(const struct stuck_case *stuck, const struct ledger_job *job)
{
	GArray *losses = g_array_new(FALSE, FALSE, sizeof(struct lost_amount));
	const struct holding *holding =
		stuck->node ? holding_on_node(stuck->node, stuck->job) : NULL;
	const struct amounts *licenses =
		job && stuck->holds_licenses ? job->record.profile.license_amounts : NULL;

	if (stuck->node && stuck->blocks == BLOCKS_NODE)
		add_free_capacity(losses, stuck->node);
	/* A ghost has a finding only on the node of its script, and holds its other nodes too. */
	else if (job && stuck->kind == FINDING_GHOST_JOB)
		FOR_EACH_POINTER (const struct holding, each, job->holdings)
			add_share(losses, each);
	else if (holding && stuck->blocks == BLOCKS_SHARE)
		add_share(losses, holding);
	for (uint32_t i = 0; i < amounts_length(licenses); i++) {
		g_autofree char *resource =
			g_strconcat(LICENSE_PREFIX, licenses->items[i].resource, NULL);

		losses_add(losses, resource, licenses->items[i].least);
	}
	return losses;
}

/* Sets the amounts, and adds the seconds since the finding was last seen to their sums. Returns
 * whether an amount has changed. */
static bool take_losses(struct finding *finding, const GArray *now, int64_t seconds)
{
	bool changed = false;

	FOR_EACH_STRUCT (const struct lost_amount, loss, now) {
		if (find_loss(finding->stuck.lost, loss->resource))
			continue;
		g_array_append_val(finding->stuck.lost, *loss);
		changed = true;
	}
	FOR_EACH_STRUCT (struct lost_amount, loss, finding->stuck.lost) {
		const struct lost_amount *present = find_loss(now, loss->resource);
		const uint64_t amount = present ? present->amount : 0;

		loss->amount_seconds += loss->amount * (uint64_t)MAX(seconds, 0);
		changed |= loss->amount != amount;
		loss->amount = amount;
	}
	return changed;
}

static struct index_set gpus_of(const struct holding *holding)
{
	struct index_set gpus = {0};

	for (uint32_t i = 0; i < holding->share.gres.length; i++) {
		const struct gres_item *item = &holding->share.gres.items[i];

		if (item->name == g_intern_static_string("gpu") || gres_is_shared(item->name))
			index_set_merge(&gpus, &item->devices);
	}
	return gpus;
}

/* The jobs that have been given an orphan's GPUs. Once a job has ended its record names no devices.
 * If we did not see them before, any job with a GPU there may have them, unless the orphan is known
 * to have had none. */
static void find_heirs(const struct finding *orphan, const struct node_audit *node, GArray *heirs)
{
	const struct holding *past = holding_on_node(node, orphan->culprit);
	const bool had_none =
		past && past->share.gres_known && gres_list_is_idle(&past->share.gres);

	FOR_EACH_POINTER (const struct holding, holding, node->subject.books->holders) {
		const struct index_set gpus = gpus_of(holding);

		if (index_set_is_empty(&orphan->stuck.gpus)
			    ? !had_none && !index_set_is_empty(&gpus)
			    : index_set_overlaps(&gpus, &orphan->stuck.gpus))
			job_ids_add(heirs, holding->job_id);
	}
}

/* Sets the defect, and for a stuck node the job that it miscounted. */
static void recognise_defect(struct finding *finding, const struct stuck_scene *scene,
			     const struct stuck_case *stuck)
{
	const struct judgement *judgement = scene->judgement;
	const struct live_case live = subject_audit_case(&stuck->node->subject, judgement->facts,
							 judgement->ledger, judgement->rebuilds);
	g_autoptr(GPtrArray) defects = catalogue_for(version_number(judgement->facts->version));

	FOR_EACH_POINTER (const struct defect, defect, defects) {
		if (!defect->recognise_stuck || defect->cause != stuck->cause)
			continue;
		FOR_EACH_POINTER (const struct holding, holding,
				  stuck->job ? NULL : live.books->departed)
			if (defect->recognise_stuck(&live, holding))
				job_ids_add(finding->candidates, holding->job_id);
		if (finding->candidates->len ||
		    defect->recognise_stuck(
			    &live, stuck->job ? holding_on_node(stuck->node, stuck->job) : NULL)) {
			finding->defect = g_strdup(defect->name);
			break;
		}
	}
	if (finding->candidates->len == 1)
		finding->culprit = g_array_index(finding->candidates, uint32_t, 0);
}

struct finding *stuck_finding_create(const struct stuck_scene *scene,
				     const struct stuck_case *stuck, int64_t since)
{
	g_autofree char *subject = stuck->job ? g_strdup_printf("job %u", stuck->job) : NULL;
	struct finding *finding = finding_create(
		stuck->kind, stuck->node ? stuck->node->subject.name : NULL, NULL, subject);
	const struct holding *holding =
		stuck->node ? holding_on_node(stuck->node, stuck->job) : NULL;

	finding->first_seen = finding->last_seen = since;
	finding->culprit = stuck->job;
	finding->confirmed = !stuck->is_possible;
	if (holding && stuck->kind == FINDING_ORPHAN_STEP)
		finding->stuck.gpus = gpus_of(holding);
	if (stuck->node)
		recognise_defect(finding, scene, stuck);
	stuck_finding_update(finding, scene, stuck);
	return finding;
}

bool stuck_finding_update(struct finding *finding, const struct stuck_scene *scene,
			  const struct stuck_case *stuck)
{
	const int64_t now = moment_seconds(scene->judgement->node_read_at);
	const struct ledger_job *job = ledger_find_job(scene->judgement->ledger, stuck->job);
	const struct testimony *answer =
		stuck->node ? witness_of(scene->witnesses, stuck->node)->answer : NULL;
	g_autoptr(GArray) losses = losses_of(stuck, job);
	const bool changed = take_losses(finding, losses, now - finding->last_seen);

	finding->last_seen = now;
	finding->stuck.blocks = stuck->blocks;
	/* After a restart of sledgerd, the node may not have been asked yet. */
	if (stuck->cause != CAUSE_UNKNOWN || !stuck->awaits_answer)
		finding->cause = stuck->cause;
	if (answer && stuck->job && answer->traced_job == stuck->job)
		finding_set_text(&finding->stuck.pids, g_strdup(answer->pids));
	g_array_set_size(finding->jobs, 0);
	if (stuck->node && stuck->kind == FINDING_ORPHAN_STEP)
		find_heirs(finding, stuck->node, finding->jobs);
	else if (stuck->job)
		job_ids_add(finding->jobs, stuck->job);
	return finding_set_text(&finding->detail, word_stuck(finding, scene, stuck)) || changed;
}

static const char *word_end(const struct finding *finding, const struct stuck_scene *scene,
			    const struct node_audit *node)
{
	const struct holding *holding = node ? holding_on_node(node, finding->culprit) : NULL;
	const bool holds = holding && holding->job;

	if (finding->kind == FINDING_STUCK_NODE)
		return node && node->subject.books->holders->len ? "the node runs jobs again"
								 : "the node has left that state";
	if (finding->kind == FINDING_STUCK_JOB)
		return holds ? "the job has started" : "the job has finished";
	if (!scene->rules.asks_nodes)
		return "AskNodes has been turned off, so it cannot be seen any more";
	if (finding->kind == FINDING_GHOST_JOB)
		return holds ? "the job's script is running" : "the job has ended or was requeued";
	return holds ? "the job runs on this node again" : "the step has gone";
}

char *stuck_finding_resolution(const struct finding *finding, const struct stuck_scene *scene,
			       const struct node_audit *node)
{
	const char *end = word_end(finding, scene, node);
	const struct node_reading *reading = node ? &node->reading : NULL;

	/* Killing a script that hangs makes Slurm drain the node, so the work is not done yet. */
	if (!reading || !(reading->drained || reading->down) || node_has_our_drain(reading) ||
	    node_passing_state(reading))
		return g_strdup(end);
	return g_strdup_printf("%s, but %s is %s; see why with 'sinfo -R', and once it is healthy "
			       "run 'scontrol update NodeName=%s State=RESUME'",
			       end, finding->node, reading->down ? "down" : "drained",
			       finding->node);
}
