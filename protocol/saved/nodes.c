#include "protocol/saved/collect.h"
#include "protocol/saved/json_dump.h"
#include "protocol/saved/records.h"
#include "protocol/text/cursor.h"
#include "state/base/error.h"

static void read_state(const char *record, struct node_reading *reading)
{
	g_autofree char *state = dump_word(record, "State=");

	reading->cpus = dump_count(record, "CPUTot=");
	reading->cpus_used = dump_count(record, "CPUAlloc=");
	reading->registered = !begins(dump_find(record, "SlurmdStartTime="), "None");
	reading->power_saving = strstr(state, "POWER") != NULL;
	reading->down = begins(state, "DOWN");
	reading->drained = strstr(state, "DRAIN") != NULL;
	/* Before 21.08 a star marks a node that does not respond. */
	reading->allocated = begins(state, "ALLOCATED");
	reading->completing = strstr(state, "COMPLETING") != NULL;
	reading->silent = strstr(state, "NOT_RESPONDING") || strchr(state, '*');
	reading->asleep = strstr(state, "POWERED_DOWN") != NULL;
	reading->booting = strstr(state, "POWERING_UP") || strstr(state, "REBOOT_ISSUED");
	reading->powering_down = strstr(state, "POWERING_DOWN") != NULL;
	reading->reboot_requested = strstr(state, "REBOOT_REQUESTED") != NULL;
	reading->power_down_requested = strstr(state, "POWER_DOWN") != NULL;
}

static bool take_node(void *context, const char *record, GError **error)
{
	static const char *const needed[] = {
		"CPUAlloc=", "CPUTot=", "RealMemory=", "AllocMem=", "State=", "SlurmdStartTime="};
	g_autofree char *name = dump_word(record, "NodeName=");
	g_autofree char *gres = dump_word(record, "Gres=");
	g_autofree char *gres_used = dump_word(record, "GresUsed=");
	struct node_reading reading = {.name = g_intern_string(name)};

	for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
		if (!dump_find(record, needed[i]))
			return fail(error, "node %.60s is cut short: it has no %s", name,
				    needed[i]);
	if (!dump_amount(record, "RealMemory=", &reading.memory_mb) ||
	    !dump_amount(record, "AllocMem=", &reading.memory_used_mb))
		return fail(error, "the RealMemory or AllocMem of node %.60s is not a number",
			    name);
	read_state(record, &reading);
	return dump_add_node(context, reading,
			     (struct node_shape){(uint64_t)dump_count(record, "Sockets=") *
							 dump_count(record, "CoresPerSocket="),
						 dump_count(record, "ThreadsPerCore="),
						 dump_count(record, "CoreSpecCount="), gres,
						 gres_used},
			     error);
}

bool dump_read_nodes(struct dump *dump, struct text_file *file, GError **error)
{
	if (saved_list_begins(file))
		return saved_list_read(file, "nodes", "scontrol -a --json show node",
				       json_dump_take_node, dump, &dump->nodes_saved_at, error);
	return dump_read_records(file, DUMP_NODES, take_node, dump, error);
}
