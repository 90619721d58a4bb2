/* Whether files are safe for a daemon that may run as root to obey. */
#pragma once

#include "auditor/common/config.h"

/* Only root, SlurmUser, ServiceUser and this process's user can change the file, or a folder above
 * it. What does not exist yet is judged by its folders. */
bool trust_path(const struct config *config, const char *path, GError **error);

/* The only line of a file that is trusted, and that others cannot read either. For g_free(). */
char *trust_read_secret(const struct config *config, const char *path, GError **error);

/* From WebhookURL or WebhookURLFile, for g_free(). */
char *trust_webhook_url(const struct config *config, GError **error);

/* The modes of the configuration's own files and of all that it names. */
bool trust_config(const struct config *config, GError **error);

/* Whether what the receivers need is there now. A start goes ahead without it, since auditing must
 * not wait for a file system; the alerts then wait, and a finding says so. */
bool trust_receivers(const struct config *config, GError **error);
