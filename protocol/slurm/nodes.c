/* Reads all nodes, and passes on those that have changed.
 *
 * The read is never conditional: after a partition update the controller says "no change"
 * although the counters have moved. Nor is it for a single node, which gives stale memory. */
#include <errno.h>

#include "protocol/slurm/fingerprint.h"
#include "protocol/slurm/reader.h"
#include "protocol/text/gres_text.h"
#include "protocol/text/hostlist.h"
#include "state/base/version.h"

/* Everything but the GRES lists and the reason, which cost more. */
static struct node_reading read_counters(const node_info_t *node, const char *name)
{
	const uint32_t state = node->node_state;
	const uint32_t cores = MAX((uint32_t)node->sockets * node->cores, 1);
	struct node_reading reading = {
		.name = name,
		.memory_mb = node->real_memory,
		.memory_reserved_mb = node->mem_spec_limit,
		.cpus = node->cpus,
		/* A node can be configured with one CPU for each core, whatever its threads. */
		.cpus_per_core = cores < node->cpus ? MAX(node->threads, 1) : 1,
		.usable_cores = cores - MIN(node->core_spec_cnt, cores),
		.registered = node->slurmd_start_time != 0,
		.power_saving = release_node_is_power_saving(state),
		.drained = state & NODE_STATE_DRAIN,
		.down = (state & NODE_STATE_BASE) == NODE_STATE_DOWN,
		.reserved = state & NODE_STATE_RES,
		.invalid = release_node_is_invalid(state),
		.out_of_service = release_node_is_out_of_service(state),
		.allocated = (state & NODE_STATE_BASE) == NODE_STATE_ALLOCATED,
		.completing = state & NODE_STATE_COMPLETING,
		.silent = state & NODE_STATE_NO_RESPOND,
		.slurmd_start_time = node->slurmd_start_time,
		.reason_time = node->reason_time,
	};

	release_node_power_state(state, &reading);

	release_node_usage(node, &reading.memory_used_mb, &reading.cpus_used);
	return reading;
}

static uint64_t fingerprint(const struct slurm_reader *reader, const node_info_t *node,
			    const struct node_reading *reading)
{
	const uint64_t numbers[] = {
		node->node_state,
		(uint64_t)node->slurmd_start_time,
		/* These bear only on when it should sleep. */
		reader->sleep_rules.apply ? (uint64_t)release_node_last_busy(node) : 0,
		reader->sleep_rules.apply
			? (uint64_t)MAX(reader->facts.config_time, reader->facts.partition_time)
			: 0,
		reading->memory_mb,
		reading->memory_used_mb,
		reading->cpus,
		reading->cpus_used,
		reading->cpus_per_core,
		reading->usable_cores,
		(uint64_t)reading->reason_time,
		reading->memory_reserved_mb,
	};
	const char *const texts[] = {node->gres,       node->gres_used,    node->reason,
				     node->partitions, node->features_act, node->node_addr,
				     node->version};

	return fingerprint_texts(fingerprint_numbers(numbers, G_N_ELEMENTS(numbers)), texts,
				 G_N_ELEMENTS(texts));
}

static bool has_more_than_configured(const struct node_reading *reading)
{
	for (uint32_t i = 0; i < reading->gres_configured.length; i++) {
		const char *name = reading->gres_configured.items[i].name;
		if (gres_list_total(&reading->gres, name).count >
		    gres_list_total(&reading->gres_configured, name).count)
			return true;
	}
	return false;
}

static void add_configured_gres(const struct slurm_reader *reader, struct node_reading *reading)
{
	const bool some_gone = gres_list_has_empty_item(&reading->gres);

	if (!some_gone && gres_list_is_idle(&reading->gres_used))
		return;
	configured_gres_get(reader->configured_gres, reading->name,
			    MIN(reader->facts.config_time, reader->facts.partition_time),
			    &reading->gres_configured);
	if (!some_gone && !has_more_than_configured(reading))
		gres_list_clear(&reading->gres_configured);
}

static void pass_on(const struct slurm_reader *reader, const node_info_t *node,
		    struct node_reading *reading)
{
	const uint32_t release = version_number(node->version) / 100;

	reading->partitions = g_intern_string(node->partitions);
	reading->features = g_intern_string(node->features_act);
	reading->address =
		g_strcmp0(node->node_addr, node->name) ? g_intern_string(node->node_addr) : NULL;
	reading->old_release = release < reader->facts.release ? release : 0;
	reading->sleeps_after =
		sleep_rules_time_of(&reader->sleep_rules, reading->name, reading->partitions,
				    reader->partitions_by_name);
	reading->last_busy = reading->sleeps_after ? release_node_last_busy(node) : 0;
	reading->reason = g_strdup(node->reason);
	reading->gres_readable = gres_text_parse(node->gres, &reading->gres);
	reading->gres_readable &= gres_text_parse(node->gres_used, &reading->gres_used);
	if (reading->registered)
		add_configured_gres(reader, reading);
	if (gres_list_total(&reading->gres_used, g_intern_static_string("shard")).bare_devices)
		reading->shards_meant_for_all_gpus =
			configured_gres_spreads_shards(reader->configured_gres);
	reader->sink.node(reading);
	node_reading_clear(reading);
}

static bool has_name(const node_info_t *node)
{
	return node->name && *node->name;
}

/* A FUTURE node is only a placeholder, unless it has become one with something still counted. */
static bool is_in_use(const node_info_t *node)
{
	if (!has_name(node) || (node->node_state & NODE_STATE_BASE) != NODE_STATE_FUTURE)
		return has_name(node);
	const struct node_reading counters = read_counters(node, NULL);
	struct gres_list used;

	gres_text_parse(node->gres_used, &used);
	const bool idle =
		gres_list_is_idle(&used) && !counters.memory_used_mb && !counters.cpus_used;
	gres_list_clear(&used);
	return !idle;
}

static node_info_msg_t *load_nodes(struct slurm_reader *reader)
{
	const int64_t began = g_get_monotonic_time();
	node_info_msg_t *reply = NULL;
	const int status = slurm_load_node(0, &reply, READ_FLAGS | SHOW_FUTURE);

	slurm_reader_charge(reader, began);
	if (status != SLURM_SUCCESS)
		return NULL;

	reader->nodes_sent &= reader->slots->len == reply->record_count;
	g_array_set_size(reader->slots, reply->record_count);
	for (uint32_t i = 0; i < reply->record_count; i++) {
		const node_info_t *node = &reply->node_array[i];
		struct node_slot *slot = &g_array_index(reader->slots, struct node_slot, i);
		const char *name = is_in_use(node) ? node->name : NULL;
		if (g_strcmp0(slot->name, name) != 0) {
			slot->name = g_intern_string(name);
			reader->nodes_sent = false;
		}
		slot->usable_memory_mb =
			node->real_memory - MIN(node->mem_spec_limit, node->real_memory);
	}
	reader->slots_stale = false;
	if (reply->last_update < reader->listed_at)
		reader->listed_at = 0;
	return reply;
}

bool slurm_reload_slots(struct slurm_reader *reader)
{
	node_info_msg_t *reply = load_nodes(reader);

	reader->reloaded_slots = true;
	if (reply)
		slurm_free_node_info_msg(reply);
	return reply != NULL;
}

static void add_unlisted_nodes(GHashTable *known, const char *hostlist, GPtrArray *hidden)
{
	g_autoptr(GPtrArray) names = hostlist_expand(hostlist, NULL);

	FOR_EACH_POINTER (const char, text, names) {
		const char *name = g_intern_string(text);
		if (g_hash_table_add(known, (void *)name))
			g_ptr_array_add(hidden, (void *)name);
	}
}

/* A hidden node leaves a row without a name, but its partitions still list it. They are read
 * afresh, since creating or deleting a node does not move their time. */
static bool find_hidden_nodes(struct slurm_reader *reader, const node_info_msg_t *nodes,
			      GPtrArray *hidden)
{
	const int64_t began = g_get_monotonic_time();
	partition_info_msg_t *partitions = NULL;
	uint32_t named = 0;

	for (uint32_t i = 0; i < nodes->record_count; i++)
		named += has_name(&nodes->node_array[i]);
	if (!reader->hides_cloud_nodes || named == nodes->record_count)
		return true;
	const int status = slurm_load_partitions(0, &partitions, SHOW_ALL | SHOW_LOCAL);
	slurm_reader_charge(reader, began);
	if (status != SLURM_SUCCESS)
		return errno == ESLURM_ACCESS_DENIED;

	g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
	for (uint32_t i = 0; i < nodes->record_count; i++)
		if (has_name(&nodes->node_array[i]))
			g_hash_table_add(known, nodes->node_array[i].name);
	for (uint32_t i = 0; i < partitions->record_count; i++)
		add_unlisted_nodes(known, partitions->partition_array[i].nodes, hidden);
	slurm_free_partition_info_msg(partitions);
	return true;
}

static bool pass_on_hidden_nodes(struct slurm_reader *reader, const node_info_msg_t *nodes)
{
	g_autoptr(GPtrArray) hidden = g_ptr_array_new();

	if (!find_hidden_nodes(reader, nodes, hidden))
		return false;
	const uint64_t print =
		fingerprint_texts(hidden->len, (const char *const *)hidden->pdata, hidden->len);
	reader->nodes_sent &= print == reader->hidden_sent;
	reader->hidden_sent = print;
	for (guint i = 0; !reader->nodes_sent && i < hidden->len; i++)
		reader->sink.node(&(struct node_reading){.name = hidden->pdata[i], .hidden = true});
	return true;
}

bool slurm_read_nodes(struct slurm_reader *reader, struct read_result *result)
{
	node_info_msg_t *reply = load_nodes(reader);

	if (!reply)
		return false;
	if (!pass_on_hidden_nodes(reader, reply)) {
		const int problem = errno;
		slurm_free_node_info_msg(reply);
		errno = problem;
		return false;
	}
	slurm_populate_node_partitions(reply, reader->partitions);
	result->changes_only = reader->nodes_sent;
	result->records = reply->record_count;
	result->controller_time = reply->last_update;
	for (uint32_t i = 0; i < reply->record_count; i++) {
		struct node_slot *slot = &g_array_index(reader->slots, struct node_slot, i);
		if (!slot->name)
			continue;
		struct node_reading reading = read_counters(&reply->node_array[i], slot->name);
		const uint64_t now = fingerprint(reader, &reply->node_array[i], &reading);
		if (!result->changes_only || now != slot->fingerprint)
			pass_on(reader, &reply->node_array[i], &reading);
		slot->fingerprint = now;
	}
	reader->nodes_sent = true;
	slurm_free_node_info_msg(reply);
	return true;
}
