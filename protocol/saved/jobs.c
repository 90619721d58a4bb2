/* A job's name stands before Slurm's own fields, and its command and comment after them, so those
 * fields are looked for only between the user id and MinCPUsNode. */
#include "protocol/saved/collect.h"
#include "protocol/saved/json_dump.h"
#include "protocol/saved/records.h"
#include "protocol/text/cursor.h"
#include "protocol/text/gres_text.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/time_text.h"
#include "protocol/text/tres_text.h"
#include "state/base/error.h"
#include "state/base/words.h"

enum {
	CPU_IDS_CUT_AT = 120 /* scontrol cuts the list at 127 bytes, or at a range before that */
};

/* How a release shows a job's GRES on each node. */
enum gres_style {
	GRES_STYLE_REQUEST_ONLY,   /* to 16.05 */
	GRES_STYLE_DEVICES_ONLY,   /* to 18.08: GRES_IDX */
	GRES_STYLE_WITHOUT_COUNTS, /* to 20.11 */
	GRES_STYLE_FULL,
};

static bool style_has_gres_field(enum gres_style style)
{
	return style == GRES_STYLE_WITHOUT_COUNTS || style == GRES_STYLE_FULL;
}

struct job_text {
	struct dump *dump;
	const char *own;  /* Slurm's own fields */
	const char *tail; /* from MinCPUsNode on */
	enum gres_style style;
	bool lists_cpus; /* before 15.08, which brought TRES, CPU_IDs lists cores */
	struct job_record record;
	GArray *shares;
};

static bool is_user_field(const char *value)
{
	const char *rest = value + strcspn(value, " \t\n");

	return rest[-1] == ')' && begins(rest + strspn(rest, " \t\n"), "GroupId=");
}

/* Where Slurm's own fields begin. In the multi-line form they begin a line. */
static const char *find_own_fields(const char *record, uint32_t id, GError **error)
{
	const char *found[2] = {NULL, NULL};
	uint32_t counts[2] = {0, 0};

	for (const char *at = record; (at = dump_find(at, "UserId="));) {
		const char *field = at - strlen(" UserId=");
		if (!is_user_field(at))
			continue;
		found[*field == '\n'] = field;
		counts[*field == '\n']++;
	}
	const size_t form = counts[1] > 0;
	if (counts[form] > 1)
		fail(error, "the name or comment of job %u imitates scontrol's fields; change it",
		     id);
	else if (!counts[form])
		fail(error, "job %u is cut short: it has no UserId=", id);
	return counts[form] == 1 ? found[form] : NULL;
}

static void read_cpus(const struct job_text *job, const char *ids, struct share *share)
{
	const uint32_t threads =
		MAX(GPOINTER_TO_UINT(g_hash_table_lookup(job->dump->threads, share->node)), 1);
	struct index_set cpus;

	share->cores_known = job->lists_cpus && ids && *ids && strlen(ids) < CPU_IDS_CUT_AT &&
			     index_set_parse(ids, &cpus);
	share->cpus = share->cores_known ? index_set_count(&cpus) : 0;
	for (uint32_t cpu = 0; share->cores_known && cpu < INDEX_SET_LIMIT; cpu++)
		if (index_set_has(&cpus, cpu))
			index_set_add(&share->cores, cpu / threads);
}

/* "Nodes=L CPU_IDs=I Mem=M [GRES=G]", with the space before it. */
static bool take_detail(struct job_text *job, const char *detail, GError **error)
{
	g_autofree char *hosts = dump_word(detail, "Nodes=");
	g_autofree char *ids = dump_word(detail, "CPU_IDs=");
	g_autofree char *gres =
		dump_word(detail, job->style == GRES_STYLE_DEVICES_ONLY ? "GRES_IDX=" : "GRES=");
	g_autoptr(GPtrArray) names = dump_count_shares(job->dump, hosts, error);
	uint64_t memory_mb = 0;

	if (names && !dump_amount(detail, "Mem=", &memory_mb))
		return fail(error, "the memory of job %u on %.60s is not a number", job->record.id,
			    hosts);
	FOR_EACH_POINTER (const char, name, names) {
		struct share share = {.node = name, .memory_mb = memory_mb, .memory_known = true};
		read_cpus(job, ids, &share);
		share.gres_known = (job->style == GRES_STYLE_FULL
					    ? gres_text_parse
					    : gres_text_parse_old_job)(gres, &share.gres);
		if (ids && !*ids && !job->record.inconsistency) {
			job->record.inconsistency = g_strdup_printf(
				"%s is in its node list, but it has no CPU there", share.node);
			job->record.inconsistent_node = share.node;
		}
		g_array_append_val(job->shares, share);
	}
	return names != NULL;
}

static bool read_details(struct job_text *job, GError **error)
{
	const size_t key_length = strlen(" Nodes=");

	for (const char *at = dump_find(job->own, "Nodes="); at;) {
		const char *next = dump_find(at, "Nodes=");
		g_autofree char *detail = g_strndup(
			at - key_length, next ? (size_t)(next - at) : strlen(at) + key_length);
		if (dump_find(detail, "CPU_IDs=") && !take_detail(job, detail, error))
			return false;
		at = next;
	}
	return true;
}

/* The details stop at the last node with a core, so a damaged job can have nodes without any. */
static bool add_undetailed_nodes(struct job_text *job, GError **error)
{
	g_autofree char *hosts = dump_word(job->own, "NodeList=");
	g_autofree char *tres =
		dump_word(job->own, dump_find(job->own, "AllocTRES=") ? "AllocTRES=" : "TRES=");
	g_autoptr(GPtrArray) names =
		hostlist_expand(g_strcmp0(hosts, "(null)") ? hosts : NULL, error);
	g_autoptr(GHashTable) detailed = g_hash_table_new(NULL, NULL);
	uint64_t rest_mb = 0;

	/* A total in G is rounded. */
	const char *unit = tres ? strstr(tres, "mem=") : NULL;
	const bool total_known = unit && !strchr("GTP.", unit[strspn(unit, "me=0123456789")]) &&
				 tres_text_get(tres, "mem", &rest_mb);
	FOR_EACH_STRUCT (const struct share, share, job->shares) {
		if (!g_hash_table_add(detailed, (void *)share->node))
			return fail(error, "job %u has two lines for node %.60s", job->record.id,
				    share->node);
		rest_mb -= MIN(share->memory_mb, rest_mb);
	}
	FOR_EACH_POINTER (const char, name, names) {
		struct share share = {.node = g_intern_string(name)};
		if (!g_hash_table_add(detailed, (void *)share.node))
			continue;
		if (!dump_count_share(job->dump, share.node, error))
			return false;
		share.memory_known = total_known && job->shares->len + 1 == names->len &&
				     g_hash_table_size(detailed) == names->len &&
				     !job->record.inconsistency;
		share.memory_mb = share.memory_known ? rest_mb : 0;
		g_array_append_val(job->shares, share);
		if (job->record.inconsistency)
			continue;
		job->record.inconsistency = g_strdup_printf(
			"%s is in its node list, but not in its details", share.node);
		job->record.inconsistent_node = share.node;
	}
	return names != NULL;
}

/* "gpu:2,nic" to 20.11, then with "gres:" or "gres/" before each. */
static struct gres_list read_request(const struct job_text *job)
{
	g_autofree char *old =
		!style_has_gres_field(job->style) ? dump_word(job->tail, "Gres=") : NULL;
	g_autofree char *text = old ? g_steal_pointer(&old) : dump_word(job->tail, "TresPerNode=");
	g_auto(GStrv) entries = g_strsplit(text && *text != '(' ? text : "", ",", -1);
	g_autoptr(GString) prefixed = g_string_new(NULL);
	struct gres_list request;

	for (size_t i = 0; entries[i]; i++)
		g_string_append_printf(prefixed, "%s%s,",
				       begins(entries[i], "gres") ? "" : "gres:", entries[i]);
	tres_text_gres_request(prefixed->str, &request);
	return request;
}

static void complete_gres(const struct job_text *job)
{
	struct gres_list request = read_request(job);
	/* Before 21.08 the details of a shrunk job are out of step with its nodes, and those of an
	 * exclusive job count its request twice. */
	const bool garbled = job->style == GRES_STYLE_WITHOUT_COUNTS &&
			     (dump_find(job->own, "ResizeTime=") ||
			      (job->record.whole_node && dump_find(job->tail, "TresPer")));

	FOR_EACH_STRUCT (struct share, share, job->shares) {
		share->gres_known &= !garbled;
		dump_settle_gres(job->dump, share, &request, !style_has_gres_field(job->style));
	}
	gres_list_clear(&request);
}

static enum gres_style style_of(const char *own)
{
	if (dump_find(own, "Scheduler="))
		return GRES_STYLE_FULL;
	if (dump_find(own, "GRES_IDX="))
		return GRES_STYLE_DEVICES_ONLY;
	return dump_find(own, "GRES=") ? GRES_STYLE_WITHOUT_COUNTS : GRES_STYLE_REQUEST_ONLY;
}

/* A completing job may still be charged its CPUs under select/linear, and up to 18.08 everything
 * on a Cray. */
static void make_uncertain(struct job_text *job)
{
	job->record.resizing = true;
	g_clear_pointer(&job->record.inconsistency, g_free);
	for (guint k = 0; style_has_gres_field(job->style) && k < job->shares->len; k++) {
		struct share *share = &g_array_index(job->shares, struct share, k);
		gres_list_clear(&share->gres);
		*share = (struct share){
			.node = share->node, .memory_known = true, .gres_known = true};
	}
}

/* 0 for "None", "Unknown" or a site's own SLURM_TIME_FORMAT. */
static int64_t time_at(const char *text, const char *key)
{
	g_autofree char *word = dump_word(text, key);
	int64_t seconds = 0;

	return word && g_ascii_isdigit(*word) && time_text_parse(word, 0, &seconds, NULL) ? seconds
											  : 0;
}

/* Text has no stamp, but was not saved before anything that it tells of. */
static void note_latest_event(struct dump *dump, const char *own)
{
	g_autofree char *submitted = dump_word(own, "SubmitTime=");
	g_autofree char *tried = dump_word(own, "LastSchedEval=");
	char *const texts[] = {submitted, tried};

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		if (texts[i] && g_ascii_isdigit(*texts[i]) &&
		    strcmp(texts[i], dump->latest_event) > 0)
			g_strlcpy(dump->latest_event, texts[i], sizeof dump->latest_event);
}

static bool read_holder(struct job_text *job, const char *state, GError **error)
{
	g_autofree char *sharing = dump_word(
		job->tail, dump_find(job->tail, "OverSubscribe=") ? "OverSubscribe=" : "Shared=");
	const bool completing = strcmp(state, "COMPLETING") == 0;

	job->style = style_of(job->own);
	job->lists_cpus = strstr(job->own, "TRES=") != NULL;
	job->record.phase =
		strcmp(state, "SUSPENDED") == 0 ? JOB_PHASE_SUSPENDED : JOB_PHASE_RUNNING;
	job->record.resizing = strcmp(state, "RESIZING") == 0;
	job->record.has_priority = dump_count(job->own, "Priority=") != 0;
	job->record.whole_node = g_strcmp0(sharing, "NO") == 0 || g_strcmp0(sharing, "0") == 0 ||
				 dump_count(job->own, "CoreSpec=");
	if (!read_details(job, error))
		return false;
	if (!job->shares->len && !completing)
		return fail(
			error,
			"job %u is %s but has no Nodes= CPU_IDs= Mem= line, so -d was forgotten",
			job->record.id, state);
	if (!add_undetailed_nodes(job, error))
		return false;
	complete_gres(job);
	if (completing)
		make_uncertain(job);
	return true;
}

static bool may_hold(const char *state)
{
	static const char *const states[] = {"RUNNING",   "SUSPENDED", "CONFIGURING", "STOPPED",
					     "SIGNALING", "RESIZING",  "COMPLETING",  NULL};

	return g_strv_contains(states, state);
}

static bool take_job(void *context, const char *text, GError **error)
{
	struct job_text job = {.dump = context, .record = {.id = dump_count(text, "JobId=")}};
	const char *start = find_own_fields(text, job.record.id, error);

	if (!start)
		return false;
	job.tail = dump_find(start, "MinCPUsNode=");
	g_autofree char *own = job.tail ? g_strndup(start, (size_t)(job.tail - start)) : NULL;
	g_autofree char *state = dump_word(own, "JobState=");
	if (!own || !state || !dump_find(job.tail, "WorkDir="))
		return fail(error, "job %u is cut short", job.record.id);
	if (!dump_count_job(job.dump, job.record.id, error))
		return false;
	note_latest_event(job.dump, own);
	if (!may_hold(state))
		return true;

	job.own = own;
	job.shares = g_array_new(FALSE, FALSE, sizeof(struct share));
	const bool read = read_holder(&job, state, error);
	job.record.share_count = job.shares->len;
	job.record.shares = (struct share *)(void *)g_array_free(job.shares, FALSE);
	if (strcmp(state, "COMPLETING") == 0)
		dump_note_completing(&job.record, time_at(own, "EndTime="),
				     time_at(own, "SuspendTime="));
	g_array_append_val(job.dump->snapshot.jobs, job.record);
	return read;
}

static bool were_saved_together(const struct dump *dump, int64_t jobs_saved_at, GError **error)
{
	const int64_t gap = ABS(jobs_saved_at - dump->nodes_saved_at);

	if (!jobs_saved_at || !dump->nodes_saved_at || gap <= DUMP_APART_LIMIT_SECONDS)
		return true;
	g_autofree char *length = word_duration(gap);
	return fail(error,
		    "according to their timestamps, the two files were saved %s apart, the %s "
		    "first, so they cannot be compared; save both again, one right after the other",
		    length, jobs_saved_at < dump->nodes_saved_at ? "jobs" : "nodes");
}

bool dump_read_jobs(struct dump *dump, struct text_file *file, GError **error)
{
	int64_t saved_at = 0;

	dump->snapshot.saved_at = dump->nodes_saved_at;
	if (saved_list_begins(file))
		return saved_list_read(file, "jobs", "scontrol -a --json show job",
				       json_dump_take_job, dump, &saved_at, error) &&
		       were_saved_together(dump, saved_at, error);
	if (!dump_read_records(file, DUMP_JOBS, take_job, dump, error))
		return false;
	if (!time_text_parse(dump->latest_event, 0, &dump->snapshot.saved_at, NULL))
		dump->snapshot.saved_at = 0;
	return true;
}
