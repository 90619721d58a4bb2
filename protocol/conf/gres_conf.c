#include "protocol/conf/gres_conf.h"

#include <inttypes.h>
#include <string.h>

#include "protocol/conf/key_value.h"
#include "protocol/text/hostlist.h"

struct entry {
	const char *path; /* interned */
	uint32_t number;
	struct gres_line line;
	uint64_t stated_count; /* 0 if there is none, or it has a suffix */
	GPtrArray *nodes;      /* NULL for all */
	const char *mistake;   /* interned */
	bool detects;
	bool sets_detection;
	bool unreadable;
};

struct gres_conf {
	GArray *entries;
	GHashTable *by_node; /* name, or "" for all -> an array of its entries; both borrowed */
	GStrv types;
	bool unreadable;
	const char *mistake; /* interned; one that stops the reading on every node */
};

static void entry_clear(void *data)
{
	g_clear_pointer(&((struct entry *)data)->nodes, g_ptr_array_unref);
}

static const char *lower(const char *text)
{
	g_autofree char *copy = g_ascii_strdown(text, -1);

	return g_intern_string(copy);
}

static void take_nodes(struct entry *entry, const char *list)
{
	g_autoptr(GPtrArray) names = hostlist_expand(list, NULL);

	entry->unreadable |= !names;
	if (!entry->nodes)
		entry->nodes = g_steal_pointer(&names);
}

static void take_files(struct entry *entry, const char *list)
{
	g_autoptr(GPtrArray) files = hostlist_expand(list, NULL);

	entry->unreadable |= !files;
	entry->line.has_files = true;
	entry->line.count = files ? files->len : 0;
}

static struct entry *entry_of(const struct gres_conf *conf, const struct key_value *pair)
{
	const struct entry fresh = {.path = g_intern_string(pair->path), .number = pair->line};
	struct entry *last = conf->entries->len ? &g_array_index(conf->entries, struct entry,
								 conf->entries->len - 1)
						: NULL;

	if (last && last->path == fresh.path && last->number == fresh.number)
		return last;
	g_array_append_val(conf->entries, fresh);
	return &g_array_index(conf->entries, struct entry, conf->entries->len - 1);
}

static bool take_pair(void *context, const struct key_value *pair, GError **error G_GNUC_UNUSED)
{
	static const char *const other_keys[] = {"cores", "cpus", "flags", "link", "links", NULL};
	struct gres_conf *conf = context;

	if (!pair->key)
		return true;
	struct entry *entry = entry_of(conf, pair);
	const char *key = lower(pair->key);
	guint64 count = 0;

	if (strcmp(key, "nodename") == 0) {
		take_nodes(entry, pair->value);
	} else if (strcmp(key, "name") == 0) {
		entry->line.name = lower(pair->value);
	} else if (strcmp(key, "type") == 0) {
		entry->line.type = lower(pair->value);
	} else if (strcmp(key, "file") == 0 || strcmp(key, "files") == 0) {
		take_files(entry, pair->value);
	} else if (strcmp(key, "multiplefiles") == 0) {
		entry->line.has_files = true;
		entry->line.count = 1;
	} else if (strcmp(key, "count") == 0) {
		if (g_ascii_string_to_unsigned(pair->value, 10, 0, G_MAXINT64, &count, NULL))
			entry->stated_count = count;
	} else if (strcmp(key, "autodetect") == 0) {
		entry->sets_detection = true;
		entry->detects = g_ascii_strcasecmp(pair->value, "off") != 0;
	} else if (!g_strv_contains(other_keys, key) && !conf->mistake) {
		g_autofree char *mistake = g_strdup_printf("%s:%u: there is no key %.60s",
							   pair->path, pair->line, pair->key);
		conf->mistake = g_intern_string(mistake);
	}
	return true;
}

static void check_count(struct entry *entry)
{
	const struct gres_line *line = &entry->line;

	if (!line->name || !line->has_files || entry->unreadable || !entry->stated_count ||
	    entry->stated_count == line->count || gres_is_shared(line->name))
		return;
	g_autofree char *mistake =
		g_strdup_printf("%s:%u: Count is %" PRIu64 ", but File names %" PRIu64, entry->path,
				entry->number, entry->stated_count, line->count);
	entry->mistake = g_intern_string(mistake);
}

static void file_under(const struct gres_conf *conf, const char *node, struct entry *entry)
{
	GPtrArray *entries = g_hash_table_lookup(conf->by_node, node);

	if (!entries)
		g_hash_table_insert(conf->by_node, (void *)node, entries = g_ptr_array_new());
	g_ptr_array_add(entries, entry);
}

static void entries_free(void *entries)
{
	g_ptr_array_unref(entries);
}

struct gres_conf *gres_conf_read(const char *path, const char *types)
{
	struct gres_conf *conf = g_new0(struct gres_conf, 1);

	conf->entries = g_array_new(FALSE, FALSE, sizeof(struct entry));
	g_array_set_clear_func(conf->entries, entry_clear);
	conf->types = g_strsplit(lower(types), ",", -1);
	/* slurmd reads no gres.conf without GresTypes. */
	if (*types && g_file_test(path, G_FILE_TEST_EXISTS))
		conf->unreadable = !key_value_read(path, take_pair, conf, NULL);
	conf->by_node = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, entries_free);
	FOR_EACH_STRUCT (struct entry, entry, conf->entries) {
		check_count(entry);
		if (!entry->nodes)
			file_under(conf, "", entry);
		FOR_EACH_POINTER (const char, node, entry->nodes)
			file_under(conf, node, entry);
	}
	return conf;
}

void gres_conf_destroy(struct gres_conf *conf)
{
	if (!conf)
		return;
	g_hash_table_unref(conf->by_node);
	g_array_unref(conf->entries);
	g_strfreev(conf->types);
	g_free(conf);
}

static bool is_type(const struct gres_conf *conf, const char *name)
{
	return name && g_strv_contains((const char *const *)conf->types, name);
}

static void declare(const struct gres_conf *conf, const char *node, struct declared_gres *declared,
		    bool *detects)
{
	const GPtrArray *entries = g_hash_table_lookup(conf->by_node, node);

	FOR_EACH_POINTER (const struct entry, entry, entries) {
		declared->known &= !entry->unreadable;
		if (!declared->mistake)
			declared->mistake = entry->mistake;
		if (entry->sets_detection)
			*detects = entry->detects;
		if (is_type(conf, entry->line.name))
			g_array_append_val(declared->lines, entry->line);
	}
}

void gres_conf_declare(const struct gres_conf *conf, const char *node,
		       struct declared_gres *declared)
{
	bool detects = false;

	declared->known = !conf->unreadable;
	declared->mistake = conf->mistake;
	declare(conf, "", declared, &detects);
	declare(conf, node, declared, &detects); /* so its own AutoDetect counts */
	declared->known &= !detects;
}
