/* Each wall is checked by what the kernel says of this process, whatever bubblewrap was told. */
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/capability.h>
#include <net/if.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auditor/rehearsal/inside/inside.h"
#include "state/base/error.h"

#define ENTRY_CAPABILITIES                                                                         \
	(1U << CAP_NET_ADMIN | 1U << CAP_SETPCAP | 1U << CAP_SETUID | 1U << CAP_SETGID)

enum {
	MOUNT_POINT_FIELD = 4,
	MOUNT_OPTIONS_FIELD = 5,
};

static bool is_same(const char *path, const json_t *identity)
{
	struct stat status;

	return stat(path, &status) == 0 &&
	       (json_int_t)status.st_dev == json_integer_value(json_array_get(identity, 0)) &&
	       (json_int_t)status.st_ino == json_integer_value(json_array_get(identity, 1));
}

static bool shares_nothing(const json_t *plan, GError **error)
{
	const char *path = NULL;
	json_t *identity = NULL;

	json_object_foreach (json_object_get(plan, "forbidden"), path, identity) {
		if (g_str_has_prefix(path, "/proc/self/ns/") &&
		    (!json_is_array(identity) || access(path, F_OK) != 0))
			return fail(error, "%s cannot be compared with the host's", path);
		if (is_same(path, identity))
			return fail(error, "%s is the host's", path);
	}
	g_autofree char *self = g_file_read_link("/proc/self", NULL);
	return (getpid() == 1 && g_strcmp0(self, "1") == 0) ||
	       fail(error, "other processes can be seen");
}

/* All ones if it cannot be told. */
static uint64_t capabilities(const char *label)
{
	g_autofree char *status = NULL;
	const char *line = g_file_get_contents("/proc/self/status", &status, NULL, NULL)
				   ? strstr(status, label)
				   : NULL;

	return line ? g_ascii_strtoull(line + strlen(label), NULL, 16) : UINT64_MAX;
}

/* The last few are what a shell or bubblewrap itself adds. */
static bool has_clear_environment(GError **error)
{
	static const char *const allowed[] = {
		"SLURM_CONF", "LD_LIBRARY_PATH", "PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE", NULL};
	g_auto(GStrv) names = g_listenv();

	for (size_t i = 0; names[i]; i++)
		if (!g_strv_contains(allowed, names[i]))
			return fail(error, "the environment has %s", names[i]);
	return true;
}

bool walls_check_entry(const json_t *plan, GError **error)
{
	int parent_death = 0;

	prctl(PR_GET_PDEATHSIG, &parent_death);
	return shares_nothing(plan, error) && has_clear_environment(error) &&
	       (parent_death || fail(error, "it would outlive its caller")) &&
	       (!(capabilities("CapPrm:") & ~(uint64_t)ENTRY_CAPABILITIES) ||
		fail(error, "it was given capabilities that it did not ask for"));
}

static bool has_no_privilege(const json_t *plan, GError **error)
{
	static const char *const sets[] = {"CapInh:", "CapPrm:", "CapEff:", "CapBnd:"};
	struct rlimit core;

	for (size_t i = 0; i < G_N_ELEMENTS(sets); i++)
		if (capabilities(sets[i]))
			return fail(error, "it has capabilities");
	if (getuid() != json_get_u32(plan, "uid") || geteuid() != getuid())
		return fail(error, "it does not run as SlurmUser");
	if (prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) != 1)
		return fail(error, "it could gain privileges");
	return (getrlimit(RLIMIT_CORE, &core) == 0 && core.rlim_max == 0) ||
	       fail(error, "it could dump core");
}

static bool has_only_loopback(GError **error)
{
	struct ifaddrs *interfaces = NULL;
	bool sealed = getifaddrs(&interfaces) == 0 || fail(error, "its network cannot be listed");

	for (const struct ifaddrs *each = interfaces; each && sealed; each = each->ifa_next)
		if ((each->ifa_flags & IFF_UP) && !(each->ifa_flags & IFF_LOOPBACK))
			sealed = fail(error, "it has the interface %s", each->ifa_name);
	freeifaddrs(interfaces);
	return sealed;
}

static bool has_only_own_streams(const json_t *plan, GError **error)
{
	g_autoptr(GDir) listing = g_dir_open("/proc/self/fd", 0, error);

	for (const char *name = NULL; listing && (name = g_dir_read_name(listing));) {
		const int fd = (int)g_ascii_strtoll(name, NULL, 10);
		if (isatty(fd))
			return fail(error, "it has a terminal");
		if (fd > STDERR_FILENO && fd != json_get_number(plan, "listener") &&
		    !(fcntl(fd, F_GETFD) & FD_CLOEXEC))
			return fail(error, "it has inherited descriptor %d", fd);
	}
	return listing && (getsid(0) == 1 || fail(error, "it is in its caller's session"));
}

/* A folder that is shown brings along what is mounted in it, and /proc has parts covered. */
static bool is_planned(json_t *mounts, const char *point, bool writable)
{
	const json_t *exact = json_object_get(mounts, point);
	g_autofree char *above = g_strdup(point);

	if (exact || strcmp(point, "/") == 0)
		return !writable || json_is_true(exact);
	for (char *slash = NULL; !writable && (slash = strrchr(above, '/'));) {
		*slash = '\0';
		if (json_is_false(json_object_get(mounts, above)) || strcmp(above, "/proc") == 0)
			return true;
	}
	return false;
}

static bool has_only_planned_mounts(const json_t *plan, GError **error)
{
	g_autofree char *table = NULL;

	if (!g_file_get_contents("/proc/self/mountinfo", &table, NULL, error))
		return false;
	g_auto(GStrv) lines = g_strsplit(g_strchomp(table), "\n", -1);
	for (size_t i = 0; lines[i]; i++) {
		g_auto(GStrv) fields = g_strsplit(lines[i], " ", -1);
		if (g_strv_length(fields) <= MOUNT_OPTIONS_FIELD)
			return fail(error, "its mounts cannot be listed");
		g_autofree char *point = g_strcompress(fields[MOUNT_POINT_FIELD]);
		const bool writable = !g_str_has_prefix(fields[MOUNT_OPTIONS_FIELD], "ro");
		if (!is_planned(json_object_get(plan, "mounts"), point, writable))
			return fail(error, "%s is mounted%s", point,
				    writable ? " for writing" : "");
	}
	return true;
}

/* The right path is not enough: the real state could be mounted in the copy's place. */
static bool writes_only_own_folders(const json_t *plan, GError **error)
{
	const char *path = NULL;
	json_t *identity = NULL;

	json_object_foreach (json_object_get(plan, "own"), path, identity) {
		if (!is_same(path, identity))
			return fail(error, "%s is not the copy's own", path);
	}
	return true;
}

bool walls_check(const json_t *plan, GError **error)
{
	return has_no_privilege(plan, error) && shares_nothing(plan, error) &&
	       has_only_loopback(error) && has_only_own_streams(plan, error) &&
	       has_only_planned_mounts(plan, error) && writes_only_own_folders(plan, error);
}
