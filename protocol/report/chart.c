/* A bar chart in SVG, of an amount over time. */
#include "protocol/report/markup.h"

enum {
	WIDTH = 860,
	HEIGHT = 170,
	LEFT = 70,
	RIGHT = WIDTH - 40,
	TOP = 10,
	BOTTOM = HEIGHT - 40,
	TIME_LABELS = 8,
	GRID_STEPS = 4,
	LEAST_BAR = 2, /* so that a small loss beside a large one still shows */
};

struct scale {
	int64_t since;
	int64_t until;
	double step;
	int steps;
};

static double height_of(const json_t *bar)
{
	return json_number_value(json_object_get(bar, "height"));
}

/* The grid's step is 1, 2 or 5 times a power of ten. */
static struct scale scale_of(const json_t *bars)
{
	static const double factors[] = {2, 2.5, 2};
	struct scale scale = {
		json_get_number(json_array_get(bars, 0), "since"),
		json_get_number(json_array_get(bars, json_array_size(bars) - 1), "until"), 0.001,
		1};
	double highest = 0;

	FOR_EACH_JSON (bar, bars)
		highest = MAX(highest, height_of(bar));
	/* Sums of hours come back a hair above the whole amount. */
	highest *= 0.9999;
	for (size_t i = 0; scale.step * GRID_STEPS < highest; i++)
		scale.step *= factors[i % G_N_ELEMENTS(factors)];
	while (scale.step * scale.steps < highest)
		scale.steps++;
	return scale;
}

static int x_of(const struct scale *scale, int64_t time)
{
	return LEFT +
	       (int)((RIGHT - LEFT) * (time - scale->since) / MAX(scale->until - scale->since, 1));
}

static int y_of(const struct scale *scale, double amount)
{
	return BOTTOM - (int)((BOTTOM - TOP) * amount / (scale->step * scale->steps) + 0.5);
}

static void append_grid(GString *page, const struct scale *scale)
{
	for (int i = 0; i <= scale->steps; i++) {
		const int y = y_of(scale, scale->step * i);
		char label[G_ASCII_DTOSTR_BUF_SIZE];

		g_string_append_printf(
			page,
			"<path d=\"M%d %dH%d\" stroke=\"#e6e9ed\"/><text x=\"%d\" y=\"%d\" "
			"text-anchor=\"end\">%s</text>\n",
			LEFT, y, RIGHT, LEFT - 8, y + 4,
			g_ascii_formatd(label, sizeof label, "%.9g", scale->step * i));
	}
}

/* The first bar can begin at an odd time, so the labels start at the second. */
static void append_times(GString *page, const struct scale *scale, const json_t *bars)
{
	const size_t count = json_array_size(bars);

	for (size_t i = count > 1; i < count; i += (count + TIME_LABELS - 1) / TIME_LABELS) {
		const int64_t time = json_get_number(json_array_get(bars, i), "since");
		const int x = x_of(scale, time);

		g_string_append_printf(page, "<path d=\"M%d %dv5\" stroke=\"#aab2bd\"/>", x,
				       BOTTOM);
		for (int row = 0; row < 2; row++) {
			g_string_append_printf(page,
					       "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">", x,
					       BOTTOM + 18 + 14 * row);
			markup_append_time(page, time, row ? "%F" : time % 60 ? "%T" : "%R");
			g_string_append(page, "</text>\n");
		}
	}
}

static void append_bar(GString *page, const struct scale *scale, const json_t *bar, int top,
		       const char *attributes)
{
	const int left = x_of(scale, json_get_number(bar, "since"));
	const int right = x_of(scale, json_get_number(bar, "until"));

	g_string_append_printf(page, "<rect %s x=\"%d\" y=\"%d\" width=\"%d\" height=\"%d\"/>\n",
			       attributes, left, top, MAX(right - left, 1), BOTTOM - top);
}

void markup_append_chart(GString *page, const json_t *chart)
{
	const json_t *bars = json_object_get(chart, "bars");
	const struct scale scale = scale_of(bars);

	g_string_append(page,
			"\n<figure><svg role=\"img\" shape-rendering=\"crispEdges\" aria-label=\"");
	markup_append_text(page, json_get_text(chart, "title"));
	g_string_append_printf(page, "\" viewBox=\"0 0 %d %d\">\n", WIDTH, HEIGHT);
	FOR_EACH_JSON (bar, bars)
		if (json_get_flag(bar, "unwatched"))
			append_bar(page, &scale, bar, 0, "class=\"unwatched\" fill=\"#d5d9df\"");
	append_grid(page, &scale);
	FOR_EACH_JSON (bar, bars)
		if (height_of(bar) > 0)
			append_bar(page, &scale, bar,
				   MIN(y_of(&scale, height_of(bar)), BOTTOM - LEAST_BAR),
				   "class=\"lost\" fill=\"#d1490b\"");
	append_times(page, &scale, bars);
	g_string_append(page, "</svg></figure>\n");
}
