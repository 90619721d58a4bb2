/* A timer on the default event loop. It lives inside its owner, who stops it before going away. */
#pragma once

#include <ev.h>
#include <stdbool.h>
#include <stdint.h>

/* May start or stop the timer, or free its owner. */
typedef void timer_fn(void *context);

struct timer {
	ev_timer watcher;
	timer_fn *on_due;
	void *context;
};

void timer_init(struct timer *timer, timer_fn *on_due, void *context);
/* Each replaces whatever was scheduled. With no delay, the call still comes from the loop. */
void timer_start(struct timer *timer, int64_t delay_ms);
void timer_repeat(struct timer *timer, int64_t first_ms, int64_t every_ms);
void timer_stop(struct timer *timer);
/* Whether a call is still to come. */
bool timer_is_running(const struct timer *timer);
