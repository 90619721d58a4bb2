#include "protocol/conf/node_gres.h"

#include "protocol/text/gres_text.h"
#include "protocol/text/hostlist.h"

static void list_free(void *list)
{
	gres_list_clear(list);
	g_free(list);
}

static void give(char *const *types, const char *nodes, const char *gres, GHashTable *table)
{
	g_autoptr(GPtrArray) names = hostlist_expand(nodes, NULL);
	struct gres_list typed = {0};
	struct gres_list all;

	if (!names || !gres_text_parse(gres, &all))
		return;
	for (uint32_t i = 0; i < all.length; i++)
		if (g_strv_contains((const char *const *)types, all.items[i].name))
			gres_list_append(&typed, &all.items[i]);
	FOR_EACH_POINTER (const char, name, names) {
		struct gres_list *list = g_new(struct gres_list, 1);
		*list = gres_list_copy(&typed);
		g_hash_table_insert(table, (void *)g_intern_string(name), list);
	}
	gres_list_clear(&all);
	gres_list_clear(&typed);
}

static const struct conf_pair *pair_at(const struct conf_set *set, guint i)
{
	return g_array_index(set->settings, struct conf_setting, i).pair;
}

static bool begins_node_line(const struct conf_pair *pair)
{
	return conf_pair_is(pair, "NodeName", "NodeName");
}

GHashTable *node_gres_read(const struct conf_set *set)
{
	GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, list_free);
	const char *listed = set ? conf_set_value(set, "GresTypes") : NULL;
	g_auto(GStrv) types = g_strsplit(listed ? listed : "", ",", -1);
	const char *preset = NULL;

	for (guint i = 0; set && i < set->settings->len; i++) {
		if (!begins_node_line(pair_at(set, i)))
			continue;
		const char *gres = preset;
		for (guint k = i + 1; k < set->settings->len && !begins_node_line(pair_at(set, k));
		     k++)
			if (conf_pair_is(pair_at(set, k), "NodeName", "Gres"))
				gres = pair_at(set, k)->value;
		if (g_ascii_strcasecmp(pair_at(set, i)->value, "DEFAULT") == 0)
			preset = gres;
		else
			give(types, pair_at(set, i)->value, gres, table);
	}
	return table;
}
