#include "protocol/slurm/user_names.h"

#include <glib.h>
#include <pwd.h>
#include <stdbool.h>

enum {
	PATIENCE_US = 250000, /* of one read */
	ASK_AGAIN_US = 600 * G_USEC_PER_SEC,
	ENTRY_BYTES = 65536,
};

struct user {
	uint32_t uid;
	const char *name;
	int64_t asked_us;
	gboolean waiting;
};

struct user_names {
	GThreadPool *directory;
	GMutex lock;
	GCond answered;
	GHashTable *users; /* uid -> struct user */
	guint waiting;
	int64_t patience_us;
};

static void look_up(void *data, void *context)
{
	struct user *user = data;
	struct user_names *names = context;
	g_autofree char *room = g_malloc(ENTRY_BYTES);
	struct passwd entry;
	struct passwd *found = NULL;

	getpwuid_r(user->uid, &entry, room, ENTRY_BYTES, &found);
	g_mutex_lock(&names->lock);
	user->name = found ? g_intern_string(found->pw_name) : NULL;
	user->waiting = FALSE;
	names->waiting--;
	g_cond_signal(&names->answered);
	g_mutex_unlock(&names->lock);
}

struct user_names *user_names_create(void)
{
	struct user_names *names = g_new0(struct user_names, 1);

	names->users = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_mutex_init(&names->lock);
	g_cond_init(&names->answered);
	names->directory = g_thread_pool_new(look_up, names, 1, FALSE, NULL);
	return names;
}

void user_names_destroy(struct user_names *names)
{
	g_mutex_lock(&names->lock);
	const bool in_use = names->waiting > 0;
	g_mutex_unlock(&names->lock);

	if (in_use)
		return;
	g_thread_pool_free(names->directory, FALSE, TRUE);
	g_hash_table_unref(names->users);
	g_cond_clear(&names->answered);
	g_mutex_clear(&names->lock);
	g_free(names);
}

void user_names_begin_read(struct user_names *names)
{
	names->patience_us = PATIENCE_US;
}

static void ask(struct user_names *names, struct user *user)
{
	user->asked_us = g_get_monotonic_time();
	user->waiting = TRUE;
	names->waiting++;
	g_thread_pool_push(names->directory, user, NULL);
	/* Behind an unanswered question there is no hope of a quick answer. */
	while (user->waiting && names->waiting == 1 &&
	       g_cond_wait_until(&names->answered, &names->lock,
				 user->asked_us + names->patience_us))
		continue;
	names->patience_us -= g_get_monotonic_time() - user->asked_us;
}

const char *user_names_find(struct user_names *names, uint32_t uid)
{
	g_autoptr(GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new(&names->lock);
	struct user *user = g_hash_table_lookup(names->users, GUINT_TO_POINTER(uid));

	if (!user) {
		user = g_new0(struct user, 1);
		user->uid = uid;
		g_hash_table_insert(names->users, GUINT_TO_POINTER(uid), user);
		ask(names, user);
	} else if (!user->name && !user->waiting &&
		   g_get_monotonic_time() - user->asked_us > ASK_AGAIN_US) {
		ask(names, user);
	}
	return user->name;
}
