#include "state/ledger/nodes/compare.h"

#include <string.h>

#include "state/ledger/nodes/cores.h"

const char *const doubt_names[] = {
	[DOUBT_NONE] = "none",
	[DOUBT_NOT_READ] = "not_read",
	[DOUBT_JOBS_HIDDEN] = "jobs_hidden",
	[DOUBT_NODE_HIDDEN] = "node_hidden",
	[DOUBT_CLOUD_HIDDEN] = "cloud_hidden",
	[DOUBT_LINEAR_GRES] = "linear_gres",
	[DOUBT_UNREGISTERED] = "unregistered",
	[DOUBT_GRES_UNREADABLE] = "gres_unreadable",
	[DOUBT_STALE_TEXT] = "stale_text",
	[DOUBT_CLOCK_STEPPED] = "clock_stepped",
	[DOUBT_SHARE_UNKNOWN] = "share_unknown",
	[DOUBT_UNTYPED_USE] = "untyped_use",
	[DOUBT_CORES_UNKNOWN] = "cores_unknown",
	[DOUBT_CORES_UNREAD] = "cores_unread",
	[DOUBT_USAGE_HIDDEN] = "usage_hidden",
	[DOUBT_LAYERED] = "hierarchical",
	[DOUBT_SEVERAL_QOS] = "several_qos",
	[DOUBT_JOBS_MOVING] = "jobs_moving",
	[DOUBT_UNEXPLAINED] = "unexplained",
	[DOUBT_CONFIRMING] = "confirming",
};

const char *const doubt_explanations[] = {
	[DOUBT_NONE] = "verified",
	[DOUBT_NOT_READ] = "the controller could not be read",
	[DOUBT_JOBS_HIDDEN] =
		"PrivateData hides other users' jobs; run as root, SlurmUser or an operator",
	[DOUBT_NODE_HIDDEN] = "the controller does not list this node",
	[DOUBT_CLOUD_HIDDEN] = ("Slurm hides a cloud node that is powered down, unless slurm.conf "
				"has PrivateData=cloud"),
	[DOUBT_LINEAR_GRES] = "select/linear does not report GRES use",
	[DOUBT_UNREGISTERED] = "the node has not registered, and until then its GresUsed is wrong",
	[DOUBT_GRES_UNREADABLE] = "the node's GRES text is in a form that sledger does not know",
	[DOUBT_STALE_TEXT] = ("GresUsed may be out of date: after rebuilding its counters, Slurm "
			      "refreshes it only when the next job with this GRES starts there"),
	[DOUBT_CLOCK_STEPPED] =
		("the controller's clock has stepped back, and it reports old memory and CPU "
		 "counts until the clock has caught up and a job has started"),
	[DOUBT_SHARE_UNKNOWN] = "a job's record does not show how much of this node it holds",
	[DOUBT_UNTYPED_USE] = ("this Slurm release does not show the use of a typed GRES by jobs "
			       "that named no type"),
	[DOUBT_CORES_UNKNOWN] = ("sledger cannot tell which cores Slurm should count for a "
				 "suspended or expanded job"),
	[DOUBT_CORES_UNREAD] = ("checking CPUAlloc needs each job's cores, and scontrol has not "
				"given them in a form that sledger can read"),
	[DOUBT_USAGE_HIDDEN] = ("PrivateData hides associations or partitions; run as root, "
				"SlurmUser or an operator"),
	[DOUBT_LAYERED] =
		"a job's record does not show which layer of this hierarchical licence it uses",
	[DOUBT_SEVERAL_QOS] = ("a job may have asked for several QOS, and its record does not tell "
			       "in which of them Slurm counts it as submitted"),
	[DOUBT_JOBS_MOVING] = "jobs started or ended while the counters were read",
	[DOUBT_UNEXPLAINED] =
		("the counter differs from the jobs known so far, and sledger has yet "
		 "to read all jobs again"),
	[DOUBT_CONFIRMING] = "a difference was seen once and is being confirmed",
};

/* The holdings that matter to one read. */
struct present_holdings {
	GPtrArray *certain;
	GPtrArray *possible;
};

enum presence holding_presence(const struct holding *holding, struct read_stamp read)
{
	/* Slurm takes the time a little before it acts, hence a second's margin. */
	if (!holding->job)
		return holding->closed_read < read.number || holding->ended_latest + 1 < read.time
			       ? PRESENCE_NO
			       : PRESENCE_MAYBE;
	/* In the middle of a resize the record can be ahead of the counters. */
	if (holding->job->record.resizing)
		return PRESENCE_MAYBE;
	return holding->opened_read < read.number || holding->began + 1 < read.time
		       ? PRESENCE_YES
		       : PRESENCE_MAYBE;
}

bool is_sum_of_some(uint64_t amount, const GArray *parts)
{
	enum {
		ENUMERATION_LIMIT = 12
	};
	uint64_t sum = 0;

	if (parts->len > ENUMERATION_LIMIT) {
		for (guint i = 0; i < parts->len; i++)
			sum += g_array_index(parts, uint64_t, i);
		return amount <= sum;
	}
	for (uint32_t chosen = 0; chosen < 1U << parts->len; chosen++) {
		sum = 0;
		for (guint i = 0; i < parts->len; i++)
			if (chosen >> i & 1)
				sum += g_array_index(parts, uint64_t, i);
		if (sum == amount)
			return true;
	}
	return false;
}

static void mark_unverified(struct balance *balance, enum doubt doubt)
{
	balance->agreement = COUNTER_UNVERIFIED;
	balance->doubt = doubt;
	balance->exact = false;
}

static void judge_bounds(struct balance *balance)
{
	balance->exact = balance->low == balance->high;
	if (balance->controller < balance->low)
		balance->agreement = COUNTER_BELOW;
	else if (balance->controller > balance->high)
		balance->agreement = COUNTER_ABOVE;
}

/* Judges the counter against `low` plus any choice of the uncertain amounts, so that a node that
 * never rests can be verified too. An unknown share can only add, so an undercount still stands. */
static void judge_sum(struct balance *balance, const GArray *uncertain, bool some_unknown)
{
	balance->high = balance->low;
	for (guint i = 0; i < uncertain->len; i++)
		balance->high += g_array_index(uncertain, uint64_t, i);
	judge_bounds(balance);
	balance->exact &= !some_unknown;
	if (balance->agreement == COUNTER_BELOW)
		return;
	if (some_unknown)
		mark_unverified(balance, DOUBT_SHARE_UNKNOWN);
	else if (balance->agreement == COUNTER_AGREES &&
		 !is_sum_of_some(balance->controller - balance->low, uncertain))
		mark_unverified(balance, DOUBT_JOBS_MOVING);
}

static bool surely_running(const struct holding *holding, struct read_stamp read)
{
	return holding->job->record.phase == JOB_PHASE_RUNNING &&
	       job_phase_is_certain(&holding->job->record, read.time);
}

static struct balance compare_memory(const struct comparison_input *input,
				     const struct present_holdings *present)
{
	struct balance balance = {.resource = resource_memory(),
				  .controller = input->reading->memory_used_mb,
				  .capacity = input->reading->memory_mb};
	g_autoptr(GArray) uncertain = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	bool some_unknown = false;

	FOR_EACH_POINTER (const struct holding, holding, present->certain) {
		some_unknown |= !holding->share.memory_known;
		/* select/linear releases a suspended job's memory, and a rebuild puts it back. */
		if (input->facts->linear && !surely_running(holding, input->node_read))
			g_array_append_val(uncertain, holding->share.memory_mb);
		else
			balance.low += holding->share.memory_mb;
	}
	FOR_EACH_POINTER (const struct holding, holding, present->possible) {
		some_unknown |= !holding->share.memory_known;
		g_array_append_val(uncertain, holding->share.memory_mb);
	}
	balance.held = balance.low;
	judge_sum(&balance, uncertain, some_unknown);
	return balance;
}

static struct balance compare_cpus(const struct node_reading *reading,
				   const struct expected_cores *cores)
{
	struct balance balance = {.resource = resource_cpu(),
				  .controller = reading->cpus_used,
				  .capacity = reading->cpus,
				  .low = cores->low,
				  .high = cores->high,
				  .contested = cores->contested};

	judge_bounds(&balance);
	if (cores->undecided && balance.agreement == COUNTER_AGREES)
		mark_unverified(&balance, DOUBT_CORES_UNKNOWN);
	/* Unknown cores keep the bounds apart even on a node at rest, so equal bounds are not the
	 * test here. */
	balance.exact = !cores->moving;
	return balance;
}

static bool any_suspended_or_resized(const GPtrArray *holders)
{
	FOR_EACH_POINTER (const struct holding, holding, holders) {
		const struct job_record *record = &holding->job->record;
		if (record->suspend_time || job_record_resized(record))
			return true;
	}
	return false;
}

/* Whether the holders' cores must be read to judge CPUAlloc. Not yet if CPUAlloc is too high and
 * memory is too (or is not counted): a job that we have not read may explain that. */
static bool needs_cores(const struct comparison_input *input, const struct comparison *comparison,
			const struct expected_cores *cores)
{
	const struct balance *memory = comparison_find(comparison, resource_memory());
	const bool job_unseen = cores->above_sum && !comparison->all_jobs_known &&
				(!memory || memory->agreement == COUNTER_ABOVE);

	/* A suspend, a resume or a resize is where Slurm loses cores, at once or at a rebuild. */
	return (cores->in_doubt && !job_unseen) || any_suspended_or_resized(input->books->holders);
}

static struct index_set devices_held(const GPtrArray *holdings, const char *name)
{
	struct index_set devices = {0};

	FOR_EACH_POINTER (const struct holding, holding, holdings) {
		const struct gres_total total = gres_list_total(&holding->share.gres, name);
		index_set_merge(&devices, &total.devices);
	}
	return devices;
}

/* Whether each type of the GRES (gpu:a100, gpu:v100) has the count that the jobs hold of it. */
static bool types_agree(const struct node_reading *reading, const GPtrArray *certain,
			const char *name)
{
	for (uint32_t k = 0; k < reading->gres_used.length; k++) {
		const struct gres_item *counter = &reading->gres_used.items[k];
		uint64_t held = 0;
		if (counter->name != name)
			continue;
		FOR_EACH_POINTER (const struct holding, holding, certain)
			held += gres_list_count_of_type(&holding->share.gres, name, counter->type);
		if (held != gres_list_count_of_type(&reading->gres_used, name, counter->type))
			return false;
	}
	return true;
}

/* Whether the counter has its units on other devices than the jobs do. False if unknown. */
static bool spreads_differ(const struct gres_total *counter, const GPtrArray *certain,
			   const char *name)
{
	uint64_t held = 0;

	for (guint i = 0; counter->spread && i < certain->len; i++) {
		const struct holding *holding = certain->pdata[i];
		const struct gres_total total = gres_list_total(&holding->share.gres, name);
		if (total.count && !total.spread)
			return false;
		held = gres_spread_sum(held, total.spread);
	}
	return counter->spread && counter->spread != held;
}

/* What the jobs' records say of one GRES on one node. */
struct gres_claims {
	uint64_t certain;  /* units of the jobs that were surely there during the read */
	GArray *uncertain; /* of uint64_t: the units of each job that may have been */
	bool some_unknown;
	bool have_devices; /* every job that holds some names its devices */
	bool some_untyped;
	struct index_set devices; /* this and the next: of the certain holdings only */
	struct index_set devices_held_twice;
};

static void add_claims(struct gres_claims *claims, const GPtrArray *holdings, const char *name,
		       bool certain)
{
	FOR_EACH_POINTER (const struct holding, holding, holdings) {
		const struct gres_total total = gres_list_total(&holding->share.gres, name);
		claims->some_unknown |= !holding->share.gres_known;
		claims->have_devices &= total.has_devices;
		claims->some_untyped |= total.has_untyped_use;
		if (!certain && total.count)
			g_array_append_val(claims->uncertain, total.count);
		if (!certain || !total.listed)
			continue;
		claims->certain += total.count;
		if (index_set_overlaps(&claims->devices, &total.devices)) {
			const struct index_set again =
				index_set_common(&claims->devices, &total.devices);
			index_set_merge(&claims->devices_held_twice, &again);
		}
		index_set_merge(&claims->devices, &total.devices);
	}
}

/* The devices given out twice: to two jobs, or both as a whole GPU and as shards or MPS. */
static struct index_set contested_devices(const struct gres_claims *claims,
					  const GPtrArray *certain, const char *name)
{
	struct index_set contested = claims->devices_held_twice;

	/* Shards and MPS exist so that several jobs can be on one device. */
	if (gres_is_shared(name))
		return (struct index_set){0};
	for (guint i = 0; strcmp(name, "gpu") == 0 && i < certain->len; i++) {
		const struct gres_list *gres =
			&((const struct holding *)certain->pdata[i])->share.gres;
		for (uint32_t k = 0; k < gres->length; k++) {
			if (gres->items[k].name == name || !gres_is_shared(gres->items[k].name))
				continue;
			const struct index_set both =
				index_set_common(&claims->devices, &gres->items[k].devices);
			index_set_merge(&contested, &both);
		}
	}
	return contested;
}

/* Whether a rebuild has charged a job by a record that no longer shows what it was given. */
static bool was_charged_by_false_record(const struct comparison_input *input,
					const GPtrArray *certain, const char *name)
{
	const struct controller_facts *facts = input->facts;
	const int64_t rebuilt = MAX(MAX(facts->config_time, facts->partition_time),
				    input->ledger->log.rebuild_time);

	FOR_EACH_POINTER (const struct holding, holding, certain) {
		const struct job_record *record = &holding->job->record;
		if (holding->job->contradiction && job_record_resized(record) &&
		    record->resize_time <= rebuilt &&
		    gres_list_total(&holding->share.gres, name).count)
			return true;
	}
	return false;
}

/* Numbers the devices across the node, as if each type's GPUs followed those of the one before. */
static void number_across_types(struct gres_total *counter, const struct node_reading *reading,
				const char *name)
{
	uint64_t first = 0;

	counter->devices = (struct index_set){0};
	counter->spread = 0;
	for (uint32_t k = 0; k < reading->gres_used.length && first < INDEX_SET_LIMIT; k++) {
		const struct gres_item *item = &reading->gres_used.items[k];
		if (item->name != name)
			continue;
		for (uint32_t i = 0; first + i < INDEX_SET_LIMIT; i++)
			if (index_set_has(&item->devices, i))
				index_set_add(&counter->devices, (uint32_t)first + i);
		counter->spread = gres_spread_add(counter->spread, (uint32_t)first, item->spread);
		first += gres_list_count_of_type(&reading->gres, g_intern_static_string("gpu"),
						 item->type);
	}
}

/* Judges shards or MPS by the number of GPUs in use, for a counter that counts only those. */
static void judge_shared_devices(struct balance *balance, const struct gres_claims *claims,
				 const struct present_holdings *present, const char *name)
{
	struct index_set possible = devices_held(present->possible, name);

	index_set_merge(&possible, &balance->ledger_devices);
	balance->counts_devices = true;
	balance->low = index_set_count(&balance->ledger_devices);
	balance->high = index_set_count(&possible);
	judge_bounds(balance);
	if (claims->some_unknown || !claims->have_devices) {
		balance->exact = false;
		if (balance->agreement != COUNTER_BELOW)
			mark_unverified(balance, DOUBT_SHARE_UNKNOWN);
	}
}

/* Why the node's GRES counters cannot be believed at all, if so. */
static enum doubt gres_counter_doubt(const struct comparison_input *input,
				     const struct balance *balance)
{
	if (input->facts->linear)
		return DOUBT_LINEAR_GRES;
	if (!input->reading->gres_readable)
		return DOUBT_GRES_UNREADABLE;
	if (input->reading->registered)
		return DOUBT_NONE;
	/* Until a node registers, its GresUsed can be wrong. A counter that agrees is still
	 * believed on a node that is switched off, which will not register, and on one that lists
	 * its devices, which has had them from gres.conf. */
	return (input->reading->power_saving || balance->by_device) &&
			       balance->agreement == COUNTER_AGREES
		       ? DOUBT_NONE
		       : DOUBT_UNREGISTERED;
}

/* Judges the node's counter of one GRES: first its total, then, if that is exactly right, the
 * devices or types that it is on. */
static struct balance compare_gres(const struct comparison_input *input,
				   const struct present_holdings *present, const char *name)
{
	const struct node_reading *reading = input->reading;
	struct gres_total counter = gres_list_total(&reading->gres_used, name);
	g_autoptr(GArray) uncertain = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	struct gres_claims claims = {.uncertain = uncertain, .have_devices = true};
	/* "shard:v100:1(1/4,0/4)" is the first V100, and nothing tells which GPU that is. */
	bool numbered_by_type = counter.form == GRES_FORM_SHARES && counter.entries > 1;

	/* A node's GPUs need not be grouped by type, so assume that only to confirm a known
	 * defect. */
	if (numbered_by_type && was_charged_by_false_record(input, present->certain, name)) {
		number_across_types(&counter, reading, name);
		numbered_by_type = false;
	}
	add_claims(&claims, present->certain, name, true);
	add_claims(&claims, present->possible, name, false);
	struct balance balance = {
		.resource = resource_of_gres(name),
		.controller = counter.count,
		.capacity = gres_list_total(&reading->gres, name).count,
		.low = claims.certain,
		.held = claims.certain,
		.cached_text = counter.form == GRES_FORM_COUNT,
		.by_device = counter.form == GRES_FORM_INDEXES,
		.ledger_devices = claims.devices,
		.contested = contested_devices(&claims, present->certain, name),
	};

	if (!numbered_by_type)
		balance.controller_devices = counter.devices;
	if (gres_is_shared(name))
		balance.device_capacity =
			gres_list_total(&reading->gres, g_intern_static_string("gpu")).count;
	if (gres_is_shared(name) && balance.by_device)
		judge_shared_devices(&balance, &claims, present, name);
	else
		judge_sum(&balance, uncertain, claims.some_unknown);

	/* Such a text has only a count for each type, so units that a job holds without a type are
	 * in none of them. */
	const bool typed_text = balance.cached_text && counter.has_types;
	if (typed_text && claims.some_untyped) {
		mark_unverified(&balance, DOUBT_UNTYPED_USE);
	} else if (balance.agreement == COUNTER_AGREES && balance.exact) {
		/* The total is right, but it can be on the wrong devices or types. */
		const bool comparable =
			!balance.cached_text && counter.has_devices && claims.have_devices;
		/* Where each type numbers its devices from 0, only how many are in use can be
		 * compared. */
		const bool same_devices =
			numbered_by_type
				? counter.device_count == index_set_count(&balance.ledger_devices)
				: index_set_equal(&counter.devices, &balance.ledger_devices) &&
					  !spreads_differ(&counter, present->certain, name);
		if (comparable ? !same_devices
			       : typed_text && !types_agree(reading, present->certain, name))
			balance.agreement = COUNTER_ON_OTHER_DEVICES;
	}
	const enum doubt doubt = gres_counter_doubt(input, &balance);
	if (doubt)
		mark_unverified(&balance, doubt);
	return balance;
}

/* Adds the list's GRES names that `names` lacks; one with a count of 0 only if `also_idle`. */
static void collect_names(GPtrArray *names, const struct gres_list *list, bool also_idle)
{
	for (uint32_t i = 0; i < list->length; i++) {
		const struct gres_item *item = &list->items[i];
		if ((also_idle || item->count) && !g_ptr_array_find(names, item->name, NULL))
			g_ptr_array_add(names, (void *)item->name);
	}
}

static void split_by_presence(struct present_holdings *present, const GPtrArray *holdings,
			      struct read_stamp read)
{
	for (guint i = 0; i < holdings->len; i++) {
		const enum presence presence = holding_presence(holdings->pdata[i], read);
		if (presence != PRESENCE_NO)
			g_ptr_array_add(presence == PRESENCE_YES ? present->certain
								 : present->possible,
					holdings->pdata[i]);
	}
}

/* Whether the ledger knows every job that can have been on the node while it was read. */
static bool all_jobs_known(const struct comparison_input *input)
{
	const struct ledger *ledger = input->ledger;
	const struct read_stamp read = input->node_read;
	const uint32_t kept_for = input->facts->min_job_age;

	/* All jobs must have been listed since the node was read, and no holding that lasted until
	 * then may have been forgotten. */
	if (ledger->complete_read < read.number || input->books->forgotten_until + 1 >= read.time)
		return false;
	/* A job that ended after the node was read must not have been purged before the listing. */
	if (kept_for && input->listing_time - read.time >= kept_for)
		return false;
	/* A run on unknown nodes that came to light since can have been here, unless it had ended
	 * before the node was read. */
	for (guint i = ledger->unplaced->len; i-- > 0;) {
		const struct unplaced_run *run =
			&g_array_index(ledger->unplaced, struct unplaced_run, i);
		if (run->read < read.number)
			break;
		if (run->ended_latest + 1 >= read.time)
			return false;
	}
	return true;
}

struct comparison compare_node(const struct comparison_input *input)
{
	g_autoptr(GPtrArray) certain = g_ptr_array_new();
	g_autoptr(GPtrArray) possible = g_ptr_array_new();
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	struct present_holdings present = {certain, possible};
	struct comparison comparison = {
		.holders_reread = true,
		.all_jobs_known = all_jobs_known(input),
		.balances = g_array_new(FALSE, FALSE, sizeof(struct balance)),
	};
	struct balance balance;

	split_by_presence(&present, input->books->holders, input->node_read);
	split_by_presence(&present, input->books->departed, input->node_read);
	collect_names(names, &input->reading->gres, true);
	collect_names(names, &input->reading->gres_used, false);
	FOR_EACH_POINTER (const struct holding, holding, certain) {
		comparison.holders_reread &=
			ledger_job_read_since(input->ledger, holding->job, input->node_read.number);
		collect_names(names, &holding->share.gres, false);
	}
	/* A placeholder name, so that unreadable GRES is still reported as unverified. */
	if (!input->reading->gres_readable && !names->len)
		g_ptr_array_add(names, (void *)g_intern_static_string("unknown"));

	/* cons_tres goes on counting the memory of jobs that started under other settings. */
	balance = compare_memory(input, &present);
	if (input->facts->counts_memory ||
	    (!input->facts->linear && (balance.controller > 0 || balance.high > 0)))
		g_array_append_val(comparison.balances, balance);
	const struct expected_cores cores = expected_cores(&(struct cores_input){
		input->reading, input->facts, certain, possible, input->node_read.time,
		input->cores_were_contested, input->ledger});
	balance = compare_cpus(input->reading, &cores);
	comparison.needs_cores = needs_cores(input, &comparison, &cores);
	/* The bounds are wide without the cores, and most drifts lie within them. */
	if (comparison.needs_cores && cores.unread && balance.agreement == COUNTER_AGREES)
		mark_unverified(&balance, DOUBT_CORES_UNREAD);
	g_array_append_val(comparison.balances, balance);
	for (guint i = 0; input->report_frozen && i < comparison.balances->len; i++)
		mark_unverified(&g_array_index(comparison.balances, struct balance, i),
				DOUBT_CLOCK_STEPPED);
	FOR_EACH_POINTER (const char, name, names) {
		balance = compare_gres(input, &present, name);
		g_array_append_val(comparison.balances, balance);
	}
	return comparison;
}

void comparison_clear(struct comparison *comparison)
{
	g_clear_pointer(&comparison->balances, g_array_unref);
}

const struct balance *comparison_find(const struct comparison *comparison, const char *resource)
{
	FOR_EACH_STRUCT (const struct balance, balance, comparison->balances)
		if (balance->resource == resource)
			return balance;
	return NULL;
}
