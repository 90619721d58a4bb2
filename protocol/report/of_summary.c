/* A summary as a page. */
#include <inttypes.h>

#include "protocol/report/report.h"
#include "protocol/views/summary_words.h"
#include "state/summary/impact.h"

#define HOUR_SECONDS 3600.0

static int64_t length_of(const json_t *period)
{
	return json_get_number(period, "until") - json_get_number(period, "since");
}

static json_t *chart_of(const char *resource, const json_t *periods)
{
	g_autofree char *unit = word_summary_unit(resource);
	json_t *bars = json_array();

	FOR_EACH_JSON (period, periods) {
		const double hours = json_number_value(
			json_object_get(json_object_get(period, "lost"), resource));
		const double mean = hours * HOUR_SECONDS / (double)MAX(length_of(period), 1);

		json_array_append_new(
			bars, json_pack("{sO sO sf sb}", "since", json_object_get(period, "since"),
					"until", json_object_get(period, "until"), "height",
					summary_in_unit(resource, mean), "unwatched",
					2 * json_get_number(period, "not_seen_seconds") >=
						length_of(period)));
	}
	return json_pack("{so so}", "title", json_sprintf("%s lost", unit), "bars", bars);
}

static void add_charts(json_t *report, const json_t *summary)
{
	const json_t *rows = json_object_get(summary, "hours");
	const json_t *periods = json_object_get(summary, "periods");
	json_t *charts = json_array();
	int64_t longest = 0;

	FOR_EACH_JSON (row, rows)
		if (json_array_size(periods) && json_number_value(json_object_get(row, "lost")) > 0)
			json_array_append_new(charts,
					      chart_of(json_get_text(row, "resource"), periods));
	FOR_EACH_JSON (period, periods)
		longest = MAX(longest, length_of(period));

	g_autofree char *length = word_length_of_time(longest);

	json_object_set_new(report, "charts", charts);
	json_object_set_new(report, "chart_note",
			    json_sprintf("Each bar shows how much was lost on average during %s. "
					 "Grey means that sledger was not watching for at least "
					 "half of that time, so more may have been lost.",
					 length));
	json_set_number(report, "since", json_get_number(summary, "since"));
}

static void add_hours(json_t *report, const json_t *summary)
{
	const json_t *hours = json_object_get(summary, "hours");
	g_autoptr(GPtrArray) notes = word_summary_hour_notes(summary);
	json_t *rows = report_add_section(
		report, "Hours of capacity affected",
		(const char *const[]){"Resource", "Lost", "Undercounted", "Oversubscribed", NULL});

	FOR_EACH_JSON (row, hours) {
		g_autofree char *unit = word_summary_unit(json_get_text(row, "resource"));
		json_t *cells = json_pack("[o]", json_text(unit));

		for (enum loss loss = LOSS_LOST; loss < LOSSES; loss++) {
			g_autofree char *figure = word_summary_hours(row, loss_names[loss]);

			json_array_append_new(cells, json_text(figure));
		}
		json_array_append_new(rows, cells);
	}
	FOR_EACH_POINTER (const char, note, notes)
		report_add_note(report, note);
}

static json_t *number_cell(const json_t *row, const char *key)
{
	return json_sprintf("%" PRId64, json_get_number(row, key));
}

static void add_causes(json_t *report, const json_t *causes)
{
	json_t *rows = report_add_section(
		report, "Incidents by cause",
		(const char *const[]){"Cause", "Known defect", "Incidents", "Critical",
				      "Still open", "Latest", "Nodes", NULL});

	FOR_EACH_JSON (row, causes)
		json_array_append_new(
			rows, json_pack("[ooooooo]", json_text(json_get_text(row, "cause")),
					json_text(json_get_text(row, "defect")),
					number_cell(row, "incidents"), number_cell(row, "critical"),
					number_cell(row, "open"), number_cell(row, "latest"),
					json_text(json_get_text(row, "nodes"))));
	if (json_array_size(causes))
		report_add_note(report, "Latest is the last such incident. 'sledger explain ID' "
					"tells what happened in it.");
}

static void add_changes(json_t *report, const json_t *summary)
{
	const json_t *changes = json_get_path(summary, "changes.latest");
	g_autofree char *counts = word_summary_changes(summary, json_array_size(changes));
	json_t *rows = report_add_section(
		report, "Changes through sledger guard",
		(const char *const[]){"Time", "Outcome", "User", "Command", "What happened", NULL});

	FOR_EACH_JSON (change, changes)
		json_array_append_new(
			rows,
			json_pack("[ooo{so}o]", report_time_cell(json_get_number(change, "time")),
				  json_text(json_get_text(change, "outcome")),
				  report_name_cell("user", json_get_text(change, "user")), "code",
				  json_text(json_get_text(change, "command")),
				  json_text(json_get_text(change, "message"))));
	if (counts)
		report_add_note(report, counts);
}

json_t *report_of_summary(const json_t *summary)
{
	g_autofree char *verdict = word_summary_verdict(summary);
	g_autofree char *window = word_summary_window(summary);
	g_autoptr(json_t) facts = word_summary_facts(summary, true);
	g_autofree char *title = g_strconcat("sledger summary: ", verdict, NULL);
	json_t *report = report_create(title, NULL);

	json_array_extend(report_add_section(report, window, NULL), facts);
	add_charts(report, summary);
	add_hours(report, summary);
	add_causes(report, json_object_get(summary, "causes"));
	add_changes(report, summary);
	return report;
}
