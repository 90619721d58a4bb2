#include "protocol/slurm/sleep_rules.h"

#include "protocol/text/hostlist.h"
#include "state/base/lists.h"
#include "state/base/loops.h"

void sleep_rules_clear(struct sleep_rules *rules)
{
	g_clear_pointer(&rules->spared_nodes, g_hash_table_unref);
	g_clear_pointer(&rules->spared_partitions, g_free);
}

void sleep_rules_take_config(struct sleep_rules *rules, const slurm_conf_t *config)
{
	/* "n[1-9]:2" spares two of those nodes, and nothing tells which. */
	g_autoptr(GRegex) count = g_regex_new(":[0-9]+", 0, 0, NULL);
	g_autofree char *hosts = g_regex_replace_literal(
		count, config->suspend_exc_nodes ? config->suspend_exc_nodes : "", -1, 0, "", 0,
		NULL);
	g_autoptr(GPtrArray) spared = hostlist_expand(hosts, NULL);

	sleep_rules_clear(rules);
	*rules = (struct sleep_rules){
		.apply = config->suspend_program && config->resume_program && spared &&
			 !release_has_suspend_exc_states(config),
		.seconds = config->suspend_time,
		.spared_nodes = g_hash_table_new(NULL, NULL),
		.spared_partitions = g_strdup(config->suspend_exc_parts),
	};
	FOR_EACH_POINTER (const char, name, spared)
		g_hash_table_add(rules->spared_nodes, (void *)g_intern_string(name));
}

uint32_t sleep_rules_time_of(const struct sleep_rules *rules, const char *interned_name,
			     const char *its_partitions, GHashTable *partitions)
{
	if (!rules->apply || !its_partitions ||
	    g_hash_table_contains(rules->spared_nodes, interned_name) ||
	    lists_share_a_word(its_partitions, rules->spared_partitions))
		return 0;

	g_auto(GStrv) names = g_strsplit(its_partitions, ",", -1);
	uint32_t longest = 0;

	/* The longest time that can be meant, so that no node is taken for overdue too soon. */
	for (char **name = names; *name; name++) {
		const partition_info_t *partition = g_hash_table_lookup(partitions, *name);
		const uint32_t own =
			partition ? release_partition_suspend_time(partition) : INFINITE;

		longest = MAX(longest, own == NO_VAL ? rules->seconds : own);
	}
	return longest < NO_VAL ? longest : 0;
}
