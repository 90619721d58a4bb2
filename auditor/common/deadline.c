#include "auditor/common/deadline.h"

struct call {
	void (*run)(void *data);
	void *data;
	GDestroyNotify abandon;
	GAsyncQueue *finished;
	gint decided; /* by the thread's end or by the deadline, whichever came first */
};

static void call_free(struct call *call)
{
	g_async_queue_unref(call->finished);
	g_free(call);
}

static void *run_call(void *context)
{
	struct call *call = context;

	call->run(call->data);
	if (g_atomic_int_compare_and_exchange(&call->decided, 0, 1)) {
		g_async_queue_push(call->finished, call);
	} else {
		call->abandon(call->data);
		call_free(call);
	}
	return NULL;
}

bool run_within(int64_t patience_ms, void (*run)(void *data), void *data, GDestroyNotify abandon)
{
	struct call *call = g_new(struct call, 1);

	*call = (struct call){run, data, abandon, g_async_queue_new(), 0};
	GThread *thread = g_thread_new("deadline", run_call, call);
	g_async_queue_timeout_pop(call->finished, (guint64)MAX(patience_ms, 0) * 1000);
	if (g_atomic_int_compare_and_exchange(&call->decided, 0, 1)) {
		g_thread_unref(thread);
		return false;
	}
	g_thread_join(thread);
	call_free(call);
	return true;
}
