#include "state/proof/log_audit.h"

#include <inttypes.h>
#include <string.h>

#include "state/findings/wording.h"

enum {
	WAITING_LIMIT = 4096,
	WAIT_MS = 8000,
	LINE_KEPT = 300,
	JOBS_KEPT = 100,
	/* An undercount closes as its last holder ends, which is also when Slurm logs it. */
	CLOSED_DRIFT_SECONDS = 30,
	CLOSED_DRIFTS_SEARCHED = 1000,
};

/* Underflow lines with the same node, resource and job, which are in no finding yet. */
struct waiting_lines {
	struct log_event event; /* the first of them; owns its line */
	uint64_t count;
	uint64_t after_read; /* the latest read to have begun when the first came */
	struct moment since;
	int64_t last_time;
};

struct log_audit {
	struct findings *findings;
	const struct ledger *ledger;
	node_confirming_query *is_confirming;
	const void *context;
	GHashTable *waiting;           /* a set of struct waiting_lines */
	struct waiting_lines overflow; /* counts the lines for which `waiting` has no room */
	GHashTable *touched;           /* findings to announce when the waiting lines are settled */

	/* The window is the stretch of time over which lines are counted to detect a flood. */
	int64_t window_began_ms;
	uint64_t window_lines;
	uint64_t window_bytes;
	int64_t free_bytes;
	int64_t flood_seen_ms;
	int64_t swept_ms;
};

/* The key is a struct waiting_lines, which begins with its event, so an event can look it up. */
static guint hash_lines(const void *data)
{
	const struct log_event *event = data;

	return g_str_hash(event->node) * 31 + g_str_hash(event->resource) + event->job * 65599;
}

static gboolean same_lines(const void *a, const void *b)
{
	const struct log_event *left = a;
	const struct log_event *right = b;

	return left->job == right->job && strcmp(left->node, right->node) == 0 &&
	       strcmp(left->resource, right->resource) == 0;
}

static void waiting_lines_free(void *data)
{
	struct waiting_lines *lines = data;

	g_free((char *)lines->event.line);
	g_free(lines);
}

struct log_audit *log_audit_create(struct findings *findings, const struct ledger *ledger,
				   node_confirming_query *is_confirming, const void *context)
{
	struct log_audit *log = g_new0(struct log_audit, 1);

	log->findings = findings;
	log->ledger = ledger;
	log->is_confirming = is_confirming;
	log->context = context;
	log->waiting = g_hash_table_new_full(hash_lines, same_lines, waiting_lines_free, NULL);
	log->touched = g_hash_table_new(NULL, NULL);
	log->free_bytes = -1;
	return log;
}

void log_audit_destroy(struct log_audit *log)
{
	g_hash_table_unref(log->waiting);
	g_hash_table_unref(log->touched);
	g_free(log);
}

bool log_audit_has_waiting_lines(const struct log_audit *log)
{
	return g_hash_table_size(log->waiting) > 0;
}

/* The entry for lines like this one. NULL if it would be new and there are `limit` entries
 * already. */
static struct waiting_lines *find_or_add(struct log_audit *log, const struct log_event *event,
					 guint limit, uint64_t last_read, struct moment now)
{
	struct waiting_lines *lines = g_hash_table_lookup(log->waiting, event);

	if (lines || g_hash_table_size(log->waiting) >= limit)
		return lines;
	lines = g_new(struct waiting_lines, 1);
	*lines = (struct waiting_lines){*event, 0, last_read, now, 0};
	lines->event.line = g_strndup(event->line, LINE_KEPT);
	g_hash_table_add(log->waiting, lines);
	return lines;
}

bool log_audit_take_underflow(struct log_audit *log, const struct log_event *event,
			      uint64_t last_read, struct moment now)
{
	struct waiting_lines *lines = find_or_add(log, event, WAITING_LIMIT, last_read, now);
	const bool first = lines && !lines->count;

	if (!log->window_lines++) {
		log->window_began_ms = now.steady_ms;
		log->window_bytes = 0;
	}
	/* Past the limit lines are counted by node alone, and past twice that only counted. */
	if (!lines) {
		struct log_event without_job = *event;
		without_job.job = 0;
		lines = find_or_add(log, &without_job, 2 * WAITING_LIMIT, last_read, now);
	}
	if (!lines)
		lines = &log->overflow;
	lines->count++;
	lines->last_time = moment_seconds(now);
	return first;
}

void log_audit_take_growth(struct log_audit *log, uint64_t bytes, int64_t free_bytes)
{
	log->window_bytes += bytes;
	log->free_bytes = free_bytes;
}

/* The undercount or wrong devices that explains these lines: open, or closed just now. Or NULL. */
static struct finding *find_drift(const struct log_audit *log, const struct waiting_lines *lines)
{
	static const enum finding_kind kinds[] = {FINDING_UNDERCOUNT, FINDING_WRONG_DEVICES};
	const struct log_event *event = &lines->event;
	uint32_t searched = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		struct finding *open = findings_find_open(log->findings, kinds[i], event->node,
							  event->resource, NULL);
		if (open)
			return open;
	}
	for (const GList *link = log->findings->closed.tail;
	     link && searched++ < CLOSED_DRIFTS_SEARCHED; link = link->prev) {
		struct finding *closed = link->data;
		if (closed->closed_at + CLOSED_DRIFT_SECONDS < moment_seconds(lines->since))
			break;
		if ((closed->kind == kinds[0] || closed->kind == kinds[1]) &&
		    strcmp(closed->node, event->node) == 0 &&
		    strcmp(closed->resource, event->resource) == 0)
			return closed;
	}
	return NULL;
}

/* Whether the job that the lines name was on the node before them and still is after them. If so,
 * nothing was really released: the scheduler only tried out what the job's end would free. */
static bool job_still_holds(const struct log_audit *log, const struct waiting_lines *lines)
{
	const struct ledger_job *job = ledger_find_job(log->ledger, lines->event.job);

	if (!job || !ledger_job_read_since(log->ledger, job, lines->after_read))
		return false;
	FOR_EACH_POINTER (const struct holding, holding, job->holdings)
		if (strcmp(holding->share.node, lines->event.node) == 0)
			return holding->began < moment_seconds(lines->since);
	return false;
}

/* What the job in the lines has to do with the drift. Slurm names the job whose release met the low
 * counter, which need not be the one that made it low. */
static enum blame assign_blame(const struct log_audit *log, const struct waiting_lines *lines,
			       const struct finding *drift)
{
	const uint32_t job = lines->event.job;

	if (job_still_holds(log, lines))
		return BLAME_DRY_RUN;
	if (!job || !drift)
		return BLAME_NONE;
	FOR_EACH_STRUCT (const struct fault, fault, drift->faults)
		if (fault->culprit == job)
			return BLAME_CULPRIT;
	if (job_ids_have(drift->candidates, job))
		return BLAME_CANDIDATE;
	return drift->candidates->len ? BLAME_BYSTANDER : BLAME_NONE;
}

static guint count_logged_findings(const struct log_audit *log)
{
	GHashTableIter each;
	void *value = NULL;
	guint count = 0;

	g_hash_table_iter_init(&each, log->findings->open);
	while (g_hash_table_iter_next(&each, NULL, &value))
		count += ((const struct finding *)value)->kind == FINDING_LOGGED_UNDERFLOW;
	return count;
}

/* The `logged_underflow` that counts these lines: an open one, or a new one that has no id yet.
 * `open_count` is how many are open. From LOGGED_FINDING_LIMIT on, further nodes share one finding
 * without a node, as do the lines that were only counted. */
static struct finding *logged_finding(const struct log_audit *log, const struct log_event *event,
				      guint *open_count)
{
	const enum finding_kind kind = FINDING_LOGGED_UNDERFLOW;
	struct finding *finding = event->line ? findings_find_open(log->findings, kind, event->node,
								   event->resource, NULL)
					      : NULL;

	if (!finding && event->line && *open_count < LOGGED_FINDING_LIMIT) {
		++*open_count;
		return finding_create(kind, event->node, event->resource, NULL);
	}
	if (!finding)
		finding = findings_find_open(log->findings, kind, NULL, NULL, NULL);
	return finding ? finding : finding_create(kind, NULL, NULL, NULL);
}

static char *word_logged(const struct finding *finding)
{
	const char *plural = finding->lines == 1 ? "" : "s";

	if (!finding->node)
		return g_strdup_printf("slurmctld logged %" PRIu64
				       " underflow line%s for further nodes",
				       finding->lines, plural);
	return g_strdup_printf("slurmctld logged %" PRIu64 " underflow line%s for %s on %s",
			       finding->lines, plural, finding->resource, finding->node);
}

/* Counts the lines in the drift that explains them, or else in a `logged_underflow`. An event
 * without a line is `overflow`: those past all limits, of which only the number is known. */
static void settle_lines(struct log_audit *log, const struct waiting_lines *lines,
			 guint *open_count)
{
	const struct log_event *event = &lines->event;
	struct finding *drift = event->line ? find_drift(log, lines) : NULL;
	struct finding *finding = drift ? drift : logged_finding(log, event, open_count);

	finding->lines += lines->count;
	if (event->line)
		finding_add_to_timeline(finding,
					(struct timeline_entry){moment_seconds(lines->since),
								g_strdup(event->line), event->job,
								assign_blame(log, lines, drift),
								lines->count});
	if (!drift) {
		finding->last_seen = MAX(finding->last_seen, lines->last_time);
		finding_set_text(&finding->detail, word_logged(finding));
		if (event->job && finding->jobs->len < JOBS_KEPT)
			job_ids_add(finding->jobs, event->job);
	}
	if (finding->id) {
		g_hash_table_add(log->touched, finding);
		return;
	}
	finding->first_seen = event->line ? moment_seconds(lines->since) : lines->last_time;
	findings_open(log->findings, finding, lines->last_time);
}

/* Settles the lines whose node has been compared since they came, and those that have waited too
 * long. A node with a suspicion is waited for, so that its lines can join the finding. */
static void settle_waiting(struct log_audit *log, uint64_t first_read, int64_t overdue_before_ms)
{
	GHashTableIter each;
	void *key = NULL;

	if (!log_audit_has_waiting_lines(log) && !log->overflow.count)
		return;
	guint open_count = count_logged_findings(log);
	for (g_hash_table_iter_init(&each, log->waiting);
	     g_hash_table_iter_next(&each, &key, NULL);) {
		const struct waiting_lines *lines = key;
		const bool compared = lines->after_read < first_read &&
				      !log->is_confirming(log->context, lines->event.node);
		if (!compared && lines->since.steady_ms > overdue_before_ms)
			continue;
		settle_lines(log, lines, &open_count);
		g_hash_table_iter_remove(&each);
	}
	if (log->overflow.count) {
		settle_lines(log, &log->overflow, &open_count);
		log->overflow.count = 0;
	}
	for (g_hash_table_iter_init(&each, log->touched);
	     g_hash_table_iter_next(&each, &key, NULL);)
		findings_updated(log->findings, key);
	g_hash_table_remove_all(log->touched);
}

static char *word_flood(const struct finding *flood)
{
	g_autofree char *rate =
		g_format_size_full(flood->flood.bytes_per_second, G_FORMAT_SIZE_IEC_UNITS);
	g_autofree char *left = word_duration(flood->flood.seconds_until_disk_full);
	const bool known = flood->flood.seconds_until_disk_full >= 0;

	return g_strdup_printf("slurmctld logs %" PRIu64 " underflow lines and %s a second%s%s",
			       flood->flood.lines_per_second, rate,
			       known ? "; at that rate the log's disk is full in " : "",
			       known ? left : "");
}

static void report_flood(struct log_audit *log, struct finding *flood, struct moment now)
{
	const uint64_t elapsed_ms = (uint64_t)(now.steady_ms - log->window_began_ms);

	if (!flood)
		flood = finding_create(FINDING_LOG_FLOOD, NULL, NULL, NULL);
	flood->lines += log->window_lines;
	flood->flood.lines_per_second = log->window_lines * SECOND_MS / elapsed_ms;
	flood->flood.bytes_per_second = log->window_bytes * SECOND_MS / elapsed_ms;
	flood->flood.seconds_until_disk_full =
		log->free_bytes >= 0 && flood->flood.bytes_per_second
			? log->free_bytes / (int64_t)flood->flood.bytes_per_second
			: -1;
	flood->last_seen = moment_seconds(now);
	finding_set_text(&flood->detail, word_flood(flood));
	log->flood_seen_ms = now.steady_ms;
	if (flood->id)
		findings_updated(log->findings, flood);
	else
		findings_open(log->findings, flood, moment_seconds(now));
}

/* Opens or updates `log_flood` when a window has FLOOD_LINES underflow lines, and closes it after
 * FLOOD_QUIET_SECONDS without such a window. Setting `window_lines` to 0 ends the window. */
static void watch_flood(struct log_audit *log, struct moment now)
{
	struct finding *flood =
		findings_find_open(log->findings, FINDING_LOG_FLOOD, NULL, NULL, NULL);
	const int64_t elapsed_ms = now.steady_ms - log->window_began_ms;

	/* On the first call, start the quiet time, so that a restored finding does not close at
	 * once. */
	if (!log->flood_seen_ms)
		log->flood_seen_ms = now.steady_ms;
	if (log->window_lines >= FLOOD_LINES && elapsed_ms >= 2 * SECOND_MS) {
		report_flood(log, flood, now);
		log->window_lines = 0;
	} else if (elapsed_ms >= FLOOD_WINDOW_SECONDS * SECOND_MS) {
		log->window_lines = 0;
	}
	if (flood && now.steady_ms - log->flood_seen_ms >= FLOOD_QUIET_SECONDS * SECOND_MS)
		findings_close(log->findings, flood, "the flood has stopped", moment_seconds(now));
}

static void close_logged_before(const struct log_audit *log, int64_t time, const char *why,
				struct moment now)
{
	g_autoptr(GPtrArray) open = findings_list(log->findings, false);

	FOR_EACH_POINTER (struct finding, finding, open)
		if (finding->kind == FINDING_LOGGED_UNDERFLOW && finding->last_seen < time)
			findings_close(log->findings, finding, why, moment_seconds(now));
}

void log_audit_settle(struct log_audit *log, uint64_t first_read, struct moment now)
{
	settle_waiting(log, first_read, now.steady_ms - WAIT_MS);
	watch_flood(log, now);
	if (now.steady_ms - log->swept_ms < FLOOD_WINDOW_SECONDS * SECOND_MS)
		return;
	log->swept_ms = now.steady_ms;
	close_logged_before(log, moment_seconds(now) - LOG_QUIET_SECONDS, "the errors have stopped",
			    now);
}

void log_audit_flush(struct log_audit *log, struct moment now)
{
	settle_waiting(log, 0, now.steady_ms);
}

void log_audit_take_rebuild(struct log_audit *log, int64_t time, struct moment now)
{
	close_logged_before(log, time, "Slurm has rebuilt its counters since the last such error",
			    now);
}
