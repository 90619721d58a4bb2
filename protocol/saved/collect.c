#include "protocol/saved/collect.h"

#include <string.h>

#include "protocol/text/gres_text.h"
#include "protocol/text/hostlist.h"
#include "state/base/error.h"
#include "state/base/shared_text.h"

void dump_init(struct dump *dump)
{
	*dump = (struct dump){.threads = g_hash_table_new(NULL, NULL),
			      .unlisted = g_hash_table_new(NULL, NULL),
			      .unconsumed = g_hash_table_new(NULL, NULL),
			      .job_ids = g_hash_table_new(NULL, NULL)};
	snapshot_init(&dump->snapshot);
}

void dump_clear(struct dump *dump)
{
	snapshot_clear(&dump->snapshot);
	g_hash_table_unref(dump->threads);
	g_hash_table_unref(dump->unlisted);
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

bool dump_add_node(struct dump *dump, struct node_reading reading, struct node_shape shape,
		   GError **error)
{
	const uint64_t cores = MAX(shape.cores, 1);

	if (!g_hash_table_insert(dump->threads, (void *)reading.name,
				 GUINT_TO_POINTER(shape.threads)))
		return fail(error, "node %.60s is listed twice; the file may hold two outputs",
			    reading.name);
	reading.cpus_per_core = cores < reading.cpus ? MAX(shape.threads, 1) : 1;
	reading.usable_cores = (uint32_t)(cores - MIN(shape.specialized_cores, cores));
	note_unconsumed(dump, shape.gres);
	reading.gres_readable = gres_text_parse(shape.gres, &reading.gres);
	reading.gres_readable &= gres_text_parse(shape.gres_used, &reading.gres_used);
	if (!shape.gres_used && reading.gres.length) {
		reading.gres_readable = false;
		dump->lacks_gres_use = true;
	}
	g_array_append_val(dump->snapshot.nodes, reading);
	return true;
}

bool dump_count_job(struct dump *dump, uint32_t id, GError **error)
{
	return g_hash_table_add(dump->job_ids, GUINT_TO_POINTER(id)) ||
	       fail(error, "job %u is listed twice; the file may hold two outputs", id);
}

const char *dump_count_share(struct dump *dump, const char *node, GError **error)
{
	const char *name = g_intern_string(node);

	if (!g_hash_table_contains(dump->threads, name))
		g_hash_table_add(dump->unlisted, (void *)name);
	if (++dump->shares > DUMP_SHARE_LIMIT)
		fail(error, "the jobs hold more than the limit of %d shares of nodes",
		     DUMP_SHARE_LIMIT);
	else if (g_hash_table_size(dump->unlisted) > DUMP_UNLISTED_LIMIT)
		fail(error,
		     "the jobs hold shares of more than the limit of %d nodes that the nodes file "
		     "lacks",
		     DUMP_UNLISTED_LIMIT);
	else
		return name;
	return NULL;
}

GPtrArray *dump_count_shares(struct dump *dump, const char *hosts, GError **error)
{
	g_autoptr(GPtrArray) names = hostlist_expand(hosts, error);
	g_autoptr(GPtrArray) nodes = names ? g_ptr_array_new() : NULL;

	FOR_EACH_POINTER (const char, name, names) {
		const char *node = dump_count_share(dump, name, error);
		if (!node)
			return NULL;
		g_ptr_array_add(nodes, (void *)node);
	}
	return g_steal_pointer(&nodes);
}

void dump_settle_gres(const struct dump *dump, struct share *share, const struct gres_list *request,
		      bool release_omits)
{
	for (uint32_t i = 0; i < request->length; i++) {
		const struct gres_item *asked = &request->items[i];
		if (!asked->count || gres_list_total(&share->gres, asked->name).listed ||
		    g_hash_table_contains(dump->unconsumed, asked->name))
			continue;
		if (release_omits)
			gres_list_append(&share->gres, asked);
		else
			share->gres_known = false; /* as under select/linear */
	}
	for (uint32_t i = 0; i < share->gres.length; i++)
		if (g_hash_table_contains(dump->unconsumed, share->gres.items[i].name))
			share->gres.items[i] =
				(struct gres_item){.name = share->gres.items[i].name};
	if (!share->gres_known)
		gres_list_clear(&share->gres);
}

void dump_note_completing(struct job_record *record, int64_t end_time, int64_t suspend_time)
{
	g_autoptr(GString) nodes = g_string_new(NULL);

	for (uint32_t k = 0; k < record->share_count; k++)
		g_string_append_printf(nodes, "%s%s", k ? "," : "", record->shares[k].node);
	record->profile.completing = true;
	record->profile.completing_on = shared_text(nodes->len ? nodes->str : NULL);
	record->end_time = end_time == suspend_time ? 0 : MAX(end_time, 0);
}
