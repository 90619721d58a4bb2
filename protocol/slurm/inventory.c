#include "protocol/slurm/inventory.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "protocol/json/field_json.h"
#include "protocol/slurm/release.h"
#include "protocol/text/time_text.h"
#include "state/observation/inventory.h"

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

/* Whether a node is busy is nothing that an admin sets. */
static const char *service_state(uint32_t state)
{
	if ((state & NODE_STATE_BASE) == NODE_STATE_FUTURE)
		return "FUTURE";
	if ((state & NODE_STATE_BASE) == NODE_STATE_DOWN)
		return "DOWN";
	return state & NODE_STATE_DRAIN ? "DRAIN" : "in service";
}

static json_t *node_to_json(const node_info_t *node)
{
	g_autofree char *description = g_strdup_printf(
		"CPUs=%u\tBoards=%u\tSockets=%u\tCoresPerSocket=%u\tThreadsPerCore=%u\t"
		"RealMemory=%" PRIu64 "\tTmpDisk=%u\tMemSpecLimit=%" PRIu64 "\tCoreSpecCount=%u\t"
		"NodeHostname=%s\tNodeAddr=%s\tPort=%u\tFeatures=%s\tWeight=%u\tState=%s",
		node->cpus, node->boards, node->sockets, node->cores, node->threads,
		node->real_memory, node->tmp_disk, node->mem_spec_limit, node->core_spec_cnt,
		or_empty(node->node_hostname), or_empty(node->node_addr), node->port,
		or_empty(node->features), node->weight, service_state(node->node_state));
	const struct node_setup setup = {
		.name = node->name,
		.description = description,
		.features = node->features,
		.address = node->node_addr,
		.port = node->port,
		.usable_memory_mb =
			node->real_memory - MIN(node->mem_spec_limit, node->real_memory),
		.cores = (uint32_t)node->sockets * node->cores,
		.local = is_local(node),
		.registered = node->slurmd_start_time != 0,
	};

	return fields_to_json(&setup, node_setup_fields);
}

/* Slurm's own text has every key of the release. The caller frees it. */
static char *describe_partition(partition_info_t *partition)
{
	char *text = NULL;
	size_t size = 0;
	FILE *stream = open_memstream(&text, &size);

	if (!stream)
		return NULL;
	slurm_print_partition_info(stream, partition, true);
	(void)fclose(stream);
	return g_strdelimit(text, " \n", '\t');
}

static uint32_t limit_or_zero(uint32_t limit)
{
	return limit < NO_VAL ? limit : 0;
}

static const char *list_or_null(const char *list)
{
	return list && *list && g_ascii_strcasecmp(list, "ALL") != 0 ? list : NULL;
}

static json_t *partition_to_json(const partition_info_t *partition, const slurm_conf_t *config,
				 const char *description)
{
	const uint64_t by_default =
		partition->def_mem_per_cpu ? partition->def_mem_per_cpu : config->def_mem_per_cpu;
	const uint64_t most =
		partition->max_mem_per_cpu ? partition->max_mem_per_cpu : config->max_mem_per_cpu;
	const struct partition_setup setup = {
		.name = partition->name,
		.description = description,
		.closed_state = partition->state_up == PARTITION_DOWN       ? "DOWN"
				: partition->state_up == PARTITION_INACTIVE ? "INACTIVE"
									    : NULL,
		.allowed_accounts = list_or_null(partition->allow_accounts),
		.denied_accounts = list_or_null(partition->deny_accounts),
		.allowed_qos = list_or_null(partition->allow_qos),
		.denied_qos = list_or_null(partition->deny_qos),
		.max_minutes = limit_or_zero(partition->max_time),
		.min_nodes = partition->min_nodes,
		.max_nodes = limit_or_zero(partition->max_nodes),
		.max_cpus_per_node = limit_or_zero(partition->max_cpus_per_node),
		.max_memory_per_node_mb = most & MEM_PER_CPU ? 0 : most,
		.max_memory_per_cpu_mb = most & MEM_PER_CPU ? most & ~MEM_PER_CPU : 0,
		.default_memory_per_cpu_mb =
			by_default & MEM_PER_CPU ? by_default & ~MEM_PER_CPU : 0,
		.default_memory_per_node_mb = by_default & MEM_PER_CPU ? 0 : by_default,
		.only_for_root = partition->flags & PART_FLAG_ROOT_ONLY,
		.not_for_root = partition->flags & PART_FLAG_NO_ROOT,
		.needs_reservation = partition->flags & PART_FLAG_REQ_RESV,
	};

	return fields_to_json(&setup, partition_setup_fields);
}

static json_t *reservation_to_json(const reserve_info_t *reservation)
{
	const int64_t minutes = (reservation->end_time - reservation->start_time) / 60;
	g_autofree char *start = reservation->flags & RESERVE_FLAG_TIME_FLOAT
					 ? g_strdup("floating")
					 : time_text_format(reservation->start_time);
	g_autofree char *description = g_strdup_printf(
		"StartTime=%s\tDuration=%" PRId64
		" min\tNodes=%s\tUsers=%s\tAccounts=%s\tLicenses=%s",
		start, minutes, or_empty(reservation->node_list), or_empty(reservation->users),
		or_empty(reservation->accounts), or_empty(reservation->licenses));
	const struct reservation_setup setup = {reservation->name, description,
						reservation->node_list, reservation->start_time,
						reservation->end_time};

	return fields_to_json(&setup, reservation_setup_fields);
}

static bool add_nodes(json_t *array)
{
	node_info_msg_t *reply = NULL;

	if (slurm_load_node(0, &reply, SHOW_ALL | SHOW_LOCAL | SHOW_FUTURE) != SLURM_SUCCESS)
		return false;
	for (uint32_t i = 0; i < reply->record_count; i++)
		if (*or_empty(reply->node_array[i].name))
			json_array_append_new(array, node_to_json(&reply->node_array[i]));
	slurm_free_node_info_msg(reply);
	return true;
}

static bool add_partitions(json_t *array, const slurm_conf_t *config)
{
	partition_info_msg_t *reply = NULL;

	if (slurm_load_partitions(0, &reply, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS)
		return false;
	for (uint32_t i = 0; i < reply->record_count; i++) {
		g_autofree char *description = describe_partition(&reply->partition_array[i]);

		json_array_append_new(
			array, partition_to_json(&reply->partition_array[i], config, description));
	}
	slurm_free_partition_info_msg(reply);
	return true;
}

static bool add_reservations(json_t *array)
{
	reserve_info_msg_t *reply = NULL;

	if (slurm_load_reservations(0, &reply) != SLURM_SUCCESS)
		return false;
	for (uint32_t i = 0; i < reply->record_count; i++)
		json_array_append_new(array, reservation_to_json(&reply->reservation_array[i]));
	slurm_free_reservation_info_msg(reply);
	return true;
}

static bool add_layout(json_t *answer, const slurm_conf_t *config)
{
	g_autoptr(json_t) layout =
		json_pack("{s[] s[] s[] sI}", "nodes", "partitions", "reservations",
			  "slurm_user_id", (json_int_t)config->slurm_user_id);

	json_object_update(answer, layout);
	return add_nodes(json_object_get(answer, "nodes")) &&
	       add_partitions(json_object_get(answer, "partitions"), config) &&
	       add_reservations(json_object_get(answer, "reservations"));
}

json_t *slurm_answer_inventory(const char *question)
{
	slurm_conf_t *config = NULL;

	if (strcmp(question, "file") == 0)
		return settings_of(&slurm_conf);
	if (slurm_load_ctl_conf(0, &config) != SLURM_SUCCESS)
		return failure();
	g_autoptr(json_t) settings = settings_of(config);
	json_t *answer = strcmp(question, "running") == 0 || add_layout(settings, config)
				 ? g_steal_pointer(&settings)
				 : failure();

	release_free_config(config);
	return answer;
}

json_t *slurm_scheduling_rules(const slurm_conf_t *config, const partition_info_msg_t *partitions)
{
	g_autofree char *text = g_strdup_printf("GresTypes = %s\nNodeFeaturesPlugins = %s",
						or_empty(config->gres_plugins),
						or_empty(config->node_features_plugins));
	json_t *array = json_array();

	for (uint32_t i = 0; i < partitions->record_count; i++)
		json_array_append_new(
			array, partition_to_json(&partitions->partition_array[i], config, NULL));
	return json_pack("{so sI so}", "text", json_text(text), "slurm_user_id",
			 (json_int_t)config->slurm_user_id, "partitions", array);
}
