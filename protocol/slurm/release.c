#include "protocol/slurm/release.h"

#include <string.h>
#include <unistd.h>

uint32_t release_job_id(const slurm_job_info_t *job)
{
#if SLURM_SINCE(26, 5)
	return job->step_id.job_id;
#else
	return job->job_id;
#endif
}

#if SLURM_SINCE(26, 5)
static slurm_step_id_t job_key(uint32_t id)
{
	slurm_step_id_t key = SLURM_STEP_ID_INITIALIZER;

	key.job_id = id;
	return key;
}
#else
static uint32_t job_key(uint32_t id)
{
	return id;
}
#endif

int release_load_job(job_info_msg_t **reply, uint32_t id)
{
	return slurm_load_job(reply, job_key(id), READ_FLAGS);
}

const char *release_submit_line(const slurm_job_info_t *job G_GNUC_UNUSED)
{
#if SLURM_SINCE(25, 11)
	return job->submit_line;
#else
	return NULL;
#endif
}

void release_free_config(slurm_conf_t *config)
{
#if SLURM_SINCE(26, 5)
	slurm_free_conf(config);
#else
	slurm_free_ctl_conf(config);
#endif
}

/* libslurm exports this, but its public header does not declare it. */
extern void slurm_free_stats_response_msg(stats_info_response_msg_t *statistics);

void release_free_statistics(stats_info_response_msg_t *statistics)
{
	slurm_free_stats_response_msg(statistics);
}

void release_node_usage(const node_info_t *node, uint64_t *memory_mb, uint32_t *cpus)
{
#if SLURM_SINCE(25, 5)
	*memory_mb = node->alloc_memory;
	*cpus = node->alloc_cpus;
#else
	uint16_t count = 0;

	*memory_mb = 0;
	slurm_get_select_nodeinfo(node->select_nodeinfo, SELECT_NODEDATA_MEM_ALLOC,
				  NODE_STATE_ALLOCATED, memory_mb);
	slurm_get_select_nodeinfo(node->select_nodeinfo, SELECT_NODEDATA_SUBCNT,
				  NODE_STATE_ALLOCATED, &count);
	*cpus = count;
#endif
}

void release_sign_reason(update_node_msg_t *update G_GNUC_UNUSED)
{
#if !SLURM_SINCE(22, 5)
	update->reason_uid = geteuid();
#endif
}

char *release_job_first_nodes(const slurm_job_info_t *job G_GNUC_UNUSED)
{
	char *nodes = NULL;
#if SLURM_SINCE(26, 5)
	job_step_info_response_msg_t *reply = NULL;
	slurm_step_id_t step = SLURM_STEP_ID_INITIALIZER;

	step.job_id = release_job_id(job);
	step.step_id = SLURM_EXTERN_CONT;
	if (slurm_get_job_steps(&step, &reply, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS || !reply)
		return NULL;
	for (uint32_t i = 0; !nodes && i < reply->job_step_count; i++)
		if (reply->job_steps[i].step_id.step_id == SLURM_EXTERN_CONT)
			nodes = g_strdup(reply->job_steps[i].nodes);
	slurm_free_job_step_info_response_msg(reply);
#endif
	return nodes;
}

bool release_counts_memory(uint16_t select_type_parameters)
{
#ifdef CR_MEMORY
	return select_type_parameters & CR_MEMORY;
#else
	return select_type_parameters & SELECT_MEMORY;
#endif
}

bool release_node_is_power_saving(uint32_t state)
{
#if SLURM_SINCE(21, 8)
	return state &
	       (NODE_STATE_POWERED_DOWN | NODE_STATE_POWERING_UP | NODE_STATE_POWERING_DOWN);
#else
	return state & (NODE_STATE_POWER_SAVE | NODE_STATE_POWER_UP | NODE_STATE_POWERING_DOWN);
#endif
}

bool release_hides_cloud_nodes(const slurm_conf_t *config G_GNUC_UNUSED)
{
#if SLURM_SINCE(23, 2)
	return false;
#else
	return !(config->private_data & PRIVATE_CLOUD_NODES);
#endif
}

bool release_node_is_invalid(uint32_t state G_GNUC_UNUSED)
{
#if SLURM_SINCE(21, 8)
	return state & NODE_STATE_INVALID_REG;
#else
	return false;
#endif
}

void release_node_power_state(uint32_t state, struct node_reading *reading)
{
	reading->cloud = state & NODE_STATE_CLOUD;
	reading->powering_down = state & NODE_STATE_POWERING_DOWN;
#if SLURM_SINCE(21, 8)
	reading->asleep = state & NODE_STATE_POWERED_DOWN;
	reading->booting =
		state & (NODE_STATE_POWERING_UP | NODE_STATE_POWER_UP | NODE_STATE_REBOOT_ISSUED);
	reading->reboot_requested = state & NODE_STATE_REBOOT_REQUESTED;
	reading->power_down_requested = state & NODE_STATE_POWER_DOWN;
#else
	reading->asleep = state & NODE_STATE_POWER_SAVE;
	reading->booting = state & NODE_STATE_POWER_UP;
	reading->reboot_requested = state & NODE_STATE_REBOOT;
#endif
#if SLURM_SINCE(22, 5)
	reading->dynamic = state & NODE_STATE_DYNAMIC_NORM;
#endif
}

uint32_t release_power_down_request(void)
{
#if SLURM_SINCE(21, 8)
	return NODE_STATE_POWER_DOWN;
#else
	return NODE_STATE_POWER_SAVE;
#endif
}

int64_t release_node_last_busy(const node_info_t *node G_GNUC_UNUSED)
{
#if SLURM_SINCE(21, 8)
	return node->last_busy;
#else
	return 0;
#endif
}

uint32_t release_partition_suspend_time(const partition_info_t *partition G_GNUC_UNUSED)
{
#if SLURM_SINCE(21, 8)
	return partition->suspend_time;
#else
	return NO_VAL;
#endif
}

bool release_has_suspend_exc_states(const slurm_conf_t *config G_GNUC_UNUSED)
{
#if SLURM_SINCE(23, 2)
	return config->suspend_exc_states != NULL;
#else
	return false;
#endif
}

void release_take_scripts(const slurm_conf_t *config, struct controller_facts *facts)
{
	/* A path, or from 24.05 a list of them. */
#if SLURM_SINCE(24, 5)
	facts->has_prolog = config->prolog_cnt > 0;
	facts->has_epilog = config->epilog_cnt > 0;
	facts->has_controller_prolog = config->prolog_slurmctld_cnt > 0;
	facts->has_controller_epilog = config->epilog_slurmctld_cnt > 0;
#else
	facts->has_prolog = config->prolog != NULL;
	facts->has_epilog = config->epilog != NULL;
	facts->has_controller_prolog = config->prolog_slurmctld != NULL;
	facts->has_controller_epilog = config->epilog_slurmctld != NULL;
#endif
#ifdef PROLOG_FLAG_DEFER_BATCH
	facts->defers_batch = config->prolog_flags & PROLOG_FLAG_DEFER_BATCH;
#endif
#ifdef PROLOG_FLAG_RUN_IN_JOB
	facts->runs_epilog_in_job = config->prolog_flags & PROLOG_FLAG_RUN_IN_JOB;
#endif
}

bool release_node_is_out_of_service(uint32_t state)
{
	if ((state & NODE_STATE_BASE) == NODE_STATE_DOWN ||
	    (state & (NODE_STATE_FAIL | NODE_STATE_NO_RESPOND)))
		return true;
#if SLURM_SINCE(21, 8)
	return state &
	       (NODE_STATE_REBOOT_REQUESTED | NODE_STATE_REBOOT_ISSUED | NODE_STATE_POWER_DOWN |
		NODE_STATE_POWER_DRAIN | NODE_STATE_POWERING_DOWN | NODE_STATE_INVALID_REG);
#else
	return state & (NODE_STATE_REBOOT | NODE_STATE_POWERING_DOWN);
#endif
}

#if SLURM_SINCE(24, 11)

bool release_records_show_cpus(void)
{
	return false;
}

bool release_job_cpus(const slurm_job_info_t *job, uint32_t *cpus, uint32_t node_count)
{
	resource_allocation_response_msg_t *allocation = NULL;
	uint32_t k = 0;

	if (slurm_allocation_lookup(job_key(release_job_id(job)), &allocation) != SLURM_SUCCESS)
		return false;
	for (uint32_t group = 0; group < allocation->num_cpu_groups; group++)
		for (uint32_t i = 0; i < allocation->cpu_count_reps[group]; i++, k++)
			if (k < node_count)
				cpus[k] = allocation->cpus_per_node[group];
	slurm_free_resource_allocation_response_msg(allocation);
	return k == node_count;
}

bool release_job_cores(const slurm_job_info_t *job G_GNUC_UNUSED, uint32_t k G_GNUC_UNUSED,
		       char *text, size_t size G_GNUC_UNUSED)
{
	*text = '\0';
	return false;
}

#else

bool release_records_show_cpus(void)
{
	return true;
}

bool release_job_cpus(const slurm_job_info_t *job, uint32_t *cpus, uint32_t node_count)
{
	for (uint32_t k = 0; job->job_resrcs && k < node_count; k++)
		cpus[k] = (uint32_t)MAX(
			slurm_job_cpus_allocated_on_node_id(job->job_resrcs, (int)k), 0);
	return job->job_resrcs != NULL;
}

/* This gives core indexes only while slurm_sprint_job_info() has never been called in the
 * process; after that it multiplies them by the threads of some other node. */
bool release_job_cores(const slurm_job_info_t *job, uint32_t k, char *text, size_t size)
{
	return slurm_job_cpus_allocated_str_on_node_id(text, size, job->job_resrcs, (int)k) ==
	       SLURM_SUCCESS;
}

#endif

/* The call came in the middle of 23.11, which the headers' version number does not show well. */
#if SLURM_SINCE(24, 5)

bool release_job_states(job_state_visitor *visit, void *context)
{
	job_state_response_msg_t *reply = NULL;

	if (slurm_load_job_state(0, NULL, &reply) != SLURM_SUCCESS)
		return false;
	for (uint32_t i = 0; visit && i < reply->jobs_count; i++)
		visit(context, reply->jobs[i].job_id, reply->jobs[i].state);
	slurm_free_job_state_response_msg(reply);
	return true;
}

#else

bool release_job_states(job_state_visitor *visit G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
	return false;
}

#endif

/* libslurm exports these, but its public header does not declare them. */
extern char *slurm_job_state_string(uint32_t state);
extern int32_t slurm_bit_set_count(void *bitmap);
extern int64_t slurm_bit_size(void *bitmap);
extern int slurm_bit_test(void *bitmap, int64_t bit);
#if SLURM_SINCE(24, 5)
extern const char *slurm_job_state_reason_string(enum job_state_reason reason);
#else
extern char *slurm_job_reason_string(enum job_state_reason reason);
#endif

const char *release_job_state(const slurm_job_info_t *job)
{
	return slurm_job_state_string(job->job_state);
}

const char *release_job_reason(const slurm_job_info_t *job)
{
#if SLURM_SINCE(24, 5)
	return slurm_job_state_reason_string(job->state_reason);
#else
	return slurm_job_reason_string(job->state_reason);
#endif
}

uint32_t release_waiting_tasks(const slurm_job_info_t *job)
{
	return job->array_bitmap ? (uint32_t)slurm_bit_set_count(job->array_bitmap) : 0;
}

bool release_task_waits(const slurm_job_info_t *job, uint32_t task)
{
	return job->array_bitmap && task < slurm_bit_size(job->array_bitmap) &&
	       slurm_bit_test(job->array_bitmap, task);
}

const char *release_failed_node(const slurm_job_info_t *job G_GNUC_UNUSED)
{
#if SLURM_SINCE(23, 2)
	return job->failed_node;
#else
	return NULL;
#endif
}

const char *release_stored_failed_node(const slurmdb_job_rec_t *job G_GNUC_UNUSED)
{
#if SLURM_SINCE(23, 2)
	return job->failed_node;
#else
	return NULL;
#endif
}

const char *release_licenses_held(const slurm_job_info_t *job G_GNUC_UNUSED)
{
#if SLURM_SINCE(25, 5)
	return job->licenses_allocated;
#else
	return NULL;
#endif
}

bool release_has_slurmdbd(const slurm_conf_t *config)
{
	return config->accounting_storage_type &&
	       strstr(config->accounting_storage_type, "slurmdbd");
}

bool release_may_have_licenses(const slurm_conf_t *config)
{
	return SLURM_SINCE(25, 5) || (config->licenses && *config->licenses) ||
	       release_has_slurmdbd(config);
}

bool release_license_is_counted_per_node(const slurm_license_info_t *license G_GNUC_UNUSED)
{
#if SLURM_SINCE(25, 5)
	return license->mode >=
	       3; /* MODE_3 of resources.yaml, which the public header does not name */
#else
	return false;
#endif
}

uint32_t release_licenses_used_outside(const slurm_license_info_t *license G_GNUC_UNUSED)
{
#if SLURM_SINCE(23, 2)
	return license->last_deficit;
#else
	return 0;
#endif
}

const uint64_t *release_row_run_seconds(const slurmdb_used_limits_t *row G_GNUC_UNUSED)
{
#if SLURM_SINCE(24, 11)
	return row->tres_run_secs;
#else
	return NULL;
#endif
}

uint32_t release_limit_factor_permille(const slurmdb_qos_rec_t *qos G_GNUC_UNUSED)
{
#if SLURM_SINCE(21, 8)
	if (qos->limit_factor > 0 && qos->limit_factor < NO_VAL / 1000.0)
		return (uint32_t)(qos->limit_factor * 1000 + 0.5);
#endif
	return 0;
}

GPtrArray *release_list_elements(slurm_list *list)
{
	GPtrArray *elements = g_ptr_array_new();

	if (!list)
		return elements;
	slurm_cursor *cursor = slurm_list_iterator_create(list);
	for (void *element = NULL; (element = slurm_list_next(cursor));)
		g_ptr_array_add(elements, element);
	slurm_list_iterator_destroy(cursor);
	return elements;
}

uint16_t release_protocol_version(void)
{
	return (uint16_t)(SLURM_VERSION_MAJOR(slurm_api_version()) << 8);
}

/* Each release has the next version of the protocol. From 23.11 there is one every half year. */
static uint32_t releases_up_to(uint32_t release)
{
	static const uint32_t irregular[] = {1905, 2002, 2011, 2108, 2205, 2302};
	uint32_t count = release >= 2311 ? 2 * (release / 100 - 23) + (release % 100 == 11) : 0;

	for (size_t i = 0; i < G_N_ELEMENTS(irregular); i++)
		count += irregular[i] <= release;
	return count;
}

uint16_t release_protocol_version_of(uint32_t release)
{
	const uint32_t own = SLURM_VERSION_MAJOR(SLURM_VERSION_NUMBER) * 100 +
			     SLURM_VERSION_MINOR(SLURM_VERSION_NUMBER);
	const uint32_t behind = releases_up_to(own) - releases_up_to(MIN(release, own));

	return (uint16_t)(release_protocol_version() - (behind << 8));
}

/* libslurm exports this, but its public header does not declare it. */
extern void slurm_reset_alias(char *node_name, char *node_addr, char *node_hostname);

void release_set_node_address(const char *node, const char *address)
{
	slurm_reset_alias((char *)node, (char *)address, (char *)node);
}

slurm_step_id_t release_step_id(uint32_t job, uint32_t step)
{
	return (slurm_step_id_t){.job_id = job, .step_het_comp = NO_VAL, .step_id = step};
}
