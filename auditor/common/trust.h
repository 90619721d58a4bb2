/* Whether files are safe for a daemon that may run as root to obey. All of it can block, on the
 * file system or the user directory. */
#pragma once

#include "auditor/common/config.h"

/* Besides root and this process's user. Either may be NULL. */
struct trusted_users {
	const char *slurm_user;
	const char *service_user;
};

/* Only trusted users can change the file, or any link or folder on the way to it. What does not
 * exist yet is judged by its folders. */
bool trust_path(struct trusted_users users, const char *path, GError **error);

/* The only line of a file that is trusted, and that others cannot read either, without the blanks
 * around it. For g_free(). */
char *trust_read_secret(struct trusted_users users, const char *path, GError **error);

/* A secret that must be a URL. */
char *trust_read_url(struct trusted_users users, const char *path, GError **error);

/* The modes of the configuration's own files and of all that it names. */
bool trust_config(const struct config *config, GError **error);

/* Whether what the receivers need is there now. A start goes ahead without it, since auditing must
 * not wait for a file system; the alerts then wait, and a finding says so. */
bool trust_receivers(const struct config *config, GError **error);
