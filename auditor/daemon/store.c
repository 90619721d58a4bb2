#include "auditor/daemon/store.h"

#include <ev.h>

#include "auditor/common/clock.h"
#include "auditor/daemon/report.h"
#include "auditor/daemon/worker.h"

enum {
	WRITE_EVERY_MS = 1000,
	TRIM_EVERY_MS = 60000,
	WAITING_LIMIT = 200000, /* rows */
	CLOSED_FINDINGS_LOADED = 10000,
	DAY_SECONDS = 86400,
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
	GQueue queries; /* waiting for the rows before them */
	bool writing;
	bool failing;
	bool rows_lost;
	bool closing;
	char *notice; /* of a journal set aside, until it has been told */
	int64_t trimmed_ms;
	ev_timer timer;
};

struct batch {
	struct store *store;
	GArray *rows;
	GArray *waiters;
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
	store_answer *answer;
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

static void write_batch(void *data)
{
	struct batch *batch = data;
	struct store *store = batch->store;

	if (!store->journal)
		store->journal = journal_open(store->path, &batch->trouble, &batch->error);
	if (store->journal)
		batch->trouble = journal_write(store->journal, batch->rows, &batch->error);
	if (batch->trouble == JOURNAL_FINE && batch->trim) {
		g_array_set_size(batch->rows, 0);
		batch->trouble = journal_trim(store->journal, batch->limits,
					      moment_seconds(clock_now()), &batch->error);
	}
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

	query->answer(query->context, query->error ? NULL : query->bodies,
		      query->error ? query->error->message : "it cannot be opened");
	if (query->bodies)
		g_ptr_array_unref(query->bodies);
	if (query->filter.nodes)
		g_ptr_array_unref((GPtrArray *)query->filter.nodes);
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

static void take_outcome(struct store *store, struct batch *batch)
{
	store->failing = batch->trouble != JOURNAL_FINE;
	if (store->failing) {
		g_autofree char *reason = g_strdup_printf("the journal %s cannot be written: %s",
							  store->path, batch->error->message);
		keep_for_retry(store, batch);
		store->rows_lost |= batch->notice != NULL;
		store->listener.trouble(store->listener.context,
					batch->notice ? batch->notice : reason);
		return;
	}
	if (store->rows_lost) {
		store->rows_lost = false;
		store->listener.rewrite(store->listener.context);
	}
	store->listener.trouble(store->listener.context, NULL);
}

static void start_writing(struct store *store);

static void finish_batch(void *data)
{
	struct batch *batch = data;
	struct store *store = batch->store;

	if (!store->closing)
		take_outcome(store, batch);
	for (guint i = 0; i < batch->waiters->len; i++) {
		const struct waiter *waiter = &g_array_index(batch->waiters, struct waiter, i);
		waiter->committed(waiter->context, batch->trouble == JOURNAL_FINE);
	}
	g_array_unref(batch->rows);
	g_array_unref(batch->waiters);
	g_clear_error(&batch->error);
	g_free(batch->notice);
	g_free(batch);
	store->writing = false;
	if (store->waiters->len || store->queries.length || (store->closing && store->rows->len))
		start_writing(store);
}

static void start_writing(struct store *store)
{
	const struct moment now = clock_now();

	if (store->writing)
		return;
	store->writing = true;
	store->listener.writing(store->listener.context);

	struct batch *batch = g_new0(struct batch, 1);
	batch->store = store;
	batch->rows = store->rows;
	batch->waiters = store->waiters;
	batch->trim = now.steady_ms - store->trimmed_ms >= TRIM_EVERY_MS;
	batch->limits = (struct journal_limits){moment_seconds(now) -
							store->config->retention_days * DAY_SECONDS,
						store->config->journal_megabytes << 20};
	if (batch->trim)
		store->trimmed_ms = now.steady_ms;
	store->rows = journal_rows_create();
	store->waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
	worker_submit(store->worker, write_batch, finish_batch, batch);
	while (store->queries.length)
		worker_submit(store->worker, run_query, answer_query,
			      g_queue_pop_head(&store->queries));
}

static void on_timer(struct ev_loop *loop G_GNUC_UNUSED, ev_timer *timer, int events G_GNUC_UNUSED)
{
	struct store *store = timer->data;

	if (store->notice)
		store->listener.trouble(store->listener.context, store->notice);
	g_clear_pointer(&store->notice, g_free);
	if (store->rows->len || store->failing ||
	    clock_now().steady_ms - store->trimmed_ms >= TRIM_EVERY_MS)
		start_writing(store);
}

static enum journal_trouble load(const struct store *store, store_restore *restore, GError **error)
{
	enum journal_trouble trouble = JOURNAL_FINE;
	uint32_t unreadable = 0;

	for (enum journal_table table = JOURNAL_FINDINGS; table < JOURNAL_TABLES && !trouble;
	     table++) {
		g_autoptr(GPtrArray) bodies = g_ptr_array_new_with_free_func(g_free);
		trouble =
			journal_load(store->journal, table, CLOSED_FINDINGS_LOADED, bodies, error);
		for (guint i = 0; i < bodies->len; i++) {
			g_autoptr(json_t) document =
				bodies->pdata[i] ? json_parse_object(bodies->pdata[i], NULL) : NULL;
			unreadable += !document;
			if (document)
				restore(store->listener.context, table, document);
		}
	}
	if (unreadable)
		report(LOG_WARNING, "%u rows of %s are not JSON; they are left there unused",
		       unreadable, store->path);
	return trouble;
}

struct store *store_open(const struct config *config, struct store_listener listener,
			 store_restore *restore, GError **error)
{
	struct store *store = g_new0(struct store, 1);
	g_autoptr(GError) problem = NULL;
	enum journal_trouble trouble = JOURNAL_FINE;

	store->config = config;
	store->listener = listener;
	store->path = config_journal_path(config);
	store->journal = journal_open(store->path, &trouble, &problem);
	if (trouble == JOURNAL_TOO_NEW) {
		g_propagate_prefixed_error(error, g_steal_pointer(&problem),
					   "the journal %s is left as it is: ", store->path);
		g_free(store->path);
		g_free(store);
		return NULL;
	}
	if (store->journal)
		trouble = load(store, restore, &problem);
	if (trouble == JOURNAL_DAMAGED)
		store->notice = set_aside(store, problem);
	store->rows_lost = store->failing = trouble != JOURNAL_FINE;
	store->rows = journal_rows_create();
	store->waiters = g_array_new(FALSE, FALSE, sizeof(struct waiter));
	store->worker = worker_create(1);
	store->trimmed_ms = clock_now().steady_ms - TRIM_EVERY_MS;
	ev_timer_init(&store->timer, on_timer, 0, clock_seconds(WRITE_EVERY_MS));
	store->timer.data = store;
	ev_timer_start(EV_DEFAULT, &store->timer);
	return store;
}

void store_close(struct store *store)
{
	if (!store)
		return;
	store->closing = true;
	ev_timer_stop(EV_DEFAULT, &store->timer);
	start_writing(store);
	worker_destroy(store->worker);
	journal_close(store->journal);
	g_array_unref(store->rows);
	g_array_unref(store->waiters);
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
	if (!make_room(store))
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
