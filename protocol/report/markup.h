/* What the page and its plots share. */
#pragma once

#include "protocol/text/json_fields.h"

/* Whatever the text holds, it stays text. NULL appends nothing. */
void markup_append_text(GString *page, const char *text);

/* Local time, in a format of g_date_time_format(). */
void markup_append_time(GString *page, int64_t seconds, const char *format);

/* An SVG figure, with the events marked by their numbers. */
void markup_append_plot(GString *page, const json_t *plot, const json_t *events);

/* An SVG figure of bars, with time to scale. */
void markup_append_chart(GString *page, const json_t *chart);
