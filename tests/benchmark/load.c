/* Puts jobs on a benchmark cluster, and makes single kinds of read so that they can be priced.
 *
 *   load fill NODES COUNT       running allocations: mostly one node, some 4 or 16, 40% with a GPU
 *   load pend NODES COUNT       batch jobs that may not begin for a month
 *   load churn NODES RATE SECONDS   RATE starts and RATE ends a second
 *   load read nodes|jobs|unchanged|job|states|usage COUNT
 *
 * Each partition pK has 100 nodes. The first is left alone, for the injected faults.
 * With LOAD_ACCOUNTS=N, jobs belong to the accounts a0 to aN-1 and to the uids 0 to 3. Half of them
 * are in the first twenty accounts, and a tenth have a licence. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "protocol/slurm/release.h"

enum {
	PARTITION_SIZE = 100,
	CHURNING_JOBS = 480,
	BUSY_ACCOUNTS = 20,
	USERS = 4,
};

static int number(const char *text)
{
	return (int)g_ascii_strtoll(text, NULL, 10);
}

static void give_owner(job_desc_msg_t *job, int accounts)
{
	static char account[16];

	g_snprintf(account, sizeof account, "a%d",
		   g_random_int_range(0, g_random_boolean() ? BUSY_ACCOUNTS : accounts));
	job->account = account;
	job->user_id = job->group_id = (uint32_t)g_random_int_range(0, USERS);
	job->qos = g_random_int_range(0, 4) ? "normal" : "long";
	job->licenses = g_random_int_range(0, 10) ? NULL : "solver:1";
}

static void describe(job_desc_msg_t *job, int node)
{
	static char partition[16];
	static char folder[80];

	slurm_init_job_desc_msg(job);
	g_snprintf(partition, sizeof partition, "p%d", node / PARTITION_SIZE);
	g_snprintf(folder, sizeof folder, "/scratch/project%03d/experiments/run-%06d", node % 97,
		   node);
	job->partition = partition;
	job->name = "simulation_of_something";
	job->work_dir = folder;
	job->user_id = getuid();
	job->group_id = getgid();
	job->time_limit = 2880;
	job->min_nodes = 1;
	job->pn_min_memory = g_random_boolean()
				     ? 1000 * (uint64_t)g_random_int_range(1, 17)
				     : MEM_PER_CPU | 500 * (uint64_t)g_random_int_range(1, 9);
	if (g_getenv("LOAD_ACCOUNTS"))
		give_owner(job, number(g_getenv("LOAD_ACCOUNTS")));
}

static uint32_t allocate(int node, int nodes)
{
	resource_allocation_response_msg_t *granted = NULL;
	job_desc_msg_t job;

	describe(&job, node);
	nodes = MIN(nodes, PARTITION_SIZE - node % PARTITION_SIZE);
	g_autofree char *hosts = g_strdup_printf("n[%d-%d]", node + 1, node + nodes);
	job.req_nodes = hosts;
	job.min_nodes = job.max_nodes = job.num_tasks = (uint32_t)nodes;
	job.cpus_per_task = job.pn_min_cpus = (uint16_t)g_random_int_range(1, 5);
	job.min_cpus = job.num_tasks * job.cpus_per_task;
	job.immediate = 1;
	if (g_random_int_range(0, 10) < 4)
		job.tres_per_node = SLURM_SINCE(23, 11)  ? "gres/gpu:1"
				    : SLURM_SINCE(21, 8) ? "gres:gpu:1"
							 : "gpu:1";
	if (slurm_allocate_resources(&job, &granted) != SLURM_SUCCESS)
		return 0;
#if SLURM_SINCE(25, 11)
	const uint32_t id = granted->step_id.job_id;
#else
	const uint32_t id = granted->job_id;
#endif
	slurm_free_resource_allocation_response_msg(granted);
	return id;
}

static int end_job(uint32_t id)
{
#if SLURM_SINCE(25, 11)
	slurm_step_id_t key = SLURM_STEP_ID_INITIALIZER;
	key.job_id = id;
	return slurm_complete_job(&key, 0) == SLURM_SUCCESS;
#else
	return slurm_complete_job(id, 0) == SLURM_SUCCESS;
#endif
}

static int fill(int nodes, int count)
{
	int started = 0;

	for (int tries = 0, at = 0; started < count && tries < 2 * count; tries++) {
		const int dice = g_random_int_range(0, 100);
		const int size = dice < 90 ? 1 : dice < 99 ? 4 : 16;
		started += allocate(PARTITION_SIZE + at % (nodes - PARTITION_SIZE), size) != 0;
		at += size;
	}
	return started;
}

static int pend(int nodes, int count)
{
	int submitted = 0;

	for (int i = 0; i < count; i++) {
		submit_response_msg_t *accepted = NULL;
		job_desc_msg_t job;
		describe(&job, g_random_int_range(PARTITION_SIZE, nodes));
		job.script = "#!/bin/sh\n";
		job.environment = (char *[]){"A=1", NULL};
		job.env_size = 1;
		job.begin_time = time(NULL) + 30L * 86400;
		submitted += slurm_submit_batch_job(&job, &accepted) == SLURM_SUCCESS;
		if (accepted)
			slurm_free_submit_response_response_msg(accepted);
	}
	return submitted;
}

/* Returns the number of starts and ends. */
static int churn(int nodes, int rate, int seconds)
{
	uint32_t alive[CHURNING_JOBS] = {0};
	const int64_t began = g_get_monotonic_time();
	int changes = 0;

	for (int i = 0; g_get_monotonic_time() - began < (int64_t)seconds * G_USEC_PER_SEC; i++) {
		const int64_t early =
			began + (int64_t)i * G_USEC_PER_SEC / rate - g_get_monotonic_time();
		uint32_t *slot = &alive[i % MIN(CHURNING_JOBS, 10 * rate)];
		g_usleep((gulong)MAX(early, 0));
		changes += *slot && end_job(*slot);
		*slot = 0;
		for (int tries = 0; !*slot && tries < 5; tries++)
			*slot = allocate(g_random_int_range(PARTITION_SIZE, nodes), 1);
		changes += *slot != 0;
	}
	for (int i = 0; i < CHURNING_JOBS; i++)
		changes += alive[i] && end_job(alive[i]);
	return changes;
}

static bool read_usage(void)
{
	assoc_mgr_info_request_msg_t request = {.flags = ASSOC_MGR_INFO_FLAG_ASSOC |
							 ASSOC_MGR_INFO_FLAG_QOS};
	partition_info_msg_t *partitions = NULL;
	license_info_msg_t *licenses = NULL;
	assoc_mgr_info_msg_t *usage = NULL;
	const bool read = slurm_load_partitions(0, &partitions, SHOW_ALL) == SLURM_SUCCESS &&
			  slurm_load_licenses(0, &licenses, SHOW_ALL) == SLURM_SUCCESS &&
			  slurm_load_assoc_mgr_info(&request, &usage) == SLURM_SUCCESS;

	slurm_free_partition_info_msg(partitions);
	slurm_free_license_info_msg(licenses);
	slurm_free_assoc_mgr_info_msg(usage);
	return read;
}

static bool read_once(const char *what, uint32_t turn)
{
	node_info_msg_t *nodes = NULL;
	job_info_msg_t *jobs = NULL;

	if (strcmp(what, "nodes") == 0)
		slurm_load_node(0, &nodes, READ_FLAGS);
	else if (strcmp(what, "jobs") == 0)
		slurm_load_jobs(0, &jobs, READ_FLAGS);
	else if (strcmp(what, "job") == 0)
		release_load_job(&jobs, turn + 1);
	else if (strcmp(what, "usage") == 0)
		return read_usage();
	else if (strcmp(what, "states") == 0)
		return release_job_states(NULL, NULL);
	else
		return slurm_load_jobs(time(NULL) + 100, &jobs, READ_FLAGS) != SLURM_SUCCESS &&
		       errno == SLURM_NO_CHANGE_IN_DATA;
	if (nodes)
		slurm_free_node_info_msg(nodes);
	if (jobs)
		slurm_free_job_info_msg(jobs);
	return nodes || jobs;
}

int main(int argc, char **argv)
{
	int done = 0;

	if (argc < 4)
		return EXIT_FAILURE;
	slurm_init(NULL);
	g_random_set_seed(1);
	if (strcmp(argv[1], "fill") == 0)
		done = fill(number(argv[2]), number(argv[3]));
	else if (strcmp(argv[1], "pend") == 0)
		done = pend(number(argv[2]), number(argv[3]));
	else if (argc == 5)
		done = churn(number(argv[2]), number(argv[3]), number(argv[4]));
	else
		for (int turn = 0; turn < number(argv[3]); turn++)
			done += read_once(argv[2], (uint32_t)turn);
	printf("%d\n", done);
	return EXIT_SUCCESS;
}
