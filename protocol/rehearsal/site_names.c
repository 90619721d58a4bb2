#include "protocol/rehearsal/site_names.h"

#include <string.h>

#include "protocol/text/hostlist.h"
#include "state/base/loops.h"

static void add_hosts(GHashTable *names, const char *list)
{
	g_autoptr(GPtrArray) hosts = list ? hostlist_expand(list, NULL) : NULL;

	FOR_EACH_POINTER (const char, host, hosts)
		if (!g_hostname_is_ip_address(host))
			g_hash_table_add(names, g_strdup(host));
}

struct node_line {
	const char *names;
	const char *hosts;
	const char *addresses;
	const char *state;
};

static void take_line(const struct node_line *line, struct node_line *defaults, GHashTable *names)
{
	g_autofree char *state = g_ascii_strup(line->state ? line->state : "", -1);

	if (!line->names)
		return;
	if (g_ascii_strcasecmp(line->names, "DEFAULT") == 0)
		defaults->state = line->state;
	else if (!strstr(state, "FUTURE") && !strstr(state, "CLOUD") && !strstr(state, "EXTERNAL"))
		add_hosts(names, line->addresses ? line->addresses
				 : line->hosts   ? line->hosts
						 : line->names);
}

void site_names_of_hosts(const struct conf_set *set, GHashTable *names)
{
	struct node_line defaults = {0};
	struct node_line line = {0};

	FOR_EACH_STRUCT (const struct conf_setting, setting, set->settings) {
		const struct conf_pair *pair = setting->pair;
		if (conf_pair_is(pair, "NodeName", "NodeName")) {
			take_line(&line, &defaults, names);
			line = (struct node_line){.names = pair->value, .state = defaults.state};
		} else if (conf_pair_is(pair, "NodeName", "NodeAddr")) {
			line.addresses = pair->value;
		} else if (conf_pair_is(pair, "NodeName", "NodeHostname")) {
			line.hosts = pair->value;
		} else if (conf_pair_is(pair, "NodeName", "State")) {
			line.state = pair->value;
		}
	}
	take_line(&line, &defaults, names);
	add_hosts(names, conf_set_value(set, "AccountingStorageHost"));
	add_hosts(names, conf_set_value(set, "AccountingStorageBackupHost"));
}

static bool names_people(const struct conf_pair *pair)
{
	static const char *const keys[] = {"SlurmUser",        "SlurmdUser",    "AllowGroups",
					   "DenyGroups",       "AllowUsers",    "DenyUsers",
					   "MetricsAuthUsers", "AllowUserBoot", "MCSParameters"};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (g_ascii_strcasecmp(pair->key, keys[i]) == 0)
			return true;
	return false;
}

void site_names_of_people(const struct conf_set *set, GHashTable *names)
{
	FOR_EACH_POINTER (const struct conf_file, file, set->files) {
		const GPtrArray *pairs = file->pairs;
		FOR_EACH_POINTER (const struct conf_pair, pair, pairs) {
			g_auto(GStrv) words =
				g_strsplit_set(names_people(pair) ? pair->value : "", ",:|", -1);
			for (size_t k = 0; words[k]; k++)
				if (*words[k])
					g_hash_table_add(names, g_strdup(words[k]));
		}
	}
}

void site_names_of_partitions(const struct conf_set *set, GHashTable *names)
{
	FOR_EACH_STRUCT (const struct conf_setting, setting, set->settings) {
		const struct conf_pair *pair = setting->pair;
		if (conf_pair_is(pair, "PartitionName", "PartitionName"))
			g_hash_table_add(names, g_strdup(pair->value));
	}
}

void site_names_of_command(const char *const *words, GHashTable *names)
{
	for (; words && *words; words++) {
		const char *equals = strchr(*words, '=');
		g_auto(GStrv) values = g_strsplit(equals ? equals + 1 : "", ",", -1);
		for (size_t i = 0; values[i]; i++)
			if (*values[i])
				g_hash_table_add(names, g_strdup(values[i] + (*values[i] == '-')));
	}
}
