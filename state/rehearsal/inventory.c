#include "state/rehearsal/inventory.h"

#include <string.h>

struct settings *settings_create(void)
{
	struct settings *settings = g_new0(struct settings, 1);

	settings->values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	return settings;
}

void settings_destroy(struct settings *settings)
{
	if (!settings)
		return;
	g_hash_table_unref(settings->values);
	g_free(settings);
}

void settings_add(struct settings *settings, const char *key, const char *value)
{
	const char *before = settings_get(settings, key);
	g_autofree char *all = before ? g_strjoin(",", before, value, NULL) : g_strdup(value);
	struct setting *setting = g_new(struct setting, 1);

	*setting = (struct setting){g_intern_string(key), g_intern_string(all)};
	g_hash_table_replace(settings->values, g_ascii_strdown(key, -1), setting);
}

const char *settings_get(const struct settings *settings, const char *key)
{
	g_autofree char *lower = g_ascii_strdown(key, -1);
	const struct setting *setting = g_hash_table_lookup(settings->values, lower);

	return setting ? setting->value : NULL;
}

const char *settings_option(const struct settings *settings, const char *key, const char *option)
{
	const char *list = settings_get(settings, key);
	g_auto(GStrv) items = g_strsplit(list ? list : "", ",", -1);
	const size_t length = strcspn(option, "=");

	for (size_t i = 0; items[i]; i++)
		if (strcspn(items[i], "=") == length &&
		    g_ascii_strncasecmp(items[i], option, length) == 0)
			return g_intern_string(items[i]);
	return g_intern_static_string("");
}

struct inventory *inventory_create(void)
{
	struct inventory *inventory = g_new(struct inventory, 1);

	inventory->nodes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	inventory->partitions = g_hash_table_new(NULL, NULL);
	inventory->reservations = g_hash_table_new(NULL, NULL);
	return inventory;
}

void inventory_destroy(struct inventory *inventory)
{
	if (!inventory)
		return;
	g_hash_table_unref(inventory->nodes);
	g_hash_table_unref(inventory->partitions);
	g_hash_table_unref(inventory->reservations);
	g_free(inventory);
}

void inventory_add_node(struct inventory *inventory, const char *name, struct node_setup setup)
{
	struct node_setup *kept = g_new(struct node_setup, 1);

	*kept = setup;
	g_hash_table_insert(inventory->nodes, (void *)g_intern_string(name), kept);
}

const struct node_setup *inventory_node(const struct inventory *inventory, const char *name)
{
	return g_hash_table_lookup(inventory->nodes, g_intern_string(name));
}
