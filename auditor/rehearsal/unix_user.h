/* SlurmUser, as whom the copy runs. */
#pragma once

#include <sys/types.h>

#include "auditor/rehearsal/obstacle.h"

struct unix_user {
	char *name;
	uid_t uid;
	gid_t gid;
};

/* `name` is SlurmUser's value, or NULL. One that nobody has gives the caller's own account, for
 * Slurm to refuse the name itself. Fails unless the caller is root or that user. */
bool unix_user_find(const char *name, struct unix_user *account, struct obstacle *obstacle);

/* 0 if access(2) would succeed for that user, else its errno. */
int account_access(const struct unix_user *account, const char *path, int how);

/* Between these two, root opens files as that user, whom NFS with root_squash lets in. The first
 * returns root's groups, for the second. */
GArray *unix_user_assume(const struct unix_user *account);
void unix_user_resign(GArray *groups);
