#include "protocol/slurm/job_needs.h"

#include <string.h>

#include "protocol/text/json_fields.h"
#include "protocol/text/tres_text.h"

static const char *waits_for(const slurm_job_info_t *job)
{
	if (!job->priority)
		return "other";
	switch (job->state_reason) {
	case WAIT_RESOURCES:
		return "resources";
	case WAIT_NODE_NOT_AVAIL:
		return "nodes";
	case WAIT_PRIORITY:
	case WAIT_NO_REASON:
		return "turn";
	default:
		return "other";
	}
}

static void set_if_given(json_t *needs, const char *key, const char *text)
{
	if (text && *text)
		json_set_text(needs, key, text);
}

/* Before 21.08 the entries have no prefix. */
static void set_gres(json_t *needs, const char *key, const char *text)
{
	if (SLURM_SINCE(21, 8) || !text || !*text) {
		set_if_given(needs, key, text);
		return;
	}
	g_auto(GStrv) entries = g_strsplit(text, ",", -1);
	g_autofree char *joined = g_strjoinv(",gres:", entries);
	g_autofree char *prefixed = g_strconcat("gres:", joined, NULL);

	json_set_text(needs, key, prefixed);
}

/* Once it has tried a job with --mem=0, 20.11 shows some node's memory as the job's request. The
 * requested TRES still lack it. */
static bool shows_a_nodes_memory(const slurm_job_info_t *job)
{
	return job->pn_min_memory < MEM_PER_CPU && job->tres_req_str &&
	       !strstr(job->tres_req_str, ",mem=");
}

static void set_memory(json_t *needs, const slurm_job_info_t *job)
{
	const uint64_t amount = job->pn_min_memory & ~MEM_PER_CPU;
	const uint64_t per_gpu = tres_text_per_gpu(job->mem_per_tres);

	if (per_gpu)
		json_set_amount(needs, "memory_per_gpu_mb", per_gpu);
	else if (!job->pn_min_memory || shows_a_nodes_memory(job))
		json_set_flag(needs, "all_memory", true);
	else if (job->pn_min_memory != NO_VAL64)
		json_set_amount(needs,
				job->pn_min_memory & MEM_PER_CPU ? "memory_per_cpu_mb"
								 : "memory_on_each_node_mb",
				amount);
}

static bool is_given(uint16_t count)
{
	return count && count < NO_VAL16;
}

static bool has_other_needs(const slurm_job_info_t *job)
{
	return job->het_job_id || job->contiguous || job->req_switch || job->tres_per_socket ||
	       job->cpus_per_tres || is_given(job->core_spec) || is_given(job->sockets_per_node) ||
	       is_given(job->cores_per_socket) || is_given(job->ntasks_per_socket) ||
	       is_given(job->threads_per_core) || is_given(job->ntasks_per_core) ||
	       (job->shared != JOB_SHARED_NONE && job->shared != JOB_SHARED_OK &&
		job->shared != NO_VAL16);
}

/* Once Slurm has tried a job that takes a range of nodes, `num_nodes` is as many as it then found.
 */
static uint32_t fewest_nodes(const slurm_job_info_t *job)
{
	uint64_t requested = 0;

	return tres_text_get(job->tres_req_str, "node", &requested) && requested
		       ? (uint32_t)MIN(requested, job->num_nodes)
		       : job->num_nodes;
}

char *slurm_job_needs_text(const slurm_job_info_t *job)
{
	if ((job->job_state & JOB_STATE_BASE) != JOB_PENDING)
		return NULL;
	/* Each node runs a task at least. */
	const uint32_t tasks = job->num_tasks < NO_VAL ? job->num_tasks : 0;
	const uint32_t most = job->max_nodes && job->max_nodes < NO_VAL ? job->max_nodes : tasks;
	g_autoptr(json_t) needs = json_pack("{ss}", "waits_for", waits_for(job));

	json_set_number(needs, "min_nodes", fewest_nodes(job));
	json_set_number(needs, "max_nodes", most ? MAX(most, job->num_nodes) : 0);
	json_set_number(needs, "tasks", tasks);
	json_set_number(needs, "cpus", job->num_cpus);
	json_set_number(needs, "cpus_on_each_node", job->pn_min_cpus);
	if (job->cpus_per_tres)
		json_set_amount(needs, "cpus_per_gpu", tres_text_per_gpu(job->cpus_per_tres));
	set_memory(needs, job);
	json_set_flag(needs, "memory_by_default", !(job->bitflags & JOB_MEM_SET));
	if (job->time_min && job->time_min < NO_VAL)
		json_set_number(needs, "least_minutes", job->time_min);
	json_set_flag(needs, "whole_nodes", job->shared == JOB_SHARED_NONE);
	json_set_flag(needs, "has_reservation", job->resv_name != NULL);
	json_set_flag(needs, "has_other_needs", has_other_needs(job));
	set_gres(needs, "gres_on_each_node", job->tres_per_node);
	set_gres(needs, "gres_in_all", job->tres_per_job);
	set_gres(needs, "gres_per_task", job->tres_per_task);
	set_if_given(needs, "features", job->features);
	set_if_given(needs, "required", job->req_nodes);
	set_if_given(needs, "excluded", job->exc_nodes);
	return json_line(needs);
}
