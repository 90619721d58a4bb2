#include "auditor/common/timer.h"

#include <glib.h>

#include "auditor/common/clock.h"

static void on_expiry(struct ev_loop *loop G_GNUC_UNUSED, ev_timer *watcher,
		      int events G_GNUC_UNUSED)
{
	const struct timer *timer = watcher->data;

	timer->on_due(timer->context);
}

void timer_init(struct timer *timer, timer_fn *on_due, void *context)
{
	*timer = (struct timer){.on_due = on_due, .context = context};
	ev_init(&timer->watcher, on_expiry);
	timer->watcher.data = timer;
}

void timer_repeat(struct timer *timer, int64_t first_ms, int64_t every_ms)
{
	g_assert(timer->on_due);
	timer_stop(timer);
	ev_timer_set(&timer->watcher, clock_seconds(MAX(first_ms, 0)), clock_seconds(every_ms));
	ev_timer_start(EV_DEFAULT, &timer->watcher);
}

void timer_start(struct timer *timer, int64_t delay_ms)
{
	timer_repeat(timer, delay_ms, 0);
}

void timer_stop(struct timer *timer)
{
	ev_timer_stop(EV_DEFAULT, &timer->watcher);
}

bool timer_is_running(const struct timer *timer)
{
	return ev_is_active(&timer->watcher) || ev_is_pending(&timer->watcher);
}
