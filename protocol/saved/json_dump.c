#include "protocol/saved/json_dump.h"

#include "protocol/saved/collect.h"
#include "protocol/saved/job_layout.h"
#include "protocol/text/gres_text.h"
#include "protocol/text/tres_text.h"
#include "state/base/error.h"

#define AMOUNT_LIMIT (INT64_C(1) << 40)

static uint32_t count_at(const json_t *item, const char *path)
{
	const int64_t number = saved_number(item, path);

	return (uint32_t)CLAMP(number, 0, UINT32_MAX);
}

bool json_dump_take_node(void *context, const json_t *item, GError **error)
{
	static const char *const needed[] = {"real_memory", "alloc_memory", "cpus",   "alloc_cpus",
					     "sockets",     "cores",        "threads"};
	const char *name = saved_text(item, "name");

	if (!name)
		return fail(error, "a node has no name");
	for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
		if (saved_number(item, needed[i]) < 0 ||
		    saved_number(item, needed[i]) >= AMOUNT_LIMIT)
			return fail(error, "node %.60s has no number for %s", name, needed[i]);
	const struct node_reading reading = {
		.name = g_intern_string(name),
		.memory_mb = (uint64_t)saved_number(item, "real_memory"),
		.memory_used_mb = (uint64_t)saved_number(item, "alloc_memory"),
		.cpus = count_at(item, "cpus"),
		.cpus_used = count_at(item, "alloc_cpus"),
		.registered = saved_number(item, "slurmd_start_time") > 0,
		.power_saving = saved_has_flag(item, "state", "POWERED_DOWN") ||
				saved_has_flag(item, "state", "POWERING_UP") ||
				saved_has_flag(item, "state", "POWERING_DOWN"),
		.down = saved_has_flag(item, "state", "DOWN"),
		.drained = saved_has_flag(item, "state", "DRAIN"),
		.allocated = saved_has_flag(item, "state", "ALLOCATED"),
		.completing = saved_has_flag(item, "state", "COMPLETING"),
		.silent = saved_has_flag(item, "state", "NOT_RESPONDING"),
		.asleep = saved_has_flag(item, "state", "POWERED_DOWN"),
		.booting = saved_has_flag(item, "state", "POWERING_UP") ||
			   saved_has_flag(item, "state", "REBOOT_ISSUED"),
		.powering_down = saved_has_flag(item, "state", "POWERING_DOWN"),
		.reboot_requested = saved_has_flag(item, "state", "REBOOT_REQUESTED"),
		.power_down_requested = saved_has_flag(item, "state", "POWER_DOWN"),
	};
	const struct node_shape shape = {
		.cores = (uint64_t)count_at(item, "sockets") * count_at(item, "cores"),
		.threads = count_at(item, "threads"),
		.specialized_cores = count_at(item, "specialized_cores"),
		.gres = json_get_text(item, "gres"),
		.gres_used = json_get_text(item, "gres_used"),
	};
	return dump_add_node(context, reading, shape, error);
}

/* A job without GRES has no details of them at all. */
static void read_gres(const struct dump *dump, const json_t *item, struct job_record *record)
{
	const json_t *details = json_object_get(item, "gres_detail");
	const char *total = saved_text(item, "tres_alloc_str");
	const bool detailed = json_array_size(details) == record->share_count;
	const bool has_none = json_is_array(details) && !json_array_size(details) &&
			      !(total && strstr(total, "gres/"));
	struct gres_list request;

	tres_text_gres_request(saved_text(item, "tres_per_node"), &request);
	for (uint32_t k = 0; k < record->share_count; k++) {
		struct share *share = &record->shares[k];
		const char *text = json_string_value(json_array_get(details, k));
		share->gres_known =
			has_none || (detailed && text && gres_text_parse(text, &share->gres));
		dump_settle_gres(dump, share, &request, false);
	}
	gres_list_clear(&request);
}

static bool read_shares(struct dump *dump, const json_t *item, struct job_record *record,
			GError **error)
{
	const json_t *nodes = json_get_path(item, "job_resources.nodes.allocation");
	g_autofree struct job_layout *layout = job_layout_from_json(item);
	g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
	static const struct index_set no_cores;

	if (!layout)
		return fail(error,
			    "job %u does not show its share of each node, as that of Slurm 24.11 "
			    "and later does; for an earlier release leave out --json and add -d",
			    record->id);
	/* A snapshot has no times, only their order. */
	record->resize_time = layout->resize_time && layout->resize_time >= layout->start_time;
	record->shares = g_new0(struct share, layout->node_count);
	for (uint32_t k = 0; k < layout->node_count; k++) {
		const struct node_layout *part = &layout->nodes[k];
		const char *name = saved_text(json_array_get(nodes, k), "name");
		if (!name || part->memory_mb >= AMOUNT_LIMIT)
			return fail(error, "a node of job %u has no name or memory", record->id);
		const char *node = dump_count_share(dump, name, error);
		if (!node)
			return false;
		if (!g_hash_table_add(seen, (void *)node))
			return fail(error, "job %u lists node %.60s twice", record->id, node);
		record->shares[record->share_count++] =
			(struct share){.node = node,
				       .memory_mb = part->memory_mb,
				       .memory_known = true,
				       .cpus = part->cpus,
				       .cores_known = part->cores_known,
				       .cores = part->cores_known ? part->cores : no_cores};
		if (!part->cpus)
			job_record_note_inconsistency(
				record, node, "%s is in its node list, but it has no CPU there",
				node);
	}
	read_gres(dump, item, record);
	return true;
}

/* It has been released, though under select/linear its nodes can still show its CPUs. */
static bool read_completing(struct dump *dump, const json_t *item, struct job_record *record,
			    GError **error)
{
	g_autoptr(GPtrArray) nodes = dump_count_shares(dump, saved_text(item, "nodes"), error);

	record->resizing = true;
	record->shares = nodes ? g_new(struct share, nodes->len) : NULL;
	FOR_EACH_POINTER (const char, node, nodes)
		record->shares[record->share_count++] =
			(struct share){.node = node, .memory_known = true, .gres_known = true};
	dump_note_completing(record, saved_number(item, "end_time"),
			     saved_number(item, "suspend_time"));
	return nodes != NULL;
}

bool json_dump_take_job(void *context, const json_t *item, GError **error)
{
	struct dump *dump = context;
	const bool suspended = saved_has_flag(item, "job_state", "SUSPENDED");
	const bool holds = (suspended || saved_has_flag(item, "job_state", "RUNNING")) &&
			   !saved_has_flag(item, "job_state", "REVOKED");
	struct job_record record = {
		.id = count_at(item, "job_id"),
		.phase = suspended ? JOB_PHASE_SUSPENDED : JOB_PHASE_RUNNING,
		/* Either way, its nodes' counters may have it or not. */
		.resizing = saved_has_flag(item, "job_state", "RESIZING") ||
			    (dump->nodes_saved_at &&
			     saved_number(item, "start_time") > dump->nodes_saved_at),
		.has_priority = saved_number(item, "priority") != 0,
		.whole_node = saved_has_flag(item, "shared", "none") ||
			      json_is_true(json_get_path(item, "job_resources.nodes.whole")) ||
			      count_at(item, "core_spec"),
	};

	if (!record.id || !json_array_size(json_object_get(item, "job_state")))
		return fail(error, json_object_get(item, "steps")
					   ? "this is sacct's output, which is for 'sledger acct'"
					   : "a job lacks job_id or job_state in the form of "
					     "Slurm 24.11 and later");
	if (!dump_count_job(dump, record.id, error))
		return false;
	if (!holds && !saved_has_flag(item, "job_state", "COMPLETING"))
		return true;
	const bool read = (holds ? read_shares : read_completing)(dump, item, &record, error);
	g_array_append_val(dump->snapshot.jobs, record);
	return read;
}
