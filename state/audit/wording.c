#include "state/audit/wording.h"

#include <inttypes.h>
#include <string.h>

char *word_amount(const char *resource, uint64_t amount)
{
	const char *slash = strchr(resource, '/');
	const char *unit = "MB";

	if (slash)
		unit = slash + 1;
	else if (strcmp(resource, "cpu") == 0)
		unit = amount == 1 ? "CPU" : "CPUs";
	return g_strdup_printf("%" PRIu64 " %s", amount, unit);
}

char *word_duration(int64_t seconds)
{
	const int64_t minutes = seconds / 60;
	const int64_t hours = minutes / 60;

	if (minutes < 2)
		return g_strdup_printf("%" PRId64 " s", seconds);
	if (hours < 2)
		return g_strdup_printf("%" PRId64 " min", minutes);
	if (hours < 48)
		return g_strdup_printf("%" PRId64 " h", hours);
	return g_strdup_printf("%" PRId64 " days", hours / 24);
}

char *word_node_finding(const struct finding *finding, const struct balance *balance)
{
	g_autofree char *counted = word_amount(finding->resource, finding->counter.controller);
	g_autofree char *held = word_amount(finding->resource, finding->counter.ledger);
	g_autofree char *capacity = word_amount(finding->resource, finding->counter.capacity);
	g_autofree char *jobs = job_ids_format(finding->jobs);
	g_autofree char *devices = index_set_format(&balance->contested);
	const char *node = finding->node;
	const char *bound = finding->kind == FINDING_LEAK ? "at most " : "at least ";

	switch (finding->kind) {
	case FINDING_DOUBLE_BOOKED:
		if (balance->resource == resource_cpu())
			return g_strdup_printf(
				"core index %s on %s was given out while in use, and "
				"is held by jobs %s",
				devices, node, jobs);
		return g_strdup_printf("%s index %s on %s is held more than once, by jobs %s",
				       finding->resource, devices, node, jobs);
	case FINDING_OVERCOMMIT:
		return g_strdup_printf("jobs hold %s on %s, which has %s", held, node, capacity);
	case FINDING_WRONG_DEVICES:
		if (!finding->counter.controller_devices)
			return g_strdup_printf(
				"slurmctld counts the %s that jobs hold on %s under other "
				"types than theirs",
				held, node);
		return g_strdup_printf(
			"slurmctld marks %s index %s in use on %s, but jobs hold index %s",
			finding->resource, finding->counter.controller_devices, node,
			finding->counter.ledger_devices);
	default:
		return g_strdup_printf(
			"slurmctld counts %s in use on %s, but jobs hold %s%s", counted, node,
			finding->counter.ledger_min == finding->counter.ledger_max ? "" : bound,
			held);
	}
}
