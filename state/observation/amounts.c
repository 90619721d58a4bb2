#include "state/observation/amounts.h"

#include <string.h>

#include "state/base/loops.h"

G_LOCK_DEFINE_STATIC(lists);
static GHashTable *lists; /* a set of struct amounts */

/* In the manner of FNV, whose 64-bit prime is the factor. Names are interned, so their addresses
 * stand for them. */
static guint hash(const void *key)
{
	const struct amounts *amounts = key;
	uint64_t sum = 0;

	for (uint32_t i = 0; i < amounts->length; i++)
		sum = (sum ^ GPOINTER_TO_SIZE(amounts->items[i].resource) ^
		       amounts->items[i].most) *
		      UINT64_C(0x100000001b3);
	return (guint)(sum ^ sum >> 32);
}

static gboolean equal(const void *a, const void *b)
{
	const struct amounts *left = a;
	const struct amounts *right = b;

	for (uint32_t i = 0; i < MIN(left->length, right->length); i++)
		if (left->items[i].resource != right->items[i].resource ||
		    left->items[i].least != right->items[i].least ||
		    left->items[i].most != right->items[i].most)
			return FALSE;
	return left->length == right->length;
}

GArray *amounts_draft(void)
{
	return g_array_new(FALSE, FALSE, sizeof(struct amount));
}

void amounts_draft_add(GArray *draft, const char *interned_resource, uint64_t least, uint64_t most)
{
	const struct amount amount = {interned_resource, least, most};

	FOR_EACH_STRUCT (struct amount, known, draft) {
		if (known->resource != interned_resource)
			continue;
		known->least = sum_capped(known->least, least);
		known->most = sum_capped(known->most, most);
		return;
	}
	g_array_append_val(draft, amount);
}

const struct amounts *amounts_share(const GArray *draft)
{
	if (!draft->len)
		return NULL;
	const size_t size = draft->len * sizeof(struct amount);
	g_autofree struct amounts *made = g_malloc(sizeof(struct amounts) + size);

	made->users = 0;
	made->length = draft->len;
	memcpy(made->items, draft->data, size);
	G_LOCK(lists);
	if (!lists)
		lists = g_hash_table_new_full(hash, equal, g_free, NULL);
	struct amounts *kept = g_hash_table_lookup(lists, made);
	if (!kept) {
		kept = g_steal_pointer(&made);
		g_hash_table_add(lists, kept);
	}
	kept->users++;
	G_UNLOCK(lists);
	return kept;
}

const struct amounts *amounts_keep(const struct amounts *amounts)
{
	if (!amounts)
		return NULL;
	G_LOCK(lists);
	((struct amounts *)amounts)->users++;
	G_UNLOCK(lists);
	return amounts;
}

void amounts_release(const struct amounts *amounts)
{
	if (!amounts)
		return;
	G_LOCK(lists);
	if (!--((struct amounts *)amounts)->users)
		g_hash_table_remove(lists, amounts);
	G_UNLOCK(lists);
}

const struct amount *amounts_find(const struct amounts *amounts, const char *interned_resource)
{
	for (uint32_t i = 0; i < amounts_length(amounts); i++)
		if (amounts->items[i].resource == interned_resource)
			return &amounts->items[i];
	return NULL;
}
