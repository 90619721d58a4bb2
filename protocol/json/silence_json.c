#include "protocol/json/silence_json.h"

#include "protocol/json/field_json.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/time_text.h"

static char *hostlist_of(const struct silence *silence)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();
	GHashTableIter each;
	void *name = NULL;

	for (g_hash_table_iter_init(&each, silence->nodes);
	     g_hash_table_iter_next(&each, &name, NULL);)
		g_ptr_array_add(names, name);
	g_ptr_array_sort(names, hostlist_compare_names);
	return names->len ? hostlist_compress(names) : NULL;
}

static json_t *silence_to_json(const struct silence *silence)
{
	g_autofree char *nodes = hostlist_of(silence);
	json_t *object = fields_to_json(silence, silence_fields);

	json_set_text(object, "nodes", nodes);
	return object;
}

json_t *silences_to_json(const GPtrArray *silences)
{
	json_t *array = json_array();

	FOR_EACH_POINTER (const struct silence, silence, silences)
		json_array_append_new(array, silence_to_json(silence));
	return array;
}

void silences_from_json(const json_t *array, GPtrArray *silences)
{
	FOR_EACH_JSON (object, array) {
		const char *hostlist = json_get_text(object, "nodes");
		g_autoptr(GPtrArray) nodes = hostlist ? hostlist_expand(hostlist, NULL) : NULL;
		struct silence *silence = silence_create(0, nodes);
		fields_from_json(object, silence, silence_fields);
		silences_restore(silences, silence);
	}
}

json_t *silence_entry(const struct silence *silence, const char *event, const char *user,
		      int64_t now)
{
	json_t *entry = silence_to_json(silence);
	const char *nodes = json_get_text(entry, "nodes");
	g_autofree char *until = time_text_format(silence->until);
	g_autofree char *detail = g_strconcat(
		g_str_equal(event, "set") ? "no alerts"
					  : "alerts go out again; it was to hold back alerts",
		nodes ? " about " : "", nodes ? nodes : "", " until ", until,
		silence->note ? ": " : NULL, silence->note, NULL);

	json_set_text(entry, "type", "silence");
	json_set_number(entry, "time", now);
	json_set_text(entry, "event", event);
	json_set_text(entry, "user", user);
	json_set_text(entry, "detail", detail);
	return entry;
}
