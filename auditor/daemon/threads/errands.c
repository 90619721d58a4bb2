/* An errand's thread races with its deadline, and with the end of its owner:
 *
 *   loop     starts the errand
 *   thread   hangs in `run`
 *   loop     the deadline passes, or the owner ends: calls `finish`, and forgets the owner
 *   thread   returns at last, having written to the errand's data
 *   loop     frees that data, and the worker if this was the last errand of an ended owner
 */
#include "auditor/daemon/threads/errands.h"

#include <glib.h>

#include "auditor/common/timer.h"
#include "auditor/daemon/threads/worker.h"

struct errands {
	int threads;
	struct worker *worker; /* NULL until the first errand */
	GQueue awaited;
	uint32_t with_worker; /* awaited or not */
	bool ended;
	struct timer disposal; /* a worker cannot be destroyed from its own callback */
};

struct errand {
	struct errands *errands;
	GList link;
	struct errand_steps steps;
	void *data;
	gint finished;
	struct timer deadline;
};

static void finish(struct errand *errand, bool in_time)
{
	timer_stop(&errand->deadline);
	g_atomic_int_set(&errand->finished, 1);
	g_queue_unlink(&errand->errands->awaited, &errand->link);
	errand->steps.finish(errand->data, in_time);
}

static void on_deadline(void *context)
{
	finish(context, false);
}

static void run(void *data)
{
	struct errand *errand = data;

	if (!g_atomic_int_get(&errand->finished))
		errand->steps.run(errand->data);
}

static void on_returned(void *data)
{
	struct errand *errand = data;
	struct errands *errands = errand->errands;

	if (!g_atomic_int_get(&errand->finished))
		finish(errand, true);
	errand->steps.free(errand->data);
	g_free(errand);
	if (!--errands->with_worker && errands->ended)
		timer_start(&errands->disposal, 0);
}

static void dispose(void *context)
{
	struct errands *errands = context;

	worker_destroy(errands->worker);
	g_free(errands);
}

struct errands *errands_create(int threads)
{
	struct errands *errands = g_new0(struct errands, 1);

	errands->threads = threads;
	timer_init(&errands->disposal, dispose, errands);
	return errands;
}

void errands_destroy(struct errands *errands)
{
	if (!errands)
		return;
	while (errands->awaited.length)
		finish(g_queue_peek_head(&errands->awaited), false);
	errands->ended = true;
	if (!errands->with_worker)
		dispose(errands);
}

void errands_start(struct errands *errands, struct errand_steps steps, void *data,
		   int64_t patience_ms)
{
	struct errand *errand = g_new(struct errand, 1);

	g_assert(!errands->ended);
	*errand = (struct errand){
		.errands = errands, .link.data = errand, .steps = steps, .data = data};
	timer_init(&errand->deadline, on_deadline, errand);
	ev_set_priority(&errand->deadline.watcher,
			EV_MINPRI); /* an answer that has come goes first */
	ev_now_update(EV_DEFAULT);
	timer_start(&errand->deadline, patience_ms);
	g_queue_push_tail_link(&errands->awaited, &errand->link);
	if (!errands->worker)
		errands->worker = worker_create(errands->threads);
	errands->with_worker++;
	worker_submit(errands->worker, run, on_returned, errand);
}
