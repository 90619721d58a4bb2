/* For each line of input, one line of JSON: the jobs, the controller's counters of licences,
 * associations and QOS, and the jobs again. It is null if the controller does not answer.
 *
 * scontrol would do, but it prints neither a job's association nor the state under COMPLETING. */
#include <jansson.h>
#include <slurm/slurm.h>
#include <slurm/slurmdb.h>
#include <stdio.h>

#if SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(24, 5, 0)
#define tres_run_secs tres_run_mins
#endif
#if SLURM_VERSION_NUMBER < SLURM_VERSION_NUM(25, 5, 0)
#define licenses_allocated licenses
#endif

static json_t *jobs(void)
{
	job_info_msg_t *reply = NULL;

	if (slurm_load_jobs(0, &reply, SHOW_ALL) != SLURM_SUCCESS)
		return NULL;
	json_t *all = json_array();
	for (uint32_t i = 0; i < reply->record_count; i++) {
		const job_info_t *job = &reply->job_array[i];
		json_array_append_new(
			all,
			json_pack("[Is?ibIIs?s?s?s?s?s?s?s?IIIIIIIiIb]", (json_int_t)job->job_id,
				  job->name, (int)(job->job_state & JOB_STATE_BASE),
				  (job->job_state & JOB_COMPLETING) != 0, (json_int_t)job->user_id,
				  (json_int_t)job->assoc_id, job->account, job->qos, job->partition,
				  job->tres_alloc_str, job->nodes, job->licenses,
				  job->licenses_allocated, job->array_task_str,
				  (json_int_t)job->array_job_id, (json_int_t)job->array_task_id,
				  (json_int_t)job->het_job_id, (json_int_t)job->accrue_time,
				  (json_int_t)job->start_time, (json_int_t)job->resize_time,
				  (json_int_t)job->time_limit, (int)job->restart_cnt,
				  (json_int_t)(job->priority != 0), job->batch_flag != 0));
	}
	slurm_free_job_info_msg(reply);
	return all;
}

static json_t *partitions(void)
{
	partition_info_msg_t *reply = NULL;

	if (slurm_load_partitions(0, &reply, SHOW_ALL) != SLURM_SUCCESS)
		return NULL;
	json_t *all = json_object();
	for (uint32_t i = 0; i < reply->record_count; i++)
		json_object_set_new(all, reply->partition_array[i].name,
				    json_pack("s?", reply->partition_array[i].qos_char));
	slurm_free_partition_info_msg(reply);
	return all;
}

static json_t *licenses(void)
{
	license_info_msg_t *reply = NULL;

	if (slurm_load_licenses(0, &reply, SHOW_ALL) != SLURM_SUCCESS)
		return NULL;
	json_t *all = json_object();
	for (uint32_t i = 0; i < reply->num_lic; i++)
		json_object_set_new(all, reply->lic_array[i].name,
				    json_integer(reply->lic_array[i].in_use));
	slurm_free_license_info_msg(reply);
	return all;
}

/* Without the zeros. */
static json_t *by_tres(const assoc_mgr_info_msg_t *reply, const uint64_t *amounts)
{
	json_t *all = json_object();

	for (uint32_t i = 0; amounts && i < reply->tres_cnt; i++)
		if (amounts[i])
			json_object_set_new(all, reply->tres_names[i],
					    json_integer((json_int_t)amounts[i]));
	return all;
}

static json_t *used(const assoc_mgr_info_msg_t *reply, uint32_t submitted, uint32_t running,
		    uint32_t accruing, const uint64_t *tres, const uint64_t *run_seconds)
{
	return json_pack("[IIIoo]", (json_int_t)submitted, (json_int_t)running,
			 (json_int_t)accruing, by_tres(reply, tres), by_tres(reply, run_seconds));
}

static json_t *associations(const assoc_mgr_info_msg_t *reply)
{
	json_t *all = json_array();
	void *each = slurm_list_iterator_create(reply->assoc_list);

	for (const slurmdb_assoc_rec_t *row; (row = slurm_list_next(each));)
		json_array_append_new(
			all,
			json_pack("[IIs?s?s?o]", (json_int_t)row->id, (json_int_t)row->parent_id,
				  row->acct, row->user, row->partition,
				  used(reply, row->usage->used_submit_jobs, row->usage->used_jobs,
				       row->usage->accrue_cnt, row->usage->grp_used_tres,
				       row->usage->grp_used_tres_run_secs)));
	slurm_list_iterator_destroy(each);
	return all;
}

static json_t *qos_parts(const assoc_mgr_info_msg_t *reply, void *list)
{
	json_t *all = json_array();

	if (!list)
		return all;
	void *each = slurm_list_iterator_create(list);
	for (const slurmdb_used_limits_t *row; (row = slurm_list_next(each));)
		json_array_append_new(
			all, json_pack("[s?Io]", row->acct, (json_int_t)row->uid,
				       used(reply, row->submit_jobs, row->jobs, row->accrue_cnt,
					    row->tres, row->tres_run_secs)));
	slurm_list_iterator_destroy(each);
	return all;
}

static json_t *qos(const assoc_mgr_info_msg_t *reply)
{
	json_t *all = json_array();
	void *each = slurm_list_iterator_create(reply->qos_list);

	for (const slurmdb_qos_rec_t *row; (row = slurm_list_next(each));)
		json_array_append_new(
			all, json_pack("[sIfooo]", row->name, (json_int_t)row->priority,
				       row->usage_factor,
				       used(reply, row->usage->grp_used_submit_jobs,
					    row->usage->grp_used_jobs, row->usage->accrue_cnt,
					    row->usage->grp_used_tres,
					    row->usage->grp_used_tres_run_secs),
				       qos_parts(reply, row->usage->acct_limit_list),
				       qos_parts(reply, row->usage->user_limit_list)));
	slurm_list_iterator_destroy(each);
	return all;
}

static json_t *census(void)
{
	assoc_mgr_info_request_msg_t request = {.flags = ASSOC_MGR_INFO_FLAG_ASSOC |
							 ASSOC_MGR_INFO_FLAG_QOS};
	assoc_mgr_info_msg_t *reply = NULL;
	json_t *all = json_object();

	if (json_object_set_new(all, "jobs_before", jobs()) ||
	    json_object_set_new(all, "partitions", partitions()) ||
	    json_object_set_new(all, "licenses", licenses()) ||
	    slurm_load_assoc_mgr_info(&request, &reply) != SLURM_SUCCESS ||
	    json_object_set_new(all, "associations", associations(reply)) ||
	    json_object_set_new(all, "qos", qos(reply)) ||
	    json_object_set_new(all, "jobs", jobs())) {
		json_decref(all);
		all = json_null();
	}
	slurm_free_assoc_mgr_info_msg(reply);
	return all;
}

int main(void)
{
	slurm_init(NULL);
	for (char line[8]; fgets(line, sizeof(line), stdin);) {
		json_t *answer = census();
		json_dumpf(answer, stdout, JSON_COMPACT | JSON_ENCODE_ANY);
		json_decref(answer);
		puts("");
		(void)fflush(stdout);
	}
	return 0;
}
