#include "auditor/common/trust.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/text/text_file.h"
#include "protocol/text/tidy.h"
#include "protocol/text/url.h"
#include "state/base/error.h"

enum {
	SECRET_LIMIT = 8192
};

static bool is_trusted_owner(const struct config *config, uid_t owner)
{
	return owner == 0 || owner == geteuid() || user_has_id(config->slurm_user, owner) ||
	       user_has_id(config->service_user, owner);
}

/* In a sticky folder such as /tmp, nobody can replace another's entry. */
static bool trust_entry(const struct config *config, const char *path, bool is_above,
			GError **error)
{
	struct stat status;

	if (lstat(path, &status) != 0)
		return true;
	if (!is_trusted_owner(config, status.st_uid))
		return fail(error,
			    "%s is unsafe: it belongs to uid %u, who is not root, SlurmUser or "
			    "ServiceUser; chown it",
			    path, status.st_uid);
	if (S_ISLNK(status.st_mode) || S_ISCHR(status.st_mode) ||
	    (is_above && (status.st_mode & S_ISVTX)))
		return true;
	if ((status.st_mode & S_IWOTH) || ((status.st_mode & S_IWGRP) && !is_above) ||
	    ((status.st_mode & S_IWGRP) && status.st_gid != 0))
		return fail(error,
			    "%s is unsafe: its mode %04o makes it writable by %s; chmod go-w it",
			    path, status.st_mode & 07777,
			    status.st_mode & S_IWOTH ? "everyone" : "its group");
	return true;
}

static bool trust_chain(const struct config *config, const char *path, GError **error)
{
	g_autofree char *part = g_canonicalize_filename(path, NULL);
	bool is_above = false;

	for (char *slash = NULL; (slash = strrchr(part, '/')); is_above = true) {
		if (!trust_entry(config, part, is_above, error))
			return false;
		*slash = '\0';
	}
	return trust_entry(config, "/", true, error);
}

/* Links are followed too, from the longest part of the path that exists. */
bool trust_path(const struct config *config, const char *path, GError **error)
{
	g_autofree char *part = g_canonicalize_filename(path, NULL);
	g_autofree char *whole = g_strdup(part);
	char *target = NULL;

	while (!(target = realpath(*part ? part : "/", NULL)) && *part)
		*strrchr(part, '/') = '\0';
	g_autofree char *real = g_strconcat(target ? target : "", whole + strlen(part), NULL);
	free(target);
	return trust_chain(config, whole, error) && trust_chain(config, real, error);
}

static bool trust_secret(const struct config *config, const char *path, GError **error)
{
	struct stat status;

	if (stat(path, &status) == 0 && (status.st_mode & S_IROTH))
		return fail(
			error,
			"%s is unsafe: it holds a secret, and everyone can read it; chmod o-r it",
			path);
	return trust_path(config, path, error);
}

char *trust_read_secret(const struct config *config, const char *path, GError **error)
{
	g_autofree char *secret = NULL;

	if (!trust_secret(config, path, error))
		return NULL;
	if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
		fail(error, "%s: not a regular file", path);
		return NULL;
	}
	g_autoptr(text_file) file = text_file_open(path, (struct text_progress){0}, error);
	for (char *line = NULL; file && (line = text_file_next(file));) {
		if (!*g_strstrip(text_tidy(line)))
			continue;
		if (secret || strlen(line) > SECRET_LIMIT || strchr(line, '\r')) {
			fail(error, "%s: it must have one line, of at most %d bytes", path,
			     SECRET_LIMIT);
			return NULL;
		}
		secret = g_strdup(line);
	}
	if (file && !secret)
		fail(error, "%s: it is empty", path);
	return g_steal_pointer(&secret);
}

char *trust_webhook_url(const struct config *config, GError **error)
{
	g_autofree char *url = config->webhook_url_file
				       ? trust_read_secret(config, config->webhook_url_file, error)
				       : g_strdup(config->webhook_url);

	if (url && !url_is_usable(url)) {
		fail(error, "%s: it does not hold an http:// or https:// URL",
		     config->webhook_url_file);
		return NULL;
	}
	return g_steal_pointer(&url);
}

static bool with_key(const char *key, bool passed, GError **error)
{
	if (!passed)
		g_prefix_error(error, "%s: ", key);
	return passed;
}

bool trust_config(const struct config *config, GError **error)
{
	g_autofree char *journal = config_journal_path(config);
	const struct {
		const char *key;
		const char *path;
		bool (*check)(const struct config *config, const char *path, GError **error);
	} named[] = {
		{"StateDir", config->state_dir, trust_path},
		{"StateDir", journal, trust_path},
		{"AlertProgram", config->alert_program, trust_path},
		{"RecordFile", config->record_file, trust_path},
		{"TLSCAFile", config->tls_ca_file, trust_path},
		{"WebhookURLFile", config->webhook_url_file, trust_secret},
		{"AlertmanagerAuthFile", config->alertmanager_auth_file, trust_secret},
	};

	for (guint i = 0; i < config->files->len; i++)
		if (!trust_path(config, config->files->pdata[i], error))
			return false;
	for (size_t i = 0; i < G_N_ELEMENTS(named); i++)
		if (named[i].path &&
		    !with_key(named[i].key, named[i].check(config, named[i].path, error), error))
			return false;
	return true;
}

static bool can_use(const char *key, const char *path, int how, GError **error)
{
	if (path && g_file_test(path, G_FILE_TEST_IS_DIR))
		return fail(error, "%s: %s: %s", key, path, g_strerror(EISDIR));
	return !path || access(path, how) == 0 ||
	       fail(error, "%s: %s: %s", key, path, g_strerror(errno));
}

bool trust_receivers(const struct config *config, GError **error)
{
	g_autofree char *url = NULL;
	g_autofree char *credential = NULL;

	if (config->webhook_url_file &&
	    !with_key("WebhookURLFile", (url = trust_webhook_url(config, error)) != NULL, error))
		return false;
	if (config->alertmanager_auth_file &&
	    !with_key("AlertmanagerAuthFile",
		      (credential = trust_read_secret(config, config->alertmanager_auth_file,
						      error)) != NULL,
		      error))
		return false;
	return can_use("AlertProgram", config->alert_program, X_OK, error) &&
	       can_use("TLSCAFile", config->tls_ca_file, R_OK, error);
}
