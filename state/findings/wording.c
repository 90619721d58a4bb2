#include "state/findings/wording.h"
#include <inttypes.h>

char *word_counter_amount(const struct finding *finding, uint64_t amount)
{
	if (!finding->counter.counts_devices)
		return word_amount(finding->resource, amount);
	return g_strdup_printf("%" G_GUINT64_FORMAT " GPU%s with %s", amount,
			       amount == 1 ? "" : "s", resource_gres_name(finding->resource));
}

const char *word_departure(enum departure departure)
{
	static const char *const phrases[] = {
		[DEPARTURE_END] = "ends, so Slurm should free what it held",
		[DEPARTURE_REQUEUE] = "is requeued, so Slurm should free what it held",
		[DEPARTURE_RESIZE] =
			"keeps running, but Slurm should free what it held on this node",
	};

	return phrases[departure];
}

/* The total is right, but counted in the wrong place. The devices are named if they differ. */
static char *word_wrong_devices(const struct finding *finding, const struct balance *balance)
{
	const struct counter_part *counter = &finding->counter;
	g_autofree char *held = word_counter_amount(finding, counter->ledger);

	if (counter->controller_devices &&
	    g_strcmp0(counter->controller_devices, counter->ledger_devices) != 0)
		return g_strdup_printf(
			"slurmctld marks %s index %s in use on %s, but jobs hold index %s",
			finding->resource, counter->controller_devices, finding->node,
			counter->ledger_devices);
	return g_strdup_printf(
		"slurmctld has the right total of %s in use on %s, but %s", held, finding->node,
		balance->cached_text ? "under the wrong types" : "on the wrong GPUs");
}

char *word_node_finding(const struct finding *finding, const struct balance *balance)
{
	const struct counter_part *counter = &finding->counter;
	g_autofree char *counted = word_counter_amount(finding, counter->controller);
	g_autofree char *held = word_counter_amount(finding, counter->ledger);
	g_autofree char *capacity = word_counter_amount(finding, counter->capacity);
	g_autofree char *jobs = job_ids_format(finding->jobs);
	g_autofree char *devices = index_set_format(&balance->contested);
	const char *node = finding->node;
	const char *direction = finding_kind_is_leak(finding->kind) ? "at most " : "at least ";
	const char *bound = counter->ledger_is_bound ? direction : "";

	switch (finding->kind) {
	case FINDING_DOUBLE_BOOKED:
		if (balance->resource == resource_cpu())
			return g_strdup_printf("core index %s on %s was given to a second job "
					       "while in use, and is held by jobs %s",
					       devices, node, jobs);
		return g_strdup_printf("%s index %s on %s is held more than once, by jobs %s",
				       finding->resource, devices, node, jobs);
	case FINDING_OVERCOMMIT:
		return g_strdup_printf("jobs hold %s%s on %s, which has %s", bound, held, node,
				       capacity);
	case FINDING_LOST_CAPACITY:
		if (balance->bare_devices)
			return g_strdup_printf(
				"slurmctld has put all shards of %s on %s%" PRIu64
				" of its %" PRIu64
				" GPUs, so jobs that ask for shards cannot use the other GPUs",
				node, balance->configured_is_bound ? "at most " : "",
				counter->controller, counter->ledger);
		return g_strdup_printf("slurmctld offers %s on %s, which is configured with %s%s",
				       counted, node, bound, held);
	case FINDING_WRONG_DEVICES:
		return word_wrong_devices(finding, balance);
	default:
		return g_strdup_printf("slurmctld counts %s in use on %s, but jobs hold %s%s",
				       counted, node, bound, held);
	}
}
