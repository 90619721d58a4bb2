#include "auditor/common/trust.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auditor/common/users.h"
#include "protocol/text/path.h"
#include "protocol/text/text_file.h"
#include "protocol/text/url.h"
#include "state/base/error.h"

enum {
	SECRET_LIMIT = 8192,
	LINK_LIMIT = 40,
};

static struct trusted_users trusted_users_of(const struct config *config)
{
	return (struct trusted_users){config->slurm_user, config->service_user};
}

static bool is_trusted_owner(struct trusted_users users, uid_t owner)
{
	return owner == 0 || owner == geteuid() ||
	       user_is_known_to_have_id(users.service_user, owner) ||
	       user_has_id(users.slurm_user, owner) || user_has_id(users.service_user, owner);
}

/* In a sticky folder such as /tmp, nobody can replace another's entry. */
static bool trust_entry(struct trusted_users users, const char *path, bool is_above, GError **error)
{
	struct stat status;

	if (lstat(path, &status) != 0)
		return true;
	if (!is_trusted_owner(users, status.st_uid))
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

/* Walks the path as the kernel does, so that every link and folder on the way is judged. */
bool trust_path(struct trusted_users users, const char *path, GError **error)
{
	g_autofree char *reached = g_strdup("/"); /* has no link in it */
	g_autoptr(GString) ahead = g_string_new(path);

	if (!g_path_is_absolute(path)) {
		g_autofree char *here = g_get_current_dir();
		g_string_prepend(g_string_prepend_c(ahead, '/'), here);
	}
	if (!trust_entry(users, reached, true, error))
		return false;
	for (uint32_t links = 0; ahead->len;) {
		const size_t length = strcspn(ahead->str, "/");
		g_autofree char *name = g_strndup(ahead->str, length);
		g_autofree char *entry = path_absolute(name, reached);
		g_autofree char *target = g_file_read_link(entry, NULL);

		g_string_erase(ahead, 0, (gssize)MIN(length + 1, ahead->len));
		if (!trust_entry(users, entry, true, error))
			return false;
		if (!target) {
			g_free(reached);
			reached = g_steal_pointer(&entry);
			continue;
		}
		if (++links > LINK_LIMIT)
			return true; /* the kernel gives up too, and whoever opens it says so */
		g_string_prepend(g_string_prepend_c(ahead, '/'), target);
		if (g_path_is_absolute(target))
			reached[1] = '\0';
	}
	return trust_entry(users, reached, false, error);
}

static bool trust_secret(struct trusted_users users, const char *path, GError **error)
{
	struct stat status;

	if (stat(path, &status) == 0 && (status.st_mode & S_IROTH))
		return fail(
			error,
			"%s is unsafe: it holds a secret, and everyone can read it; chmod o-r it",
			path);
	return trust_path(users, path, error);
}

/* Takes off the blanks around a line, with the invisible ones that pasting brings along. */
static char *trim(char *line)
{
	static const char *const blanks[] = {"\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x8b",
					     "\xef\xbb\xbf"};

	for (size_t before = 0; strlen(g_strstrip(line)) != before;) {
		before = strlen(line);
		for (size_t i = 0; i < G_N_ELEMENTS(blanks); i++) {
			if (g_str_has_suffix(line, blanks[i]))
				line[strlen(line) - strlen(blanks[i])] = '\0';
			if (g_str_has_prefix(line, blanks[i]))
				memset(line, ' ', strlen(blanks[i]));
		}
	}
	return line;
}

char *trust_read_secret(struct trusted_users users, const char *path, GError **error)
{
	g_autofree char *secret = NULL;

	if (!trust_secret(users, path, error))
		return NULL;
	if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
		fail(error, "%s: not a regular file", path);
		return NULL;
	}
	g_autoptr(text_file) file = text_file_open(path, (struct text_progress){0}, error);
	for (char *line = NULL; file && (line = text_file_next(file));) {
		if (!*trim(line))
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

char *trust_read_url(struct trusted_users users, const char *path, GError **error)
{
	g_autofree char *url = trust_read_secret(users, path, error);

	if (url && !url_is_usable(url)) {
		fail(error, "%s: it does not hold an http:// or https:// URL", path);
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
	const struct trusted_users users = trusted_users_of(config);
	g_autofree char *journal = config_journal_path(config);
	const struct {
		const char *key;
		const char *path;
		bool (*check)(struct trusted_users users, const char *path, GError **error);
	} named[] = {
		{"StateDir", config->state_dir, trust_path},
		{"StateDir", journal, trust_path},
		{"AlertProgram", config->alert_program, trust_path},
		{"RecordFile", config->record_file, trust_path},
		{"TLSCAFile", config->tls_ca_file, trust_path},
		{"WebhookURLFile", config->webhook_url_file, trust_secret},
		{"AlertmanagerAuthFile", config->alertmanager_auth_file, trust_secret},
	};

	FOR_EACH_POINTER (const char, file, config->files)
		if (!trust_path(users, file, error))
			return false;
	for (size_t i = 0; i < G_N_ELEMENTS(named); i++)
		if (named[i].path &&
		    !with_key(named[i].key, named[i].check(users, named[i].path, error), error))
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
	const struct trusted_users users = trusted_users_of(config);
	g_autofree char *url = NULL;
	g_autofree char *credential = NULL;

	if (config->webhook_url_file &&
	    !with_key("WebhookURLFile",
		      (url = trust_read_url(users, config->webhook_url_file, error)) != NULL,
		      error))
		return false;
	if (config->alertmanager_auth_file &&
	    !with_key("AlertmanagerAuthFile",
		      (credential = trust_read_secret(users, config->alertmanager_auth_file,
						      error)) != NULL,
		      error))
		return false;
	return can_use("AlertProgram", config->alert_program, X_OK, error) &&
	       can_use("TLSCAFile", config->tls_ca_file, R_OK, error);
}
