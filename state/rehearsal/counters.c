#include "state/rehearsal/counters.h"

#include <inttypes.h>
#include <string.h>

#include "state/base/words.h"
#include "state/rehearsal/job_changes.h"
#include "state/rehearsal/keys.h"

enum {
	LAST_RELEASE_TO_MISCOUNT_UNREGISTERED = 2205
};

/* One node in both controllers. */
struct pair {
	const struct rehearsed *rehearsed;
	const struct node_audit *live;
	const struct node_audit *copy;
	struct forecast *forecast;
};

/* Names in the hazard the jobs that hold the resource. Every job holds CPUs. */
static void add_holders(struct finding *hazard, const GPtrArray *holdings, const char *resource)
{
	FOR_EACH_POINTER (const struct holding, holding, holdings)
		if (resource == resource_cpu() || share_amount(&holding->share, resource))
			job_ids_add(hazard->jobs, holding->job_id);
}

/* The node's holdings whose jobs the change would not end, including jobs that the copy's saved
 * state lacks. The caller frees the array only. */
static GPtrArray *survivors(const struct pair *pair)
{
	const GPtrArray *holders = pair->live->subject.books->holders;
	GPtrArray *kept = g_ptr_array_new();

	FOR_EACH_POINTER (struct holding, holding, holders) {
		if (!job_change_ends_run(
			    job_change_of(pair->rehearsed, holding->job, pair->forecast)))
			g_ptr_array_add(kept, holding);
	}
	return kept;
}

/* `before` and `after` are the node's capacity. Only an edit that lowers it can be at fault. */
static void report_if_overcommitted(const struct pair *pair, const char *resource, uint64_t before,
				    uint64_t after)
{
	if (after >= before)
		return;
	g_autoptr(GPtrArray) holdings = survivors(pair);
	uint64_t held = 0;

	FOR_EACH_POINTER (const struct holding, holding, holdings)
		held += share_amount(&holding->share, resource);
	if (held <= after)
		return;
	g_autofree char *amount = word_amount(resource, held);
	struct finding *hazard = forecast_add_hazard(
		pair->forecast, EFFECT_OVERCOMMITS, pair->live->reading.name, resource,
		"%s would be overcommitted: its jobs hold %s, and it would have %" PRIu64
		" instead of %" PRIu64,
		pair->live->reading.name, amount, after, before);

	add_holders(hazard, holdings, resource);
}

/* Checks whether the node would have less memory, or less of a GRES, than its jobs hold. A GRES
 * with several types is checked once, by its total. */
static void judge_capacities(const struct pair *pair)
{
	const struct node_reading *before = &pair->live->reading;
	const struct gres_list *gres = rehearsed_node_gres(pair->rehearsed, before->name);
	const struct node_setup *old =
		inventory_node(pair->rehearsed->before.inventory, before->name);
	const struct node_setup *new =
		inventory_node(pair->rehearsed->after.inventory, before->name);
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	if (old && new &&audit_facts(pair->rehearsed->after.audit)->counts_memory)
		report_if_overcommitted(pair, resource_memory(), old->usable_memory_mb,
					new->usable_memory_mb);
	for (uint32_t i = 0; gres && i < before->gres.length; i++) {
		const char *name = before->gres.items[i].name;
		if (g_ptr_array_find(names, name, NULL))
			continue;
		g_ptr_array_add(names, (void *)name);
		report_if_overcommitted(pair, resource_of_gres(name),
					gres_list_total(&before->gres, name).count,
					gres_list_total(gres, name).count);
	}
}

static const struct holding *find_holding(const struct node_audit *node, uint32_t job)
{
	const GPtrArray *holders = node->subject.books->holders;

	FOR_EACH_POINTER (const struct holding, holding, holders)
		if (holding->job_id == job)
			return holding;
	return NULL;
}

/* The holdings that the copy has on the node. A start of slurmctld can corrupt a job's record along
 * with the counter, so the running controller's holding is used if the job has not changed since
 * the save. */
static GPtrArray *true_holders(const struct pair *pair)
{
	const GPtrArray *copied = pair->copy->subject.books->holders;
	GPtrArray *holders = g_ptr_array_sized_new(copied->len);

	FOR_EACH_POINTER (const struct holding, copy, copied) {
		const struct holding *live = find_holding(pair->live, copy->job_id);
		const bool same =
			live && job_change_is_same_holder(&live->job->record, &copy->job->record);
		g_ptr_array_add(holders, (void *)(same ? live : copy));
	}
	return holders;
}

/* Whether a job may have come or gone while the node was read. */
static bool has_moving_jobs(const GPtrArray *holdings, struct read_stamp read)
{
	FOR_EACH_POINTER (const struct holding, holding, holdings)
		if (holding_presence(holding, read) == PRESENCE_MAYBE)
			return true;
	return false;
}

/* Whether the copy's counter can be believed, also for a node without a stand-in. Slurm counts
 * shards and MPS, and through 22.05 all GRES with devices, only once slurmd has registered. */
static bool is_same_once_registered(const struct pair *pair, const struct balance *balance)
{
	const char *name = resource_gres_name(balance->resource);
	const struct node_reading *before = &pair->live->reading;
	const struct node_reading *after = &pair->copy->reading;

	if (balance->agreement == COUNTER_UNVERIFIED)
		return false;
	if (balance->resource == resource_cpu())
		return before->cpus == after->cpus &&
		       before->cpus_per_core == after->cpus_per_core &&
		       before->usable_cores == after->usable_cores;
	if (!name || after->registered)
		return true;
	const bool has_devices = strcmp(name, "gpu") == 0 || balance->by_device ||
				 index_set_count(&balance->ledger_devices) > 0;
	return !gres_is_shared(name) &&
	       (!has_devices || audit_facts(pair->rehearsed->after.audit)->release >
					LAST_RELEASE_TO_MISCOUNT_UNREGISTERED);
}

/* How far the counter lies outside the bounds of what the jobs hold. */
static uint64_t error_of(const struct balance *balance)
{
	if (balance->agreement == COUNTER_BELOW)
		return balance->low - balance->controller;
	return balance->agreement == COUNTER_ABOVE ? balance->controller - balance->high : 0;
}

/* An error that the running controller has already is no hazard, unless it would grow. */
static bool is_no_worse_than_live(const struct balance *before, const struct balance *after)
{
	if (!before)
		return false;
	if (before->agreement == COUNTER_UNVERIFIED)
		return before->controller == after->controller && before->low == after->low;
	return before->agreement == after->agreement && error_of(after) <= error_of(before);
}

static char *word_miscount(const char *node, const struct balance *balance)
{
	g_autofree char *counted = word_amount(balance->resource, balance->controller);
	const bool below = balance->agreement == COUNTER_BELOW;
	const char *bound = below ? "at least " : "at most ";

	if (balance->agreement == COUNTER_ON_OTHER_DEVICES)
		return g_strdup_printf(
			"on %s, Slurm would count %s in use, but not the ones that its jobs hold",
			node, counted);
	return g_strdup_printf("on %s, Slurm would count %s in use while its jobs hold %s%" PRIu64,
			       node, counted, balance->low == balance->high ? "" : bound,
			       below ? balance->low : balance->high);
}

/* The hazard of this node and resource that the catalogue of defects has predicted, or NULL. */
static struct finding *find_hazard(const struct pair *pair, enum hazard_effect effect,
				   const char *resource)
{
	FOR_EACH_POINTER (struct finding, hazard, pair->forecast->hazards)
		if (hazard->defect && hazard->hazard.effect == effect &&
		    (hazard->hazard.triggers & pair->forecast->triggers) &&
		    g_strcmp0(hazard->node, pair->live->reading.name) == 0 &&
		    g_strcmp0(hazard->resource, resource) == 0)
			return hazard;
	return NULL;
}

/* If the catalogue of defects has predicted this hazard, it is confirmed instead of added twice. */
static void report_miscount(const struct pair *pair, const struct balance *balance,
			    const GPtrArray *holders)
{
	const char *node = pair->live->reading.name;
	g_autofree char *sentence = word_miscount(node, balance);
	struct finding *hazard = find_hazard(pair, EFFECT_MISCOUNTS, balance->resource);

	if (hazard) {
		hazard->confirmed = true;
		if (!strstr(hazard->detail, sentence))
			finding_set_text(
				&hazard->detail,
				g_strdup_printf("%s; rehearsed: %s", hazard->detail, sentence));
		return;
	}
	hazard = forecast_add_hazard(pair->forecast, EFFECT_MISCOUNTS, node, balance->resource,
				     "%s", sentence);
	add_holders(hazard, holders, balance->resource);
}

/* Tells for each drift that the node has now whether the change would cure it. Nothing is said
 * where the copy's counter cannot be believed. */
static void report_fate_of_live_drifts(const struct pair *pair, const struct comparison *comparison)
{
	g_autoptr(GPtrArray) open = subject_audit_findings(&pair->live->subject);

	FOR_EACH_POINTER (const struct finding, drift, open) {
		if (!finding_is_drift(drift))
			continue;
		const struct balance *after =
			comparison_find(comparison, g_intern_string(drift->resource));
		if (after && is_same_once_registered(pair, after))
			forecast_take_drift(pair->forecast, drift,
					    after->agreement == COUNTER_AGREES);
	}
}

static bool is_edited(const struct pair *pair)
{
	FOR_EACH_POINTER (const struct change, change, pair->forecast->changes)
		if (change->scope == CHANGE_OF_NODE && !change_is_harmless(change) &&
		    g_ptr_array_find(change->names, pair->live->reading.name, NULL))
			return true;
	return false;
}

/* Lists the node as unchecked, but only if it was edited. What a mere restart does to the counters
 * of other nodes is for the catalogue of defects to tell. */
static void leave_unchecked(const struct pair *pair, const char *why)
{
	if (is_edited(pair))
		gap_add_name(forecast_gap(pair->forecast, GAP_COUNTERS, why),
			     pair->live->reading.name);
}

/* Compares the copy's counters of one node with what its jobs really hold. One that would be newly
 * wrong, or more wrong than now, is a hazard; one that cannot be believed is left unchecked. */
static void judge_counters(const struct pair *pair)
{
	const struct audit *copy = pair->rehearsed->after.audit;
	const struct subject_books *copied = pair->copy->subject.books;

	if (has_moving_jobs(copied->holders, audit_node_read(copy)) ||
	    has_moving_jobs(copied->departed, audit_node_read(copy))) {
		leave_unchecked(pair,
				"their jobs changed in the test copy while it was being read");
		return;
	}
	g_autoptr(GPtrArray) holders = true_holders(pair);
	g_autoptr(GPtrArray) nobody = g_ptr_array_new();
	struct node_reading reading = pair->copy->reading;

	/* A node without a stand-in is compared as if it had registered, or its GRES would be
	 * unverified. is_same_once_registered() tells which counters to believe. */
	reading.registered = true;
	/* Every holder counts as older than the read: they come from two ledgers, whose read
	 * numbers cannot be compared, and moving jobs were ruled out above. */
	const struct read_stamp after_all_starts = {.number = UINT64_MAX,
						    .time = audit_node_read(copy).time};
	struct comparison comparison = compare_node(&(struct comparison_input){
		.ledger = audit_ledger(pair->rehearsed->before.audit),
		.books = &(struct subject_books){.name = reading.name,
						 .holders = holders,
						 .departed = nobody},
		.reading = &reading,
		.facts = audit_facts(copy),
		.node_read = after_all_starts,
	});

	FOR_EACH_STRUCT (const struct balance, after, comparison.balances) {
		const struct balance *before =
			comparison_find(&pair->live->subject.comparison, after->resource);
		const bool may_be_held = after->high > 0;
		if (is_same_once_registered(pair, after)) {
			if (after->agreement != COUNTER_AGREES &&
			    !is_no_worse_than_live(before, after))
				report_miscount(pair, after, holders);
		} else if (may_be_held) {
			leave_unchecked(pair,
					after->agreement == COUNTER_UNVERIFIED
						? doubt_explanations[after->doubt]
					: after->resource == resource_cpu()
						? "their cores were edited under running jobs"
						: "no slurmd was simulated for them, so the test "
						  "copy does not count their GPUs or shards");
		}
	}
	report_fate_of_live_drifts(pair, &comparison);
	comparison_clear(&comparison);
}

void counters_judge_nodes(const struct rehearsed *rehearsed, struct forecast *forecast)
{
	for (uint32_t i = 0; i < audit_node_count(rehearsed->before.audit); i++) {
		const struct node_audit *live = audit_node_at(rehearsed->before.audit, i);
		const struct pair pair = {
			rehearsed, live,
			audit_find_node(rehearsed->after.audit, live->subject.name), forecast};
		if (!live->subject.listed || !pair.copy || !pair.copy->subject.listed)
			continue;
		judge_capacities(&pair);
		/* Slurm stops counting the GRES of a node that it has refused. */
		if (!pair.copy->reading.invalid)
			judge_counters(&pair);
	}
}
