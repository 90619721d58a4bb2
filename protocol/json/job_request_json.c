#include "protocol/json/job_request_json.h"

#include "protocol/json/field_json.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/json_fields.h"
#include "protocol/text/tres_text.h"
#include "state/base/names.h"

static const char *const wait_kind_names[WAIT_KINDS] = {"resources", "nodes", "turn", "other"};

static bool add_nodes(GHashTable *set, const char *hostlist)
{
	g_autoptr(GPtrArray) names =
		hostlist ? hostlist_expand_at_most(hostlist, HOSTLIST_OF_JOB_LIMIT, NULL) : NULL;

	FOR_EACH_POINTER (const char, given, names) {
		/* A name that was never interned is no node's. */
		const char *name = g_quark_to_string(g_quark_try_string(given));
		if (name)
			g_hash_table_add(set, (void *)name);
	}
	return names || !hostlist;
}

/* Totals become needs of the node where there can be only one. */
static void add_gres(struct job_request *request, const json_t *needs)
{
	const uint64_t tasks = MAX(json_get_amount(needs, "tasks"), 1);
	struct gres_list of_task;

	tres_text_gres_request(json_get_text(needs, "gres_on_each_node"),
			       &request->gres_on_each_node);
	tres_text_gres_request(json_get_text(needs, "gres_in_all"), &request->gres_in_all);
	tres_text_gres_request(json_get_text(needs, "gres_per_task"), &of_task);
	for (uint32_t i = 0; i < of_task.length; i++) {
		gres_list_append(&request->gres_on_each_node, &of_task.items[i]);
		of_task.items[i].count *= tasks;
		gres_list_append(&request->gres_in_all, &of_task.items[i]);
	}
	for (uint32_t i = 0; request->max_nodes == 1 && i < request->gres_in_all.length; i++)
		gres_list_append(&request->gres_on_each_node, &request->gres_in_all.items[i]);
	request->has_other_needs |= request->gres_in_all.length > 1 && request->max_nodes != 1;
	gres_list_clear(&of_task);
}

/* Slurm's own count of a pending job's CPUs leaves out --cpus-per-gpu. */
static void add_cpus_of_gpus(struct job_request *request, uint64_t cpus_per_gpu)
{
	const char *gpu = g_intern_static_string("gpu");
	const uint64_t in_all = gres_list_total(&request->gres_in_all, gpu).count;
	uint64_t on_a_node = in_all > 0;

	for (uint32_t i = 0; i < request->gres_on_each_node.length; i++)
		if (request->gres_on_each_node.items[i].name == gpu)
			on_a_node = MAX(on_a_node, request->gres_on_each_node.items[i].count);
	request->cpus_on_each_node = MAX(request->cpus_on_each_node, cpus_per_gpu * on_a_node);
	request->cpus =
		MAX(request->cpus, cpus_per_gpu * MAX(in_all, on_a_node * request->min_nodes));
}

struct job_request *job_request_from_text(const char *needs)
{
	g_autoptr(json_t) object = json_parse_object(needs, NULL);
	const int waits_for = NAME_INDEX(wait_kind_names, json_get_text(object, "waits_for"));
	struct job_request *request = waits_for < 0 ? NULL : job_request_create();

	if (!request)
		return NULL;
	request->waits_for = (enum wait_kind)waits_for;
	request->min_nodes = json_get_u32(object, "min_nodes");
	request->max_nodes = json_get_u32(object, "max_nodes");
	request->cpus = json_get_u32(object, "cpus");
	request->cpus_on_each_node = MAX(json_get_u32(object, "cpus_on_each_node"),
					 request->max_nodes == 1 ? request->cpus : 0);
	request->memory_on_each_node_mb = json_get_amount(object, "memory_on_each_node_mb");
	request->memory_per_cpu_mb = json_get_amount(object, "memory_per_cpu_mb");
	request->memory_per_gpu_mb = json_get_amount(object, "memory_per_gpu_mb");
	request->least_minutes = json_get_u32(object, "least_minutes");
	request->memory_by_default = json_get_flag(object, "memory_by_default");
	request->all_memory = json_get_flag(object, "all_memory");
	request->whole_nodes = json_get_flag(object, "whole_nodes");
	request->has_reservation = json_get_flag(object, "has_reservation");
	request->features = g_strdup(json_get_text(object, "features"));
	request->has_other_needs = !add_nodes(request->required, json_get_text(object, "required"));
	request->has_other_needs |=
		!add_nodes(request->excluded, json_get_text(object, "excluded"));
	request->has_other_needs |= json_get_flag(object, "has_other_needs");
	add_gres(request, object);
	add_cpus_of_gpus(request, json_get_u32(object, "cpus_per_gpu"));
	return request;
}

struct job_details job_details_from_text(const char *text)
{
	g_autoptr(json_t) object = text ? json_parse_object(text, NULL) : NULL;
	struct job_details details = job_details_blank();

	fields_from_json(object, &details, job_details_fields);
	if (details.reservations->len > RESERVATIONS_TOLD) {
		g_array_set_size(details.reservations, RESERVATIONS_TOLD);
		details.knows_reservations = false;
	}
	FOR_EACH_STRUCT (struct reservation, reservation, details.reservations) {
		reservation->node_set = g_hash_table_new(NULL, NULL);
		details.knows_reservations &= add_nodes(reservation->node_set, reservation->nodes);
	}
	return details;
}
