#include "protocol/slurm/job_memory.h"

#include <inttypes.h>
#include <string.h>

#include "protocol/text/job_detail.h"
#include "protocol/text/tres_text.h"

#define UNKNOWN UINT64_MAX

enum rule {
	RULE_PER_GPU,
	RULE_PER_CPU,
	RULE_PER_NODE,
	RULE_WHOLE_NODE,
	RULE_COUNT,
};

struct split {
	int64_t start_time;
	int64_t resize_time;
	uint64_t total;
	uint32_t node_count;
	uint32_t first_omitted; /* node_count if the job's detail lines name every node */
	bool used;
	uint64_t megabytes[];
};

GHashTable *job_memory_cache_create(void)
{
	return g_hash_table_new_full(NULL, NULL, NULL, g_free);
}

static gboolean sweep_one(void *id G_GNUC_UNUSED, void *value, void *unused G_GNUC_UNUSED)
{
	struct split *split = value;
	const bool idle = !split->used;

	split->used = false;
	return idle;
}

void job_memory_cache_sweep(GHashTable *cache)
{
	g_hash_table_foreach_remove(cache, sweep_one, NULL);
}

static uint64_t apply_rule(enum rule rule, const slurm_job_info_t *job, const struct share *share,
			   const struct node_slot *slot, uint32_t cpus)
{
	const bool per_cpu = job->pn_min_memory & MEM_PER_CPU;
	const uint64_t asked = job->pn_min_memory & ~MEM_PER_CPU;
	const uint64_t per_gpu = tres_text_memory_per_gpu(job->mem_per_tres);

	switch (rule) {
	case RULE_PER_GPU:
		return per_gpu && share->gres_known
			       ? per_gpu * gres_list_total(&share->gres,
							   g_intern_static_string("gpu"))
						   .count
			       : UNKNOWN;
	case RULE_PER_CPU:
		return per_cpu && cpus ? asked * cpus : UNKNOWN;
	case RULE_PER_NODE:
		/* From 24.11 this field repeats the memory for each GPU. */
		return per_cpu || asked == per_gpu ? UNKNOWN : asked;
	default:
		return slot ? slot->usable_memory_mb : UNKNOWN;
	}
}

static bool derive(const slurm_job_info_t *job, const struct node_slot *const *slots,
		   const struct job_record *record, const uint32_t *cpus, struct split *split)
{
	const size_t size = split->node_count * sizeof(uint64_t);
	g_autofree uint64_t *tried = g_malloc(size);
	bool found = false;

	for (enum rule rule = 0; rule < RULE_COUNT; rule++) {
		uint64_t left = split->total;
		uint32_t k = 0;
		for (; k < split->node_count; k++) {
			tried[k] = apply_rule(rule, job, &record->shares[k], slots[k], cpus[k]);
			if (tried[k] > left)
				break;
			left -= tried[k];
		}
		if (k < split->node_count || left)
			continue;
		if (found && memcmp(tried, split->megabytes, size) != 0)
			return false;
		for (k = 0; k < split->node_count; k++)
			split->megabytes[k] = tried[k];
		found = true;
	}
	return found;
}

static GArray *run_scontrol(const slurm_job_info_t *job)
{
	/* The command line goes first, since it repeats the others. */
	const char *const fields[] = {release_submit_line(job),
				      job->name,
				      job->comment,
				      job->admin_comment,
				      job->system_comment,
				      job->command,
				      job->work_dir,
				      job->std_in,
				      job->std_out,
				      job->std_err,
				      job->wckey,
				      job->network,
				      job->mail_user,
				      job->account,
				      job->features,
				      job->burst_buffer,
				      job->state_desc};
	const char *user_texts[G_N_ELEMENTS(fields) + 1] = {0};
	g_autofree char *id = g_strdup_printf("%" PRIu32, release_job_id(job));
	g_autofree char *beside_library = g_build_filename(SLURM_BINARY_DIR, "scontrol", NULL);
	const char *program = g_file_test(beside_library, G_FILE_TEST_IS_EXECUTABLE)
				      ? beside_library
				      : "scontrol";
	const char *arguments[] = {program, "--local", "-a", "-d", "show", "job", id, NULL};
	g_autofree char *output = NULL;

	for (size_t i = 0, count = 0; i < G_N_ELEMENTS(fields); i++)
		if (fields[i])
			user_texts[count++] = fields[i];
	if (!g_spawn_sync(NULL, (char **)arguments, NULL,
			  G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &output,
			  NULL, NULL, NULL))
		return NULL;
	return job_detail_memory(output, release_job_id(job), user_texts);
}

/* scontrol stops after the last node on which the job has a core. */
static bool ask_scontrol(struct slurm_reader *reader, const slurm_job_info_t *job,
			 struct split *split)
{
	if (!reader->extra_reads_left) {
		reader->listed_at = 0;
		return false;
	}
	reader->extra_reads_left--;

	g_autoptr(GArray) lines = run_scontrol(job);
	uint64_t left = split->total;
	if (!lines || lines->len > split->node_count)
		return false;
	for (uint32_t k = 0; k < lines->len; k++) {
		split->megabytes[k] = g_array_index(lines, uint64_t, k);
		if (split->megabytes[k] > left)
			return false;
		left -= split->megabytes[k];
	}
	split->first_omitted = lines->len;
	for (uint32_t k = lines->len; k < split->node_count; k++)
		split->megabytes[k] = lines->len + 1 == split->node_count ? left : UNKNOWN;
	return !left || lines->len < split->node_count;
}

static bool work_out(struct slurm_reader *reader, const slurm_job_info_t *job,
		     const struct node_slot *const *slots, const struct job_record *record,
		     struct split *split)
{
	g_autofree uint32_t *cpus = g_new0(uint32_t, split->node_count);
	const bool holds = job_phase_holds(record->phase);

	if ((job->pn_min_memory & MEM_PER_CPU) && (holds || release_records_show_cpus()) &&
	    !release_job_cpus(job, cpus, split->node_count))
		cpus[0] = 0;
	return derive(job, slots, record, cpus, split) ||
	       (holds && ask_scontrol(reader, job, split));
}

static const struct split *find_split(struct slurm_reader *reader, const slurm_job_info_t *job,
				      const struct node_slot *const *slots,
				      const struct job_record *record, uint64_t total)
{
	struct split *split = g_hash_table_lookup(reader->splits, GUINT_TO_POINTER(record->id));

	if (!split || split->start_time != record->start_time || split->total != total ||
	    split->resize_time != record->resize_time || split->node_count != record->share_count) {
		split = g_malloc0(sizeof *split + record->share_count * sizeof(uint64_t));
		split->start_time = record->start_time;
		split->resize_time = record->resize_time;
		split->total = total;
		split->node_count = split->first_omitted = record->share_count;
		if (!work_out(reader, job, slots, record, split)) {
			g_free(split);
			return NULL;
		}
		g_hash_table_insert(reader->splits, GUINT_TO_POINTER(record->id), split);
	}
	split->used = true;
	return split;
}

void job_memory_split(struct slurm_reader *reader, const slurm_job_info_t *job,
		      const struct node_slot *const *slots, struct job_record *record)
{
	uint64_t total = 0;
	uint64_t nodes = 0;

	if (!record->share_count || !tres_text_get(job->tres_alloc_str, "node", &nodes))
		return;
	/* Without "mem=" the job is charged nothing, whatever it asked for. */
	if (reader->facts.counts_memory)
		tres_text_get(job->tres_alloc_str, "mem", &total);
	if (record->nodes_missing && total && total != nodes * record->memory_on_each_node_mb)
		return;
	if (!total || record->share_count == 1 || record->nodes_missing) {
		for (uint32_t k = 0; k < record->share_count; k++) {
			record->shares[k].memory_mb = record->nodes_missing ? total / nodes : total;
			record->shares[k].memory_known = true;
		}
		return;
	}

	const struct split *split = find_split(reader, job, slots, record, total);
	for (uint32_t k = 0; split && k < record->share_count; k++) {
		record->shares[k].memory_known = split->megabytes[k] != UNKNOWN;
		record->shares[k].memory_mb =
			record->shares[k].memory_known ? split->megabytes[k] : 0;
	}
	if (split && split->first_omitted < record->share_count && !record->inconsistency) {
		record->inconsistent_node = record->shares[split->first_omitted].node;
		record->inconsistency =
			g_strdup_printf("%s is in its node list, but not in its detail lines",
					record->inconsistent_node);
	}
}
