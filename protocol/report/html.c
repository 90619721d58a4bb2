#include "protocol/report/markup.h"
#include "protocol/report/report.h"
#include "state/base/names.h"
#include "state/findings/finding.h"

static const char head[] =
	"<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
	"<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
	"'unsafe-inline'\">\n"
	"<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<style>\n"
	"body{font:15px/1.45 "
	"system-ui,sans-serif;color:#1c2330;background:#fff;max-width:58em;margin:1.5em "
	"auto;padding:0 1em}\n"
	"h1{font-size:1.45em;margin:.3em 0;overflow-wrap:anywhere}\n"
	"h2{font-size:1.05em;margin:1.4em 0 .3em}\n"
	".badge{color:#fff;background:#9a6700;border-radius:3px;padding:.15em "
	".55em;font-size:.8em;text-transform:uppercase}\n"
	".critical{background:#b42318}\n"
	".info{background:#475467}\n"
	"table{border-collapse:collapse;width:100%}\n"
	"th,td{text-align:left;vertical-align:top;padding:.25em .9em .25em 0;border-top:1px solid "
	"#dfe3e8}\n"
	"th{color:#525c6b;font-weight:600;white-space:nowrap}\n"
	"th~td:last-child{width:100%}\n"
	"time{white-space:nowrap}\n"
	/* The table of jobs fits the page only if its devices and times can wrap. */
	"td:nth-child(7){overflow-wrap:anywhere}\n"
	"td:nth-child(n+8) time{white-space:initial;display:inline-block;min-width:6em}\n"
	"code{font-size:.9em;overflow-wrap:anywhere}\n"
	"figure{margin:0}\n"
	"figcaption,footer,.none{color:#525c6b;font-size:.87em}\n"
	"footer{margin-top:2em}\n"
	"svg{width:100%;height:auto}\n"
	"svg text{font-size:12px;fill:#525c6b}\n"
	"</style>\n<title>";

static void append_element(GString *page, const char *tag, const char *text)
{
	g_string_append_printf(page, "<%s>", tag);
	markup_append_text(page, text);
	g_string_append_printf(page, "</%s>", tag);
}

static void append_cell(GString *page, const json_t *cell, const char *tag)
{
	g_string_append_printf(page, "<%s>", tag);
	if (json_get_number(cell, "time")) {
		g_string_append(page, "<time>");
		markup_append_time(page, json_get_number(cell, "time"), "%F %T");
		g_string_append(page, "</time>");
	} else if (json_get_text(cell, "code")) {
		append_element(page, "code", json_get_text(cell, "code"));
	} else if (json_get_text(cell, "name")) {
		markup_append_text(page, json_get_text(cell, "name"));
	} else {
		markup_append_text(page, json_is_string(cell) ? json_string_value(cell)
							      : json_get_text(cell, "private"));
	}
	g_string_append_printf(page, "</%s>", tag);
}

static void append_row(GString *page, const json_t *cells, size_t headers)
{
	g_string_append(page, "<tr>");
	for (size_t i = 0; i < json_array_size(cells); i++)
		append_cell(page, json_array_get(cells, i), i < headers ? "th" : "td");
	g_string_append(page, "</tr>\n");
}

static void append_table(GString *page, const char *heading, const json_t *columns,
			 const json_t *rows)
{
	append_element(page, "h2", heading);
	if (!json_array_size(rows)) {
		g_string_append(page, "<p class=\"none\">None.</p>\n");
		return;
	}
	g_string_append(page, "\n<table>\n");
	if (json_array_size(columns))
		append_row(page, columns, SIZE_MAX);
	FOR_EACH_JSON (row, rows)
		append_row(page, row, json_array_size(columns) ? 0 : 1);
	g_string_append(page, "</table>\n");
}

static void append_note(GString *page, const char *text)
{
	g_string_append(page, "<p class=\"none\">");
	markup_append_text(page, text);
	g_string_append(page, "</p>\n");
}

static void append_charts(GString *page, const json_t *report)
{
	const json_t *charts = json_object_get(report, "charts");

	FOR_EACH_JSON (chart, charts) {
		append_element(page, "h2", json_get_text(chart, "title"));
		markup_append_chart(page, chart);
	}
	if (json_array_size(charts))
		append_note(page, json_get_text(report, "chart_note"));
}

static void append_course(GString *page, const json_t *report)
{
	const json_t *plots = json_object_get(report, "plots");
	const json_t *events = json_object_get(report, "events");
	g_autoptr(json_t) rows = json_array();

	FOR_EACH_JSON (plot, plots) {
		append_element(page, "h2", json_get_text(plot, "title"));
		markup_append_plot(page, plot, events);
	}
	if (plots && !json_array_size(plots))
		append_note(
			page,
			"There is no plot, because there are no readings of a counter to show.");
	for (size_t i = 0; i < json_array_size(events); i++) {
		const json_t *event = json_array_get(events, i);
		g_autofree char *number = g_strdup_printf("%zu", i + 1);
		json_array_append_new(rows,
				      json_pack("[soO]", number,
						report_time_cell(json_get_number(event, "time")),
						json_object_get(event, "text")));
	}
	if (json_array_size(rows))
		append_table(page, "Events", NULL, rows);
}

/* The zone's name depends on the time of year. */
static int64_t first_time_of(const json_t *report)
{
	const json_t *event = json_array_get(json_object_get(report, "events"), 0);

	return event ? json_get_number(event, "time") : json_get_number(report, "since");
}

char *report_html(const json_t *report)
{
	const json_t *sections = json_object_get(report, "sections");
	const int severity = NAME_INDEX(severity_names, json_get_text(report, "severity"));
	GString *page = g_string_new(head);

	markup_append_text(page, json_get_text(report, "title"));
	g_string_append(page, "</title></head>\n<body>\n");
	if (severity >= 0)
		g_string_append_printf(page, "<span class=\"badge %1$s\">%1$s</span>\n",
				       severity_names[severity]);
	append_element(page, "h1", json_get_text(report, "title"));
	for (size_t i = 0; i < json_array_size(sections); i++) {
		const json_t *section = json_array_get(sections, i);
		append_table(page, json_get_text(section, "heading"),
			     json_object_get(section, "columns"), json_object_get(section, "rows"));
		FOR_EACH_JSON (note, json_object_get(section, "notes"))
			append_note(page, json_string_value(note));
		if (!i)
			(json_object_get(report, "charts") ? append_charts : append_course)(page,
											    report);
	}
	g_string_append(page,
			"<footer>Written by sledger " SLEDGER_VERSION ". Times are in the zone ");
	markup_append_time(page, first_time_of(report), "%Z");
	g_string_append_printf(page, ".%s</footer>\n</body></html>\n",
			       json_get_flag(report, "anonymized")
				       ? " Names have been replaced, as in node1 and user1."
				       : "");
	return g_string_free(page, FALSE);
}
