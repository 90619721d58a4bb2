#include "protocol/json/inventory_json.h"

#include <string.h>

#include "protocol/json/field_json.h"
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

json_t *inventory_ask_cache(const struct settings *running, const struct settings *file)
{
	const char *cluster = settings_get(running, "ClusterName");
	const char *old = settings_get(running, "AccountingStorageTRES");
	const char *new = file ? settings_get(file, "AccountingStorageTRES") : old;

	return json_pack("{ss ss ss}", "cluster", cluster ? cluster : "", "old_tres",
			 old ? old : "", "new_tres", new ? new : "");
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

/* Each sort of setup begins with its name. */
static void take_setups(GHashTable *table, const json_t *array, const struct field *fields,
			size_t size)
{
	FOR_EACH_JSON (object, array) {
		void *setup = g_malloc0(size);
		if (fields_from_json(object, setup, fields))
			g_hash_table_insert(table, *(void **)setup, setup);
		else
			g_free(setup);
	}
}

struct inventory *inventory_from_json(const json_t *answer, GError **error)
{
	struct settings *settings = settings_from_json(answer, error);

	if (!settings)
		return NULL;
	struct inventory *inventory = inventory_create(settings);

	inventory->slurm_user_id = json_get_u32(answer, "slurm_user_id");
	take_setups(inventory->nodes, json_object_get(answer, "nodes"), node_setup_fields,
		    sizeof(struct node_setup));
	take_setups(inventory->partitions, json_object_get(answer, "partitions"),
		    partition_setup_fields, sizeof(struct partition_setup));
	take_setups(inventory->reservations, json_object_get(answer, "reservations"),
		    reservation_setup_fields, sizeof(struct reservation_setup));
	return inventory;
}
