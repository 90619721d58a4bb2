/* What the controller knows that accounting needs. */
#include "protocol/slurm/database.h"

#include <errno.h>
#include <string.h>

#include "protocol/slurm/rights.h"

enum {
	SINGLE_READS_LIMIT = 200,
	BUCKET_SHARE = 4, /* under a rate limit, single reads leave the rest to the audit */
};

/* The items of cgroup_conf, whose type is in no public header. */
struct config_pair {
	char *name;
	char *value;
};

static json_t *failure(void)
{
	g_autofree char *reason =
		g_strconcat("the controller cannot be read: ", slurm_strerror(errno), NULL);

	return json_pack("{so}", "error", json_text(reason));
}

static json_t *answer_settings(line_emitter *emit)
{
	slurm_conf_t *config = NULL;

	if (slurm_load_ctl_conf(0, &config) != SLURM_SUCCESS)
		return failure();
	const struct rights rights = rights_of(config);
	uint16_t hidden = 0;
	if (!rights_hidden(&rights, &hidden)) {
		json_t *end = failure();
		release_free_config(config);
		return end;
	}
	json_t *pairs = json_pack(
		"{so so so so so so}", "SLURM_VERSION", json_text(config->version),
		"JobAcctGatherType", json_text(config->job_acct_gather_type), "JobAcctGatherParams",
		json_text(config->job_acct_gather_params), "JobAcctGatherFrequency",
		json_text(config->job_acct_gather_freq), "TaskPlugin",
		json_text(config->task_plugin), "ProctrackType", json_text(config->proctrack_type));
	void *each = config->cgroup_conf ? slurm_list_iterator_create(config->cgroup_conf) : NULL;
	for (const struct config_pair *pair = NULL; each && (pair = slurm_list_next(each));)
		json_set_text(pairs, pair->name, pair->value);
	if (each)
		slurm_list_iterator_destroy(each);
	emit("settings", pairs);

	json_t *end = json_pack("{so so sb sb}", "cluster", json_text(config->cluster_name),
				"log_file", json_text(config->slurmctld_logfile), "database",
				release_has_slurmdbd(config), "hidden", hidden & PRIVATE_DATA_JOBS);
	g_autofree char *limit = rate_limit_word(rights.rate_limit);
	json_set_text(end, "rate_limit", limit);
	release_free_config(config);
	return end;
}

static void emit_known(job_info_msg_t *reply, line_emitter *emit)
{
	for (uint32_t i = 0; i < reply->record_count; i++) {
		const slurm_job_info_t *job = &reply->job_array[i];
		emit("known",
		     json_pack("[III]", (json_int_t)release_job_id(job),
			       (json_int_t)job->submit_time, (json_int_t)job->resize_time));
	}
	slurm_free_job_info_msg(reply);
}

static bool read_known(const json_t *ids, struct rate_limit limit, line_emitter *emit)
{
	const size_t singles = limit.bucket ? MIN(limit.bucket / BUCKET_SHARE, SINGLE_READS_LIMIT)
					    : SINGLE_READS_LIMIT;
	job_info_msg_t *reply = NULL;

	if (json_array_size(ids) > singles) {
		if (slurm_load_jobs(0, &reply, SHOW_ALL | SHOW_LOCAL) != SLURM_SUCCESS)
			return false;
		emit_known(reply, emit);
		return true;
	}
	FOR_EACH_JSON (id, ids) {
		if (release_load_job(&reply, (uint32_t)json_integer_value(id)) == SLURM_SUCCESS)
			emit_known(reply, emit);
		else if (errno != ESLURM_INVALID_JOB_ID)
			return false;
	}
	return true;
}

/* A hidden job looks like a forgotten one, so the rights must hold on both sides of the read. */
static bool look_for_jobs(const json_t *ids, line_emitter *emit, bool *hidden)
{
	slurm_conf_t *config = NULL;
	uint16_t before = 0;
	uint16_t after = 0;

	if (slurm_load_ctl_conf(0, &config) != SLURM_SUCCESS)
		return false;
	const struct rights rights = rights_of(config);
	release_free_config(config);
	if (!rights_hidden(&rights, &before) || !read_known(ids, rights.rate_limit, emit) ||
	    !rights_hidden(&rights, &after))
		return false;
	*hidden = (before | after) & PRIVATE_DATA_JOBS;
	return true;
}

/* The queue is read after the jobs, so the end of a job that has just been purged shows in it. */
static json_t *answer_controller(const json_t *ids, line_emitter *emit)
{
	stats_info_request_msg_t request = {.command_id = STAT_COMMAND_GET};
	stats_info_response_msg_t *statistics = NULL;
	bool hidden = false;

	if (json_array_size(ids) && !look_for_jobs(ids, emit, &hidden))
		return failure();
	if (slurm_get_statistics(&statistics, &request) != SLURM_SUCCESS)
		return failure();
	json_t *end = json_pack("{sI sb}", "queue", (json_int_t)statistics->dbd_agent_queue_size,
				"hidden", hidden);
	release_free_statistics(statistics);
	return end;
}

json_t *slurm_answer_accounting(const json_t *request, line_emitter *emit)
{
	const char *query = json_get_text(request, "acct");

	if (strcmp(query, "settings") == 0)
		return answer_settings(emit);
	if (strcmp(query, "controller") == 0)
		return answer_controller(json_object_get(request, "ids"), emit);
	return slurm_answer_rows(query, request, emit);
}
