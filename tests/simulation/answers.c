/* The model's side of the reads, with the same gaps in its records as the real controller's. */
#include "tests/simulation/model.h"

enum {
	IDLE_STEP_MS = 100,
	SINGLE_COST_US = 700,
	COST_PER_RECORD_US = 25,
};

static struct index_set as_set(uint32_t bitmap)
{
	return (struct index_set){{bitmap}};
}

static struct gres_list as_gres(const struct model_amounts *amounts, bool with_devices)
{
	struct gres_list list = {0};

	gres_list_append(
		&list,
		&(struct gres_item){g_intern_static_string("gpu"), g_intern_static_string("a100"),
				    (uint64_t)__builtin_popcount(amounts->gpus),
				    with_devices ? GRES_FORM_INDEXES : GRES_FORM_COUNT,
				    with_devices, as_set(with_devices ? amounts->gpus : 0)});
	gres_list_append(&list, &(struct gres_item){.name = g_intern_static_string("link"),
						    .count = (uint64_t)amounts->links});
	return list;
}

static void answer_job(const struct model *model, const struct model_job *job, bool with_cores,
		       struct audit *audit)
{
	struct job_record record = job->record;
	const bool holds = job_phase_holds(record.phase);

	record.nodes_missing = record.phase == JOB_PHASE_COMPLETING && job->share_count > 1;
	record.share_count =
		record.phase == JOB_PHASE_PENDING ? 0 : job->share_count - record.nodes_missing;
	record.shares = g_new0(struct share, record.share_count);
	for (uint32_t k = 0; k < record.share_count; k++) {
		const struct model_amounts *amounts = &job->shares[k].amounts;
		struct share *share = &record.shares[k];
		share->node = model->nodes[job->shares[k].node].name;
		share->memory_known = true;
		share->memory_mb = (uint64_t)amounts->memory;
		share->gres_known = holds || job->share_count == 1;
		if (share->gres_known)
			share->gres = as_gres(amounts, holds);
		share->cores_known = holds && (with_cores || !model->settings.hides_cores);
		share->cores = as_set(share->cores_known ? amounts->cores : 0);
		share->cpus = holds ? (uint32_t)__builtin_popcount(amounts->cores) : 0;
	}
	audit_take_job(audit, &record, model_moment(model));
	job_record_clear(&record);
}

static void answer_nodes(struct model *model, struct audit *audit, struct read_result *result)
{
	static const struct model_amounts all = {.links = MODEL_LINKS,
						 .gpus = (1U << MODEL_GPUS) - 1};

	result->changes_only = model->nodes_sent;
	result->cost_us += (int64_t)model->settings.nodes * 8;
	model->nodes_sent = true;
	for (uint32_t i = 0; i < model->settings.nodes; i++) {
		struct model_node *node = &model->nodes[i];
		if (result->changes_only && !node->changed)
			continue;
		struct node_reading reading = {
			.name = node->name,
			.memory_mb = MODEL_MEMORY,
			.memory_used_mb = (uint64_t)node->counters.memory,
			.cpus = MODEL_CORES,
			.cpus_used = (uint32_t)__builtin_popcount(node->counters.cores),
			.cpus_per_core = 1,
			.usable_cores = MODEL_CORES,
			.drained = *node->reason != 0,
			.reason = *node->reason ? g_strdup(node->reason) : NULL,
			.reason_time = node->reason_time,
			.registered = !node->unregistered,
			.down = node->down,
			.out_of_service = node->down,
			.gres_readable = true,
			.gres = as_gres(&all, false),
			.gres_used = as_gres(&node->counters, true)};
		audit_take_node(audit, &reading);
		node_reading_clear(&reading);
		node->changed = false;
	}
}

static void answer_listing(struct model *model, bool fresh, struct audit *audit,
			   struct read_result *result)
{
	result->changes_only = !fresh && !model->jobs_changed;
	if (result->changes_only) {
		result->controller_time = 0;
		return;
	}
	model->jobs_changed = false;
	result->records = g_hash_table_size(model->jobs) + model->settings.padding_records;
	result->cost_us += (int64_t)result->records * COST_PER_RECORD_US;
	for (guint i = 0; i < model->active->len; i++)
		answer_job(model, model->active->pdata[i], false, audit);
	for (const GList *link = model->finished.head; link; link = link->next)
		answer_job(model, link->data, false, audit);
}

static void pass_log(const struct model *model, struct audit *audit)
{
	for (guint i = 0; i < model->log->len; i++)
		audit_take_log_event(audit, &g_array_index(model->log, struct log_event, i),
				     model_moment(model));
	g_array_set_size(model->log, 0);
}

/* Now and then the controller is slow, and much happens between two reads. */
static void lag(struct model *model)
{
	model_advance(model, g_rand_int_range(model->random, 1,
					      g_rand_int_range(model->random, 0, 20) ? 30 : 1500));
}

static void answer(struct model *model, const struct read_request *request, struct audit *audit)
{
	lag(model);
	struct read_result result = {.cost_us =
					     SINGLE_COST_US * (int64_t)MAX(request->job_count, 1)};
	const bool with_cores = request->kind == READ_CORES && !model->settings.without_json &&
				!model->scontrol_hangs;

	if (model->failing_reads >> request->kind & 1) {
		audit_finish_read(audit, &(struct read_result){.error = "no answer"},
				  model_moment(model));
		return;
	}
	result.cores_postponed = request->kind == READ_CORES && model->scontrol_hangs;
	if (with_cores)
		result.extra_reads = 2 * request->job_count;
	if (request->kind == READ_NODES || request->kind == READ_ALL_JOBS)
		result.controller_time = moment_seconds(model_moment(model));
	if (request->kind == READ_CONTROLLER)
		audit_take_facts(audit, &model->facts);
	else if (request->kind == READ_NODES)
		answer_nodes(model, audit, &result);
	else if (request->kind == READ_ALL_JOBS)
		answer_listing(model, request->fresh, audit, &result);
	for (uint32_t i = 0; i < request->job_count; i++) {
		const struct model_job *job =
			g_hash_table_lookup(model->jobs, GUINT_TO_POINTER(request->job_ids[i]));
		if (job)
			answer_job(model, job, with_cores, audit);
		else
			audit_take_job_gone(audit, request->job_ids[i], model_moment(model));
		model_advance(model, 1);
	}
	lag(model);
	pass_log(model, audit);
	audit_finish_read(audit, &result, model_moment(model));
}

void model_run(struct model *model, struct audit *audit, int64_t milliseconds)
{
	for (const int64_t end = model->now_ms + milliseconds; model->now_ms < end;) {
		const struct read_request *request = audit_next_read(audit, model_moment(model));
		if (request) {
			answer(model, request, audit);
		} else {
			model_advance(model, IDLE_STEP_MS);
			pass_log(model, audit);
		}
	}
}
