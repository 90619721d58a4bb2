#include "state/observation/inventory.h"

#include <string.h>

const struct field node_setup_fields[] = {
	FIELD(node_setup, name, NAME, .required = true),
	FIELD(node_setup, description, NAME),
	FIELD(node_setup, features, NAME),
	FIELD(node_setup, address, NAME),
	FIELD(node_setup, port, U32),
	FIELD(node_setup, usable_memory_mb, AMOUNT),
	FIELD(node_setup, cores, U32),
	FIELD(node_setup, local, FLAG),
	FIELD(node_setup, registered, FLAG),
	{0},
};

const struct field partition_setup_fields[] = {
	FIELD(partition_setup, name, NAME, .required = true),
	FIELD(partition_setup, description, NAME),
	FIELD(partition_setup, closed_state, NAME),
	FIELD(partition_setup, allowed_accounts, NAME),
	FIELD(partition_setup, denied_accounts, NAME),
	FIELD(partition_setup, allowed_qos, NAME),
	FIELD(partition_setup, denied_qos, NAME),
	FIELD(partition_setup, max_minutes, U32),
	FIELD(partition_setup, min_nodes, U32),
	FIELD(partition_setup, max_nodes, U32),
	FIELD(partition_setup, max_cpus_per_node, U32),
	FIELD(partition_setup, max_memory_per_node_mb, AMOUNT),
	FIELD(partition_setup, max_memory_per_cpu_mb, AMOUNT),
	FIELD(partition_setup, default_memory_per_cpu_mb, AMOUNT),
	FIELD(partition_setup, default_memory_per_node_mb, AMOUNT),
	FIELD(partition_setup, only_for_root, FLAG),
	FIELD(partition_setup, not_for_root, FLAG),
	FIELD(partition_setup, needs_reservation, FLAG),
	{0},
};

const struct field reservation_setup_fields[] = {
	FIELD(reservation_setup, name, NAME, .required = true),
	FIELD(reservation_setup, description, NAME),
	FIELD(reservation_setup, nodes, NAME),
	FIELD(reservation_setup, start_time, NUMBER),
	FIELD(reservation_setup, end_time, NUMBER),
	{0},
};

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

struct settings *settings_of_description(const char *description)
{
	g_auto(GStrv) pairs = g_strsplit(description ? description : "", "\t", -1);
	struct settings *settings = settings_create();

	for (size_t i = 0; pairs[i]; i++) {
		char *equals = strchr(pairs[i], '=');
		if (equals) {
			*equals = '\0';
			settings_add(settings, pairs[i], equals + 1);
		}
	}
	return settings;
}

struct inventory *inventory_create(struct settings *settings)
{
	struct inventory *inventory = g_new0(struct inventory, 1);

	inventory->settings = settings;
	inventory->nodes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	inventory->partitions = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	inventory->reservations = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return inventory;
}

void inventory_destroy(struct inventory *inventory)
{
	if (!inventory)
		return;
	settings_destroy(inventory->settings);
	g_hash_table_unref(inventory->nodes);
	g_hash_table_unref(inventory->partitions);
	g_hash_table_unref(inventory->reservations);
	g_free(inventory);
}

const struct partition_setup *inventory_partition(const struct inventory *inventory,
						  const char *name)
{
	return g_hash_table_lookup(inventory->partitions, g_intern_string(name));
}

const struct node_setup *inventory_node(const struct inventory *inventory, const char *name)
{
	return g_hash_table_lookup(inventory->nodes, g_intern_string(name));
}
