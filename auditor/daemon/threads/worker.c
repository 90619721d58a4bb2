#include "auditor/daemon/threads/worker.h"

#include <ev.h>
#include <glib.h>

struct worker {
	GThreadPool *pool;
	GAsyncQueue *finished;
	ev_async signal;
	unsigned outstanding;
};

struct task {
	worker_task *run;
	worker_task *done;
	void *data;
};

static void run_task(void *data, void *context)
{
	struct task *task = data;
	struct worker *worker = context;

	task->run(task->data);
	g_async_queue_push(worker->finished, task);
	ev_async_send(EV_DEFAULT_UC, &worker->signal);
}

static void finish_task(struct worker *worker, struct task *task)
{
	worker->outstanding--;
	task->done(task->data);
	g_free(task);
}

static void on_signal(struct ev_loop *loop G_GNUC_UNUSED, ev_async *signal,
		      int events G_GNUC_UNUSED)
{
	struct worker *worker = signal->data;

	for (struct task *task = NULL; (task = g_async_queue_try_pop(worker->finished));)
		finish_task(worker, task);
}

struct worker *worker_create(int threads)
{
	struct worker *worker = g_new0(struct worker, 1);

	worker->finished = g_async_queue_new();
	worker->pool = g_thread_pool_new(run_task, worker, threads, TRUE, NULL);
	ev_async_init(&worker->signal, on_signal);
	worker->signal.data = worker;
	ev_async_start(EV_DEFAULT, &worker->signal);
	return worker;
}

bool worker_wait(struct worker *worker, int64_t patience_ms)
{
	const int64_t deadline_us = g_get_monotonic_time() + patience_ms * G_TIME_SPAN_MILLISECOND;

	while (worker->outstanding) {
		struct task *task = g_async_queue_timeout_pop(
			worker->finished, (guint64)MAX(deadline_us - g_get_monotonic_time(), 0));
		if (!task)
			return false;
		finish_task(worker, task);
	}
	return true;
}

void worker_destroy(struct worker *worker)
{
	if (!worker)
		return;
	while (worker->outstanding)
		finish_task(worker, g_async_queue_pop(worker->finished));
	g_thread_pool_free(worker->pool, FALSE, TRUE);
	ev_async_stop(EV_DEFAULT, &worker->signal);
	g_async_queue_unref(worker->finished);
	g_free(worker);
}

void worker_submit(struct worker *worker, worker_task *run, worker_task *done, void *data)
{
	struct task *task = g_new(struct task, 1);

	*task = (struct task){run, done, data};
	worker->outstanding++;
	g_thread_pool_push(worker->pool, task, NULL);
}
