#include "state/people/allowances.h"

#include <glib.h>

#include "state/base/moment.h"

struct allowances {
	GHashTable *whole_at_ms; /* user id -> when their allowance is whole again */
	int64_t swept_ms;
};

struct allowances *allowances_create(void)
{
	struct allowances *allowances = g_new0(struct allowances, 1);

	allowances->whole_at_ms = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return allowances;
}

void allowances_destroy(struct allowances *allowances)
{
	g_hash_table_unref(allowances->whole_at_ms);
	g_free(allowances);
}

static gboolean is_whole(void *user_id G_GNUC_UNUSED, void *whole_at_ms, void *now_ms)
{
	return *(const int64_t *)whole_at_ms <= *(const int64_t *)now_ms;
}

int64_t allowances_spend(struct allowances *allowances, uint32_t user_id, uint32_t per_minute,
			 int64_t now_ms)
{
	if (now_ms - allowances->swept_ms >= MINUTE_MS) {
		g_hash_table_foreach_remove(allowances->whole_at_ms, is_whole, &now_ms);
		allowances->swept_ms = now_ms;
	}
	const int64_t *known =
		g_hash_table_lookup(allowances->whole_at_ms, GUINT_TO_POINTER(user_id));
	const int64_t whole_at_ms = (known ? MAX(*known, now_ms) : now_ms) + MINUTE_MS / per_minute;

	if (whole_at_ms - now_ms > MINUTE_MS)
		return whole_at_ms - now_ms - MINUTE_MS;
	g_hash_table_insert(allowances->whole_at_ms, GUINT_TO_POINTER(user_id),
			    g_memdup(&whole_at_ms, sizeof whole_at_ms));
	return 0;
}
