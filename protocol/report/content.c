#include "protocol/report/report.h"

json_t *report_create(const char *title, const char *severity)
{
	return json_pack("{so so s[] s[] s[] s{}}", "title", json_text(title), "severity",
			 json_text(severity), "sections", "plots", "events", "names");
}

json_t *report_add_section(json_t *report, const char *heading, const char *const *columns)
{
	json_t *section =
		json_pack("{ss s[] s[] s[]}", "heading", heading, "columns", "rows", "notes");

	for (size_t i = 0; columns && columns[i]; i++)
		json_array_append_new(json_object_get(section, "columns"), json_string(columns[i]));
	json_array_append_new(json_object_get(report, "sections"), section);
	return json_object_get(section, "rows");
}

void report_add_note(json_t *report, const char *text)
{
	const json_t *sections = json_object_get(report, "sections");
	const json_t *last = json_array_get(sections, json_array_size(sections) - 1);

	json_array_append_new(json_object_get(last, "notes"), json_text(text));
}

void report_add_fact(json_t *rows, const char *label, const char *text)
{
	if (text && *text)
		json_array_append_new(rows, json_pack("[oo]", json_text(label), json_text(text)));
}

void report_add_event(json_t *report, int64_t time, const char *text)
{
	json_t *events = json_object_get(report, "events");
	size_t position = json_array_size(events);

	for (size_t i = 0; i < position; i++)
		if (json_get_number(json_array_get(events, i), "time") == time &&
		    g_strcmp0(json_get_text(json_array_get(events, i), "text"), text) == 0)
			return;
	while (time && position &&
	       json_get_number(json_array_get(events, position - 1), "time") > time)
		position--;
	json_array_insert_new(
		events, position,
		json_pack("{sI so}", "time", (json_int_t)time, "text", json_text(text)));
}

void report_add_name(json_t *report, const char *class, const char *name)
{
	json_t *names = json_object_get(report, "names");

	if (!name || !*name)
		return;
	if (!json_object_get(names, class))
		json_object_set_new(names, class, json_array());
	json_array_append_new(json_object_get(names, class), json_text(name));
}

void report_add_point(json_t *series, int64_t time, uint64_t amount)
{
	json_array_append_new(
		series, json_pack("[II]", (json_int_t)time, (json_int_t)MIN(amount, INT64_MAX)));
}

json_t *report_time_cell(int64_t time)
{
	return json_pack("{sI}", "time", (json_int_t)time);
}

json_t *report_name_cell(const char *class, const char *name)
{
	return name ? json_pack("{so ss}", "name", json_text(name), "class", class) : json_null();
}
