/* Turns libslurm's job records into what each job holds on each node. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "protocol/slurm/fingerprint.h"
#include "protocol/slurm/job_details.h"
#include "protocol/slurm/job_memory.h"
#include "protocol/slurm/job_needs.h"
#include "protocol/slurm/reader.h"
#include "protocol/slurm/release.h"
#include "protocol/text/gres_text.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/tres_text.h"
#include "state/base/loops.h"
#include "state/base/shared_text.h"

static enum job_phase phase_of(uint32_t state)
{
	switch (state & JOB_STATE_BASE) {
	case JOB_PENDING:
		return JOB_PHASE_PENDING;
	case JOB_RUNNING:
		return JOB_PHASE_RUNNING;
	case JOB_SUSPENDED:
		return JOB_PHASE_SUSPENDED;
	default:
		return state & JOB_COMPLETING ? JOB_PHASE_COMPLETING : JOB_PHASE_ENDED;
	}
}

/* The job's nodes by their indexes, if those lead to the very nodes that it names. */
static bool find_slots(const struct slurm_reader *reader, const slurm_job_info_t *job,
		       const GPtrArray *names, const struct node_slot **slots)
{
	uint32_t count = 0;
	bool same_order = true;

	for (const int32_t *range = job->node_inx; range && range[0] >= 0; range += 2) {
		for (int32_t index = range[0]; index <= range[1]; index++, count++) {
			if (count == names->len || (guint)index >= reader->slots->len)
				return false;
			slots[count] = &g_array_index(reader->slots, struct node_slot, index);
			if (!slots[count]->name)
				return false;
			same_order &= strcmp(slots[count]->name, names->pdata[count]) == 0;
		}
	}
	if (count != names->len || same_order)
		return count == names->len;

	g_autoptr(GHashTable) named = g_hash_table_new(g_str_hash, g_str_equal);
	for (guint k = 0; k < count; k++)
		g_hash_table_add(named, names->pdata[k]);
	for (guint k = 0; k < count; k++)
		if (!g_hash_table_contains(named, slots[k]->name))
			return false;
	return true;
}

/* Per-node data follows the controller's table, while some releases sort the node list. */
static void place_shares(struct slurm_reader *reader, const slurm_job_info_t *job,
			 const GPtrArray *names, const struct node_slot **slots,
			 struct job_record *record)
{
	const bool order_matters = names->len > 1;
	bool found = order_matters && !reader->slots_stale && find_slots(reader, job, names, slots);

	if (order_matters && !found && job_phase_holds(record->phase) && !reader->reloaded_slots)
		found = slurm_reload_slots(reader) && find_slots(reader, job, names, slots);
	record->share_count = names->len;
	record->shares = g_new0(struct share, names->len);
	for (guint k = 0; k < names->len; k++) {
		if (!found)
			slots[k] = NULL;
		record->shares[k].node = found ? slots[k]->name : g_intern_string(names->pdata[k]);
	}
}

static void forget_gres(struct job_record *record)
{
	for (uint32_t k = 0; k < record->share_count; k++) {
		gres_list_clear(&record->shares[k].gres);
		record->shares[k].gres_known = false;
	}
}

/* The job's total is known only where the site accounts for GPUs. */
static void check_gpu_total(const slurm_job_info_t *job, struct job_record *record)
{
	uint64_t total = 0;
	uint64_t detailed = 0;

	if (!tres_text_get(job->tres_alloc_str, "gres/gpu", &total))
		return;
	for (uint32_t k = 0; k < record->share_count; k++) {
		if (!record->shares[k].gres_known)
			return;
		detailed += gres_list_total(&record->shares[k].gres, g_intern_static_string("gpu"))
				    .count;
	}
	if (detailed == total)
		return;
	job_record_note_inconsistency(
		record, record->share_count == 1 ? record->shares[0].node : NULL,
		"its nodes add up to %" PRIu64 " GPUs, but its total is %" PRIu64, detailed, total);
	forget_gres(record);
}

/* A no_consume GRES shows as a zero count, or with the devices that it did not take. */
static bool shows_gres(const struct share *share, const char *name)
{
	for (uint32_t i = 0; i < share->gres.length; i++) {
		const struct gres_item *item = &share->gres.items[i];
		if (item->name == name &&
		    (item->count || item->form == GRES_FORM_COUNT || !item->has_devices))
			return true;
	}
	return false;
}

/* A job that starts just after a takeover, before its node has registered, is charged GPUs that
 * its record shows as "gpu:0(IDX:)". */
static void check_request(const slurm_job_info_t *job, struct job_record *record)
{
	struct gres_list request;

	if (!tres_text_gres_request(job->tres_per_node, &request))
		return;
	for (uint32_t k = 0; k < record->share_count; k++) {
		struct share *share = &record->shares[k];
		for (uint32_t i = 0; share->gres_known && i < request.length; i++) {
			const struct gres_item *asked = &request.items[i];
			if (!asked->count || shows_gres(share, asked->name))
				continue;
			job_record_note_inconsistency(
				record, share->node,
				"it asked for %s on each node, but its record shows none on %s",
				asked->name, share->node);
			gres_list_append(&share->gres, &(struct gres_item){.name = asked->name,
									   .type = asked->type,
									   .count = asked->count});
		}
	}
	gres_list_clear(&request);
}

static void mark_requested_types(const char *request, const struct gres_list *list)
{
	for (uint32_t i = 0; request && i < list->length; i++) {
		struct gres_item *item = &list->items[i];
		struct gres_list asked;
		if (gres_is_shared(item->name) && tres_text_gres_request(request, &asked)) {
			item->type_asked = gres_list_total(&asked, item->name).has_types;
			gres_list_clear(&asked);
		} else if (item->type && item->form == GRES_FORM_COUNT) {
			g_autofree char *typed = g_strjoin(":", item->name, item->type, NULL);
			item->type_unasked = strstr(request, item->name) && !strstr(request, typed);
		}
	}
}

static void read_gres(const struct slurm_reader *reader, const slurm_job_info_t *job,
		      struct job_record *record)
{
	struct gres_list total;
	const bool has_total = gres_text_parse(job->gres_total, &total);
	const bool detailed = job->gres_detail_cnt == record->share_count && job->gres_detail_str;

	for (uint32_t k = 0; k < record->share_count; k++) {
		struct share *share = &record->shares[k];
		if (detailed) {
			share->gres_known = (reader->facts.release < 2108 ? gres_text_parse_old_job
									  : gres_text_parse)(
				job->gres_detail_str[k], &share->gres);
			mark_requested_types(job->tres_per_node, &share->gres);
		} else if (!job->gres_detail_cnt && has_total) {
			/* An ended job keeps only its total, which tells enough of a single node.
			 */
			const bool alone = record->share_count == 1 && !record->nodes_missing &&
					   !job_phase_holds(record->phase);
			share->gres_known = alone || gres_list_is_idle(&total);
			if (alone)
				share->gres = gres_list_copy(&total);
		}
	}
	gres_list_clear(&total);
	if (!job_phase_holds(record->phase))
		return;
	/* On 20.11 an exclusive job lists what it asked for on top of the whole node's GRES. */
	if (reader->facts.release < 2108 && record->whole_node &&
	    (job->tres_per_node || job->tres_per_job || job->tres_per_socket || job->tres_per_task))
		forget_gres(record);
	check_gpu_total(job, record);
	/* 20.11 leaves no_consume GRES out of the record. */
	if (reader->facts.release >= 2108)
		check_request(job, record);
}

/* Returns false if something is left for a later read. */
static bool read_shares(struct slurm_reader *reader, const slurm_job_info_t *job,
			struct job_record *record)
{
	g_autoptr(GPtrArray) names = hostlist_expand(job->nodes, NULL);
	const guint count = names ? names->len : 0;
	g_autofree const struct node_slot **slots = g_new0(const struct node_slot *, count);
	g_autofree uint64_t *usable_mb = g_new(uint64_t, count);
	uint64_t allocated = 0;

	/* While a job completes, its list names only the nodes that have not finished. */
	tres_text_get(job->tres_alloc_str, "node", &allocated);
	record->nodes_missing = !job_phase_holds(record->phase) && count < allocated;
	if (!count)
		return true;
	place_shares(reader, job, names, slots, record);
	if (!reader->facts.linear)
		read_gres(reader, job, record);
	for (guint k = 0; k < count; k++)
		usable_mb[k] = slots[k] ? slots[k]->usable_memory_mb : MEMORY_UNKNOWN;
	return allocations_fill(reader->allocations, job, &reader->facts, usable_mb, record);
}

static const char *owner_of(const struct slurm_reader *reader, const slurm_job_info_t *job)
{
	return job->user_name ? job->user_name : user_names_find(reader->user_names, job->user_id);
}

/* While a job completes, its list names only the nodes that have not finished. For g_free(). */
static char *completing_nodes(const slurm_job_info_t *job)
{
	g_autoptr(GPtrArray) names =
		job->job_state & JOB_COMPLETING ? hostlist_expand(job->nodes, NULL) : NULL;

	if (!pointer_count(names))
		return NULL;
	g_ptr_array_add(names, NULL);
	return g_strjoinv(",", (char **)names->pdata);
}

static struct job_profile profile_of(const struct slurm_reader *reader, const slurm_job_info_t *job)
{
	const bool has_task = job->array_job_id && job->array_task_id != NO_VAL;
	/* The first component of a heterogeneous job runs the script for all. */
	const bool has_script = job->batch_flag && !(job->het_job_id && job->het_job_offset) &&
				job_phase_holds(phase_of(job->job_state));
	g_autofree char *needs = slurm_job_needs_text(job);
	g_autofree char *completing_on = completing_nodes(job);

	return (struct job_profile){
		.user = g_intern_string(owner_of(reader, job)),
		.account = g_intern_string(job->account),
		.qos = g_intern_string(job->qos),
		.state = g_intern_string(release_job_state(job)),
		.reason = job->state_reason == WAIT_NO_REASON
				  ? NULL
				  : g_intern_string(release_job_reason(job)),
		.batch_host = has_script ? g_intern_string(job->batch_host) : NULL,
		.reason_text = shared_text(job->state_desc),
		.completing_on = shared_text(completing_on),
		.array_tasks = shared_text(job->array_task_str),
		.requested_tres = shared_text(job->tres_req_str),
		.allocated_tres = shared_text(job->tres_alloc_str),
		.requested_nodes = shared_text(job->req_nodes),
		.licenses = shared_text(job->licenses),
		.needs = shared_text(needs),
		.licenses_held = shared_text(release_licenses_held(job)),
		.submit_time = job->submit_time,
		.accrue_time = job->accrue_time,
		.association = job->assoc_id,
		.array_job = job->array_job_id,
		.array_task = has_task ? job->array_task_id : 0,
		.waiting_tasks = release_waiting_tasks(job),
		.het_job = job->het_job_id,
		.het_offset = job->het_job_id ? job->het_job_offset : 0,
		.time_limit = job->time_limit < NO_VAL ? job->time_limit : 0,
		.exit_code = job->exit_code,
		.completing = job->job_state & JOB_COMPLETING,
		.configuring = job->job_state & JOB_CONFIGURING,
		.revoked = job->job_state & JOB_REVOKED,
		.ended_elsewhere =
			job->job_state & JOB_REVOKED && job_phase_is_over(phase_of(job->job_state)),
		.requeues_itself =
			job->bitflags & CRON_JOB ||
			(job->batch_flag && job->requeue &&
			 index_set_has(&reader->requeue_exit_codes, WEXITSTATUS(job->exit_code))),
	};
}

/* Of all that a record is made from. A rebuild can change what is not to be seen here. */
static void *fingerprint(const struct slurm_reader *reader, const slurm_job_info_t *job)
{
	const uint64_t numbers[] = {
		(uint64_t)reader->facts.boot_time,
		(uint64_t)reader->facts.config_time,
		(uint64_t)reader->facts.partition_time,
		(uint64_t)job->start_time,
		(uint64_t)job->end_time,
		(uint64_t)job->suspend_time,
		(uint64_t)job->resize_time,
		job->job_state,
		job->user_id,
		job->restart_cnt,
		job->priority != 0,
		job->shared,
		job->core_spec,
		job->time_limit,
		job->num_cpus,
		job->pn_min_memory,
		job->gres_detail_cnt,
		(uint64_t)job->submit_time,
		(uint64_t)job->accrue_time,
		job->assoc_id,
		job->state_reason,
		job->exit_code,
		job->num_nodes,
		job->array_task_id,
		release_waiting_tasks(job),
	};
	const char *const texts[] = {
		job->nodes,         job->batch_host,   job->partition,  job->tres_alloc_str,
		job->tres_per_node, job->mem_per_tres, job->gres_total, owner_of(reader, job),
		job->account,       job->qos,          job->state_desc, job->array_task_str,
		job->tres_req_str,  job->req_nodes,    job->exc_nodes,  job->features,
		job->resv_name,     job->tres_per_job, job->licenses,   release_licenses_held(job)};
	const uint64_t hash = fingerprint_texts(fingerprint_numbers(numbers, G_N_ELEMENTS(numbers)),
						texts, G_N_ELEMENTS(texts));

	return GSIZE_TO_POINTER(fingerprint_texts(hash, (const char *const *)job->gres_detail_str,
						  job->gres_detail_str ? job->gres_detail_cnt : 0));
}

static bool has_its_first_nodes(struct slurm_reader *reader, const slurm_job_info_t *job)
{
	const int64_t began = g_get_monotonic_time();
	g_autofree char *first = release_job_first_nodes(job);

	slurm_reader_charge(reader, began);
	return first && g_strcmp0(first, job->nodes) == 0;
}

static uint32_t core_rows_of(const struct slurm_reader *reader, const partition_info_t *partition)
{
	/* 0 is OverSubscribe=EXCLUSIVE, 1 is NO, and FORCE sets a high bit. */
	return MAX(partition->max_share & (SHARED_FORCE - 1U), 1) + reader->preempts_by_qos;
}

static struct job_record bare_record(const struct slurm_reader *reader, const slurm_job_info_t *job)
{
	const partition_info_t *partition =
		job->partition ? g_hash_table_lookup(reader->partitions_by_name, job->partition)
			       : NULL;

	return (struct job_record){
		.id = release_job_id(job),
		.user_id = job->user_id,
		.restarts = job->restart_cnt,
		.phase = phase_of(job->job_state),
		.has_priority = job->priority != 0,
		.whole_node = job->shared == JOB_SHARED_NONE || job->core_spec != NO_VAL16,
		.partition = g_intern_string(job->partition),
		.core_rows = partition ? core_rows_of(reader, partition) : 0,
		.forced_to_share = partition && partition->max_share & SHARED_FORCE,
		.has_siblings = job->array_job_id || job->het_job_id,
		.resizing = job->job_state & JOB_RESIZING,
		.start_time = job->start_time,
		.end_time = job->end_time,
		.suspend_time = job->suspend_time,
		.resize_time = job->resize_time,
		.profile = profile_of(reader, job),
	};
}

/* Returns the fingerprint, or NULL if the next listing must pass the job on again. */
static void *pass_on(struct slurm_reader *reader, const slurm_job_info_t *job)
{
	struct job_record record = bare_record(reader, job);

	if (!(job->pn_min_memory & MEM_PER_CPU) && !job->mem_per_tres)
		record.memory_on_each_node_mb = job->pn_min_memory;
	if (job_phase_holds(record.phase) && job_record_resized(&record))
		record.nodes_unchanged = has_its_first_nodes(reader, job);
	/* Slurm gives a job without a time limit an end a year ahead. */
	if (job_phase_holds(record.phase) && job->time_limit == INFINITE)
		record.end_time = 0;
	/* A federation's job that runs on another cluster holds nothing here. */
	if (job->job_state & JOB_REVOKED)
		record.phase = JOB_PHASE_PENDING;
	const bool complete =
		record.phase == JOB_PHASE_PENDING || read_shares(reader, job, &record);
	/* The ledger notes until when an Epilog is seen to run. */
	const bool again = !complete || record.phase == JOB_PHASE_COMPLETING;

	if (!complete)
		reader->listed_at = 0;
	reader->sink.job(&record);
	job_record_clear(&record);
	return again ? NULL : fingerprint(reader, job);
}

static void pass_on_gone(void *id, void *print G_GNUC_UNUSED, void *context)
{
	const struct slurm_reader *reader = context;

	allocations_forget(reader->allocations, GPOINTER_TO_UINT(id));
	reader->sink.job_gone(GPOINTER_TO_UINT(id));
}

static void pass_on_changes(struct slurm_reader *reader, const job_info_msg_t *reply)
{
	g_autoptr(GHashTable) before = reader->jobs_sent;

	reader->jobs_sent = g_hash_table_new(NULL, NULL);
	for (uint32_t i = 0; i < reply->record_count; i++) {
		const slurm_job_info_t *job = &reply->job_array[i];
		void *id = GUINT_TO_POINTER(release_job_id(job));
		void *print = g_hash_table_lookup(before, id);
		if (!print || print != fingerprint(reader, job))
			print = pass_on(reader, job);
		g_hash_table_insert(reader->jobs_sent, id, print);
		g_hash_table_remove(before, id);
	}
	g_hash_table_foreach(before, pass_on_gone, reader);
}

bool slurm_read_all_jobs(struct slurm_reader *reader, bool fresh, struct read_result *result)
{
	const int64_t began = g_get_monotonic_time();
	job_info_msg_t *reply = NULL;
	const int status = slurm_load_jobs(fresh ? 0 : reader->listed_at, &reply, READ_FLAGS);

	slurm_reader_charge(reader, began);
	if (status != SLURM_SUCCESS) {
		result->changes_only = errno == SLURM_NO_CHANGE_IN_DATA;
		return result->changes_only;
	}
	if (!slurm_keeps_rights(reader)) {
		const int problem = errno;
		slurm_free_job_info_msg(reply);
		errno = problem;
		return false;
	}
	result->records = reader->listed_records = reply->record_count;
	result->controller_time = reader->listed_at = reply->last_update;
	result->omits_unchanged = reader->all_jobs_sent;
	pass_on_changes(reader, reply);
	reader->all_jobs_sent = true;
	slurm_free_job_info_msg(reply);
	return true;
}

bool slurm_read_job(struct slurm_reader *reader, uint32_t id)
{
	const int64_t began = g_get_monotonic_time();
	job_info_msg_t *reply = NULL;
	const int status = release_load_job(&reply, id);
	bool found = false;

	slurm_reader_charge(reader, began);
	if (status != SLURM_SUCCESS &&
	    (errno != ESLURM_INVALID_JOB_ID || !slurm_keeps_rights(reader)))
		return false;
	/* The id of an array or a heterogeneous job brings all its records. */
	for (uint32_t i = 0; reply && i < reply->record_count; i++) {
		const slurm_job_info_t *job = &reply->job_array[i];
		found |= release_job_id(job) == id;
		g_hash_table_insert(reader->jobs_sent, GUINT_TO_POINTER(release_job_id(job)),
				    pass_on(reader, job));
	}
	if (!found) {
		g_hash_table_remove(reader->jobs_sent, GUINT_TO_POINTER(id));
		pass_on_gone(GUINT_TO_POINTER(id), NULL, reader);
	}
	if (reply)
		slurm_free_job_info_msg(reply);
	return true;
}

bool slurm_describe_job(struct slurm_reader *reader, struct job_name name)
{
	job_info_msg_t *reply = NULL;

	if (release_load_job(&reply, name.id) != SLURM_SUCCESS)
		return errno == ESLURM_INVALID_JOB_ID;
	user_names_begin_read(reader->user_names);
	for (uint32_t i = 0; i < reply->record_count; i++) {
		const slurm_job_info_t *job = &reply->job_array[i];
		struct job_record record = bare_record(reader, job);
		if (job_name_matches(name, &record) ||
		    (name.form == JOB_NAME_TASK && job->array_job_id == name.id &&
		     release_task_waits(job, name.index))) {
			g_autofree char *details = slurm_job_details_text(
				job, name.form == JOB_NAME_ID ? reply : NULL);

			record.profile.details = shared_text(details);
			reader->sink.job(&record);
		}
		job_record_clear(&record);
	}
	slurm_free_job_info_msg(reply);
	return true;
}
