#include "state/ledger/old_log/log_history.h"

#include <stdlib.h>
#include <string.h>

#include "state/base/loops.h"
#include "state/base/moment.h"
#include "state/base/version.h"
#include "state/ledger/old_log/recent_jobs.h"

enum {
	OCCASION_GAP_MS = 2000,
	SAME_REBUILD_MS = 60000,
	TIME_LIMIT_NEAR_MS = 60000,
	/* The first repeated kill request comes a minute or two after the end. */
	FIRST_REPEAT_WITHIN_MS = 240000,
	QUOTE_LIMIT = 400,
	WORD_LIMIT = 1024,
	/* Lists of nodes are the bulk of a job's milestones. */
	JOBS_WITH_NODES_LIMIT = 5000,
};

static void logged_job_free(void *data)
{
	g_array_unref(((struct logged_job *)data)->milestones);
	g_free(data);
}

static void symptom_free(void *data)
{
	g_free(((struct symptom *)data)->quote);
	g_free(data);
}

static void slow_ending_free(void *data)
{
	g_free(((struct slow_ending *)data)->nodes);
	g_free(data);
}

static void source_clear(void *data)
{
	g_free(((struct log_source *)data)->name);
}

static guint symptom_hash(const void *data)
{
	const struct symptom *symptom = data;

	return (g_str_hash(symptom->node ? symptom->node : "") * 31 +
		g_str_hash(symptom->resource)) *
		       1000003 +
	       symptom->job;
}

static gboolean symptom_equal(const void *left, const void *right)
{
	const struct symptom *a = left;
	const struct symptom *b = right;

	return a->job == b->job && a->overallocated == b->overallocated &&
	       g_strcmp0(a->node, b->node) == 0 && strcmp(a->resource, b->resource) == 0;
}

struct log_history *log_history_create(int64_t since_ms, int64_t until_ms)
{
	struct log_history *history = g_new(struct log_history, 1);

	*history = (struct log_history){
		.since_ms = since_ms,
		.until_ms = until_ms,
		.symptoms_as_read = g_ptr_array_new_with_free_func(symptom_free),
		.symptoms = g_ptr_array_new(),
		.overallocations = g_ptr_array_new(),
		.jobs = g_hash_table_new_full(NULL, NULL, NULL, logged_job_free),
		.rebuilds = g_array_new(FALSE, FALSE, sizeof(struct milestone)),
		.disturbances = milestones_create(),
		.disturbed_ends = milestones_create(),
		.gaps = milestones_create(),
		.time_limits = milestones_create(),
		.slow_endings = g_ptr_array_new_with_free_func(slow_ending_free),
		.last_slow_endings = g_hash_table_new(NULL, NULL),
		.sources = g_array_new(FALSE, FALSE, sizeof(struct log_source)),
		.symptom_index = g_hash_table_new(symptom_hash, symptom_equal),
		.names = g_string_chunk_new(4096),
		.recent = recent_jobs_create(),
	};
	g_array_set_clear_func(history->sources, source_clear);
	return history;
}

void log_history_destroy(struct log_history *history)
{
	if (!history)
		return;
	g_hash_table_unref(history->symptom_index);
	g_ptr_array_unref(history->symptoms);
	g_ptr_array_unref(history->overallocations);
	g_ptr_array_unref(history->symptoms_as_read);
	g_hash_table_unref(history->jobs);
	g_array_unref(history->rebuilds);
	g_array_unref(history->disturbances);
	g_array_unref(history->disturbed_ends);
	g_array_unref(history->gaps);
	g_array_unref(history->time_limits);
	g_ptr_array_unref(history->slow_endings);
	g_hash_table_unref(history->last_slow_endings);
	g_array_unref(history->sources);
	g_string_chunk_free(history->names);
	recent_jobs_destroy(history->recent);
	g_free(history);
}

void log_history_begin_file(struct log_history *history, const char *name)
{
	const struct log_source source = {g_strdup(name), history->order};

	history->first_order = history->order;
	g_array_append_val(history->sources, source);
}

const char *log_history_locate(const struct log_history *history, struct log_place place,
			       uint64_t *line)
{
	guint i = history->sources->len - 1;

	while (i &&
	       g_array_index(history->sources, struct log_source, i).first_order >= place.order)
		i--;
	const struct log_source *source = &g_array_index(history->sources, struct log_source, i);
	*line = place.order - source->first_order;
	return source->name;
}

/* A line without a readable time counts as near to any other. */
static bool is_near(struct log_place a, struct log_place b, int64_t span_ms)
{
	return !a.time_ms || !b.time_ms || llabs(a.time_ms - b.time_ms) <= span_ms;
}

/* A copy of the text up to its first space; NULL if that is empty or too long. */
static char *copy_word(const char *word)
{
	const size_t length = word ? strcspn(word, " ") : 0;

	return length && length < WORD_LIMIT ? g_strndup(word, length) : NULL;
}

/* A log has few versions and can have many restarts, so the restarts share their text. */
static void set_version(struct log_history *history, struct milestone *restart, const char *word)
{
	const size_t length = (size_t)(strchrnul(word, ' ') - word);
	struct logged_version *version = history->versions;
	const struct logged_version *unused = version + history->version_count;

	while (version < unused &&
	       (version->length != length || memcmp(version->text, word, length) != 0))
		version++;
	if (!length || length >= WORD_LIMIT || version == history->versions + LOGGED_VERSION_LIMIT)
		return;
	if (version == unused) {
		version->text = g_string_chunk_insert_len(history->names, word, (gssize)length);
		version->length = length;
		version->number = version_number(version->text);
		history->version_count++;
	}
	restart->word = version->text;
	restart->version = version->number;
}

/* Adds a milestone for a rebuild, unless the line belongs to the last one: a reconfigure logs the
 * rebuild too, and from 23.11 a whole start. */
static void take_rebuild(struct log_history *history, const struct log_event *event,
			 struct log_place place)
{
	GArray *rebuilds = history->rebuilds;
	struct milestone *last =
		rebuilds->len ? &g_array_index(rebuilds, struct milestone, rebuilds->len - 1)
			      : NULL;

	if (!last || !(history->awaited >> event->happening & 1) ||
	    !is_near(last->place, place, SAME_REBUILD_MS))
		last = milestones_add(rebuilds, MILESTONE_LIMIT, place, event->happening, 0);
	if (event->word && !last->word)
		set_version(history, last, event->word);
	/* Which later lines are still part of this rebuild. The line of the rebuild itself ends
	 * it. */
	history->awaited = event->happening == HAPPENING_REBUILD
				   ? 0
				   : 1U << HAPPENING_REBUILD | 1U << HAPPENING_RESTART;
	if (event->happening == HAPPENING_RECONFIGURE)
		history->awaited |= 1U << HAPPENING_RECONFIGURE;
}

/* The job's slot among the recent jobs. A job that lost its slot and comes back must be marked
 * again if a symptom has named it. */
static inline struct recent_job *claim_recent_job(struct log_history *history, uint32_t id)
{
	bool is_new = false;
	struct recent_job *job = recent_jobs_claim(history->recent, id, &is_new);

	if (is_new && job->held_named)
		job->named = g_hash_table_contains(history->jobs, GUINT_TO_POINTER(id));
	return job;
}

/* Adds a start or an end to a job that a symptom names. A start keeps the job's nodes only while
 * few jobs are named, to bound the memory. */
static void add_job_milestone(struct log_history *history, const struct recent_job *recent,
			      struct logged_job *job, struct log_place place,
			      enum happening happening)
{
	const bool with_nodes = happening == HAPPENING_START &&
				g_hash_table_size(history->jobs) <= JOBS_WITH_NODES_LIMIT;

	milestones_add(job->milestones, JOB_MILESTONE_LIMIT, place, happening, recent->id)->word =
		with_nodes ? recent_job_nodes(history->recent, recent) : NULL;
}

/* Keeps the end of a job that was suspended, shrunk or the like. The patterns of defects need it to
 * tell whether the job was still there at the next rebuild. */
static void note_disturbed_end(struct log_history *history, const struct recent_job *job)
{
	milestones_add(history->disturbed_ends, MILESTONE_LIMIT, job->ended,
		       (enum happening)job->ending, job->id);
}

/* The place of the line that is being taken. */
static struct log_place reach_line(struct log_history *history, const struct log_origin *origin)
{
	history->order = history->first_order + origin->line;
	return (struct log_place){origin->time_ms, history->order};
}

static void keep_if_named(struct log_history *history, const struct recent_job *job,
			  struct log_place place, enum happening happening)
{
	history->shows_jobs = true;
	if (job->named)
		add_job_milestone(history, job,
				  g_hash_table_lookup(history->jobs, GUINT_TO_POINTER(job->id)),
				  place, happening);
}

/* The slow ending that the job is in, or NULL. */
static struct slow_ending *find_slow_ending(const struct log_history *history, uint32_t job)
{
	struct slow_ending *ending =
		g_hash_table_lookup(history->last_slow_endings, GUINT_TO_POINTER(job));

	return ending && !ending->is_over ? ending : NULL;
}

/* A requeued job that starts again is no longer completing. */
static void close_slow_ending(const struct log_history *history, uint32_t job)
{
	struct slow_ending *ending = find_slow_ending(history, job);

	if (ending)
		ending->is_over = true;
}

static void take_start(struct log_history *history, struct recent_job *job,
		       const struct job_line *line, struct log_place place)
{
	if (job->was_slow_to_end)
		close_slow_ending(history, job->id);
	job->started = place;
	/* Files can come in any order, so an end that is later than this start stays. */
	if (!log_place_before(place, job->ended))
		job->ended = (struct log_place){0};
	recent_job_set_nodes(history->recent, job, line->nodes, line->nodes_length);
	keep_if_named(history, job, place, HAPPENING_START);
}

/* Only the first end of a run counts, since a late scancel or cleanup logs an end again. */
static void take_end(struct log_history *history, struct recent_job *job, enum happening ending,
		     struct log_place place)
{
	if (job->ended.order)
		return;
	job->ended = place;
	job->ending = (uint8_t)ending;
	if (job->disturbed)
		note_disturbed_end(history, job);
	if (ending == HAPPENING_TIME_LIMIT)
		history->last_time_limit = (struct milestone){.place = place, .job = job->id};
	keep_if_named(history, job, place, ending);
}

void log_history_take_jobs(struct log_history *history, const struct job_line *lines, size_t count)
{
	for (const struct job_line *line = lines; line < lines + count; line++) {
		const struct log_place place = {line->time_ms, history->first_order + line->number};
		struct recent_job *job = claim_recent_job(history, line->job);

		history->order = place.order;
		if (line->happening == HAPPENING_START)
			take_start(history, job, line, place);
		else
			take_end(history, job, line->happening, place);
	}
}

/* A suspension, a shrink or the like. */
static void take_disturbance(struct log_history *history, const struct log_event *event,
			     struct log_place place)
{
	struct recent_job *job = claim_recent_job(history, event->job);
	char *nodes = event->word ? copy_word(event->word) : recent_job_nodes(history->recent, job);

	milestones_add(history->disturbances, MILESTONE_LIMIT, place, event->happening, event->job)
		->word = nodes;
	job->disturbed = true;
	if (job->ended.order && log_place_before(place, job->ended))
		note_disturbed_end(history, job);
}

static void take_job_news(struct log_history *history, const struct log_event *event,
			  const struct log_origin *origin)
{
	const struct job_line line = {.time_ms = origin->time_ms,
				      .number = origin->line,
				      .job = event->job,
				      .happening = event->happening,
				      .nodes = event->word,
				      .nodes_length = event->word ? strcspn(event->word, " ") : 0};

	if (event->happening == HAPPENING_START || happening_ends_job(event->happening))
		log_history_take_jobs(history, &line, 1);
	else
		take_disturbance(history, event, reach_line(history, origin));
}

/* Starts to keep the milestones of a job that a symptom names, with its start and end if seen. */
static void track_named_job(struct log_history *history, uint32_t id)
{
	if (g_hash_table_contains(history->jobs, GUINT_TO_POINTER(id)))
		return;
	struct recent_job *recent = claim_recent_job(history, id);
	struct logged_job *job = g_new0(struct logged_job, 1);

	job->milestones = milestones_create();
	g_hash_table_insert(history->jobs, GUINT_TO_POINTER(id), job);
	recent->named = recent->held_named = true;
	if (recent->started.order)
		add_job_milestone(history, recent, job, recent->started, HAPPENING_START);
	if (recent->ended.order)
		add_job_milestone(history, recent, job, recent->ended,
				  (enum happening)recent->ending);
}

/* The symptom that the line belongs to. NULL if it would be a new one past SYMPTOM_LIMIT. */
static struct symptom *find_or_add_symptom(struct log_history *history,
					   const struct log_event *event, struct log_place place)
{
	const struct symptom wanted = {.node = *event->node ? event->node : NULL,
				       .resource = event->resource,
				       .job = event->job,
				       .overallocated = event->kind == LOG_EVENT_OVERALLOCATED};
	struct symptom *symptom = g_hash_table_lookup(history->symptom_index, &wanted);

	if (symptom || history->symptoms->len == SYMPTOM_LIMIT)
		return symptom;
	symptom = g_new(struct symptom, 1);
	*symptom = wanted;
	symptom->node =
		wanted.node ? g_string_chunk_insert_const(history->names, wanted.node) : NULL;
	symptom->resource = g_string_chunk_insert_const(history->names, wanted.resource);
	symptom->of_step = symptom->refused = true; /* until a line says otherwise */
	symptom->first = symptom->last = place;
	symptom->occasions = 1;
	if (history->symptoms->len < QUOTED_SYMPTOM_LIMIT)
		symptom->quote = g_strndup(event->line, MIN(strlen(event->line), QUOTE_LIMIT));
	g_ptr_array_add(history->symptoms, symptom);
	g_ptr_array_add(history->symptoms_as_read, symptom);
	if (symptom->overallocated && g_str_has_prefix(symptom->resource, "gres/") &&
	    history->overallocations->len < OVERALLOCATION_LIMIT)
		g_ptr_array_add(history->overallocations, symptom);
	g_hash_table_add(history->symptom_index, symptom);
	track_named_job(history, event->job);
	/* Keep a time limit only if a new symptom comes near it, and then only once. */
	if (history->last_time_limit.job &&
	    is_near(history->last_time_limit.place, place, TIME_LIMIT_NEAR_MS))
		milestones_add(history->time_limits, MILESTONE_LIMIT,
			       history->last_time_limit.place, HAPPENING_TIME_LIMIT,
			       history->last_time_limit.job);
	history->last_time_limit.job = 0;
	return symptom;
}

/* Counts the job's lines in windows of SCAN_FLOOD_WINDOW_MS, and keeps the highest count. */
static void count_toward_flood(struct logged_job *job, struct log_place place, uint64_t lines)
{
	if (place.time_ms && llabs(place.time_ms - job->window_start_ms) > SCAN_FLOOD_WINDOW_MS) {
		job->window_start_ms = place.time_ms;
		job->window_lines = 0;
	}
	job->window_lines += lines;
	job->peak_lines = MAX(job->peak_lines, job->window_lines);
}

/* Adds a line about an underflow or an overallocation to its symptom. */
static void take_symptom(struct log_history *history, const struct log_event *event,
			 const struct log_origin *origin, struct log_place place)
{
	struct symptom *symptom = find_or_add_symptom(history, event, place);
	const bool of_device = event->happening == HAPPENING_DEVICE_UNDERFLOW;

	if (!symptom) {
		history->dropped_lines++;
		return;
	}
	symptom->lines++;
	symptom->messages[origin->echo] += MAX(origin->repeats, 1);
	symptom->of_step &= event->happening == HAPPENING_STEP_UNDERFLOW;
	symptom->refused &= event->happening == HAPPENING_REFUSAL;
	symptom->of_device |= of_device;
	/* Files can come in any order, so a new burst is one that is far from both ends. */
	symptom->occasions += !is_near(symptom->last, place, OCCASION_GAP_MS) &&
			      !is_near(symptom->first, place, OCCASION_GAP_MS);
	if (log_place_before(place, symptom->first))
		symptom->first = place;
	if (log_place_before(symptom->last, place))
		symptom->last = place;
	/* The first amounts are kept, except that the node's replace those of one device. */
	const bool is_first_total = !symptom->has_total_amounts && !of_device;
	if (event->has_amounts && (!symptom->has_amounts || is_first_total)) {
		symptom->has_amounts = true;
		symptom->has_total_amounts = !of_device;
		symptom->counter = event->counter;
		symptom->amount = event->amount;
		symptom->amounts_place = place;
	}
	if (symptom_events(symptom) > LINES_OF_ONE_RELEASE)
		count_toward_flood(g_hash_table_lookup(history->jobs, GUINT_TO_POINTER(event->job)),
				   place, MAX(origin->repeats, 1));
}

/* A line whose time cannot be read is always kept. */
static bool is_in_time_range(const struct log_history *history, int64_t time_ms)
{
	return !time_ms || (time_ms >= history->since_ms &&
			    (!history->until_ms || time_ms <= history->until_ms));
}

/* Slurm repeats its request to kill a completing job once a minute, but logs that only once while
 * no other job is stuck. */
static void take_repeated_kill(struct log_history *history, const struct log_event *event,
			       struct log_place place)
{
	struct recent_job *job = claim_recent_job(history, event->job);
	struct slow_ending *ending = find_slow_ending(history, event->job);

	if (!ending && history->slow_endings->len == SYMPTOM_LIMIT) {
		history->dropped_lines++;
		return;
	}
	if (!ending) {
		/* An earlier "end" can be a scancel that only sent the job a signal. */
		const bool end_is_known = job->ended.time_ms &&
					  job->ended.time_ms <= place.time_ms &&
					  is_near(job->ended, place, FIRST_REPEAT_WITHIN_MS);

		ending = g_new(struct slow_ending, 1);
		*ending = (struct slow_ending){.job = event->job,
					       .since_ms = end_is_known ? job->ended.time_ms
									: place.time_ms,
					       .first_repeat_ms = place.time_ms};
		g_ptr_array_add(history->slow_endings, ending);
		g_hash_table_insert(history->last_slow_endings, GUINT_TO_POINTER(event->job),
				    ending);
	}
	ending->last_ms = MAX(ending->last_ms, place.time_ms);
	job->was_slow_to_end = true;
	ending->lines++;
	g_free(ending->nodes);
	ending->nodes = copy_word(event->word);
}

/* Slurm logs how long a completion took if that was over a minute. */
static void take_late_completion(struct log_history *history, const struct log_event *event,
				 struct log_place place)
{
	struct slow_ending *ending = find_slow_ending(history, event->job);

	if (!ending)
		return;
	ending->is_over = true;
	ending->last_ms = MAX(ending->last_ms, place.time_ms);
	/* Slurm counts from 1970 for a job that has no end time. */
	if (event->amount < (uint64_t)place.time_ms / SECOND_MS / 2)
		ending->since_ms = place.time_ms - (int64_t)event->amount * SECOND_MS;
}

/* That ends a slow ending only if Slurm waited for no other node. */
static void take_failed_epilog(const struct log_history *history, const struct log_event *event,
			       struct log_place place)
{
	struct slow_ending *ending = find_slow_ending(history, event->job);

	if (!ending || g_strcmp0(ending->nodes, event->node) != 0)
		return;
	ending->is_over = true;
	ending->last_ms = MAX(ending->last_ms, place.time_ms);
}

void log_history_take(struct log_history *history, const struct log_event *event,
		      const struct log_origin *origin)
{
	const struct log_place place = reach_line(history, origin);

	switch (event->kind) {
	case LOG_EVENT_UNDERFLOW:
	case LOG_EVENT_UNPLACED_UNDERFLOW:
	case LOG_EVENT_OVERALLOCATED:
		if (is_in_time_range(history, place.time_ms))
			take_symptom(history, event, origin, place);
		break;
	case LOG_EVENT_REBUILD:
	case LOG_EVENT_CONTROLLER:
		take_rebuild(history, event, place);
		break;
	default:
		if (event->happening == HAPPENING_KILL_REPEATED) {
			if (is_in_time_range(history, place.time_ms))
				take_repeated_kill(history, event, place);
		} else if (event->happening == HAPPENING_COMPLETED_LATE) {
			if (is_in_time_range(history, place.time_ms))
				take_late_completion(history, event, place);
		} else if (event->happening == HAPPENING_EPILOG_FAILED) {
			if (is_in_time_range(history, place.time_ms))
				take_failed_epilog(history, event, place);
		} else if (event->happening && event->job) {
			take_job_news(history, event, origin);
		}
		break;
	}
}

void log_history_take_gap(struct log_history *history, const struct log_origin *origin)
{
	milestones_add(history->gaps, MILESTONE_LIMIT, reach_line(history, origin),
		       HAPPENING_UNTOLD, 0);
}

bool log_history_is_whole(const struct log_history *history, struct log_place from,
			  struct log_place until)
{
	const GArray *gaps = history->gaps;

	/* A gap has the place of the line after it, so one at `until` counts and one at `from` does
	 * not. A list of gaps that is half full may have dropped some, and proves nothing. */
	from.order++;
	until.order++;
	return history->shows_jobs && gaps->len < MILESTONE_LIMIT / 2 &&
	       milestones_before(gaps, from) >= milestones_before(gaps, until);
}

static int compare_symptoms(const void *a, const void *b)
{
	return log_place_compare((*(const struct symptom *const *)a)->first,
				 (*(const struct symptom *const *)b)->first);
}

void log_history_finish(struct log_history *history)
{
	recent_jobs_destroy(g_steal_pointer(&history->recent));
	g_ptr_array_sort(history->symptoms, compare_symptoms);
	milestones_sort(history->rebuilds);
	milestones_sort(history->disturbances);
	milestones_sort(history->disturbed_ends);
	milestones_sort(history->gaps);
	milestones_sort(history->time_limits);
	FOR_EACH_VALUE (struct logged_job, job, history->jobs)
		milestones_sort(job->milestones);
}

const struct milestone *job_milestone_before(const struct log_history *history, uint32_t job,
					     struct log_place place)
{
	return milestone_last_before(((const struct logged_job *)g_hash_table_lookup(
					      history->jobs, GUINT_TO_POINTER(job)))
					     ->milestones,
				     place);
}

int64_t log_history_rebuild_at(const struct log_history *history, int64_t time)
{
	for (guint i = history->rebuilds->len; i-- > 0;) {
		const int64_t logged =
			milestone_at(history->rebuilds, i)->place.time_ms / SECOND_MS;
		if (ABS(logged - time) <= 1)
			return MIN(logged, time);
	}
	return 0;
}
