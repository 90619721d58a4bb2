#include "protocol/conf/configured_gres.h"

#include <sys/stat.h>

#include "protocol/conf/key_value.h"
#include "protocol/text/gres_text.h"
#include "protocol/text/hostlist.h"

struct configured_gres {
	char *path;
	GHashTable *by_node; /* name -> interned text; NULL until the files are read */
	int64_t edited_at;
};

struct reading {
	struct configured_gres *configured;
	const char *default_gres;
	const char *path; /* interned, as are the others */
	GPtrArray *names; /* of the last NodeName line; NULL if it names none that can be read */
	bool in_default;  /* that line is NodeName=DEFAULT */
};

struct configured_gres *configured_gres_create(const char *slurm_conf)
{
	struct configured_gres *configured = g_new0(struct configured_gres, 1);

	configured->path = g_strdup(slurm_conf);
	return configured;
}

void configured_gres_destroy(struct configured_gres *configured)
{
	if (!configured)
		return;
	g_clear_pointer(&configured->by_node, g_hash_table_unref);
	g_free(configured->path);
	g_free(configured);
}

static void give_to_nodes(const struct reading *reading, const char *gres)
{
	FOR_EACH_POINTER (const char, name, reading->names)
		g_hash_table_replace(reading->configured->by_node, g_strdup(name), (void *)gres);
}

static bool take_pair(void *context, const struct key_value *pair, GError **error G_GNUC_UNUSED)
{
	struct reading *reading = context;
	struct stat status;

	if (g_strcmp0(reading->path, pair->path) != 0 && stat(pair->path, &status) == 0)
		reading->configured->edited_at =
			MAX(reading->configured->edited_at, status.st_mtime);
	reading->path = g_intern_string(pair->path);
	if (g_ascii_strcasecmp(pair->key, "NodeName") == 0) {
		g_clear_pointer(&reading->names, g_ptr_array_unref);
		reading->in_default = g_ascii_strcasecmp(pair->value, "DEFAULT") == 0;
		if (!reading->in_default)
			reading->names = hostlist_expand(pair->value, NULL);
		give_to_nodes(reading, reading->default_gres);
	} else if (g_ascii_strcasecmp(pair->key, "Gres") == 0) {
		if (reading->in_default)
			reading->default_gres = g_intern_string(pair->value);
		give_to_nodes(reading, g_intern_string(pair->value));
	}
	return true;
}

void configured_gres_get(struct configured_gres *configured, const char *node, int64_t loaded_at,
			 struct gres_list *list)
{
	struct reading reading = {.configured = configured};

	if (!configured->by_node) {
		configured->by_node = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
		if (configured->path)
			key_value_read(configured->path, KEY_VALUE_SKIM, take_pair, &reading, NULL);
		g_clear_pointer(&reading.names, g_ptr_array_unref);
	}
	if (configured->edited_at <= loaded_at)
		gres_text_parse(g_hash_table_lookup(configured->by_node, node), list);
}
