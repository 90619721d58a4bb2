/* A lookup can hang, and cannot be cancelled. So the names are looked up in threads, which keep the
 * batch if the caller gives up at its deadline. */
#include "auditor/rehearsal/lookups.h"

#include <errno.h>
#include <grp.h>
#include <netdb.h>
#include <pwd.h>
#include <string.h>

#include "auditor/common/clock.h"
#include "auditor/common/deadline.h"
#include "auditor/rehearsal/layout.h"
#include "state/base/loops.h"

#define TOO_LATE "no answer came in time"

enum {
	THREADS = 8,
	ENTRY_LIMIT = 16 << 20,
	/* The C library reads the whole file for each lookup, and a line costs more than a name. */
	HOSTS_LINE_LENGTH = 400,
};

struct batch {
	void (*look_up)(struct batch *batch, const char *name);
	GPtrArray *names;
	int64_t deadline_ms;
	GMutex mutex; /* for all below */
	char *failure;
	GHashTable *found;  /* hosts' names, or lines of passwd */
	GHashTable *groups; /* lines of group, by id */
	GHashTable *members;
};

static GHashTable *new_set(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static struct batch *batch_create(void)
{
	struct batch *batch = g_new0(struct batch, 1);

	g_mutex_init(&batch->mutex);
	batch->names = g_ptr_array_new_with_free_func(g_free);
	batch->found = new_set();
	batch->members = new_set();
	batch->groups = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return batch;
}

static void batch_free(void *data)
{
	struct batch *batch = data;
	g_ptr_array_unref(batch->names);
	g_hash_table_unref(batch->found);
	g_hash_table_unref(batch->groups);
	g_hash_table_unref(batch->members);
	g_mutex_clear(&batch->mutex);
	g_free(batch->failure);
	g_free(batch);
}

typedef struct batch lookup_batch;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lookup_batch, batch_free)

/* Takes over the text. */
static void keep(struct batch *batch, GHashTable *set, char *text)
{
	g_mutex_lock(&batch->mutex);
	g_hash_table_add(set, text);
	g_mutex_unlock(&batch->mutex);
}

static void note_failure(struct batch *batch, const char *name, const char *why)
{
	g_mutex_lock(&batch->mutex);
	if (!batch->failure)
		batch->failure = g_strdup_printf("%s: %s", name, why);
	g_mutex_unlock(&batch->mutex);
}

static void look_up_unless_hopeless(void *name, void *data)
{
	struct batch *batch = data;

	if (clock_now().steady_ms > batch->deadline_ms)
		note_failure(batch, "names", TOO_LATE);
	g_mutex_lock(&batch->mutex);
	const bool failed = batch->failure != NULL;
	g_mutex_unlock(&batch->mutex);
	if (!failed)
		batch->look_up(batch, name);
}

static void look_up_all(void *data)
{
	struct batch *batch = data;
	GThreadPool *pool = g_thread_pool_new(look_up_unless_hopeless, batch, THREADS, TRUE, NULL);

	FOR_EACH_POINTER (char, name, batch->names)
		g_thread_pool_push(pool, name, NULL);
	g_thread_pool_free(pool, FALSE, TRUE);
}

/* Sets `*batch` to NULL if a lookup hangs. */
static bool run(struct batch **batch, void (*look_up)(struct batch *, const char *),
		GHashTable *names, int64_t deadline_ms, struct obstacle *obstacle)
{
	GHashTableIter each;
	void *name = NULL;

	(*batch)->look_up = look_up;
	(*batch)->deadline_ms = deadline_ms;
	g_ptr_array_set_size((*batch)->names, 0);
	for (g_hash_table_iter_init(&each, names); g_hash_table_iter_next(&each, &name, NULL);)
		g_ptr_array_add((*batch)->names, g_strdup(name));
	if (!run_within(deadline_ms - clock_now().steady_ms, look_up_all, *batch, batch_free))
		*batch = NULL;
	if (*batch && !(*batch)->failure)
		return true;
	obstruct(obstacle, "Try again when DNS and the user directory answer.", "cannot look up %s",
		 *batch ? (*batch)->failure : "names: " TOO_LATE);
	return false;
}

static void look_up_host(struct batch *batch, const char *name)
{
	struct addrinfo *addresses = NULL;
	const int result =
		getaddrinfo(name, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &addresses);

	if (result == 0) {
		freeaddrinfo(addresses);
		keep(batch, batch->found, g_strdup(name));
	} else if (result != EAI_NONAME && result != EAI_NODATA) {
		note_failure(batch, name, gai_strerror(result));
	}
}

static void append_hosts(GString *text, const char *address, GHashTable *names)
{
	size_t line_start = 0;
	GHashTableIter each;
	void *name = NULL;

	for (g_hash_table_iter_init(&each, names); g_hash_table_iter_next(&each, &name, NULL);) {
		if (!line_start || text->len - line_start > HOSTS_LINE_LENGTH) {
			line_start = text->len;
			g_string_append_printf(text, "\n%s", address);
		}
		g_string_append_printf(text, " %s", (const char *)name);
	}
}

bool lookups_write_hosts(const struct workspace *workspace, GHashTable *names, const char *own_name,
			 int64_t deadline_ms, struct obstacle *obstacle)
{
	g_autoptr(lookup_batch) batch = batch_create();
	g_autoptr(GString) text = g_string_new(NULL);

	if (!run(&batch, look_up_host, names, deadline_ms, obstacle))
		return false;
	g_string_printf(text, "127.0.0.1 %s localhost\n::1 %s localhost", own_name, own_name);
	append_hosts(text, NOBODY_ADDRESS, batch->found);
	append_hosts(text, "::1", batch->found);
	return workspace_add_text(workspace, "/etc/hosts", g_string_append_c(text, '\n')->str,
				  obstacle);
}

/* Under the name that was asked for as well, since a directory may ignore case or a domain. */
static void keep_user(struct batch *batch, const char *name, const struct passwd *user)
{
	keep(batch, batch->found,
	     g_strdup_printf("%s:x:%u:%u::/:/bin/false\n", name, user->pw_uid, user->pw_gid));
}

static void keep_group(struct batch *batch, const char *name, const struct group *group)
{
	g_autofree char *members = g_strjoinv(",", group->gr_mem);

	for (size_t i = 0; group->gr_mem[i]; i++)
		keep(batch, batch->members, g_strdup(group->gr_mem[i]));
	g_mutex_lock(&batch->mutex);
	const char *before = g_hash_table_lookup(batch->groups, GUINT_TO_POINTER(group->gr_gid));
	g_hash_table_insert(batch->groups, GUINT_TO_POINTER(group->gr_gid),
			    g_strdup_printf("%s%s:x:%u:%s\n", before ? before : "", name,
					    group->gr_gid, members));
	g_mutex_unlock(&batch->mutex);
}

static bool is_id(const char *name, uint32_t *id)
{
	guint64 number = 0;
	const bool numeric = g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT32, &number, NULL);

	*id = (uint32_t)number;
	return numeric;
}

/* Each returns an errno. */
static int try_user(struct batch *batch, const char *name, char *buffer, size_t size)
{
	struct passwd entry;
	struct passwd *user = NULL;
	uint32_t id = 0;
	int result = getpwnam_r(name, &entry, buffer, size, &user);

	if (user)
		keep_user(batch, name, user);
	else if (result != ERANGE && is_id(name, &id))
		result = getpwuid_r(id, &entry, buffer, size, &user);
	if (user)
		keep_user(batch, user->pw_name, user);
	return result;
}

static int try_group(struct batch *batch, const char *name, char *buffer, size_t size)
{
	struct group entry;
	struct group *group = NULL;
	uint32_t id = 0;
	int result = getgrnam_r(name, &entry, buffer, size, &group);
	const bool by_name = group != NULL;

	if (!by_name && result != ERANGE && is_id(name, &id))
		result = getgrgid_r(id, &entry, buffer, size, &group);
	if (group)
		keep_group(batch, by_name ? name : group->gr_name, group);
	return result;
}

static void try_with_room(struct batch *batch, const char *name,
			  int (*try)(struct batch *, const char *, char *, size_t))
{
	int result = ERANGE;

	for (size_t size = 16384; result == ERANGE && size <= ENTRY_LIMIT; size *= 4) {
		g_autofree char *buffer = g_malloc(size);
		result = try(batch, name, buffer, size);
	}
	/* getpwnam(3) lists these as ways of saying that there is no such name. */
	if (result && result != ENOENT && result != ESRCH && result != EBADF && result != EPERM)
		note_failure(batch, name, g_strerror(result));
}

static void look_up_user(struct batch *batch, const char *name)
{
	try_with_room(batch, name, try_user);
}

static void look_up_user_and_group(struct batch *batch, const char *name)
{
	try_with_room(batch, name, try_user);
	try_with_room(batch, name, try_group);
}

/* Like Slurm, this counts those as members whose first group it is. */
static void list_users(struct batch *batch, const char *name G_GNUC_UNUSED)
{
	setpwent();
	for (const struct passwd *user = NULL; (user = getpwent());)
		if (g_hash_table_contains(batch->groups, GUINT_TO_POINTER(user->pw_gid)))
			keep_user(batch, user->pw_name, user);
	endpwent();
}

static void append_value(void *key G_GNUC_UNUSED, void *line, void *text)
{
	g_string_append(text, line);
}

static bool write_lines(const struct workspace *workspace, const char *inside, GHashTable *lines,
			struct obstacle *obstacle)
{
	g_autoptr(GString) text = g_string_new(NULL);

	g_hash_table_foreach(lines, append_value, text);
	return workspace_add_text(workspace, inside, text->str, obstacle);
}

bool lookups_write_people(const struct workspace *workspace, GHashTable *names, int64_t deadline_ms,
			  struct obstacle *obstacle)
{
	g_autoptr(lookup_batch) batch = batch_create();
	g_autoptr(GHashTable) once = new_set();

	g_hash_table_add(once, g_strdup("all users"));
	return run(&batch, look_up_user_and_group, names, deadline_ms, obstacle) &&
	       run(&batch, look_up_user, batch->members, deadline_ms, obstacle) &&
	       run(&batch, list_users, once, deadline_ms, obstacle) &&
	       write_lines(workspace, "/etc/passwd", batch->found, obstacle) &&
	       write_lines(workspace, "/etc/group", batch->groups, obstacle) &&
	       workspace_add_text(workspace, "/etc/nsswitch.conf",
				  "passwd: files\ngroup: files\nhosts: files\n", obstacle);
}
