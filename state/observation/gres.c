#include "state/observation/gres.h"

#include <string.h>

#define GRES_PREFIX "gres/"

void gres_list_append(struct gres_list *list, const struct gres_item *item)
{
	list->items = g_renew(struct gres_item, list->items, list->length + 1);
	list->items[list->length++] = *item;
}

struct gres_list gres_list_copy(const struct gres_list *list)
{
	struct gres_list copy = {0};

	for (uint32_t i = 0; i < list->length; i++)
		gres_list_append(&copy, &list->items[i]);
	return copy;
}

void gres_list_clear(struct gres_list *list)
{
	g_free(list->items);
	*list = (struct gres_list){0};
}

struct gres_total gres_list_total(const struct gres_list *list, const char *name)
{
	struct gres_total total = {.has_devices = true};

	for (uint32_t i = 0; i < list->length; i++) {
		const struct gres_item *item = &list->items[i];
		if (item->name != name)
			continue;
		total.listed = true;
		total.entries++;
		total.bare_devices += item->bare_devices;
		if (item->form == GRES_FORM_SHARES)
			total.device_count += index_set_count(&item->devices);
		total.count += item->count;
		total.spread = gres_spread_sum(total.spread, item->spread);
		total.form = MAX(total.form, item->form);
		total.has_types |= item->type != NULL;
		total.has_untyped_use |= !item->type && item->count;
		total.has_devices &= item->has_devices || !item->count;
		index_set_merge(&total.devices, &item->devices);
	}
	return total;
}

uint64_t gres_list_count_of_type(const struct gres_list *list, const char *name, const char *type)
{
	uint64_t count = 0;

	for (uint32_t i = 0; i < list->length; i++)
		if (list->items[i].name == name && list->items[i].type == type)
			count += list->items[i].count;
	return count;
}

bool gres_list_has_empty_item(const struct gres_list *list)
{
	for (uint32_t i = 0; i < list->length; i++)
		if (!list->items[i].count)
			return true;
	return false;
}

bool gres_list_is_idle(const struct gres_list *list)
{
	for (uint32_t i = 0; i < list->length; i++)
		if (list->items[i].count)
			return false;
	return true;
}

static bool each_name_agrees(const struct gres_list *a, const struct gres_list *b)
{
	for (uint32_t i = 0; i < a->length; i++) {
		const struct gres_total left = gres_list_total(a, a->items[i].name);
		const struct gres_total right = gres_list_total(b, a->items[i].name);
		if (left.count != right.count)
			return false;
		if (left.has_devices && right.has_devices &&
		    !index_set_equal(&left.devices, &right.devices))
			return false;
	}
	return true;
}

bool gres_list_agrees(const struct gres_list *a, const struct gres_list *b)
{
	return each_name_agrees(a, b) && each_name_agrees(b, a);
}

bool gres_is_shared(const char *name)
{
	return strcmp(name, "shard") == 0 || strcmp(name, "mps") == 0;
}

uint64_t gres_spread_sum(uint64_t a, uint64_t b)
{
	return (a + b) & INT64_MAX; /* so that JSON can hold it */
}

/* Weights the units by 1000003 to the power of the device's index, so that the same units on
 * another device give another sum. Spreads are stored, so the weights must not change. */
uint64_t gres_spread_add(uint64_t spread, uint32_t device, uint64_t units)
{
	for (uint32_t i = 0; i < device; i++)
		units *= 1000003;
	return gres_spread_sum(spread, units);
}

/* Interning takes a lock and a lookup, and these names are asked for several times for each node.
 */
static const char *intern_once(const char **known, const char *name)
{
	if (!g_atomic_pointer_get(known))
		g_atomic_pointer_set(known, g_intern_static_string(name));
	return g_atomic_pointer_get(known);
}

const char *resource_memory(void)
{
	static const char *known;

	return intern_once(&known, "mem");
}

const char *resource_cpu(void)
{
	static const char *known;

	return intern_once(&known, "cpu");
}

const char *resource_of_gres(const char *name)
{
	g_autofree char *resource = g_strconcat(GRES_PREFIX, name, NULL);

	return g_intern_string(resource);
}

const char *resource_gres_name(const char *resource)
{
	if (!g_str_has_prefix(resource, GRES_PREFIX))
		return NULL;
	return g_intern_string(resource + strlen(GRES_PREFIX));
}
