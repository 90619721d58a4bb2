/* Reads a controller through libslurm and turns its replies into observations.
 *
 * libslurm blocks and may exit the process, so only the probe links this. */
#pragma once

#include <errno.h>

#include "protocol/conf/node_gres.h"
#include "protocol/slurm/allocations.h"
#include "protocol/slurm/rights.h"
#include "protocol/slurm/sleep_rules.h"
#include "protocol/slurm/user_names.h"
#include "state/observation/job_name.h"

struct observation_sink {
	void (*facts)(const struct controller_facts *facts);
	void (*node)(const struct node_reading *reading);
	void (*job)(const struct job_record *record);
	void (*job_gone)(uint32_t id);
	void (*job_changed)(uint32_t id); /* it is worth a read */
	void (*usage)(const struct usage_reading *reading);
};

/* A node as jobs refer to it: by its index in the controller's table. */
struct node_slot {
	const char *name; /* NULL for a hole */
	uint64_t usable_memory_mb;
	uint64_t fingerprint; /* of what was last passed on */
};

struct slurm_reader {
	struct observation_sink sink;
	struct controller_facts facts;
	struct rights rights;
	bool sees_as_operator; /* as the last facts said */
	GArray *slots;         /* of struct node_slot */
	bool slots_stale;      /* a rebuild may have moved the indexes */
	bool nodes_sent;
	time_t listed_at; /* of the last listing, or 0 if "no change" since then would mislead */
	uint32_t listed_records;
	uint64_t rounds_since_listing;
	GHashTable *jobs_sent; /* job id -> the fingerprint of what was last passed on, or 0 */
	bool all_jobs_sent;
	struct allocations *allocations;
	struct user_names *user_names;
	slurm_conf_t *config;
	bool has_new_rules; /* the config or the partitions, since they were passed on */
	partition_info_msg_t *partitions; /* NULL where they are hidden */
	GHashTable *partitions_by_name;   /* into that reply */
	bool preempts_by_qos;             /* which lets one more job of a partition be on a core */
	struct index_set requeue_exit_codes;
	struct sleep_rules sleep_rules;
	bool hides_cloud_nodes;
	uint64_t hidden_sent; /* the fingerprint of the hidden nodes that were last passed on */
	struct configured_gres *configured_gres;
	GHashTable *job_states; /* job id -> base state at the last survey; NULL before the first */
	GHashTable *usage_sent; /* identity -> fingerprint; NULL before the first read */
	bool reloaded_slots;
	int64_t cost_us;
	uint32_t requests;
};

struct slurm_reader *slurm_reader_create(struct observation_sink sink);
void slurm_reader_destroy(struct slurm_reader *reader);
struct read_result slurm_reader_read(struct slurm_reader *reader,
				     const struct read_request *request);

/* Passes on the record of that job, if there is one, without its shares. That takes one read of it
 * and no facts. A failure leaves the reason in errno. */
bool slurm_describe_job(struct slurm_reader *reader, struct job_name name);

/* Counts one request, which began at that time. It keeps errno. */
static inline void slurm_reader_charge(struct slurm_reader *reader, int64_t began_us)
{
	const int saved = errno;

	reader->cost_us += g_get_monotonic_time() - began_us;
	reader->requests++;
	errno = saved;
}

/* For the parts of the reader. Those that fail leave the reason in errno. */
bool slurm_read_facts(struct slurm_reader *reader);
bool slurm_keeps_rights(struct slurm_reader *reader);
void slurm_survey_job_states(struct slurm_reader *reader);
bool slurm_read_nodes(struct slurm_reader *reader, struct read_result *result);
bool slurm_reload_slots(struct slurm_reader *reader);
bool slurm_read_all_jobs(struct slurm_reader *reader, bool fresh, struct read_result *result);
bool slurm_read_job(struct slurm_reader *reader, uint32_t id);
bool slurm_read_usage(struct slurm_reader *reader, bool fresh, struct read_result *result);
