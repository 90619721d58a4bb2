/* slurm_load_slurmd_status() is meant for the local slurmd. It asks the node that SLURMD_NODENAME
 * names only if libslurm believes in several slurmds on a host, which most builds do not. A
 * `working_cluster_rec` that says so makes every build do it. */
#include "protocol/slurm/witness.h"

#include <errno.h>
#include <malloc.h>
#include <slurm/slurm_errno.h>
#include <slurm/slurmdb.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "protocol/json/field_json.h"
#include "protocol/slurm/release.h"
#include "protocol/text/step_list.h"
#include "state/base/job_ids.h"
#include "state/base/loops.h"
#include "state/base/words.h"

enum {
	ANSWERS_AWAITED_US = 200000,
	PIDS_NAMED = 5,
};

struct asking {
	slurmdb_cluster_rec_t cluster;
	GThreadPool *threads; /* they take struct node_question */
	GAsyncQueue *testimonies;
	GHashTable *addresses; /* node -> what libslurm was last told; both interned */
};

static _Thread_local const char *node_to_ask;

/* This takes the place of the C library's for libslurm, so that each thread names its own node. */
char *getenv(const char *name)
{
	return node_to_ask && strcmp(name, "SLURMD_NODENAME") == 0 ? (char *)node_to_ask
								   : secure_getenv(name);
}

/* Of one of the job's steps. slurmd tells them only to root, SlurmUser and the job's owner. */
static char *pids_of(const struct testimony *testimony, const char *step_list)
{
	const uint32_t job = testimony->traced_job;
	uint32_t step =
		job_ids_have(testimony->scripts, job) ? SLURM_BATCH_SCRIPT : SLURM_EXTERN_CONT;
	job_step_pids_response_msg_t *reply = NULL;
	GString *text = g_string_new(NULL);

	step_list_find_tasks(step_list, job, &step);

	slurm_step_id_t id = release_step_id(job, step);

	slurm_job_step_get_pids(&id, (char *)testimony->node, &reply);

	g_autoptr(GPtrArray) nodes = release_list_elements(reply ? reply->pid_list : NULL);

	FOR_EACH_POINTER (const job_step_pids_t, node, nodes)
		for (uint32_t i = 0; word_list_next(text, i, node->pid_cnt, PIDS_NAMED); i++)
			g_string_append_printf(text, "%u", node->pid[i]);
	if (reply)
		slurm_job_step_pids_response_msg_free(reply);
	return g_string_free(text, !text->len);
}

static void take_status(const slurmd_status_t *status, struct testimony *testimony)
{
	if (g_strcmp0(status->hostname, testimony->node) != 0) {
		testimony->error = g_strdup("the slurmd at its address has another name");
	} else if (!step_list_parse(status->step_list, testimony)) {
		testimony->error = g_strdup("its list of steps cannot be read");
	} else {
		testimony->outcome = TESTIMONY_GIVEN;
		if (testimony_has_job(testimony, testimony->traced_job))
			testimony->pids = pids_of(testimony, status->step_list);
	}
}

static void ask(void *data, void *context)
{
	g_autofree struct node_question *question = data;
	struct testimony *testimony = testimony_create(question->node);
	slurmd_status_t *status = NULL;

	testimony->traced_job = question->traced_job;
	node_to_ask = question->node;
	if (slurm_load_slurmd_status(&status) == SLURM_SUCCESS && status) {
		take_status(status, testimony);
		slurm_free_slurmd_status(status);
	} else {
		testimony->outcome = errno == SLURM_PROTOCOL_SOCKET_IMPL_TIMEOUT
					     ? TESTIMONY_TIMED_OUT
					     : TESTIMONY_FAILED;
		testimony->error = g_strdup(slurm_strerror(errno));
	}
	g_async_queue_push(((const struct asking *)context)->testimonies, testimony);
}

static void begin_asking(struct asking *asking)
{
	prctl(PR_SET_NAME, "sledger-witness");
	mallopt(M_ARENA_MAX, 1);
	*asking = (struct asking){
		.cluster = {.flags = CLUSTER_FLAG_MULTSD,
			    .rpc_version = release_protocol_version(),
			    .dimensions = 1},
		.threads = g_thread_pool_new(ask, asking, -1, FALSE, NULL),
		.testimonies = g_async_queue_new(),
		.addresses = g_hash_table_new(NULL, NULL),
	};
	working_cluster_rec = &asking->cluster;
}

static void put_question(struct asking *asking, const json_t *object)
{
	struct node_question *question = g_new0(struct node_question, 1);

	fields_from_json(object, question, question_fields);

	const char *address = question->address ? question->address : question->node;

	/* Only the controller knows the addresses of cloud and dynamic nodes. */
	if (g_hash_table_lookup(asking->addresses, question->node) != address) {
		g_hash_table_insert(asking->addresses, (void *)question->node, (void *)address);
		release_set_node_address(question->node, address);
	}
	/* A slurmd understands older versions of the protocol, and no newer one. */
	if (question->old_release)
		asking->cluster.rpc_version =
			MIN(asking->cluster.rpc_version,
			    release_protocol_version_of(question->old_release));
	g_thread_pool_push(asking->threads, question, NULL);
}

json_t *slurm_answer_questions(const json_t *questions,
			       void (*emit)(const char *key, json_t *value))
{
	static struct asking asking;
	const int64_t deadline_us = g_get_monotonic_time() + ANSWERS_AWAITED_US;

	if (!asking.threads)
		begin_asking(&asking);
	FOR_EACH_JSON (question, questions)
		put_question(&asking, question);
	for (size_t taken = 0;; taken++) {
		const int64_t wait_us = taken < json_array_size(questions)
						? MAX(deadline_us - g_get_monotonic_time(), 0)
						: 0;
		struct testimony *testimony =
			g_async_queue_timeout_pop(asking.testimonies, (guint64)wait_us);

		if (!testimony)
			return json_object();
		/* Its name may have another address by now, so have it looked up anew. */
		if (testimony->outcome == TESTIMONY_FAILED)
			g_hash_table_remove(asking.addresses, testimony->node);
		emit("testimony", fields_to_json(testimony, testimony_fields));
		testimony_destroy(testimony);
	}
}
