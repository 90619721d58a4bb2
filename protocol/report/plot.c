/* A step plot in SVG. Events days apart and seconds apart must both be told apart, so the axis
 * gives each distinct time the same room. */
#include <inttypes.h>

#include "protocol/report/markup.h"

#define LEDGER_COLOUR "#2563a8"
#define CONTROLLER_COLOUR "#d1490b"

enum {
	WIDTH = 860,
	HEIGHT = 290,
	LEFT = 70,
	RIGHT = WIDTH - 20,
	TOP = 52,
	BOTTOM = HEIGHT - 40,
	TIME_LABELS = 9,
	GRID_STEPS = 4,
};

struct axes {
	GArray *times; /* of int64_t, distinct and rising */
	uint64_t highest;
	uint64_t step;
};

static guint position_of(const struct axes *axes, int64_t time)
{
	guint i = 0;

	while (i < axes->times->len && g_array_index(axes->times, int64_t, i) < time)
		i++;
	return i;
}

static void include_time(struct axes *axes, int64_t time)
{
	const guint i = position_of(axes, time);

	if (time && (i == axes->times->len || g_array_index(axes->times, int64_t, i) != time))
		g_array_insert_val(axes->times, i, time);
}

static int64_t part_of(const json_t *series, size_t point, size_t part)
{
	return json_integer_value(json_array_get(json_array_get(series, point), part));
}

static void include_series(struct axes *axes, const json_t *series)
{
	for (size_t i = 0; i < json_array_size(series); i++) {
		include_time(axes, part_of(series, i, 0));
		axes->highest = MAX(axes->highest, (uint64_t)part_of(series, i, 1));
	}
}

static int x_of(const struct axes *axes, int64_t time)
{
	return LEFT +
	       (int)((RIGHT - LEFT) * (position_of(axes, time) + 0.5) / MAX(axes->times->len, 1));
}

static int y_of(const struct axes *axes, uint64_t amount)
{
	return BOTTOM - (int)((BOTTOM - TOP) * (double)amount / (double)axes->highest);
}

/* 1, 2 or 5 times a power of ten. */
static uint64_t round_step(uint64_t highest)
{
	for (uint64_t power = 1;; power *= 10)
		for (uint64_t factor = 1; factor <= 5; factor = factor * 5 / 2)
			if (power * factor >= highest / (GRID_STEPS + 1) + 1)
				return power * factor;
}

static void append_axes(GString *page, const struct axes *axes, uint64_t capacity)
{
	const guint count = axes->times->len;
	const bool days = count && g_array_index(axes->times, int64_t, count - 1) -
						   g_array_index(axes->times, int64_t, 0) >
					   43200;

	for (uint64_t amount = 0; amount <= axes->highest; amount += axes->step)
		g_string_append_printf(page,
				       "<path d=\"M%d %dH%d\" stroke=\"#e6e9ed\"/><text x=\"%d\" "
				       "y=\"%d\" text-anchor=\"end\">%" PRIu64 "</text>\n",
				       LEFT, y_of(axes, amount), RIGHT, LEFT - 8,
				       y_of(axes, amount) + 4, amount);
	if (capacity)
		g_string_append_printf(
			page,
			"<path d=\"M%d %dH%d\" stroke=\"#525c6b\" stroke-dasharray=\"6 4\"/><text "
			"x=\"%d\" y=\"%d\">the node has %" PRIu64 "</text>\n",
			LEFT, y_of(axes, capacity), RIGHT, LEFT + 4, y_of(axes, capacity) + 14,
			capacity);
	for (guint i = 0; i < count; i += (count + TIME_LABELS - 1) / TIME_LABELS) {
		const int64_t time = g_array_index(axes->times, int64_t, i);
		for (int row = 0; row <= days; row++) {
			g_string_append_printf(page,
					       "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">",
					       x_of(axes, time), BOTTOM + 18 + 14 * row);
			markup_append_time(page, time, row ? "%F" : "%T");
			g_string_append(page, "</text>\n");
		}
	}
}

static void append_events(GString *page, const struct axes *axes, const json_t *events)
{
	for (size_t first = 0, last = 0; first < json_array_size(events); first = ++last) {
		const int64_t time = json_get_number(json_array_get(events, first), "time");
		while (last + 1 < json_array_size(events) &&
		       json_get_number(json_array_get(events, last + 1), "time") == time)
			last++;
		if (!time)
			continue;
		g_string_append_printf(page,
				       "<path class=\"event\" d=\"M%d %dV%d\" stroke=\"#aab2bd\" "
				       "stroke-dasharray=\"2 3\"/><text x=\"%d\" y=\"%d\" "
				       "text-anchor=\"middle\" font-weight=\"600\">%zu",
				       x_of(axes, time), TOP - 8, BOTTOM, x_of(axes, time),
				       TOP - 12, first + 1);
		if (last > first)
			g_string_append_printf(page, "-%zu", last + 1);
		g_string_append(page, "</text>\n");
	}
}

static void append_series(GString *page, const struct axes *axes, const json_t *series,
			  const char *name, const char *stroke, bool joined)
{
	g_string_append_printf(page,
			       "<path class=\"%s\" fill=\"none\" stroke-linecap=\"round\" "
			       "stroke-linejoin=\"round\" %s d=\"",
			       name, stroke);
	for (size_t i = 0; i < json_array_size(series); i++) {
		const int x = x_of(axes, part_of(series, i, 0));
		const int y = y_of(axes, (uint64_t)part_of(series, i, 1));
		if (i && joined)
			g_string_append_printf(page, "H%dV%d", x, y);
		else
			g_string_append_printf(page, "M%d %dh0", x, y);
	}
	g_string_append(page, "\"/>\n");
}

void markup_append_plot(GString *page, const json_t *plot, const json_t *events)
{
	const json_t *ledger = json_object_get(plot, "ledger");
	const json_t *controller = json_object_get(plot, "controller");
	const bool joined = json_get_flag(plot, "joined");
	const char *counter_stroke = joined ? "stroke=\"" CONTROLLER_COLOUR "\" stroke-width=\"2\""
					    : "stroke=\"" CONTROLLER_COLOUR
					      "\" stroke-width=\"11\"";
	g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
	struct axes axes = {.times = times, .highest = MAX(json_get_amount(plot, "capacity"), 1)};

	include_series(&axes, ledger);
	include_series(&axes, controller);
	FOR_EACH_JSON (event, events)
		include_time(&axes, json_get_number(event, "time"));
	axes.step = round_step(axes.highest);

	g_string_append_printf(page,
			       "\n<figure><svg role=\"img\" aria-label=\"The controller's counter "
			       "against what jobs hold\" viewBox=\"0 0 %d %d\">\n",
			       WIDTH, HEIGHT);
	append_axes(page, &axes, json_get_amount(plot, "capacity"));
	append_events(page, &axes, events);
	append_series(page, &axes, ledger, "ledger",
		      "stroke=\"" LEDGER_COLOUR "\" stroke-width=\"6\" stroke-opacity=\".55\"",
		      true);
	append_series(page, &axes, controller, "controller", counter_stroke, joined);
	g_string_append_printf(
		page,
		"<path d=\"M%d 12h%d\" stroke-linecap=\"round\" %s/><text x=\"%d\" "
		"y=\"16\">slurmctld's counter</text>\n"
		"<path d=\"M%d 12h24\" stroke=\"" LEDGER_COLOUR
		"\" stroke-width=\"6\" stroke-opacity=\".55\"/><text x=\"%d\" y=\"16\">",
		joined ? LEFT : LEFT + 18, joined ? 24 : 0, counter_stroke, LEFT + 30, LEFT + 180,
		LEFT + 210);
	markup_append_text(page, json_get_text(plot, "ledger_label"));
	g_string_append(page, "</text>\n</svg>\n<figcaption>The numbers above the plot refer to "
			      "the events below. Time is not to scale. ");
	markup_append_text(page, json_get_text(plot, "note"));
	g_string_append(page, "</figcaption></figure>\n");
}
