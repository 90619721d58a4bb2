#include "protocol/slurm/allocations.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "protocol/saved/job_layout.h"
#include "protocol/slurm/job_memory.h"
#include "protocol/slurm/release.h"
#include "protocol/text/job_detail.h"

enum {
	CORE_TEXT_SIZE = 2048,
	MEMORY_RUNS_LIMIT = 32, /* of scontrol in one read; the other jobs wait for the next */
	/* Starting scontrol takes about as long as printing this many jobs. */
	JOBS_PER_RUN = 10,
	READS_PER_RUN = 2, /* it asks about a federation first, even with --local */
};

/* What scontrol prints of a job's allocation, which libslurm's public interface does not give.
 *
 * scontrol looks up users' names, so it hangs when the user directory does. It is then ended and
 * left alone for a while, and the audit goes on without it. */

struct scontrol {
	int64_t resting_until_us;
};

#define SECONDS_FOR_ONE_JOB "5"
#define SECONDS_FOR_ALL_JOBS "15"
/* A bare --json prints the version that the site has chosen in DataParserParameters. */
#define NEWEST_JSON "--json=latest"
#define REST_US G_TIME_SPAN_MINUTE

enum {
	TIMED_OUT = 124 /* the exit status of timeout(1) */
};

static bool scontrol_is_resting(const struct scontrol *scontrol)
{
	return g_get_monotonic_time() < scontrol->resting_until_us;
}

static char *show_job(struct scontrol *scontrol, const char *form, uint32_t id)
{
	if (scontrol_is_resting(scontrol))
		return NULL;
	g_autofree char *job = id ? g_strdup_printf("%" PRIu32, id) : NULL;
	g_autofree char *beside_library = g_build_filename(SLURM_BINARY_DIR, "scontrol", NULL);
	const char *program = g_file_test(beside_library, G_FILE_TEST_IS_EXECUTABLE)
				      ? beside_library
				      : "scontrol";
	const char *seconds = id ? SECONDS_FOR_ONE_JOB : SECONDS_FOR_ALL_JOBS;
	const char *arguments[] = {"timeout", "--foreground", seconds, program, "--local", "-a",
				   form,      "show",         "job",   job,     NULL};
	g_autofree char *output = NULL;
	int status = 0;

	g_spawn_sync(NULL, (char **)arguments, NULL,
		     G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &output, NULL,
		     &status, NULL);
	if (!WIFEXITED(status) || WEXITSTATUS(status) != TIMED_OUT)
		return g_steal_pointer(&output);
	scontrol->resting_until_us = g_get_monotonic_time() + REST_US;
	return NULL;
}

/* As job_detail_memory(). */
static GArray *scontrol_job_memory(struct scontrol *scontrol, const slurm_job_info_t *job)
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
	g_autofree char *output = show_job(scontrol, "-d", release_job_id(job));

	for (size_t i = 0, count = 0; i < G_N_ELEMENTS(fields); i++)
		if (fields[i])
			user_texts[count++] = fields[i];
	return output ? job_detail_memory(output, release_job_id(job), user_texts) : NULL;
}

/* As job_layouts_parse(), for one job and its siblings, or for all jobs if `id` is 0. */
static GHashTable *scontrol_job_layouts(struct scontrol *scontrol, uint32_t id)
{
	g_autofree char *output = show_job(scontrol, NEWEST_JSON, id);

	return output ? job_layouts_parse(output) : NULL;
}

/* What is kept of one run of a job, for as long as the first five fields stay. */
struct allocation {
	int64_t start_time;
	int64_t resize_time;
	uint64_t total_mb;
	uint32_t total_cpus;
	uint32_t node_count;
	uint32_t *cpus;         /* NULL until looked up */
	uint64_t *megabytes;    /* NULL until worked out */
	uint32_t first_omitted; /* node_count if the job's detail lines name every node */
};

struct allocations {
	GHashTable *kept;    /* job id -> struct allocation */
	GHashTable *layouts; /* from the last run of scontrol --json since the nodes were read */
	bool without_json;   /* that run failed */
	struct scontrol scontrol;
	uint32_t memory_runs_left;
	const struct read_request *request;
	bool lists_layouts; /* of all jobs at once, in this read */
	bool incomplete;    /* the job at hand is worth another try */
	uint32_t extra_reads;
	uint32_t extra_listings;
};

static void allocation_free(void *data)
{
	struct allocation *allocation = data;

	g_free(allocation->cpus);
	g_free(allocation->megabytes);
	g_free(allocation);
}

struct allocations *allocations_create(void)
{
	struct allocations *allocations = g_new0(struct allocations, 1);

	allocations->kept = g_hash_table_new_full(NULL, NULL, NULL, allocation_free);
	return allocations;
}

void allocations_destroy(struct allocations *allocations)
{
	g_hash_table_unref(allocations->kept);
	g_clear_pointer(&allocations->layouts, g_hash_table_unref);
	g_free(allocations);
}

void allocations_begin_read(struct allocations *allocations, const struct read_request *request,
			    uint32_t listed_records)
{
	allocations->request = request;
	allocations->memory_runs_left = MEMORY_RUNS_LIMIT;
	allocations->lists_layouts = request->kind == READ_CORES &&
				     request->job_count > 1 + listed_records / JOBS_PER_RUN;
	allocations->extra_reads = allocations->extra_listings = 0;
	if (request->kind != READ_NODES)
		return;
	g_clear_pointer(&allocations->layouts, g_hash_table_unref);
	allocations->without_json = false;
}

void allocations_end_read(const struct allocations *allocations, struct read_result *result)
{
	result->extra_reads = allocations->extra_reads;
	result->extra_listings = allocations->extra_listings;
	result->cores_postponed = allocations->request->kind == READ_CORES &&
				  scontrol_is_resting(&allocations->scontrol);
}

void allocations_forget(struct allocations *allocations, uint32_t id)
{
	g_hash_table_remove(allocations->kept, GUINT_TO_POINTER(id));
}

static struct allocation *allocation_of(const struct allocations *allocations,
					const slurm_job_info_t *job,
					const struct job_record *record, struct tres_memory total)
{
	struct allocation *kept =
		g_hash_table_lookup(allocations->kept, GUINT_TO_POINTER(record->id));

	if (kept && kept->start_time == record->start_time &&
	    kept->resize_time == record->resize_time && kept->total_mb == total.least_mb &&
	    kept->total_cpus == job->num_cpus && kept->node_count == record->share_count)
		return kept;
	kept = g_new(struct allocation, 1);
	*kept = (struct allocation){record->start_time,  record->resize_time,
				    total.least_mb,      job->num_cpus,
				    record->share_count, .first_omitted = record->share_count};
	g_hash_table_insert(allocations->kept, GUINT_TO_POINTER(record->id), kept);
	return kept;
}

static const struct job_layout *known_layout(const struct allocations *allocations,
					     const struct job_record *record)
{
	const struct job_layout *layout =
		allocations->layouts
			? g_hash_table_lookup(allocations->layouts, GUINT_TO_POINTER(record->id))
			: NULL;

	/* The job may have changed between the two reads. */
	return layout && layout->start_time == record->start_time &&
			       layout->resize_time == record->resize_time &&
			       layout->node_count == record->share_count
		       ? layout
		       : NULL;
}

static const struct job_layout *read_layout(struct allocations *allocations,
					    const struct job_record *record)
{
	if (release_records_show_cpus() || allocations->without_json ||
	    scontrol_is_resting(&allocations->scontrol))
		return NULL;
	if (known_layout(allocations, record))
		return known_layout(allocations, record);
	g_clear_pointer(&allocations->layouts, g_hash_table_unref);
	allocations->layouts = scontrol_job_layouts(&allocations->scontrol,
						    allocations->lists_layouts ? 0 : record->id);
	allocations->without_json = !allocations->layouts;
	allocations->extra_reads += allocations->lists_layouts ? READS_PER_RUN - 1U : READS_PER_RUN;
	allocations->extra_listings += allocations->lists_layouts;
	allocations->lists_layouts = false;
	return known_layout(allocations, record);
}

/* These two return whether they have set the shares' CPUs. */
static bool read_recorded_cpus(const slurm_job_info_t *job, struct job_record *record)
{
	g_autofree uint32_t *cpus = g_new0(uint32_t, record->share_count);

	if (record->nodes_missing || !release_job_cpus(job, cpus, record->share_count))
		return false;
	for (uint32_t k = 0; k < record->share_count; k++)
		record->shares[k].cpus = cpus[k];
	return true;
}

static bool look_up_cpus(struct allocations *allocations, const slurm_job_info_t *job,
			 struct tres_memory total, struct job_record *record)
{
	if (record->share_count == 1 && !job_record_resized(record))
		return false;
	struct allocation *kept = allocation_of(allocations, job, record, total);

	if (!kept->cpus && job_phase_holds(record->phase)) {
		kept->cpus = g_new0(uint32_t, record->share_count);
		allocations->extra_reads++;
		if (!release_job_cpus(job, kept->cpus, record->share_count)) {
			g_clear_pointer(&kept->cpus, g_free);
			allocations->incomplete = true;
		}
	}
	for (uint32_t k = 0; kept->cpus && k < record->share_count; k++)
		record->shares[k].cpus = kept->cpus[k];
	return kept->cpus != NULL;
}

static void check_cpus(const slurm_job_info_t *job, struct job_record *record)
{
	char cores[CORE_TEXT_SIZE];

	for (uint32_t k = 0; k < record->share_count; k++) {
		struct share *share = &record->shares[k];
		share->cores_known = !share->cpus && release_records_show_cpus();
		if (!share->cpus)
			job_record_note_inconsistency(
				record, share->node,
				"%s is in its node list, but it has no CPU there", share->node);
		else if (release_job_cores(job, k, cores, sizeof cores))
			share->cores_known = index_set_parse(cores, &share->cores);
	}
}

static bool asks_for_cores(const struct read_request *request, uint32_t id)
{
	/* The id of an array brings all its tasks. */
	for (uint32_t i = 0; request->kind == READ_CORES && i < request->job_count; i++)
		if (request->job_ids[i] == id)
			return true;
	return false;
}

static void read_cores(struct allocations *allocations, struct job_record *record)
{
	const struct job_layout *layout = read_layout(allocations, record);

	for (uint32_t k = 0; layout && k < record->share_count; k++) {
		const struct node_layout *node = &layout->nodes[k];
		record->shares[k].cores_known = node->cores_known;
		if (record->shares[k].cores_known)
			record->shares[k].cores = node->cores;
	}
}

static bool take_layout_memory(const struct job_layout *layout, struct tres_memory total,
			       struct allocation *kept)
{
	uint64_t sum = 0;

	if (!layout)
		return false;
	for (uint32_t k = 0; k < layout->node_count; k++)
		sum += kept->megabytes[k] = layout->nodes[k].memory_mb;
	if (!tres_memory_fits(total, sum))
		return false;
	while (kept->first_omitted && !layout->nodes[kept->first_omitted - 1].cpus)
		kept->first_omitted--;
	return true;
}

/* The detail lines stop after the last node on which the job has a core. */
static bool read_detail_lines(struct allocations *allocations, const slurm_job_info_t *job,
			      struct tres_memory total, struct allocation *kept)
{
	g_autoptr(GArray) lines = scontrol_job_memory(&allocations->scontrol, job);
	uint64_t sum = 0;

	allocations->extra_reads += READS_PER_RUN;
	if (!lines || lines->len > kept->node_count)
		return false;
	for (uint32_t k = 0; k < lines->len; k++) {
		kept->megabytes[k] = g_array_index(lines, uint64_t, k);
		if (kept->megabytes[k] > total.most_mb - sum)
			return false;
		sum += kept->megabytes[k];
	}
	const bool rest_known = lines->len + 1 == kept->node_count && tres_memory_is_exact(total);
	kept->first_omitted = lines->len;
	for (uint32_t k = lines->len; k < kept->node_count; k++)
		kept->megabytes[k] = rest_known ? total.most_mb - sum : MEMORY_UNKNOWN;
	return lines->len < kept->node_count || tres_memory_fits(total, sum);
}

static bool ask_for_memory(struct allocations *allocations, const slurm_job_info_t *job,
			   const struct job_record *record, struct tres_memory total,
			   struct allocation *kept)
{
	if (!job_phase_holds(record->phase) || !allocations->memory_runs_left ||
	    scontrol_is_resting(&allocations->scontrol))
		return false;
	allocations->memory_runs_left--;
	return take_layout_memory(read_layout(allocations, record), total, kept) ||
	       read_detail_lines(allocations, job, total, kept);
}

static void split_memory(struct allocations *allocations, const slurm_job_info_t *job,
			 const uint64_t *usable_mb, struct tres_memory total,
			 struct job_record *record)
{
	struct allocation *kept = allocation_of(allocations, job, record, total);

	if (!kept->megabytes) {
		kept->megabytes = g_new0(uint64_t, record->share_count);
		if (!job_memory_derive(job, record, usable_mb, total, kept->megabytes) &&
		    !ask_for_memory(allocations, job, record, total, kept)) {
			g_clear_pointer(&kept->megabytes, g_free);
			allocations->incomplete |= job_phase_holds(record->phase);
			return;
		}
	}
	for (uint32_t k = 0; k < record->share_count; k++) {
		record->shares[k].memory_known = kept->megabytes[k] != MEMORY_UNKNOWN;
		record->shares[k].memory_mb =
			record->shares[k].memory_known ? kept->megabytes[k] : 0;
	}
	if (kept->first_omitted < record->share_count)
		job_record_note_inconsistency(record, record->shares[kept->first_omitted].node,
					      "%s is in its node list, but not in its detail lines",
					      record->shares[kept->first_omitted].node);
}

static void give_each_node(struct job_record *record, uint64_t megabytes)
{
	for (uint32_t k = 0; k < record->share_count; k++) {
		record->shares[k].memory_mb = megabytes;
		record->shares[k].memory_known = true;
	}
}

/* The total decides, not today's SelectTypeParameters: a job keeps what it was charged at its
 * start, and a partition can count memory where the cluster does not. */
static void read_memory(struct allocations *allocations, const slurm_job_info_t *job,
			const struct controller_facts *facts, const uint64_t *usable_mb,
			struct tres_memory total, struct job_record *record)
{
	uint64_t nodes = 0;

	if (!tres_text_get(job->tres_alloc_str, "node", &nodes))
		return;
	if (!total.most_mb) {
		/* But select/linear charges the request of a job from before it counted memory. */
		if (!facts->linear || !facts->counts_memory || !job->pn_min_memory)
			give_each_node(record, 0);
	} else if (record->nodes_missing) {
		if (tres_memory_fits(total, nodes * record->memory_on_each_node_mb))
			give_each_node(record, record->memory_on_each_node_mb);
	} else if (record->share_count == 1 && tres_memory_is_exact(total) &&
		   !job_record_resized(record)) {
		/* After an expansion and a shrink, the total can include a node that is gone. */
		give_each_node(record, total.least_mb);
	} else {
		split_memory(allocations, job, usable_mb, total, record);
	}
}

bool allocations_fill(struct allocations *allocations, const slurm_job_info_t *job,
		      const struct controller_facts *facts, const uint64_t *usable_mb,
		      struct job_record *record)
{
	const struct tres_memory total = tres_text_memory(job->tres_alloc_str);
	const bool has_cores = job_phase_holds(record->phase) && !facts->linear;

	allocations->incomplete = false;
	const bool has_cpus = release_records_show_cpus()
				      ? read_recorded_cpus(job, record)
				      : look_up_cpus(allocations, job, total, record);
	if (has_cpus && has_cores)
		check_cpus(job, record);
	if (!has_cpus && record->share_count == 1 && !record->nodes_missing)
		record->shares[0].cpus = job->num_cpus;
	if (has_cores && asks_for_cores(allocations->request, record->id))
		read_cores(allocations, record);
	read_memory(allocations, job, facts, usable_mb, total, record);
	/* Under select/linear the counts of a shrunk job are out of step with its nodes. */
	for (uint32_t k = 0; facts->linear && k < record->share_count; k++)
		record->shares[k].cpus = 0;
	return !allocations->incomplete;
}
