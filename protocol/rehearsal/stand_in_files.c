#include "protocol/rehearsal/stand_in_files.h"

#include <inttypes.h>
#include <string.h>

#include "protocol/rehearsal/overrides.h"
#include "protocol/text/hostlist.h"
#include "state/base/lists.h"

enum {
	DEVICE_LIMIT = 4096, /* on one line of gres.conf */
	COMPLAINTS_QUOTED = 2,
};

static bool is_among(const char *lower_list, const char *word)
{
	g_autofree char *lower = g_ascii_strdown(word, -1);

	return list_has(lower_list, lower);
}

static int compare_keys(const void *a, const void *b, void *unused G_GNUC_UNUSED)
{
	return strcmp(a, b);
}

/* The pairs of a NodeName line: key in lower case -> its pair, in the order of the keys. */
static GTree *pairs_create(void)
{
	return g_tree_new_full(compare_keys, NULL, g_free, NULL);
}

static gboolean copy_pair(void *key, void *pair, void *tree)
{
	g_tree_replace(tree, g_strdup(key), pair);
	return FALSE;
}

static gboolean append_pair(void *key, void *data, void *text)
{
	const struct conf_pair *pair = data;

	if (!list_has("nodename,nodeaddr,nodehostname,bcastaddr,port,state,reason,topology", key))
		g_string_append_printf(text, " %s=\"%s\"", pair->key, pair->value);
	return FALSE;
}

static void add_node_lines(GHashTable *lines, GTree *pairs, GHashTable *node_gres)
{
	const struct conf_pair *names = g_tree_lookup(pairs, "nodename");
	const struct conf_pair *state = g_tree_lookup(pairs, "state");
	g_autoptr(GPtrArray) nodes = hostlist_expand(names->value, NULL);
	g_autoptr(GString) text = g_string_new(NULL);

	g_tree_foreach(pairs, append_pair, text);
	FOR_EACH_POINTER (const char, node, nodes) {
		const struct gres_list *gres =
			g_hash_table_lookup(node_gres, g_intern_string(node));
		const struct node_line line = {
			g_intern_string(node), g_intern_string(text->str),
			g_intern_static_string(""), gres ? *gres : (struct gres_list){0},
			state && is_among("future,cloud,external", state->value)};
		g_hash_table_replace(lines, (void *)line.name, g_memdup(&line, sizeof line));
	}
}

static bool is_of_gres_conf(const struct conf_file *file)
{
	return file->top && g_str_has_suffix(file->top, "/gres.conf");
}

static void note_gres_line(GHashTable *lines, const struct conf_pair *pair, uint32_t number)
{
	g_autoptr(GPtrArray) nodes = hostlist_expand(pair->value, NULL);

	FOR_EACH_POINTER (const char, node, nodes) {
		struct node_line *line = g_hash_table_lookup(lines, g_intern_string(node));
		g_autofree char *all =
			line ? g_strdup_printf("%s %u", line->gres_lines, number) : NULL;
		if (line)
			line->gres_lines = g_intern_string(all);
	}
}

GHashTable *node_lines_read(const struct conf_set *set, GHashTable *node_gres)
{
	GHashTable *lines = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(GTree) defaults = pairs_create();
	g_autoptr(GTree) own = NULL;
	GTree *present = NULL;
	uint32_t gres_line = 0;

	FOR_EACH_STRUCT (const struct conf_setting, setting, set->settings) {
		const struct conf_pair *pair = setting->pair;
		if (conf_pair_is(pair, "NodeName", "NodeName")) {
			if (own)
				add_node_lines(lines, own, node_gres);
			g_clear_pointer(&own, g_tree_unref);
			if (!is_among("default", pair->value))
				g_tree_foreach(defaults, copy_pair, own = pairs_create());
			present = own ? own : defaults;
		}
		if (g_strcmp0(pair->record, "NodeName") == 0)
			g_tree_replace(present, g_ascii_strdown(pair->key, -1), (void *)pair);
	}
	if (own)
		add_node_lines(lines, own, node_gres);
	FOR_EACH_POINTER (const struct conf_file, file, set->files)
		FOR_EACH_POINTER (const struct conf_pair, pair, file->pairs)
			if (is_of_gres_conf(file) && conf_pair_is(pair, "NodeName", "NodeName"))
				note_gres_line(lines, pair, gres_line++);
	return lines;
}

char *stand_in_slurm_conf(const struct conf_set *set, const struct node_line *line,
			  struct stand_in_place place)
{
	static const char *const kept[] = {"AuthType",   "ClusterName",         "CredType",
					   "GresTypes",  "HashPlugin",          "PluginDir",
					   "SelectType", "SelectTypeParameters"};

	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(kept); i++)
		if (conf_set_value(set, kept[i]))
			g_string_append_printf(text, "%s=\"%s\"\n", kept[i],
					       conf_set_value(set, kept[i]));
	if (conf_set_has_plugin(set, "CommunicationParameters", "DisableIPv4"))
		g_string_append(text, "CommunicationParameters=EnableIPv6,DisableIPv4\n");
	g_string_append_printf(
		text,
		"SlurmctldHost=%s\nSlurmctldPort=%d\nAuthInfo=\"%s,disable_sack\"\n"
		"SlurmUser=%s\nSlurmdUser=%s\nSlurmdSpoolDir=%s\nSlurmdPidFile=%s/pid\n"
		"SlurmdParameters=config_overrides\nProctrackType=proctrack/pgid\n"
		"TaskPlugin=task/none\nNodeName=%s NodeAddr=127.0.0.1 Port=%u%s\n",
		place.controller, COPY_PORT, place.auth_info, place.user, place.user, place.scratch,
		place.scratch, line->name, place.port, line->pairs);
	return g_string_free(text, FALSE);
}

static bool detects_gpus(const struct conf_set *set)
{
	FOR_EACH_POINTER (const struct conf_file, file, set->files)
		FOR_EACH_POINTER (const struct conf_pair, pair, file->pairs)
			if (is_of_gres_conf(file) && is_among("autodetect", pair->key) &&
			    !is_among("off", pair->value))
				return true;
	return false;
}

/* Whether the line that begins with that pair is about detection, or about what is detected. */
static bool is_line_of_gpus(const GPtrArray *pairs, guint first)
{
	for (guint i = first; i < pairs->len; i++) {
		const struct conf_pair *pair = pairs->pdata[i];
		if (i > first && pair->first)
			break;
		if (is_among("autodetect", pair->key) ||
		    (is_among("name", pair->key) && is_among("gpu,mps,shard", pair->value)))
			return true;
	}
	return false;
}

static void add_devices(GPtrArray *devices, const char *list)
{
	g_autoptr(GPtrArray) paths = hostlist_expand_at_most(list, DEVICE_LIMIT, NULL);

	FOR_EACH_POINTER (const char, path, paths)
		g_ptr_array_add(devices, g_strdup(path));
}

/* Without its Includes, whose files follow it. */
static void append_gres_file(GString *text, const struct conf_file *file, bool without_gpus,
			     GPtrArray *devices)
{
	g_autoptr(GString) own = g_string_new_len(file->text->str, (gssize)file->text->len);
	bool left_out = false;

	for (guint i = 0; i < file->pairs->len; i++) {
		const struct conf_pair *pair = file->pairs->pdata[i];
		if (pair->first)
			left_out = strcmp(pair->key, CONF_INCLUDE) == 0 ||
				   (without_gpus && is_line_of_gpus(file->pairs, i));
		if (left_out)
			conf_text_blank(own, pair);
		else if (is_among("file,files,multiplefiles", pair->key))
			add_devices(devices, pair->value);
	}
	g_string_append_printf(text, "%s\n", own->str);
}

/* slurmd takes the count of a GRES without devices from slurm.conf. */
static void append_made_up(GString *text, struct stand_in_gres gres, bool only_gpus,
			   GPtrArray *devices)
{
	uint64_t first = 0;

	for (uint32_t i = 0; i < gres.has->length; i++) {
		const struct gres_item *item = &gres.has->items[i];
		const bool has_devices =
			strcmp(item->name, "gpu") == 0 ||
			(!only_gpus && gres.used && !gres_is_shared(item->name) &&
			 gres_list_total(gres.used, item->name).form == GRES_FORM_INDEXES);
		if (!has_devices || !item->count || item->count > DEVICE_LIMIT)
			continue;
		g_autofree char *files =
			g_strdup_printf(MADE_UP_DEVICES "[%" PRIu64 "-%" PRIu64 "]", first,
					first + item->count - 1);
		g_string_append_printf(text, "Name=%s%s%s File=%s\n", item->name,
				       item->type ? " Type=" : "", item->type ? item->type : "",
				       files);
		add_devices(devices, files);
		first += item->count;
	}
}

char *stand_in_gres_conf(const struct conf_set *set, struct stand_in_gres gres, GPtrArray *devices)
{
	const bool detects = gres.reads_gres_conf && detects_gpus(set);
	g_autoptr(GString) text = g_string_new(NULL);

	FOR_EACH_POINTER (const struct conf_file, file, set->files) {
		if (!gres.reads_gres_conf || !is_of_gres_conf(file))
			continue;
		if (file->text)
			append_gres_file(text, file, detects, devices);
		else /* for slurmd to miss */
			g_string_append_printf(text, CONF_INCLUDE " %s\n", file->path);
	}
	if (detects || !gres.reads_gres_conf)
		append_made_up(text, gres, detects, devices);
	return text->len ? g_strdup(text->str) : NULL;
}

char *stand_in_complaint(const char *log)
{
	g_auto(GStrv) lines = g_strsplit(log, "\n", -1);
	g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; lines[i]; i++) {
		const char *start = strstr(lines[i], "fatal: ");
		start = start ? start : strstr(lines[i], "error: ");
		if (!start || !g_regex_match_simple("gres|unrecognized key|cannot stat|status file",
						    start, G_REGEX_CASELESS | G_REGEX_RAW, 0))
			continue;
		if (words->len == COMPLAINTS_QUOTED)
			g_ptr_array_remove_index(words, words->len - 1);
		g_ptr_array_add(words, g_strdup(start));
	}
	g_ptr_array_add(words, NULL);
	return words->len > 1 ? g_strjoinv("; ", (char **)words->pdata) : NULL;
}
