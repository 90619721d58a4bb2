#include "state/base/shared_text.h"

#include <glib.h>

G_LOCK_DEFINE_STATIC(texts);
static GHashTable *texts; /* text -> the number of its users */

const char *shared_text(const char *text)
{
	void *kept = NULL;
	void *users = NULL;

	if (!text || !*text)
		return NULL;
	G_LOCK(texts);
	if (!texts)
		texts = g_hash_table_new(g_str_hash, g_str_equal);
	if (!g_hash_table_lookup_extended(texts, text, &kept, &users))
		kept = g_strdup(text);
	g_hash_table_insert(texts, kept, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(users) + 1));
	G_UNLOCK(texts);
	return kept;
}

void shared_text_release(const char *text)
{
	void *kept = NULL;
	void *users = NULL;

	if (!text)
		return;
	G_LOCK(texts);
	if (texts)
		g_hash_table_lookup_extended(texts, text, &kept, &users);
	g_assert(kept == text);
	if (GPOINTER_TO_SIZE(users) > 1) {
		g_hash_table_insert(texts, kept, GSIZE_TO_POINTER(GPOINTER_TO_SIZE(users) - 1));
	} else {
		g_hash_table_remove(texts, kept);
		g_free(kept);
	}
	G_UNLOCK(texts);
}
