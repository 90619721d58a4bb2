/* Sets of times, in seconds: arrays of struct span that are sorted and do not touch. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct span {
	int64_t from;
	int64_t until;
};

static inline int64_t span_overlap(struct span a, struct span b)
{
	return MAX(MIN(a.until, b.until) - MAX(a.from, b.from), 0);
}

static inline struct span span_at(const GArray *spans, guint i)
{
	return g_array_index(spans, struct span, i);
}

GArray *spans_create(void);

/* Merges the span with those that it overlaps or touches. An empty span adds nothing. */
void spans_add(GArray *spans, struct span span);

/* The parts of `whole` that are not in the set. The caller frees the array. */
GArray *spans_missing(const GArray *spans, struct span whole);

/* How many seconds of `span` are in the set. */
int64_t spans_overlap(const GArray *spans, struct span span);
