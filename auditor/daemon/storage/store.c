#include "auditor/daemon/storage/store.h"

#include "auditor/common/clock.h"
#include "auditor/common/timer.h"
#include "auditor/daemon/threads/report.h"
#include "auditor/daemon/threads/worker.h"
#include "state/base/error.h"

enum {
	WRITE_EVERY_MS = 1000,
	TRIM_EVERY_MS = 60000,
	/* Together these two bound the time in which a hang is noticed, even with nothing to write.
	 */
	TOUCH_EVERY_MS = 20000,
	HANG_MS = 25000,
	BLOCKING_MS = 10000,    /* at the start and at the end */
	WAITING_LIMIT = 200000, /* rows */
	CLOSED_FINDINGS_LOADED = 10000,
};

struct waiter {
	store_committed *committed;
	void *context;
};

struct store {
	const struct config *config;
	struct store_listener listener;
	char *path;
	struct worker *worker;
	struct journal *journal; /* the worker's; NULL while it cannot be opened */
	GArray *rows;
	GArray *waiters;
	GArray *batch_waiters; /* for the batch under way */
	GQueue queries;        /* waiting for the rows before them */
	GQueue running_queries;
	bool loaded;
	char *too_new; /* why the journal cannot be loaded, if for that reason */
	bool writing;
	int64_t began_ms;      /* the last batch */
	int64_t ticks_writing; /* of the timer, since then */
	bool hangs;
	bool failing;
	bool rows_lost;
	bool closing;
	char *notice; /* of a journal set aside, until it has been told */
	int64_t trimmed_ms;
	struct timer timer;
};

struct batch {
	struct store *store;
	GArray *rows;
	bool load; /* and write nothing */
	GPtrArray *bodies[JOURNAL_TABLES];
	bool trim;
	struct journal_limits limits;
	enum journal_trouble trouble;
	GError *error;
	char *notice;
};

struct query {
	struct store *store;
	struct history_filter filter;
	enum journal_table table;
	int64_t id;
	store_answer *answer; /* NULL once it has been called */
	void *context;
	GPtrArray *bodies;
	GError *error;
	char *notice;
};

/* Returns what to tell the admin, or NULL if the file could not be moved. */
static char *set_aside(struct store *store, const GError *damage)
{
	journal_close(g_steal_pointer(&store->journal));
	g_autofree char *aside = journal_set_aside(store->path, moment_seconds(clock_now()), NULL);

	return aside ? g_strdup_printf("the journal was damaged (%s); it is kept as %s, and a new "
				       "one is begun",
				       damage->message, aside)
		     : NULL;
}

/* Damage in one table does not keep the others from being read. */
static void load_tables(struct batch *batch)
{
	for (enum journal_table table = JOURNAL_FINDINGS; table < JOURNAL_TABLES; table++) {
		g_autoptr(GError) error = NULL;
		batch->bodies[table] = g_ptr_array_new_with_free_func(g_free);
		const enum journal_trouble trouble =
			journal_load(batch->store->journal, table, CLOSED_FINDINGS_LOADED,
				     batch->bodies[table], &error);
		if (trouble != JOURNAL_FINE && batch->trouble != JOURNAL_UNAVAILABLE) {
			batch->trouble = trouble;
			g_clear_error(&batch->error);
			batch->error = g_steal_pointer(&error);
		}
	}
}

static void write_rows(struct batch *batch)
{
	struct journal *journal = batch->store->journal;

	batch->trouble = batch->rows->len ? journal_write(journal, batch->rows, &batch->error)
					  : journal_touch(journal, &batch->error);
	if (batch->trouble == JOURNAL_FINE && batch->trim) {
		g_array_set_size(batch->rows, 0);
		batch->trouble = journal_trim(journal, batch->limits, &batch->error);
	}
}

static void run_batch(void *data)
{
	struct batch *batch = data;
	struct store *store = batch->store;

	if (!store->journal)
		store->journal = journal_open(store->path, &batch->trouble, &batch->error);
	if (store->journal)
		(batch->load ? load_tables : write_rows)(batch);
	if (batch->trouble == JOURNAL_DAMAGED)
		batch->notice = set_aside(store, batch->error);
	else if (batch->trouble != JOURNAL_FINE)
		journal_close(
			g_steal_pointer(&store->journal)); /* the file may be another by then */
}

static void run_query(void *data)
{
	struct query *query = data;
	struct journal *journal = query->store->journal;
	enum journal_trouble trouble = JOURNAL_FINE;

	if (journal && query->table == JOURNAL_HISTORY)
		trouble = journal_history(journal, &query->filter, query->bodies, &query->error);
	else if (journal)
		trouble = journal_find(journal, query->table, query->id, query->bodies,
				       &query->error);
	else
		g_clear_pointer(&query->bodies, g_ptr_array_unref);
	if (trouble == JOURNAL_DAMAGED)
		query->notice = set_aside(query->store, query->error);
}

static void answer_query(void *data)
{
	struct query *query = data;

	g_queue_remove(&query->store->running_queries, query);
	if (query->answer)
		query->answer(query->context, query->error ? NULL : query->bodies,
			      query->error ? query->error->message : "it cannot be opened");
	if (query->bodies)
		g_ptr_array_unref(query->bodies);
	if (query->filter.nodes)
		g_ptr_array_unref((GPtrArray *)query->filter.nodes);
	if (query->filter.free_context)
		query->filter.free_context(query->filter.context);
	if (query->notice) {
		g_free(query->store->notice);
		query->store->notice = query->notice;
		query->store->rows_lost = query->store->failing = true;
	}
	g_clear_error(&query->error);
	g_free(query);
}

/* Puts the rows of a failed batch back in front of those that came since. */
static void keep_for_retry(struct store *store, struct batch *batch)
{
	GArray *later = store->rows;

	g_array_append_vals(batch->rows, later->data, later->len);
	g_array_set_clear_func(later, NULL);
	store->rows = batch->rows;
	batch->rows = later;
}

static void restore_rows(const struct store *store, const struct batch *batch)
{
	uint32_t unreadable = 0;

	for (enum journal_table table = JOURNAL_FINDINGS; table < JOURNAL_TABLES; table++) {
		const GPtrArray *bodies = batch->bodies[table];
		FOR_EACH_POINTER (const char, body, bodies) {
			g_autoptr(json_t) document = body ? json_parse_object(body, NULL) : NULL;
			unreadable += !document;
			if (document)
				store->listener.restore(store->listener.context, table, document);
		}
	}
	if (unreadable)
		report(LOG_WARNING, "%u rows of %s are not JSON; they are left there unused",
		       unreadable, store->path);
}

static void take_load(struct store *store, const struct batch *batch)
{
	if (batch->trouble == JOURNAL_TOO_NEW && !store->too_new)
		store->too_new = g_strdup(batch->error->message);
	if (batch->trouble != JOURNAL_FINE && !batch->notice)
		return;
	store->loaded = true;
	restore_rows(store, batch);
	store->listener.loaded(store->listener.context);
}

/* Returns whether all rows that were put before the batch are now on the disk. */
static bool take_outcome(struct store *store, struct batch *batch)
{
	if (batch->load)
		take_load(store, batch);
	if (batch->trouble != JOURNAL_FINE) {
		g_autofree char *reason = g_strdup_printf("the journal %s cannot be written: %s",
							  store->path, batch->error->message);
		keep_for_retry(store, batch);
		store->failing = true;
		store->rows_lost |= batch->notice != NULL;
		/* At the start that is an error to exit with, and no finding. */
		if (timer_is_running(&store->timer) || !store->too_new)
			store->listener.trouble(store->listener.context,
						batch->notice ? batch->notice : reason);
		return false;
	}
	if (batch->load)
		return false;
	const bool whole = !store->rows_lost;
	store->failing = store->rows_lost = false;
	if (!whole)
		store->listener.rewrite(store->listener.context);
	store->listener.trouble(store->listener.context, NULL);
	return whole;
}

/* Those who begin to wait during these calls are left for the next time. */
static void tell_waiters(GArray *waiters, bool landed)
{
	const guint count = waiters->len;

	for (guint i = 0; i < count; i++) {
		const struct waiter waiter = g_array_index(waiters, struct waiter, i);
		waiter.committed(waiter.context, landed);
	}
	if (count)
		g_array_remove_range(waiters, 0, count);
}

static void move_waiters(GArray *from, GArray *to)
{
	g_array_prepend_vals(to, from->data, from->len);
	g_array_set_size(from, 0);
}

static void start_writing(struct store *store);

static void finish_batch(void *data)
{
	struct batch *batch = data;
	struct store *store = batch->store;

	store->hangs = false;
	const bool landed =
		store->closing ? batch->trouble == JOURNAL_FINE && !batch->load && !store->rows_lost
			       : take_outcome(store, batch);
	/* The journal works, but their rows are only in the next batch. */
	if (!landed && batch->trouble == JOURNAL_FINE && !store->closing)
		move_waiters(store->batch_waiters, store->waiters);
	tell_waiters(store->batch_waiters, landed);
	for (size_t i = 0; i < G_N_ELEMENTS(batch->bodies); i++)
		g_clear_pointer(&batch->bodies[i], g_ptr_array_unref);
	g_array_unref(batch->rows);
	g_clear_error(&batch->error);
	g_free(batch->notice);
	g_free(batch);
	store->writing = false;
	if (store->waiters->len || store->queries.length ||
	    (store->closing && store->loaded && store->rows->len))
		start_writing(store);
}

static void start_writing(struct store *store)
{
	const struct moment now = clock_now();

	if (store->writing)
		return;
	store->writing = true;
	store->began_ms = now.steady_ms;
	store->ticks_writing = 0;
	store->listener.writing(store->listener.context);

	struct batch *batch = g_new0(struct batch, 1);
	batch->store = store;
	batch->load = !store->loaded;
	batch->rows = journal_rows_create();
	batch->trim = store->loaded && now.steady_ms - store->trimmed_ms >= TRIM_EVERY_MS;
	batch->limits =
		(struct journal_limits){config_retained_since(store->config, moment_seconds(now)),
					store->config->journal_megabytes << 20};
	if (batch->trim)
		store->trimmed_ms = now.steady_ms;
	if (store->loaded) {
		GArray *empty = batch->rows;
		batch->rows = store->rows;
		store->rows = empty;
	}
	move_waiters(store->waiters, store->batch_waiters);
	worker_submit(store->worker, run_batch, finish_batch, batch);
	while (store->queries.length) {
		g_queue_push_tail(&store->running_queries, g_queue_pop_head(&store->queries));
		worker_submit(store->worker, run_query, answer_query,
			      g_queue_peek_tail(&store->running_queries));
	}
}

static void fail_query(void *data, void *context G_GNUC_UNUSED)
{
	struct query *query = data;

	if (query->answer)
		query->answer(query->context, NULL, "it hangs");
	query->answer = NULL;
}

static void end_all_waits(struct store *store)
{
	tell_waiters(store->batch_waiters, false);
	tell_waiters(store->waiters, false);
	g_queue_foreach(&store->running_queries, fail_query, NULL);
	g_queue_foreach(&store->queries, fail_query, NULL);
	while (store->queries.length)
		answer_query(g_queue_pop_head(&store->queries));
}

static void take_hang(struct store *store)
{
	g_autofree char *reason = g_strdup_printf(
		"the journal %s hangs: its disk has not answered for more than %d seconds",
		store->path, (int)(HANG_MS / SECOND_MS));

	store->hangs = store->failing = true;
	store->listener.trouble(store->listener.context, reason);
	end_all_waits(store);
}

static void on_timer(void *context)
{
	struct store *store = context;
	const int64_t now_ms = clock_now().steady_ms;

	if (store->notice)
		store->listener.trouble(store->listener.context, store->notice);
	g_clear_pointer(&store->notice, g_free);
	/* Counted in ticks, a time in which the whole process stood still is not laid to the disk.
	 */
	if (store->writing && ++store->ticks_writing * WRITE_EVERY_MS > HANG_MS)
		take_hang(store);
	else if (store->rows->len || store->failing || now_ms - store->began_ms >= TOUCH_EVERY_MS ||
		 now_ms - store->trimmed_ms >= TRIM_EVERY_MS)
		start_writing(store);
}

struct store *store_create(const struct config *config, struct store_listener listener)
{
	struct store *store = g_new0(struct store, 1);

	store->config = config;
	store->listener = listener;
	store->path = config_journal_path(config);
	store->rows = journal_rows_create();
	store->waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
	store->batch_waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
	store->worker = worker_create(1);
	store->trimmed_ms = clock_now().steady_ms - TRIM_EVERY_MS;
	timer_init(&store->timer, on_timer, store);
	return store;
}

bool store_open(struct store *store, GError **error)
{
	start_writing(store);
	worker_wait(store->worker, BLOCKING_MS);
	if (store->too_new)
		return fail(error, "the journal %s is left as it is: %s", store->path,
			    store->too_new);
	timer_repeat(&store->timer, 0, WRITE_EVERY_MS);
	return true;
}

bool store_is_loaded(const struct store *store)
{
	return store->loaded;
}

bool store_hangs(const struct store *store)
{
	return store->hangs;
}

static void close_journal(void *data)
{
	journal_close(g_steal_pointer(&((struct store *)data)->journal));
}

static void do_nothing(void *data G_GNUC_UNUSED)
{
}

/* Returns whether the thread has come to rest. */
static bool finish_writing(struct store *store)
{
	if (store->loaded)
		start_writing(store);
	if (!worker_wait(store->worker, store->hangs ? WRITE_EVERY_MS : BLOCKING_MS))
		return false;
	worker_submit(store->worker, close_journal, do_nothing, store);
	return worker_wait(store->worker, BLOCKING_MS);
}

void store_close(struct store *store)
{
	if (!store)
		return;
	store->closing = true;
	timer_stop(&store->timer);
	if (!finish_writing(store)) {
		report(LOG_WARNING, "the journal %s hangs, so the last entries may be lost",
		       store->path);
		end_all_waits(store);
		return; /* the thread still uses the store */
	}
	worker_destroy(store->worker);
	g_array_unref(store->rows);
	g_array_unref(store->waiters);
	g_array_unref(store->batch_waiters);
	g_free(store->too_new);
	g_free(store->notice);
	g_free(store->path);
	g_free(store);
}

/* Returns whether there is room for a row. */
static bool make_room(struct store *store)
{
	if (store->rows->len >= WAITING_LIMIT && !store->failing)
		start_writing(store);
	if (store->rows->len < (store->failing ? WAITING_LIMIT : 10 * WAITING_LIMIT))
		return true;
	store->rows_lost = true;
	return false;
}

void store_put(struct store *store, enum journal_table table, int64_t id, int64_t time,
	       const json_t *document)
{
	store->rows_lost |= !store->loaded;
	if (!store->loaded || !make_room(store))
		return;
	const struct journal_row row = {table, id, time,
					NULL,  0,  document ? json_line(document) : NULL};
	g_array_append_val(store->rows, row);
}

void store_append_history(struct store *store, const json_t *entry)
{
	if (!make_room(store))
		return;
	const struct journal_row row = {JOURNAL_HISTORY,
					0,
					json_get_number(entry, "time"),
					g_strdup(json_get_text(entry, "node")),
					json_get_u32(entry, "job"),
					json_line(entry)};
	g_array_append_val(store->rows, row);
}

void store_commit(struct store *store, store_committed *committed, void *context)
{
	const struct waiter waiter = {committed, context};

	g_array_append_val(store->waiters, waiter);
	start_writing(store);
}

static void submit_query(struct store *store, struct query query)
{
	struct query *kept = g_new(struct query, 1);

	*kept = query;
	kept->store = store;
	kept->bodies = g_ptr_array_new_with_free_func(g_free);
	g_queue_push_tail(&store->queries, kept);
	start_writing(store);
}

void store_history(struct store *store, const struct history_filter *filter, store_answer *answer,
		   void *context)
{
	if (filter->nodes)
		g_ptr_array_ref((GPtrArray *)filter->nodes);
	submit_query(store, (struct query){.filter = *filter,
					   .table = JOURNAL_HISTORY,
					   .answer = answer,
					   .context = context});
}

void store_find(struct store *store, enum journal_table table, int64_t id, store_answer *answer,
		void *context)
{
	submit_query(
		store,
		(struct query){.table = table, .id = id, .answer = answer, .context = context});
}
