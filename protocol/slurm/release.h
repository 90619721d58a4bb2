/* Everything in libslurm's public interface that differs between releases. */
#pragma once
#include "state/observation/observation.h"

#include <glib.h>
#include <slurm/slurm.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurmdb.h>
#include <stdbool.h>

#define SLURM_SINCE(major, minor) (SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(major, minor, 0))

/* Without SHOW_DETAIL there is no GRES use; SHOW_LOCAL saves asking about a federation. */
#define READ_FLAGS (SHOW_ALL | SHOW_DETAIL | SHOW_LOCAL)

uint32_t release_job_id(const slurm_job_info_t *job);
int release_load_job(job_info_msg_t **reply, uint32_t id);
const char *release_submit_line(const slurm_job_info_t *job); /* NULL if it is not kept */
void release_free_config(slurm_conf_t *config);
void release_free_statistics(stats_info_response_msg_t *statistics);
void release_node_usage(const node_info_t *node, uint64_t *memory_mb, uint32_t *cpus);
bool release_node_is_power_saving(uint32_t state);

/* Down, failing, silent, rebooting or powering down. */
bool release_node_is_out_of_service(uint32_t state);
bool release_hides_cloud_nodes(const slurm_conf_t *config); /* while they are powered down */
bool release_node_is_invalid(uint32_t state);
/* Sets the flags of the reading that tell of sleep, reboots and dynamic nodes. */
void release_node_power_state(uint32_t state, struct node_reading *reading);
uint32_t release_power_down_request(void);               /* the state to ask for */
int64_t release_node_last_busy(const node_info_t *node); /* 0 before 21.08 */
/* The SuspendTime of a partition; NO_VAL if it has none of its own. */
uint32_t release_partition_suspend_time(const partition_info_t *partition);
bool release_has_suspend_exc_states(const slurm_conf_t *config);
/* Sets which scripts the site has, and how they are run. */
void release_take_scripts(const slurm_conf_t *config, struct controller_facts *facts);

/* Whether a job record itself tells its CPUs and cores on each node. */
bool release_records_show_cpus(void);

/* Fills one count for each node, in the controller's order. May ask the controller. */
bool release_job_cpus(const slurm_job_info_t *job, uint32_t *cpus, uint32_t node_count);

/* The job's core indexes on its k-th node, which must be one where it has CPUs. */
bool release_job_cores(const slurm_job_info_t *job, uint32_t k, char *text, size_t size);

/* From 26.05 a job's resize time also moves when it gives up memory. That takes an extern step,
 * which keeps the nodes that the job started on. NULL without one, and on older releases. The
 * caller frees it. */
char *release_job_first_nodes(const slurm_job_info_t *job);

bool release_counts_memory(uint16_t select_type_parameters);

typedef void job_state_visitor(void *context, uint32_t id, uint32_t state);

/* Asks for the state of every job, which costs the controller little. False if the release cannot
 * or the read fails. The visitor may be NULL. */
bool release_job_states(job_state_visitor *visit, void *context);

/* Newer controllers take the author of a reason from the credential. */
void release_sign_reason(update_node_msg_t *update);

/* The words that squeue prints. */
const char *release_job_state(const slurm_job_info_t *job);
const char *release_job_reason(const slurm_job_info_t *job);

/* How many tasks wait in an array's record. Its text can be cut off. */
uint32_t release_waiting_tasks(const slurm_job_info_t *job);
bool release_task_waits(const slurm_job_info_t *job, uint32_t task);

/* NULL before 23.02. */
const char *release_failed_node(const slurm_job_info_t *job);
const char *release_stored_failed_node(const slurmdb_job_rec_t *job);

/* NULL before 25.05. */
const char *release_licenses_held(const slurm_job_info_t *job);

/* Every release has these, under other names. */
typedef struct xlist slurm_list;
typedef struct listIterator slurm_cursor;

/* The list may be NULL. The caller frees the array only. */
GPtrArray *release_list_elements(slurm_list *list);
/* Of the messages and state files of this libslurm. */
uint16_t release_protocol_version(void);
/* The same for an earlier release, such as 2205. */
uint16_t release_protocol_version_of(uint32_t release);

/* Has libslurm send to that address what is meant for the node, which slurm.conf need not name. */
void release_set_node_address(const char *node, const char *address);
slurm_step_id_t release_step_id(uint32_t job, uint32_t step);

/* Without it, never ask for associations, QOS or users: that crashes the slurmctld of 23.11. */
bool release_has_slurmdbd(const slurm_conf_t *config);
/* Remote ones can come at any time, and from 25.05 others come from a file of their own. */
bool release_may_have_licenses(const slurm_conf_t *config);
bool release_license_is_counted_per_node(const slurm_license_info_t *license);
uint32_t release_licenses_used_outside(const slurm_license_info_t *license);

/* By TRES, of one user or account in a QOS. NULL where the release does not keep them right. */
const uint64_t *release_row_run_seconds(const slurmdb_used_limits_t *row);
/* 0 if the QOS has no LimitFactor, as none has before 21.08. */
uint32_t release_limit_factor_permille(const slurmdb_qos_rec_t *qos);
