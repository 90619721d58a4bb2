#include "state/rehearsal/changes.h"

#include <inttypes.h>
#include <string.h>

#include "state/base/lists.h"
#include "state/repair/drains.h"

/* Not settings, or ones that slurmctld fills in for itself. */
static const char *const computed_keys[] = {"BOOT_TIME",
					    "HASH_VAL",
					    "NEXT_JOB_ID",
					    "SLURM_CONF",
					    "SLURM_VERSION",
					    "MULTIPLE_SLURMD",
					    "AccountingStorageTRES",
					    "HealthCheckTimeout",
					    "MaxDBDMsgs",
					    "MaxNodeCount",
					    "PrioritySiteFactorPlugin",
					    NULL};
/* Of a partition, which follow from its nodes. */
static const char *const derived_keys[] = {"TotalCPUs", "TotalNodes", "TRES", NULL};

/* "" for a key that is not set, which Slurm prints as "(null)". */
static const char *value_of(const struct settings *settings, const char *key)
{
	const char *value = settings_get(settings, key);

	return value && strcmp(value, "(null)") != 0 ? value : "";
}

/* `pair` is the settings before and after. The values of a key such as AccountingStoragePass are
 * hidden, since the forecast is shown. */
static void add_if_changed(struct forecast *forecast, enum change_scope scope, const char *name,
			   const char *key, const struct settings *const pair[2])
{
	const char *before = value_of(pair[0], key);
	const char *after = value_of(pair[1], key);

	if (strcmp(before, after) == 0)
		return;
	if (strstr(key, "Pass"))
		forecast_add_change(forecast, scope, name, key, "(secret)", "(another secret)");
	else
		forecast_add_change(forecast, scope, name, key, before, after);
}

/* Goes through the keys of both sides, to find those that only one has. A change that is found
 * twice is merged by forecast_add_change(). */
static void compare_keys(struct forecast *forecast, enum change_scope scope, const char *name,
			 const struct settings *const pair[2], const char *const *left_out)
{
	for (size_t side = 0; side < 2; side++)
		FOR_EACH_VALUE (const struct setting, setting, pair[side]->values)
			if (!g_strv_contains(left_out, setting->key))
				add_if_changed(forecast, scope, name, setting->key, pair);
}

void changes_of_settings(const struct settings *before, const struct settings *after,
			 struct forecast *forecast)
{
	compare_keys(forecast, CHANGE_OF_SETTING, NULL, (const struct settings *[]){before, after},
		     computed_keys);
}

/* Whether every word of the comma-separated `list` is also in `whole`. */
static bool is_part_of(const char *list, const char *whole)
{
	g_auto(GStrv) words = g_strsplit(list, ",", -1);

	for (size_t i = 0; words[i]; i++)
		if (!list_has(whole, words[i]))
			return false;
	return true;
}

/* Slurm prints "(null)" for a key that is not set. Pasted into slurm.conf, it is a value like any
 * other, and can be fatal. */
static void add_pasted_nulls(const struct settings *loaded, const struct settings *written,
			     struct forecast *forecast)
{
	FOR_EACH_VALUE (const struct setting, setting, written->values) {
		const char *old = loaded ? settings_get(loaded, setting->key) : NULL;
		if (strcmp(setting->value, "(null)") == 0 && g_strcmp0(old, "(null)") != 0)
			forecast_add_change(forecast, CHANGE_OF_SETTING, NULL, setting->key,
					    old ? old : "", setting->value);
	}
}

void changes_of_written_settings(const struct settings *running, const struct settings *loaded,
				 const struct settings *written, struct forecast *forecast)
{
	add_pasted_nulls(loaded, written, forecast);
	/* Without the loaded text, compare with the running value. slurmctld adds to such a value,
	 * as it adds the default TRES, so only a word that it lacks shows an edit. */
	for (const char *const *key = computed_keys; *key; key++)
		if (loaded)
			add_if_changed(forecast, CHANGE_OF_SETTING, NULL, *key,
				       (const struct settings *[]){loaded, written});
		else if (settings_get(running, *key) &&
			 !is_part_of(value_of(written, *key), value_of(running, *key)))
			add_if_changed(forecast, CHANGE_OF_SETTING, NULL, *key,
				       (const struct settings *[]){running, written});
	/* The keys that the controller does not print. */
	for (size_t side = 0; loaded && side < 2; side++)
		FOR_EACH_VALUE (const struct setting, setting, (side ? written : loaded)->values)
			if (!settings_get(running, setting->key) &&
			    !changes_have(forecast, CHANGE_OF_SETTING, setting->key))
				add_if_changed(forecast, CHANGE_OF_SETTING, NULL, setting->key,
					       (const struct settings *[]){loaded, written});
}

/* The first two members of struct node_setup, partition_setup and reservation_setup, so that one
 * function can compare all three. */
struct described {
	const char *name;
	const char *description;
};

/* Whether to leave the node's State out of the changes: our own drain is not the edit's doing, and
 * an invalid node is reported as a hazard. */
static bool is_state_told_elsewhere(const struct cluster_view *cluster, const char *name)
{
	const struct node_audit *node = audit_find_node(cluster->audit, name);

	return node && (node_has_our_drain(&node->reading) || node->reading.invalid);
}

static void compare_descriptions(const struct rehearsed *rehearsed, enum change_scope scope,
				 const struct described *const pair[2], struct forecast *forecast)
{
	const char *name = pair[0]->name;
	g_autoptr(owned_settings) before = settings_of_description(pair[0]->description);
	g_autoptr(owned_settings) after = settings_of_description(pair[1]->description);
	const bool skips_state =
		scope == CHANGE_OF_NODE && (is_state_told_elsewhere(&rehearsed->before, name) ||
					    is_state_told_elsewhere(&rehearsed->after, name));

	compare_keys(forecast, scope, name, (const struct settings *[]){before, after},
		     skips_state ? (const char *const[]){"State", NULL} : derived_keys);
}

/* Compares the partitions, nodes or reservations before (`tables[0]`) and after. One that comes or
 * goes is reported under `own_key`, such as "NodeName". Descriptions are interned, so equal ones
 * have one address. */
static void compare_tables(const struct rehearsed *rehearsed, enum change_scope scope,
			   const char *own_key, GHashTable *const tables[2],
			   struct forecast *forecast)
{
	FOR_EACH_VALUE (const struct described, old, tables[0]) {
		const struct described *new = g_hash_table_lookup(tables[1], old->name);
		if (!new)
			forecast_add_change(forecast, scope, old->name, own_key, "", NULL);
		else if (new->description != old->description)
			compare_descriptions(rehearsed, scope,
					     (const struct described *[]){old, new}, forecast);
	}
	FOR_EACH_VALUE (const struct described, new, tables[1])
		if (!g_hash_table_contains(tables[0], new->name))
			forecast_add_change(forecast, scope, new->name, own_key, NULL, "");
}

/* When slurmd registers, it adds the types that slurm.conf leaves out. So only the types that
 * slurm.conf names are compared. */
bool gres_is_edited(const struct gres_list *running, const struct gres_list *configured)
{
	for (uint32_t i = 0; i < running->length; i++) {
		const char *name = running->items[i].name;
		if (gres_list_total(running, name).count != gres_list_total(configured, name).count)
			return true;
	}
	for (uint32_t i = 0; i < configured->length; i++) {
		const struct gres_item *item = &configured->items[i];
		if (item->type ? gres_list_count_of_type(running, item->name, item->type) !=
					 gres_list_count_of_type(configured, item->name, item->type)
			       : item->count > 0 && !gres_list_total(running, item->name).listed)
			return true;
	}
	return false;
}

static gboolean is_as_running(void *name, void *configured, void *live)
{
	const struct node_audit *node = audit_find_node(live, name);

	return node && !gres_is_edited(&node->reading.gres, configured);
}

void gres_keep_edited(GHashTable *configured, const struct audit *live)
{
	g_hash_table_foreach_remove(configured, is_as_running, (void *)live);
}

static char *word_gres(const struct gres_list *list)
{
	GString *text = g_string_new(NULL);

	for (uint32_t i = 0; i < list->length; i++) {
		const struct gres_item *item = &list->items[i];
		g_string_append_printf(text, "%s%s%s%s:%" PRIu64, i ? "," : "", item->name,
				       item->type ? ":" : "", item->type ? item->type : "",
				       item->count);
	}
	return g_string_free(text, FALSE);
}

static void compare_gres(const struct rehearsed *rehearsed, const char *name,
			 struct forecast *forecast)
{
	const struct node_audit *node = audit_find_node(rehearsed->before.audit, name);
	const struct gres_list *after = rehearsed_node_gres(rehearsed, name);

	if (!node || !node->subject.listed || !after || !gres_is_edited(&node->reading.gres, after))
		return;
	g_autofree char *old = word_gres(&node->reading.gres);
	g_autofree char *new = word_gres(after);

	forecast_add_change(forecast, CHANGE_OF_NODE, name, "Gres", old, new);
}

void changes_of_layout(const struct rehearsed *rehearsed, struct forecast *forecast)
{
	const struct inventory *before = rehearsed->before.inventory;
	const struct inventory *after = rehearsed->after.inventory;

	compare_tables(rehearsed, CHANGE_OF_PARTITION, "PartitionName",
		       (GHashTable *[]){before->partitions, after->partitions}, forecast);
	compare_tables(rehearsed, CHANGE_OF_NODE, "NodeName",
		       (GHashTable *[]){before->nodes, after->nodes}, forecast);
	compare_tables(rehearsed, CHANGE_OF_RESERVATION, "ReservationName",
		       (GHashTable *[]){before->reservations, after->reservations}, forecast);
	FOR_EACH_VALUE (const struct node_setup, node, after->nodes)
		compare_gres(rehearsed, node->name, forecast);
}

bool changes_have(const struct forecast *forecast, enum change_scope scope, const char *key)
{
	FOR_EACH_POINTER (const struct change, change, forecast->changes)
		if (change->scope == scope &&
		    g_ascii_strncasecmp(change->key, key, strlen(key)) == 0)
			return true;
	return false;
}
