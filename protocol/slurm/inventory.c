#include "protocol/slurm/inventory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/slurm/release.h"

/* slurm.conf as slurm_init() has read it. Every release exports it, and none declares it. */
extern slurm_conf_t slurm_conf;

static json_t *failure(void)
{
	return json_pack("{so}", "error", json_text(slurm_strerror(errno)));
}

/* The structure changes with every release; the text does not. */
static json_t *settings_of(slurm_conf_t *config)
{
	char *text = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return failure();
	slurm_print_ctl_conf(stream, config);
	(void)fclose(stream);
	json_t *answer =
		json_pack("{so sI}", "text", json_text(text), "hash", (json_int_t)config->hash_val);
	free(text);
	return answer;
}

static json_t *running_settings(void)
{
	slurm_conf_t *config = NULL;

	if (slurm_load_ctl_conf(0, &config) != SLURM_SUCCESS)
		return failure();
	json_t *answer = settings_of(config);
	release_free_config(config);
	return answer;
}

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

static bool is_local(const node_info_t *node)
{
	const char *host = or_empty(node->node_hostname);
	const char *own = g_get_host_name();
	const size_t length = strcspn(own, ".");

	return g_str_has_prefix(or_empty(node->node_addr), "127.") ||
	       strcmp(host, "localhost") == 0 ||
	       (strcspn(host, ".") == length && strncmp(host, own, length) == 0);
}

static json_t *node_to_json(const node_info_t *node)
{
	g_autofree char *sizes = g_strdup_printf(
		"%u %u %u %u %u %" PRIu64 " %u %" PRIu64 " %u %s", node->cpus, node->boards,
		node->sockets, node->cores, node->threads, node->real_memory, node->tmp_disk,
		node->mem_spec_limit, node->core_spec_cnt, or_empty(node->cpu_spec_list));
	g_autofree char *address = g_strdup_printf("%s %s %u", or_empty(node->node_hostname),
						   or_empty(node->node_addr), node->port);
	json_t *object = json_object();

	json_set_text(object, "name", node->name);
	json_set_text(object, "sizes", sizes);
	json_set_text(object, "address", address);
	json_set_text(object, "features", or_empty(node->features));
	json_set_amount(object, "usable_memory",
			node->real_memory - MIN(node->mem_spec_limit, node->real_memory));
	json_set_amount(object, "cores", (uint64_t)node->sockets * node->cores);
	json_set_flag(object, "local", is_local(node));
	json_set_flag(object, "invalid",
		      (node->node_state & NODE_STATE_DRAIN) &&
			      g_str_has_prefix(or_empty(node->reason), "gres/"));
	return object;
}

/* What decides whether a job that waits in it can start. */
static json_t *partition_to_json(const partition_info_t *partition)
{
	g_autofree char *limits = g_strdup_printf(
		"%s %u %u %u %u %" PRIu64 " %s %s %s %s %s %s", or_empty(partition->nodes),
		partition->max_time, partition->min_nodes, partition->max_nodes,
		partition->max_cpus_per_node, partition->max_mem_per_cpu,
		or_empty(partition->allow_accounts), or_empty(partition->allow_groups),
		or_empty(partition->allow_qos), or_empty(partition->deny_accounts),
		or_empty(partition->deny_qos), or_empty(partition->qos_char));

	return json_pack("{so so}", "name", json_text(partition->name), "limits",
			 json_text(limits));
}

static bool add_nodes(json_t *array)
{
	node_info_msg_t *reply = NULL;

	if (slurm_load_node(0, &reply, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS)
		return false;
	for (uint32_t i = 0; i < reply->record_count; i++)
		if (*or_empty(reply->node_array[i].name))
			json_array_append_new(array, node_to_json(&reply->node_array[i]));
	slurm_free_node_info_msg(reply);
	return true;
}

static bool add_partitions(json_t *array)
{
	partition_info_msg_t *reply = NULL;

	if (slurm_load_partitions(0, &reply, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS)
		return false;
	for (uint32_t i = 0; i < reply->record_count; i++)
		json_array_append_new(array, partition_to_json(&reply->partition_array[i]));
	slurm_free_partition_info_msg(reply);
	return true;
}

static bool add_reservations(json_t *array)
{
	reserve_info_msg_t *reply = NULL;

	if (slurm_load_reservations(0, &reply) != SLURM_SUCCESS)
		return false;
	for (uint32_t i = 0; i < reply->record_count; i++)
		json_array_append_new(array, json_text(reply->reservation_array[i].name));
	slurm_free_reservation_info_msg(reply);
	return true;
}

static json_t *inventory(void)
{
	g_autoptr(json_t) answer =
		json_pack("{s[] s[] s[]}", "nodes", "partitions", "reservations");

	return add_nodes(json_object_get(answer, "nodes")) &&
			       add_partitions(json_object_get(answer, "partitions")) &&
			       add_reservations(json_object_get(answer, "reservations"))
		       ? g_steal_pointer(&answer)
		       : failure();
}

json_t *slurm_answer_inventory(const char *question)
{
	if (strcmp(question, "file") == 0)
		return settings_of(&slurm_conf);
	return strcmp(question, "running") == 0 ? running_settings() : inventory();
}
