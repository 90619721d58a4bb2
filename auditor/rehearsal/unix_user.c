#include "auditor/rehearsal/unix_user.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	GROUP_LIMIT = 1024
};

bool unix_user_find(const char *name, struct unix_user *account, struct obstacle *obstacle)
{
	const struct passwd *entry = getpwnam(name ? name : "root");
	guint64 number = 0;

	if (!entry && name && g_ascii_string_to_unsigned(name, 10, 0, G_MAXUINT32, &number, NULL))
		entry = getpwuid((uid_t)number);
	*account =
		entry ? (struct unix_user){g_strdup(entry->pw_name), entry->pw_uid, entry->pw_gid}
		      : (struct unix_user){g_strdup(g_get_user_name()), geteuid(), getegid()};
	return geteuid() == 0 || geteuid() == account->uid ||
	       obstruct(obstacle, REMEDY_USER, "%s is neither root nor SlurmUser, who is %s",
			g_get_user_name(), account->name);
}

int account_access(const struct unix_user *account, const char *path, int how)
{
	gid_t groups[GROUP_LIMIT];
	int count = GROUP_LIMIT;
	int status = 0;

	if (geteuid() == account->uid)
		return access(path, how) == 0 ? 0 : errno;
	getgrouplist(account->name, account->gid, groups, &count);
	const pid_t child = fork();
	if (child == 0)
		_exit(setgroups((size_t)MIN(count, GROUP_LIMIT), groups) == 0 &&
				      setgid(account->gid) == 0 && setuid(account->uid) == 0 &&
				      access(path, how) == 0
			      ? 0
			      : errno);
	if (child < 0 || waitpid(child, &status, 0) != child)
		return errno;
	return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
}

GArray *unix_user_assume(const struct unix_user *account)
{
	gid_t own[GROUP_LIMIT];
	const int count = getgroups(GROUP_LIMIT, own);

	if (geteuid() == account->uid || count < 0 || initgroups(account->name, account->gid) != 0)
		return NULL;
	setfsgid(account->gid);
	setfsuid(account->uid);
	return g_array_append_vals(g_array_new(FALSE, FALSE, sizeof(gid_t)), own, (guint)count);
}

void unix_user_resign(GArray *groups)
{
	if (!groups)
		return;
	setfsuid(geteuid());
	setfsgid(getegid());
	setgroups(groups->len, (const gid_t *)groups->data);
	g_array_unref(groups);
}
