#include "protocol/dump/dump.h"
#include "protocol/dump/records.h"
#include "protocol/text/cursor.h"
#include "protocol/text/gres_text.h"
#include "state/base/error.h"

void dump_init(struct dump *dump)
{
	*dump = (struct dump){.threads = g_hash_table_new(NULL, NULL),
			      .unconsumed = g_hash_table_new(NULL, NULL),
			      .job_ids = g_hash_table_new(NULL, NULL)};
	snapshot_init(&dump->snapshot);
}

void dump_clear(struct dump *dump)
{
	snapshot_clear(&dump->snapshot);
	g_hash_table_unref(dump->threads);
	g_hash_table_unref(dump->unconsumed);
	g_hash_table_unref(dump->job_ids);
}

static void note_unconsumed(struct dump *dump, const char *gres)
{
	g_auto(GStrv) entries = g_strsplit(gres ? gres : "", ",", -1);

	for (size_t i = 0; entries[i]; i++) {
		if (!strstr(entries[i], ":no_consume"))
			continue;
		*strchr(entries[i], ':') = '\0';
		g_hash_table_add(dump->unconsumed, (void *)g_intern_string(entries[i]));
	}
}

static void read_shape(const char *record, struct node_reading *reading)
{
	const uint64_t cores = MAX((uint64_t)dump_count(record, "Sockets=") *
					   dump_count(record, "CoresPerSocket="),
				   1);
	g_autofree char *state = dump_word(record, "State=");

	reading->cpus = dump_count(record, "CPUTot=");
	reading->cpus_used = dump_count(record, "CPUAlloc=");
	reading->cpus_per_core =
		cores < reading->cpus ? MAX(dump_count(record, "ThreadsPerCore="), 1) : 1;
	reading->usable_cores =
		(uint32_t)(cores - MIN(dump_count(record, "CoreSpecCount="), cores));
	reading->registered = !begins(dump_find(record, "SlurmdStartTime="), "None");
	reading->power_saving = strstr(state, "POWER") != NULL;
	reading->down = begins(state, "DOWN");
	reading->drained = strstr(state, "DRAIN") != NULL;
}

static bool take_node(void *context, const char *record, GError **error)
{
	static const char *const needed[] = {
		"CPUAlloc=", "CPUTot=", "RealMemory=", "AllocMem=", "State=", "SlurmdStartTime="};
	struct dump *dump = context;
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
		return fail(error, "the RealMemory or AllocMem of node %.60s is no number", name);
	if (!gres_used && gres && *gres && strcmp(gres, "(null)") != 0)
		return fail(error, "node %.60s has GRES but no GresUsed, so -d was forgotten",
			    name);
	if (!g_hash_table_insert(dump->threads, (void *)reading.name,
				 GUINT_TO_POINTER(dump_count(record, "ThreadsPerCore="))))
		return fail(error, "node %.60s is listed twice, as in two outputs joined", name);
	read_shape(record, &reading);
	note_unconsumed(dump, gres);
	reading.gres_readable = gres_text_parse(gres, &reading.gres);
	reading.gres_readable &= gres_text_parse(gres_used, &reading.gres_used);
	g_array_append_val(dump->snapshot.nodes, reading);
	return true;
}

bool dump_read_nodes(struct dump *dump, struct text_file *file, GError **error)
{
	return dump_read_records(file, DUMP_NODES, take_node, dump, error);
}
