#include "state/summary/spans.h"

GArray *spans_create(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct span));
}

void spans_add(GArray *spans, struct span span)
{
	guint at = spans->len;

	if (span.until <= span.from)
		return;
	while (at && span_at(spans, at - 1).from > span.until)
		at--;
	while (at && span_at(spans, at - 1).until >= span.from) {
		span.from = MIN(span.from, span_at(spans, at - 1).from);
		span.until = MAX(span.until, span_at(spans, at - 1).until);
		g_array_remove_index(spans, --at);
	}
	g_array_insert_val(spans, at, span);
}

GArray *spans_missing(const GArray *spans, struct span whole)
{
	GArray *missing = spans_create();

	for (guint i = 0; i < spans->len; i++) {
		spans_add(missing,
			  (struct span){whole.from, MIN(span_at(spans, i).from, whole.until)});
		whole.from = MAX(whole.from, span_at(spans, i).until);
	}
	spans_add(missing, whole);
	return missing;
}

int64_t spans_overlap(const GArray *spans, struct span span)
{
	int64_t seconds = 0;

	for (guint i = 0; i < spans->len; i++)
		seconds += span_overlap(span_at(spans, i), span);
	return seconds;
}
