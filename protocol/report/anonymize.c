/* A report holds no job names, and free text only in cells marked private. Hosts, the cluster and
 * the people of a sentence are replaced wherever they stand as a word. A job's user, account and
 * partition are replaced only in their cells, since "gpu" can be a partition and a resource. */
#include <string.h>

#include "protocol/report/report.h"
#include "protocol/text/hostlist.h"

struct aliases {
	GHashTable *of_word;
	json_t *by_class; /* class -> name -> alias */
};

static const char *alias_in_class(struct aliases *aliases, const char *class, const char *name)
{
	if (!json_object_get(aliases->by_class, class))
		json_object_set_new(aliases->by_class, class, json_object());
	json_t *known = json_object_get(aliases->by_class, class);

	if (!json_object_get(known, name))
		json_object_set_new(known, name,
				    json_sprintf("%s%zu",
						 strcmp(class, "host") == 0 ? "node" : class,
						 json_object_size(known) + 1));
	return json_get_text(known, name);
}

static const char *alias_of(struct aliases *aliases, const char *class, const char *name)
{
	if (!g_hash_table_contains(aliases->of_word, name))
		g_hash_table_insert(aliases->of_word, g_strdup(name),
				    g_strdup(alias_in_class(aliases, class, name)));
	return g_hash_table_lookup(aliases->of_word, name);
}

/* A name, or a host list's brackets with the commas in them. A full stop after it is not part. */
static size_t word_length(const char *text)
{
	size_t length = 0;

	while (g_ascii_isalnum(text[length]) || (text[length] & 0x80) ||
	       (length && text[length] && strchr("-_.[", text[length])))
		length += text[length] == '[' ? strspn(text + length, "[0123456789,-]") : 1;
	while (length && strchr(".,", text[length - 1]))
		length--;
	return length;
}

static void append_word(GString *out, struct aliases *aliases, const char *word)
{
	g_autoptr(GPtrArray) names = strchr(word, '[') && !g_str_has_prefix(word, "topo_gres")
					     ? hostlist_expand(word, NULL)
					     : NULL;
	const bool asker = g_str_has_suffix(
		out->str + out->len - MIN(out->len, strlen("asked by ")), "asked by ");

	if (names) {
		for (guint i = 0; i < names->len; i++) {
			g_autofree char *name = names->pdata[i];
			names->pdata[i] = g_strdup(alias_of(aliases, "host", name));
		}
		g_ptr_array_sort(names, hostlist_compare_names);
		g_autofree char *list = hostlist_compress(names);
		g_string_append(out, list);
	} else {
		g_string_append(out, asker || g_hash_table_contains(aliases->of_word, word)
					     ? alias_of(aliases, "user", word)
					     : word);
	}
}

/* A name such as alice@lab is more than a word. Returns the length of one that the text begins
 * with. */
static size_t long_name_length(const struct aliases *aliases, const char *text, size_t word)
{
	GHashTableIter each;
	void *name = NULL;

	for (g_hash_table_iter_init(&each, aliases->of_word);
	     g_hash_table_iter_next(&each, &name, NULL);)
		if (strlen(name) > MAX(word, word_length(name)) && g_str_has_prefix(text, name))
			word = strlen(name);
	return word;
}

static void replace_in_text(json_t *text, struct aliases *aliases)
{
	g_autoptr(GString) out = g_string_new(NULL);
	const char *whole = g_hash_table_lookup(aliases->of_word, json_string_value(text));

	for (const char *at = json_string_value(text); *at && !whole;) {
		const size_t length = long_name_length(aliases, at, word_length(at));
		g_autofree char *word = g_strndup(at, MAX(length, 1));
		/* A path, in the reason for a failure, can hold any name. */
		if (*at == '/' && (!out->len || out->str[out->len - 1] == ' ')) {
			g_string_append(out, "PATH");
			at += strcspn(at, " :");
			continue;
		}
		append_word(out, aliases, word);
		at += strlen(word);
	}
	json_string_set(text, whole ? whole : out->str);
}

void report_anonymize(json_t *report)
{
	g_autoptr(GHashTable) of_word =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	g_autoptr(GPtrArray) pending = g_ptr_array_new();
	g_autoptr(json_t) by_class = json_object();
	struct aliases aliases = {of_word, by_class};
	const char *key = NULL;
	json_t *value = NULL;

	json_object_foreach (json_object_get(report, "names"), key, value)
		FOR_EACH_JSON (item, value)
			alias_of(&aliases, key, json_string_value(item));
	json_object_del(report, "names");

	g_ptr_array_add(pending, report);
	for (guint next = 0; next < pending->len; next++) {
		json_t *item = pending->pdata[next];
		if (json_get_text(item, "class")) {
			json_set_text(item, "name",
				      alias_in_class(&aliases, json_get_text(item, "class"),
						     json_get_text(item, "name")));
			continue;
		}
		if (json_object_get(item, "private"))
			json_set_text(item, "private", "(left out)");
		if (json_is_string(item))
			replace_in_text(item, &aliases);
		for (size_t i = 0; i < json_array_size(item); i++)
			g_ptr_array_add(pending, json_array_get(item, i));
		json_object_foreach (item, key, value)
			g_ptr_array_add(pending, value);
	}
	json_set_flag(report, "anonymized", true);
}
