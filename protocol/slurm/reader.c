#include "protocol/slurm/reader.h"

#include <errno.h>
#include <malloc.h>

enum {
	KEPT_LISTING_RECORDS = 10000,
	KEPT_ROUNDS = 3,
	KEPT_HEAP_BYTES = 128 << 20,
	HEAP_BLOCK_BYTES = 32 << 20, /* the most that malloc allows */
};

struct slurm_reader *slurm_reader_create(struct observation_sink sink)
{
	struct slurm_reader *reader = g_new0(struct slurm_reader, 1);

	mallopt(M_TRIM_THRESHOLD, KEPT_HEAP_BYTES);
	mallopt(M_MMAP_THRESHOLD, HEAP_BLOCK_BYTES);
	slurm_init(NULL);
	reader->sink = sink;
	reader->slots = g_array_new(FALSE, TRUE, sizeof(struct node_slot));
	reader->slots_stale = true;
	reader->jobs_sent = g_hash_table_new(NULL, NULL);
	reader->allocations = allocations_create();
	reader->user_names = user_names_create();
	reader->partitions_by_name = g_hash_table_new(g_str_hash, g_str_equal);
	return reader;
}

void slurm_reader_destroy(struct slurm_reader *reader)
{
	controller_facts_clear(&reader->facts);
	g_array_unref(reader->slots);
	g_hash_table_unref(reader->jobs_sent);
	allocations_destroy(reader->allocations);
	user_names_destroy(reader->user_names);
	g_hash_table_unref(reader->partitions_by_name);
	slurm_free_partition_info_msg(reader->partitions);
	g_clear_pointer(&reader->config, release_free_config);
	g_clear_pointer(&reader->job_states, g_hash_table_unref);
	g_clear_pointer(&reader->usage_sent, g_hash_table_unref);
	configured_gres_destroy(reader->configured_gres);
	sleep_rules_clear(&reader->sleep_rules);
	g_free(reader);
}

static bool read_jobs(struct slurm_reader *reader, const struct read_request *request)
{
	for (uint32_t i = 0; i < request->job_count; i++)
		if (!slurm_read_job(reader, request->job_ids[i]))
			return false;
	return true;
}

/* A listing of a large cluster takes hundreds of MiB, which malloc would keep. But where every
 * round has a listing, getting its pages anew is a large part of the work. */
static void give_back_memory(struct slurm_reader *reader, enum read_kind kind,
			     const struct read_result *result)
{
	const bool listed = kind == READ_ALL_JOBS && !result->changes_only;

	if (listed)
		reader->rounds_since_listing = 0;
	if (listed ? result->records > KEPT_LISTING_RECORDS
		   : kind == READ_NODES && ++reader->rounds_since_listing == KEPT_ROUNDS)
		malloc_trim(0);
}

struct read_result slurm_reader_read(struct slurm_reader *reader,
				     const struct read_request *request)
{
	struct read_result result = {0};
	bool done = false;

	reader->cost_us = 0;
	reader->requests = 0;
	allocations_begin_read(reader->allocations, request, reader->listed_records);
	user_names_begin_read(reader->user_names);
	reader->reloaded_slots = false;
	switch (request->kind) {
	case READ_CONTROLLER:
		done = slurm_read_facts(reader);
		break;
	case READ_NODES:
		done = slurm_read_nodes(reader, &result);
		break;
	case READ_ALL_JOBS:
		done = slurm_read_all_jobs(reader, request->fresh, &result);
		break;
	case READ_USAGE:
		done = slurm_read_usage(reader, request->fresh, &result);
		break;
	default:
		done = read_jobs(reader, request);
		break;
	}
	if (!done) {
		result.error = slurm_strerror(errno);
		reader->listed_at = 0;
	}
	give_back_memory(reader, request->kind, &result);
	allocations_end_read(reader->allocations, &result);
	result.cost_us = reader->cost_us;
	result.requests = reader->requests;
	return result;
}
