#include "protocol/conf/node_gres.h"

#include <sys/stat.h>

#include "protocol/text/gres_text.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/path.h"

struct configured_gres {
	char *path;
	GHashTable *texts; /* NULL until the files are read */
	int64_t edited_at;
	bool has_read_shards;
	bool spreads_shards;
};

static void give_to_nodes(GHashTable *texts, const GPtrArray *nodes, const char *gres)
{
	FOR_EACH_POINTER (const char, node, nodes)
		g_hash_table_insert(texts, (void *)g_intern_string(node), (void *)gres);
}

/* Each node's Gres= as written, or NULL for none. Names and texts are interned. */
static GHashTable *read_gres_texts(const struct conf_set *set)
{
	GHashTable *texts = g_hash_table_new(NULL, NULL);
	g_autoptr(GPtrArray) nodes = NULL; /* of the present line */
	const char *default_gres = NULL;
	bool in_default = false;

	FOR_EACH_STRUCT (const struct conf_setting, setting, set->settings) {
		const char *value = setting->pair->value;
		if (conf_pair_is(setting->pair, "NodeName", "NodeName")) {
			g_clear_pointer(&nodes, g_ptr_array_unref);
			in_default = g_ascii_strcasecmp(value, "DEFAULT") == 0;
			nodes = in_default ? NULL : hostlist_expand(value, NULL);
			give_to_nodes(texts, nodes, default_gres);
		} else if (conf_pair_is(setting->pair, "NodeName", "Gres")) {
			default_gres = in_default ? g_intern_string(value) : default_gres;
			give_to_nodes(texts, nodes, g_intern_string(value));
		}
	}
	return texts;
}

static void list_free(void *list)
{
	gres_list_clear(list);
	g_free(list);
}

/* NULL if the text cannot be read. */
static struct gres_list *parse_among(const char *text, char *const *types)
{
	struct gres_list all;

	if (!gres_text_parse(text, &all))
		return NULL;
	struct gres_list *list = g_new0(struct gres_list, 1);
	for (uint32_t i = 0; i < all.length; i++)
		if (g_strv_contains((const char *const *)types, all.items[i].name))
			gres_list_append(list, &all.items[i]);
	gres_list_clear(&all);
	return list;
}

GHashTable *node_gres_read(const struct conf_set *set)
{
	GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, list_free);
	GHashTableIter each;
	void *node = NULL;
	void *text = NULL;

	if (!set)
		return table;
	const char *listed = conf_set_value(set, "GresTypes");
	g_auto(GStrv) types = g_strsplit(listed ? listed : "", ",", -1);
	g_autoptr(GHashTable) texts = read_gres_texts(set);
	for (g_hash_table_iter_init(&each, texts); g_hash_table_iter_next(&each, &node, &text);) {
		struct gres_list *list = parse_among(text, types);
		if (list)
			g_hash_table_insert(table, node, list);
	}
	return table;
}

struct configured_gres *configured_gres_create(const char *slurm_conf)
{
	struct configured_gres *configured = g_new0(struct configured_gres, 1);

	configured->path = slurm_conf ? path_absolute(slurm_conf, NULL) : NULL;
	return configured;
}

void configured_gres_destroy(struct configured_gres *configured)
{
	if (!configured)
		return;
	g_clear_pointer(&configured->texts, g_hash_table_unref);
	g_free(configured->path);
	g_free(configured);
}

static void read_files(struct configured_gres *configured)
{
	g_autoptr(conf_set) set = conf_set_load_settings(configured->path);
	struct stat status;

	configured->texts = read_gres_texts(set);
	FOR_EACH_POINTER (const struct conf_file, file, set->files)
		if (stat(file->path, &status) == 0)
			configured->edited_at = MAX(configured->edited_at, status.st_mtime);
}

void configured_gres_get(struct configured_gres *configured, const char *node, int64_t loaded_at,
			 struct gres_list *list)
{
	if (configured->path && !configured->texts)
		read_files(configured);
	if (configured->texts && configured->edited_at <= loaded_at)
		gres_text_parse(g_hash_table_lookup(configured->texts, g_intern_string(node)),
				list);
}

bool configured_gres_spreads_shards(struct configured_gres *configured)
{
	const GRegexCompileFlags flags = G_REGEX_CASELESS | G_REGEX_MULTILINE | G_REGEX_RAW;
	g_autoptr(conf_set) set = configured->path && !configured->has_read_shards
					  ? conf_set_load(configured->path, NULL)
					  : NULL;
	bool some_are_tied = false;

	configured->has_read_shards = true;
	FOR_EACH_POINTER (const struct conf_file, file, set ? set->files : NULL) {
		if (!file->text || !g_str_has_suffix(file->top, "/gres.conf"))
			continue;
		configured->spreads_shards |=
			g_regex_match_simple("^[^#\n]*\\bName=shard\\b", file->text->str, flags, 0);
		some_are_tied |= g_regex_match_simple(
			"^(?=[^#\n]*\\bName=shard\\b)[^#\n]*(\\bFiles?=|\\\\$)", file->text->str,
			flags, 0);
	}
	configured->spreads_shards &= !some_are_tied;
	return configured->spreads_shards;
}
