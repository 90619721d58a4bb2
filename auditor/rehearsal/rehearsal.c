#include "auditor/rehearsal/rehearsal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/rehearsal/blame.h"
#include "auditor/rehearsal/layout.h"
#include "auditor/rehearsal/lookups.h"
#include "auditor/rehearsal/obstacle.h"
#include "auditor/rehearsal/state_copy.h"
#include "auditor/rehearsal/workspace.h"
#include "protocol/rehearsal/saved_state.h"
#include "protocol/rehearsal/site_names.h"
#include "protocol/rehearsal/start_log.h"
#include "protocol/text/line_buffer.h"
#include "protocol/text/path.h"

enum {
	WATCH_MS = 10,
	PINGS = 5, /* after which scontrol is the likelier to be at fault, and the probe will tell
		    */
};

/* Follows what a sandbox writes to its standard error. */

struct copy_log;

enum {
	LINE_LIMIT = 4096
};

struct copy_log {
	int fd;
	struct line_buffer lines;
	GPtrArray *messages;
	char *conf_folder;
	char *state_dir;
};

/* `conf_folder` is where the site's Lua scripts really lie. */
static struct copy_log *copy_log_open(const struct workspace *workspace, const char *conf_folder,
				      const char *state_dir)
{
	struct copy_log *log = g_new0(struct copy_log, 1);

	log->fd = openat(workspace->lock, WORKSPACE_LOG, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	line_buffer_init(&log->lines, LINE_LIMIT);
	log->messages = g_ptr_array_new_with_free_func(g_free);
	log->conf_folder = g_strdup(conf_folder);
	log->state_dir = g_strdup(state_dir);
	return log;
}

static void copy_log_close(struct copy_log *log)
{
	if (!log)
		return;
	if (log->fd >= 0)
		close(log->fd);
	line_buffer_clear(&log->lines);
	g_ptr_array_unref(log->messages);
	g_free(log->conf_folder);
	g_free(log->state_dir);
	g_free(log);
}

/* Takes over the text. */
static char *replaced(char *text, const char *old, const char *new)
{
	g_autofree char *given = text;
	g_auto(GStrv) parts = g_strsplit(given, old, -1);

	return g_strjoinv(new, parts);
}

/* All whole lines so far, as start_log_message() gives them and with the site's paths. Borrowed. */
static const GPtrArray *copy_log_read(struct copy_log *log)
{
	bool cut = false;

	while (line_buffer_fill(&log->lines, log->fd) > 0)
		for (const char *line = NULL; (line = line_buffer_next(&log->lines, &cut));) {
			char *message = start_log_message(line);
			if (message && strstr(message, INSIDE))
				message = replaced(replaced(message, INSIDE_LUA, log->conf_folder),
						   INSIDE_STATE, log->state_dir);
			if (message)
				g_ptr_array_add(log->messages, message);
		}
	return log->messages;
}

/* How much memory the copy may have, so that the real controller never lacks any for its sake. */

enum {
	LEAST_MB = 64
};

/* A number in kB from a file like /proc/meminfo that begins so; 0 if it is not there. */
static uint64_t megabytes_in(const char *path, const char *beginning, const char *label)
{
	g_autofree char *text = NULL;

	if (!g_file_get_contents(path, &text, NULL, NULL) || !g_str_has_prefix(text, beginning))
		return 0;
	const char *line = strstr(text, label);
	return line ? g_ascii_strtoull(line + strlen(label), NULL, 10) >> 10 : 0;
}

static uint64_t controller_megabytes(const char *pid_file)
{
	g_autofree char *pid = NULL;

	if (!pid_file || !g_file_test(pid_file, G_FILE_TEST_IS_REGULAR) ||
	    !g_file_get_contents(pid_file, &pid, NULL, NULL))
		return 0;
	g_autofree char *path = g_strdup_printf("/proc/%" G_GUINT64_FORMAT "/status",
						g_ascii_strtoull(pid, NULL, 10));
	return megabytes_in(path, "Name:\tslurmctld", "VmRSS:");
}

/* `wanted_mb` is RehearsalMemoryMB. `pid_file` is the real controller's, or NULL; if that runs
 * here, the copy is expected to grow as large. */
static bool memory_choose_cap(uint64_t wanted_mb, const char *pid_file, uint64_t *cap_mb,
			      struct obstacle *obstacle)
{
	const uint64_t free_mb = megabytes_in("/proc/meminfo", "", "MemAvailable:");
	const uint64_t real_mb = controller_megabytes(pid_file);
	const uint64_t needed_mb = MAX(LEAST_MB, real_mb);

	*cap_mb = wanted_mb ? MIN(wanted_mb, free_mb - free_mb / 10) : free_mb / 2;
	return *cap_mb >= needed_mb ||
	       obstruct(obstacle, REMEDY_MEMORY,
			"the copy needs about %" PRIu64 " MB of memory, and may have %" PRIu64
			" of the %" PRIu64 " MB that are free",
			needed_mb, *cap_mb, free_mb);
}

struct rehearsal_parts {
	struct obstacle obstacle;
	struct conf_set *set;
	struct conf_set *installed; /* `set` itself, unless that is a candidate */
	char *state_dir;
	char *host_name;
	struct unix_user account;
	struct programs programs;
	struct workspace *workspace;
	GHashTable *hosts; /* all that have been looked up */
	GPtrArray *secrets;
	struct sandbox_plan plan;
	struct sandbox *sandbox;
	struct copy_log *log;
	struct config copy; /* borrows all that it has */
	const char *probe_command[4];
};

static GHashTable *new_set(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static const struct conf_file *slurm_conf_of(const struct conf_set *set)
{
	return set->files->pdata[0];
}

static bool load_configuration(struct rehearsal_parts *parts,
			       const struct rehearsal_request *request)
{
	const char *installed = request->config->slurm_conf;
	const char *given = request->slurm_conf ? request->slurm_conf : installed;

	if (!given)
		return obstruct(&parts->obstacle, "Set SLURM_CONF, or give --slurm-conf.",
				"no slurm.conf was found");
	g_autofree char *path = path_absolute(given, NULL);
	parts->set = conf_set_load(path, installed);
	parts->installed = installed && strcmp(path, installed) != 0
				   ? conf_set_load(installed, NULL)
				   : parts->set;
	if (!slurm_conf_of(parts->set)->text || !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return obstruct(&parts->obstacle, "Name a slurm.conf that you can read.",
				"cannot read %s: %s", path,
				slurm_conf_of(parts->set)->text
					? "not a regular file"
					: g_strerror(slurm_conf_of(parts->set)->failure));

	const char *state_dir = request->state_dir
					? request->state_dir
					: conf_set_value(parts->installed, "StateSaveLocation");
	parts->state_dir = g_strdup(state_dir ? state_dir : "/var/spool");
	parts->host_name = overrides_host_name(parts->set);
	if (!parts->host_name)
		parts->host_name = g_strdup("localhost");
	return true;
}

static bool is_on_controller(const struct config *config)
{
	const char *host = g_get_host_name();
	g_autofree char *short_name = g_strndup(host, strcspn(host, "."));
	bool found = config->controller_number || !config->controller_names->len;

	for (guint i = 0; i < config->controller_names->len; i++) {
		g_auto(GStrv) names = g_strsplit(config->controller_names->pdata[i], ",", -1);
		found |= g_strv_contains((const char *const *)names, host) ||
			 g_strv_contains((const char *const *)names, short_name) ||
			 g_strv_contains((const char *const *)names, "localhost");
	}
	return found;
}

static const char *real_pid_file(const struct rehearsal_parts *parts)
{
	const char *path = conf_set_value(parts->installed, "SlurmctldPidFile");

	return path ? path : "/var/run/slurmctld.pid";
}

static void list_secrets(const struct rehearsal_parts *parts, const struct config *config)
{
	static const char *const beside[] = {"slurm.key", "slurm.jwks", "slurmdbd.conf"};
	const char *const paths[] = {parts->state_dir,
				     real_pid_file(parts),
				     config->munge_socket,
				     config->socket,
				     "/etc/munge/munge.key",
				     "/run/munge/munge.socket.2",
				     "/run/slurmctld/sack.socket"};
	const char *jwt = conf_set_value(parts->installed, "AuthAltParameters");
	g_autoptr(GPtrArray) jwt_keys = start_log_paths(jwt ? jwt : "");

	for (size_t i = 0; i < G_N_ELEMENTS(paths); i++)
		if (paths[i])
			g_ptr_array_add(parts->secrets, g_strdup(paths[i]));
	for (size_t i = 0; i < G_N_ELEMENTS(beside); i++)
		g_ptr_array_add(parts->secrets,
				g_build_filename(parts->installed->folder, beside[i], NULL));
	FOR_EACH_POINTER (const char, jwt_key, jwt_keys)
		g_ptr_array_add(parts->secrets, g_strdup(jwt_key));
}

static bool reserve(struct rehearsal_parts *parts, const struct rehearsal_request *request)
{
	const struct config *config = request->config;

	parts->workspace =
		workspace_acquire(config->rehearsal_dir, &parts->account,
				  config->rehearsal_timeout_ms, request->waiting, &parts->obstacle);
	list_secrets(parts, config);
	parts->plan = (struct sandbox_plan){
		.workspace = parts->workspace,
		.programs = &parts->programs,
		.host_name = parts->host_name,
		.slurm_conf = slurm_conf_of(parts->set)->path,
		.mirrored = new_set(),
		.secrets = parts->secrets,
		.deadline_ms = clock_now().steady_ms + config->rehearsal_timeout_ms,
	};
	return parts->workspace &&
	       memory_choose_cap((uint64_t)config->rehearsal_megabytes, real_pid_file(parts),
				 &parts->plan.memory_mb, &parts->obstacle);
}

static bool copy_site(struct rehearsal *self, const struct config *config)
{
	static const struct override_places places = {INSIDE_STATE, INSIDE_SCRATCH,
						      INSIDE_MUNGE_SOCKET, INSIDE_JWT_KEY};
	struct rehearsal_parts *parts = self->parts;
	const struct site_copy copy = {parts->workspace,
				       &parts->programs,
				       parts->set,
				       parts->set == parts->installed,
				       is_on_controller(config),
				       self->scripts,
				       parts->plan.mirrored};

	g_ptr_array_unref(self->overrides);
	self->overrides = overrides_apply(parts->set, &places, parts->programs.plugin_folders);
	FOR_EACH_POINTER (const struct conf_file, file, parts->set->files)
		if (file->text)
			g_ptr_array_add(self->files, g_strdup(file->source));
	site_names_of_hosts(parts->set, parts->hosts);
	return site_copy_write(&copy, &parts->obstacle);
}

/* Without it, some releases die and others wait for slurmdbd for ever. */
static bool has_needed_cache(struct rehearsal_parts *parts)
{
	g_autofree char *cache =
		workspace_path(parts->workspace, INSIDE_STATE "/" SAVED_ASSOCIATIONS);

	return !conf_set_has_plugin(parts->set, "AccountingStorageType", "slurmdbd") ||
	       g_file_test(cache, G_FILE_TEST_EXISTS) ||
	       obstruct(&parts->obstacle, REMEDY_CACHE, "%s has no " SAVED_ASSOCIATIONS " yet",
			parts->state_dir);
}

/* A SlurmUser who cannot write the real folder gets one like it, for Slurm to refuse. */
static bool copy_state(struct rehearsal *self, const struct config *config, GHashTable *people)
{
	struct rehearsal_parts *parts = self->parts;
	g_autofree char *own = workspace_path(parts->workspace, INSIDE_STATE);

	if (geteuid() == 0 && is_on_controller(config) &&
	    account_access(&parts->account, parts->state_dir, R_OK | W_OK | X_OK) == EACCES)
		return workspace_add_folder(parts->workspace, INSIDE_STATE, &parts->obstacle) &&
		       chmod(own, 0555) == 0;
	return state_copy(parts->state_dir, parts->workspace, people, &self->saved_at,
			  &parts->obstacle) &&
	       has_needed_cache(parts);
}

/* The state comes after the hosts, which can be slow, so that it is as fresh as can be. */
static bool launch(struct rehearsal *self, const struct config *config)
{
	struct rehearsal_parts *parts = self->parts;
	g_autoptr(GHashTable) people = new_set();

	g_hash_table_add(people, g_strdup("root"));
	g_hash_table_add(people, g_strdup(parts->account.name));
	site_names_of_people(parts->set, people);
	if (!lookups_write_hosts(parts->workspace, parts->hosts, parts->host_name,
				 parts->plan.deadline_ms, &parts->obstacle) ||
	    !copy_state(self, config, people) ||
	    !lookups_write_people(parts->workspace, people, parts->plan.deadline_ms,
				  &parts->obstacle))
		return false;
	parts->sandbox = sandbox_start(&parts->plan, &parts->obstacle);
	parts->log = copy_log_open(parts->workspace, parts->set->folder, parts->state_dir);
	return parts->sandbox != NULL;
}

static void conclude(struct rehearsal *self, char *slurms_words)
{
	self->copy = NULL;
	self->outcome = slurms_words ? REHEARSAL_WOULD_NOT_START : REHEARSAL_IMPOSSIBLE;
	self->reason = slurms_words ? slurms_words : g_steal_pointer(&self->parts->obstacle.reason);
	self->remedy = g_steal_pointer(&self->parts->obstacle.remedy);
	g_assert(self->reason);
}

static char *explain_end(struct rehearsal_parts *parts)
{
	return blame_slurm(&(struct blame_evidence){parts->sandbox, &parts->plan,
						    copy_log_read(parts->log), parts->state_dir,
						    parts->set},
			   &parts->obstacle);
}

/* It says that it runs before its last plugins are loaded, and answers only after. */
static bool answers(const struct rehearsal_parts *parts)
{
	g_autofree char *answer = programs_ask((const char *const[]){parts->programs.keeper, "ping",
								     parts->workspace->path, NULL});

	return answer && start_log_says_up(answer);
}

enum start {
	START_DONE,
	START_ENDED,
	START_STUCK, /* on a file that is not there */
};

/* `line` gets the one that tells of that file. */
static enum start await_start(const struct rehearsal_parts *parts, const char **line)
{
	bool said_so = false;
	uint32_t pings = 0;

	for (guint seen = 0; parts->sandbox->state == SANDBOX_RUNS;) {
		for (const GPtrArray *log = copy_log_read(parts->log); seen < log->len; seen++) {
			g_autofree char *file = start_log_awaited_file(log->pdata[seen]);
			*line = log->pdata[seen];
			if (file)
				return START_STUCK;
			said_so |= start_log_says_running(*line);
		}
		if (said_so && (!parts->programs.scontrol || pings++ == PINGS || answers(parts)))
			return START_DONE;
		sandbox_watch(parts->sandbox, WATCH_MS);
	}
	return START_ENDED;
}

/* Slurm would give up after a minute. */
static char *explain_wait(struct rehearsal_parts *parts, const char *line)
{
	g_autofree char *file = start_log_awaited_file(line);

	if (!blame_is_hidden(&parts->plan, file))
		return g_strdup(line);
	obstruct(&parts->obstacle, "Include it by a plain path.", "the sandbox does not show %s",
		 file);
	return NULL;
}

/* The addresses of dynamic and cloud nodes are only in the saved state, so the copy has to ask. */
static bool learn_hosts(const struct rehearsal_parts *parts)
{
	const GPtrArray *log = copy_log_read(parts->log);
	bool learnt = false;

	FOR_EACH_POINTER (const char, name, log) {
		char *host = start_log_unresolved_host(name);
		if (host)
			learnt |= g_hash_table_add(parts->hosts, host);
	}
	return learnt;
}

static bool connect_probe(struct rehearsal *self, const struct config *config)
{
	struct rehearsal_parts *parts = self->parts;

	if (!parts->programs.probe)
		return obstruct(&parts->obstacle,
				"Build sledger against that Slurm, and install its probe too.",
				"the copy started, but no installed probe can read Slurm %s",
				self->version);
	parts->probe_command[0] = parts->programs.keeper;
	parts->probe_command[1] = "attach";
	parts->probe_command[2] = parts->workspace->path;
	parts->copy = *config;
	parts->copy.probe_command = parts->probe_command;
	self->copy = &parts->copy;
	return true;
}

static bool launch_again(struct rehearsal *self, const struct config *config)
{
	struct rehearsal_parts *parts = self->parts;

	sandbox_destroy(g_steal_pointer(&parts->sandbox));
	copy_log_close(g_steal_pointer(&parts->log));
	return workspace_reset(parts->workspace, &parts->obstacle) && launch(self, config);
}

/* Returns false if there is an obstacle. */
static bool run(struct rehearsal *self, const struct config *config)
{
	struct rehearsal_parts *parts = self->parts;
	const char *line = NULL;

	if (!launch(self, config))
		return false;
	enum start start = await_start(parts, &line);

	if (learn_hosts(parts)) {
		if (!launch_again(self, config))
			return false;
		start = await_start(parts, &line);
	}
	if (start == START_DONE)
		return connect_probe(self, config);
	conclude(self, start == START_STUCK ? explain_wait(parts, line) : explain_end(parts));
	return true;
}

struct rehearsal *rehearsal_start(const struct rehearsal_request *request)
{
	struct rehearsal *self = g_new0(struct rehearsal, 1);
	struct rehearsal_parts *parts = self->parts = g_new0(struct rehearsal_parts, 1);
	const struct config *config = request->config;

	self->overrides = g_ptr_array_new();
	self->scripts = site_copy_new_scripts();
	self->files = g_ptr_array_new_with_free_func(g_free);
	parts->hosts = new_set();
	parts->secrets = g_ptr_array_new_with_free_func(g_free);
	const bool found =
		load_configuration(parts, request) &&
		programs_find(&parts->programs,
			      request->slurmctld ? request->slurmctld : config->slurmctld_path,
			      parts->set, &parts->obstacle);

	self->slurmctld = g_strdup(parts->programs.slurmctld);
	self->version = g_strdup(parts->programs.version);
	if (!found ||
	    !unix_user_find(conf_set_value(parts->set, "SlurmUser"), &parts->account,
			    &parts->obstacle) ||
	    !reserve(parts, request) || !copy_site(self, config) || !run(self, config))
		conclude(self, NULL);
	return self;
}

bool rehearsal_still_runs(struct rehearsal *self)
{
	if (self->outcome != REHEARSAL_RUNNING)
		return false;
	sandbox_watch(self->parts->sandbox, 0);
	if (self->parts->sandbox->state != SANDBOX_RUNS)
		conclude(self, explain_end(self->parts));
	return self->outcome == REHEARSAL_RUNNING;
}

GPtrArray *rehearsal_log(const struct rehearsal *self)
{
	const GPtrArray *log = self->parts->log ? copy_log_read(self->parts->log) : NULL;
	GPtrArray *lines = g_ptr_array_new_with_free_func(g_free);

	FOR_EACH_POINTER (const char, name, log)
		g_ptr_array_add(lines, g_strdup(name));
	return lines;
}

static void parts_destroy(struct rehearsal_parts *parts)
{
	sandbox_destroy(parts->sandbox);
	copy_log_close(parts->log);
	workspace_release(parts->workspace);
	programs_clear(&parts->programs);
	if (parts->installed != parts->set)
		conf_set_destroy(parts->installed);
	conf_set_destroy(parts->set);
	g_clear_pointer(&parts->plan.mirrored, g_hash_table_unref);
	g_hash_table_unref(parts->hosts);
	g_ptr_array_unref(parts->secrets);
	g_free(parts->account.name);
	g_free(parts->state_dir);
	g_free(parts->host_name);
	g_free(parts);
}

void rehearsal_destroy(struct rehearsal *self)
{
	if (!self)
		return;
	parts_destroy(self->parts);
	g_ptr_array_unref(self->overrides);
	g_ptr_array_unref(self->scripts);
	g_ptr_array_unref(self->files);
	g_free(self->reason);
	g_free(self->remedy);
	g_free(self->slurmctld);
	g_free(self->version);
	g_free(self);
}
