#include "protocol/json/inventory_json.h"

#include <string.h>

#include "state/base/error.h"

json_t *inventory_ask_file(void)
{
	return json_pack("{ss}", "inventory", "file");
}

json_t *inventory_ask_running(void)
{
	return json_pack("{ss}", "inventory", "running");
}

json_t *inventory_ask_layout(void)
{
	return json_pack("{ss}", "inventory", "layout");
}

static bool has_part(const json_t *answer, const char *part, GError **error)
{
	const char *reason = json_get_text(answer, "error");

	return json_object_get(answer, part) ||
	       fail(error, "%s", reason ? reason : "the probe gave no answer");
}

/* "Key = value", or "Key[0] = value" for one of several. */
static void take_setting(struct settings *settings, char *line)
{
	char *equals = strchr(line, '=');

	if (!equals)
		return;
	const char *value = g_strstrip(equals + 1);
	line[strcspn(line, " =[")] = '\0';
	settings_add(settings, line, strcmp(value, "(null)") == 0 ? "" : value);
}

struct settings *settings_from_json(const json_t *answer, GError **error)
{
	if (!has_part(answer, "text", error))
		return NULL;
	const char *text = json_get_text(answer, "text");
	g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
	struct settings *settings = settings_create();

	settings->hash = json_get_u32(answer, "hash");
	/* After an empty line come the plugins' own files, which only a controller reads. */
	for (size_t i = 0; lines[i] && *lines[i]; i++)
		take_setting(settings, lines[i]);
	return settings;
}

static void *interned(const json_t *object, const char *key)
{
	const char *text = json_get_text(object, key);

	return (void *)g_intern_string(text ? text : "");
}

struct inventory *inventory_from_json(const json_t *answer, GError **error)
{
	if (!has_part(answer, "nodes", error))
		return NULL;
	const json_t *nodes = json_object_get(answer, "nodes");
	const json_t *partitions = json_object_get(answer, "partitions");
	const json_t *reservations = json_object_get(answer, "reservations");
	struct inventory *inventory = inventory_create();

	FOR_EACH_JSON (node, nodes) {
		inventory_add_node(
			inventory, interned(node, "name"),
			(struct node_setup){
				.sizes = interned(node, "sizes"),
				.address = interned(node, "address"),
				.features = interned(node, "features"),
				.usable_memory_mb = json_get_amount(node, "usable_memory"),
				.cores = json_get_u32(node, "cores"),
				.local = json_get_flag(node, "local"),
				.invalid = json_get_flag(node, "invalid"),
			});
	}
	FOR_EACH_JSON (partition, partitions)
		g_hash_table_insert(inventory->partitions, interned(partition, "name"),
				    interned(partition, "limits"));
	FOR_EACH_JSON (reservation, reservations) {
		const char *name = json_string_value(reservation);
		if (name)
			g_hash_table_add(inventory->reservations, (void *)g_intern_string(name));
	}
	return inventory;
}
