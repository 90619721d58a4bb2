#include "tests/simulation/model.h"

#define EPOCH_MS INT64_C(1800000000000)

static bool chance(const struct model *model, double probability)
{
	return g_rand_double(model->random) < probability;
}

static int32_t between(const struct model *model, int32_t least, int32_t most)
{
	return g_rand_int_range(model->random, least, most + 1);
}

struct moment model_moment(const struct model *model)
{
	return (struct moment){EPOCH_MS + model->now_ms, model->now_ms};
}

static int64_t clock_of(const struct model *model)
{
	return moment_seconds(model_moment(model));
}

struct model *model_create(struct model_settings settings, uint32_t seed)
{
	struct model *model = g_new0(struct model, 1);

	model->settings = settings;
	model->random = g_rand_new_with_seed(seed);
	model->now_ms = 1000 * SECOND_MS;
	model->nodes = g_new0(struct model_node, settings.nodes);
	for (uint32_t i = 0; i < settings.nodes; i++) {
		g_autofree char *name = g_strdup_printf("n%u", i);
		model->nodes[i].name = g_intern_string(name);
	}
	model->active = g_ptr_array_new();
	model->jobs = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	model->log = g_array_new(FALSE, FALSE, sizeof(struct log_event));
	model->facts = (struct controller_facts){
		.release = 2205, .min_job_age = MODEL_MIN_JOB_AGE, .counts_memory = true};
	model->facts.boot_time = model->facts.config_time = model->facts.partition_time =
		clock_of(model) - 100;
	return model;
}

void model_destroy(struct model *model)
{
	g_rand_free(model->random);
	g_free(model->nodes);
	g_ptr_array_unref(model->active);
	g_queue_clear(&model->finished);
	g_hash_table_unref(model->jobs);
	g_array_unref(model->log);
	if (model->steps)
		g_array_unref(model->steps);
	g_free(model);
}

static void write_log(const struct model *model, enum log_event_kind kind, uint32_t job)
{
	const struct log_event event = {.kind = kind, .job = job, .line = ""};

	if (!chance(model, model->settings.log_loss))
		g_array_append_val(model->log, event);
}

static void trace(const struct model *model, enum model_step_kind kind, uint32_t job,
		  struct model_share share)
{
	const struct model_step step = {kind, model->now_ms, job, share};

	if (model->steps)
		g_array_append_val(model->steps, step);
}

void model_add(struct model_amounts *counters, const struct model_amounts *amounts)
{
	counters->memory += amounts->memory;
	counters->links += amounts->links;
	counters->gpus |= amounts->gpus;
	counters->cores |= amounts->cores;
}

void model_subtract(struct model_amounts *counters, const struct model_amounts *amounts)
{
	counters->memory = MAX(counters->memory - amounts->memory, 0);
	counters->links = MAX(counters->links - amounts->links, 0);
	counters->gpus &= ~amounts->gpus;
	counters->cores &= ~amounts->cores;
}

static uint32_t pick_free(uint32_t taken, int limit, int wanted)
{
	uint32_t picked = 0;

	for (int bit = 0; bit < limit && __builtin_popcount(picked) < wanted; bit++)
		picked |= ~taken & UINT32_C(1) << bit;
	return picked;
}

/* The scheduler never oversubscribes here, so that every finding stems from an injected fault. */
static bool fit_share(const struct model *model, uint32_t index, int64_t memory,
		      struct model_share *share)
{
	const struct model_node *node = &model->nodes[index];

	*share = (struct model_share){
		index,
		{memory, between(model, 0, 1),
		 pick_free(node->held.gpus | node->counters.gpus, MODEL_GPUS, between(model, 0, 1)),
		 pick_free(node->held.cores | node->counters.cores | node->suspended_cores,
			   MODEL_CORES, between(model, 1, 2))}};
	return share->amounts.cores && node->held.memory + memory <= MODEL_MEMORY &&
	       node->held.links + share->amounts.links <= MODEL_LINKS;
}

static bool allocate(struct model *model, struct model_job *job, uint32_t first, uint32_t nodes,
		     int64_t life_ms)
{
	const int64_t memory = (int64_t)job->record.memory_on_each_node_mb;

	job->share_count = MIN(nodes, model->settings.nodes - first);
	for (uint32_t k = 0; k < job->share_count; k++)
		if (!fit_share(model, first + k, memory, &job->shares[k]))
			return false;
	for (uint32_t k = 0; k < job->share_count; k++) {
		struct model_node *node = &model->nodes[first + k];
		model_add(&node->held, &job->shares[k].amounts);
		model_add(&node->counters, &job->shares[k].amounts);
		node->changed = true;
		trace(model, MODEL_ALLOCATE, job->record.id, job->shares[k]);
	}
	job->record = (struct job_record){.id = job->record.id,
					  .restarts = job->record.restarts,
					  .memory_on_each_node_mb = (uint64_t)memory,
					  .phase = JOB_PHASE_RUNNING,
					  .has_priority = true,
					  .start_time = clock_of(model)};
	job->due_ms = model->now_ms + life_ms;
	model->jobs_changed = true;
	write_log(model, LOG_EVENT_JOB_CHANGED, job->record.id);
	return true;
}

struct model_job *model_start_job(struct model *model, uint32_t node, uint32_t nodes,
				  int64_t life_ms)
{
	struct model_job *job = g_new0(struct model_job, 1);

	job->record.id = ++model->last_id;
	job->record.memory_on_each_node_mb =
		(uint64_t)(model->settings.round_sizes ? 1000 << between(model, 0, 3)
						       : between(model, 500, 16000));
	if (!allocate(model, job, node, nodes, life_ms)) {
		g_free(job);
		return NULL;
	}
	g_hash_table_insert(model->jobs, GUINT_TO_POINTER(job->record.id), job);
	g_ptr_array_add(model->active, job);
	return job;
}

/* What the counters hold of a share in the job's present phase. */
static struct model_amounts charged(const struct model_job *job, uint32_t k)
{
	struct model_amounts amounts = job->shares[k].amounts;

	if (job->record.phase != JOB_PHASE_RUNNING)
		amounts.cores = 0;
	return amounts;
}

static void release_share(struct model *model, const struct model_job *job, uint32_t k,
			  int releases)
{
	struct model_node *node = &model->nodes[job->shares[k].node];
	const struct model_amounts amounts = charged(job, k);

	model_subtract(&node->held, &amounts);
	node->suspended_cores &= ~job->shares[k].amounts.cores;
	for (int i = 0; i < releases; i++)
		model_subtract(&node->counters, &amounts);
	node->faults += releases != 1;
	node->changed = true;
	trace(model, MODEL_RELEASE, job->record.id, job->shares[k]);
}

void model_end_job(struct model *model, struct model_job *job, int releases, int64_t epilog_ms)
{
	for (uint32_t k = 0; k < job->share_count; k++)
		release_share(model, job, k, releases);
	job->record.end_time = job->record.phase == JOB_PHASE_SUSPENDED ? job->record.suspend_time
									: clock_of(model);
	job->record.phase = JOB_PHASE_COMPLETING;
	job->due_ms = model->now_ms + epilog_ms;
	job->pinned = false;
	model->jobs_changed = true;
	write_log(model, LOG_EVENT_JOB_ENDED, job->record.id);
}

void model_release_again(struct model *model, const struct model_job *job)
{
	for (uint32_t k = 0; k < job->share_count; k++) {
		struct model_node *node = &model->nodes[job->shares[k].node];
		const struct model_amounts amounts = charged(job, k);
		model_subtract(&node->counters, &amounts);
		node->faults++;
		node->changed = true;
	}
}

/* Or resumes it. */
void model_suspend(struct model *model, struct model_job *job)
{
	const bool running = job->record.phase == JOB_PHASE_RUNNING;

	for (uint32_t k = 0; k < job->share_count; k++) {
		struct model_node *node = &model->nodes[job->shares[k].node];
		const struct model_amounts cores = {.cores = job->shares[k].amounts.cores};
		(running ? model_subtract : model_add)(&node->held, &cores);
		(running ? model_subtract : model_add)(&node->counters, &cores);
		node->suspended_cores ^= cores.cores;
		node->changed = true;
	}
	job->record.phase = running ? JOB_PHASE_SUSPENDED : JOB_PHASE_RUNNING;
	job->record.has_priority = !running;
	job->record.suspend_time = clock_of(model);
	model->jobs_changed = true;
	write_log(model, LOG_EVENT_JOB_CHANGED, job->record.id);
}

/* The last node goes, which is the harmless kind of shrink. */
static void shrink(struct model *model, struct model_job *job)
{
	release_share(model, job, --job->share_count, 1);
	job->record.resize_time = clock_of(model);
	model->jobs_changed = true;
	write_log(model, LOG_EVENT_JOB_CHANGED, job->record.id);
}

void model_rebuild(struct model *model, enum rebuild_kind kind, const struct model_job *lost)
{
	for (uint32_t i = 0; i < model->settings.nodes; i++) {
		model->nodes[i].counters = model->nodes[i].held;
		model->nodes[i].faults = 0;
		model->nodes[i].changed = true;
		trace(model, MODEL_REBUILD, 0, (struct model_share){.node = i});
	}
	if (lost)
		model_release_again(model, lost);
	model->facts.partition_time = clock_of(model);
	if (kind <= REBUILD_RECONFIGURE)
		model->facts.config_time = clock_of(model);
	if (kind == REBUILD_RESTART)
		model->facts.boot_time = clock_of(model);
	model->jobs_changed = true;
	write_log(model, LOG_EVENT_REBUILD, 0);
}

static int64_t random_life_ms(const struct model *model)
{
	return chance(model, model->settings.short_jobs) ? between(model, 1, 900)
							 : between(model, 1000, 30000);
}

static uint32_t random_node(const struct model *model)
{
	return (uint32_t)between(model, 0, (int32_t)model->settings.nodes - 1);
}

/* Returns whether the job is finished. */
static bool move_on(struct model *model, struct model_job *job)
{
	model->jobs_changed = true;
	if (job->record.phase == JOB_PHASE_PENDING) {
		allocate(model, job, random_node(model), 1, random_life_ms(model));
	} else if (job->record.phase == JOB_PHASE_COMPLETING) {
		job->record.phase = JOB_PHASE_ENDED;
		job->finished_ms = model->now_ms;
	} else {
		model_end_job(model, job, 1,
			      chance(model, 0.1) ? between(model, 1000, MODEL_LONGEST_EPILOG * 1000)
						 : 20);
		if (chance(model, model->settings.requeues)) {
			job->record.phase = JOB_PHASE_PENDING;
			job->record.restarts++;
		}
	}
	return job->record.phase == JOB_PHASE_ENDED;
}

void model_advance(struct model *model, int64_t milliseconds)
{
	const double seconds = (double)milliseconds / 1000;

	model->now_ms += milliseconds;
	for (int starts = (int)(model->settings.starts_per_second * seconds +
				g_rand_double(model->random));
	     starts; starts--)
		model_start_job(model, random_node(model), chance(model, 0.2) ? MODEL_SHARES : 1,
				random_life_ms(model));
	for (guint i = model->active->len; model->settings.starts_per_second > 0 && i-- > 0;) {
		struct model_job *job = model->active->pdata[i];
		if (job->pinned)
			continue;
		if (job->due_ms <= model->now_ms) {
			if (move_on(model, job))
				g_queue_push_tail(&model->finished,
						  g_ptr_array_remove_index_fast(model->active, i));
		} else if (job_phase_holds(job->record.phase) && chance(model, 0.03 * seconds)) {
			if (job->share_count > 1 && chance(model, 0.3))
				shrink(model, job);
			else
				model_suspend(model, job);
		}
	}
	for (const struct model_job *oldest = NULL;
	     (oldest = g_queue_peek_head(&model->finished)) &&
	     oldest->finished_ms + MODEL_MIN_JOB_AGE * SECOND_MS < model->now_ms;) {
		g_queue_pop_head(&model->finished);
		g_hash_table_remove(model->jobs, GUINT_TO_POINTER(oldest->record.id));
		model->jobs_changed = true;
	}
}
