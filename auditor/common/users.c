#include "auditor/common/users.h"

#include <glib.h>
#include <pwd.h>
#include <stdint.h>

static GMutex lock;
static GHashTable *known; /* name -> id */

static bool recall(const char *name, uid_t *uid)
{
	void *value = NULL;

	g_mutex_lock(&lock);
	const bool found = name && known && g_hash_table_lookup_extended(known, name, NULL, &value);
	g_mutex_unlock(&lock);
	*uid = GPOINTER_TO_UINT(value);
	return found;
}

static void remember(const char *name, uid_t uid)
{
	g_mutex_lock(&lock);
	if (!known)
		known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_hash_table_insert(known, g_strdup(name), GUINT_TO_POINTER(uid));
	g_mutex_unlock(&lock);
}

bool user_find(const char *name, uid_t *uid)
{
	struct passwd entry;
	struct passwd *found = NULL;
	char storage[4096];
	guint64 number = 0;

	if (recall(name, uid))
		return true;
	if (!name)
		return false;
	if (getpwnam_r(name, &entry, storage, sizeof storage, &found) == 0 && found)
		*uid = found->pw_uid;
	else if (g_ascii_string_to_unsigned(name, 10, 0, UINT32_MAX, &number, NULL))
		*uid = (uid_t)number;
	else
		return false;
	remember(name, *uid);
	return true;
}

bool user_has_id(const char *name, uid_t uid)
{
	uid_t found = 0;

	return user_find(name, &found) && found == uid;
}

bool user_is_known_to_have_id(const char *name, uid_t uid)
{
	uid_t found = 0;

	return recall(name, &found) && found == uid;
}
