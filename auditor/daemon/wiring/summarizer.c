#include "auditor/daemon/wiring/summarizer.h"

#include "auditor/common/clock.h"
#include "auditor/common/stored_summary.h"
#include "auditor/common/timer.h"
#include "auditor/daemon/threads/errands.h"
#include "protocol/views/summary_json.h"
#include "state/summary/runs.h"

enum {
	NOTE_RUN_EVERY_MS = 10000, /* a crash makes this much seem not to have been seen */
	PATIENCE_MS = 50000,       /* less than the client's */
};

struct summarizer {
	struct daemon *daemon;
	struct summarizer_storage storage;
	GHashTable *impacts;
	int64_t last_row;
	GArray *runs;
	int64_t last_tick;
	struct timer tick;
	struct errands *errands;
};

struct question {
	struct summarizer *summarizer;
	struct caller *caller;
	char *path;
	struct span window;
	int64_t now;
	json_t *answer;
	GError *error;
};

static void on_tick(void *context)
{
	const struct summarizer *summarizer = context;

	summarizer->storage.put_runs(summarizer->daemon);
}

struct summarizer *summarizer_create(struct daemon *daemon, struct summarizer_storage storage)
{
	struct summarizer *summarizer = g_new(struct summarizer, 1);

	/* Row ids from the clock are above all that are stored, even if the journal comes late. */
	*summarizer = (struct summarizer){.daemon = daemon,
					  .storage = storage,
					  .impacts = impacts_create(),
					  .last_row = g_get_real_time(),
					  .runs = spans_create(),
					  .last_tick = moment_seconds(daemon->started),
					  .errands = errands_create(1)};
	timer_init(&summarizer->tick, on_tick, summarizer);
	timer_repeat(&summarizer->tick, NOTE_RUN_EVERY_MS, NOTE_RUN_EVERY_MS);
	return summarizer;
}

void summarizer_destroy(struct summarizer *summarizer)
{
	timer_stop(&summarizer->tick);
	errands_destroy(summarizer->errands);
	g_hash_table_unref(summarizer->impacts);
	g_array_unref(summarizer->runs);
	g_free(summarizer);
}

void summarizer_take_finding(struct summarizer *summarizer, const struct finding *finding)
{
	const struct impact *impact =
		impacts_take(summarizer->impacts, finding, moment_seconds(clock_now()));
	g_autoptr(json_t) row = impact ? impact_to_json(finding->id, impact) : NULL;

	if (row)
		store_put(summarizer->daemon->store, JOURNAL_IMPACTS, ++summarizer->last_row,
			  impact->time, row);
}

void summarizer_forget(struct summarizer *summarizer)
{
	g_hash_table_remove_all(summarizer->impacts);
}

json_t *summarizer_runs(struct summarizer *summarizer)
{
	const int64_t now = moment_seconds(clock_now());

	runs_take_tick(summarizer->runs, summarizer->last_tick, now,
		       config_retained_since(summarizer->daemon->config, now));
	summarizer->last_tick = now;
	return runs_to_json(summarizer->runs);
}

void summarizer_restore_runs(struct summarizer *summarizer, const json_t *stored)
{
	runs_from_json(stored, summarizer->runs);
}

static void work_out(void *data)
{
	struct question *question = data;

	question->answer =
		stored_summary(question->path, question->window, question->now, &question->error);
}

static void answer(void *data, bool in_time)
{
	struct question *question = data;

	caller_reply(question->caller,
		     in_time && question->answer
			     ? g_steal_pointer(&question->answer)
			     : control_error("unavailable", "the journal cannot be read: %s",
					     in_time ? question->error->message
						     : "that takes too long"));
}

static void question_free(void *data)
{
	struct question *question = data;

	g_free(question->path);
	json_decref(question->answer);
	g_clear_error(&question->error);
	g_free(question);
}

static void on_committed(void *context, bool landed)
{
	struct question *question = context;

	if (landed) {
		errands_start(question->summarizer->errands,
			      (struct errand_steps){work_out, answer, question_free}, question,
			      PATIENCE_MS);
		return;
	}
	caller_reply(question->caller,
		     control_error("unavailable",
				   "the journal cannot be written, so a summary would "
				   "be out of date; see 'sledger show findings'"));
	question_free(question);
}

void summarizer_request(struct summarizer *summarizer, struct caller *caller, const json_t *request)
{
	struct daemon *daemon = summarizer->daemon;
	const int64_t until = json_get_number(request, "until");
	const struct span window = {json_get_number(request, "since"), until ? until : INT64_MAX};

	if (window.from > window.until) {
		caller_reply(caller,
			     control_error("bad_request", "the end time is before the start time"));
		return;
	}
	summarizer->storage.put_open_findings(daemon);
	summarizer->storage.put_runs(daemon);

	struct question *question = g_new(struct question, 1);
	*question = (struct question){.summarizer = summarizer,
				      .caller = caller,
				      .path = config_journal_path(daemon->config),
				      .window = window,
				      .now = summarizer->last_tick};
	store_commit(daemon->store, on_committed, question);
}
