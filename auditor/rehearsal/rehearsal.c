#include "auditor/rehearsal/rehearsal.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/rehearsal/blame.h"
#include "auditor/rehearsal/layout.h"
#include "auditor/rehearsal/lookups.h"
#include "auditor/rehearsal/memory_cap.h"
#include "auditor/rehearsal/obstacle.h"
#include "auditor/rehearsal/stand_in_nodes.h"
#include "auditor/rehearsal/state_copy.h"
#include "auditor/rehearsal/workspace.h"
#include "protocol/rehearsal/saved_state.h"
#include "protocol/rehearsal/site_names.h"
#include "protocol/rehearsal/start_log.h"
#include "protocol/text/path.h"

enum {
	WATCH_MS = 10,
	DYING_MS = 500, /* from a failed command until the end of a copy that it has killed */
	PINGS = 5, /* after which scontrol is the likelier to be at fault, and the probe will tell
		    */
};

static GHashTable *new_set(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static const struct conf_file *slurm_conf_of(const struct conf_set *set)
{
	return set->files->pdata[0];
}

static bool is_on_controller(const struct config *config)
{
	const char *host = g_get_host_name();
	g_autofree char *short_name = g_strndup(host, strcspn(host, "."));
	bool found = config->controller_number || !config->controller_names->len;

	FOR_EACH_POINTER (const char, line, config->controller_names) {
		g_auto(GStrv) names = g_strsplit(line, ",", -1);
		found |= g_strv_contains((const char *const *)names, host) ||
			 g_strv_contains((const char *const *)names, short_name) ||
			 g_strv_contains((const char *const *)names, "localhost");
	}
	return found;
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
	if (request->command)
		parts->loaded = conf_set_load_under(request->loaded_root, installed);
	parts->in_use = parts->loaded ? parts->loaded : parts->set;
	parts->on_controller = is_on_controller(request->config);
	parts->host_name = overrides_host_name(parts->set);
	if (!parts->host_name)
		parts->host_name = g_strdup("localhost");
	return true;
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
		workspace_acquire(config->rehearsal_dir, request->number, &parts->account,
				  config->rehearsal_timeout_ms, request->waiting, &parts->obstacle);
	list_secrets(parts, config);
	parts->plan = (struct sandbox_plan){
		.workspace = parts->workspace,
		.programs = &parts->programs,
		.host_name = parts->host_name,
		.slurm_conf = slurm_conf_of(parts->in_use)->path,
		.stand_ins = request->stand_ins,
		.command = request->command,
		.as_running = request->command != NULL,
		.mirrored = new_set(),
		.secrets = parts->secrets,
		.deadline_ms = clock_now().steady_ms + config->rehearsal_timeout_ms,
	};
	return parts->workspace && memory_choose_cap((uint64_t)config->rehearsal_megabytes,
						     &parts->plan.memory_mb, &parts->obstacle);
}

static struct site_copy site_copy_of(const struct rehearsal_parts *parts,
				     const struct conf_set *set, GPtrArray *scripts)
{
	const bool replaces = parts->loaded && set != parts->loaded;

	return (struct site_copy){parts->workspace,
				  &parts->programs,
				  set,
				  replaces ? slurm_conf_of(parts->loaded)->path : NULL,
				  set == parts->installed,
				  parts->on_controller,
				  scripts,
				  parts->plan.mirrored};
}

static GArray * override(struct rehearsal_parts *parts, struct conf_set *set)
{
	static const struct override_places places = {INSIDE_STATE, INSIDE_SCRATCH,
						      INSIDE_MUNGE_SOCKET, INSIDE_JWT_KEY};

	site_names_of_hosts(set, parts->hosts);
	return overrides_apply(set, &places, parts->programs.plugin_folders);
}

/* The new scripts have their stand-ins from the start, since the sandbox's mounts are made then. */
static bool copy_site(struct rehearsal *self)
{
	struct rehearsal_parts *parts = self->parts;
	g_autoptr(GPtrArray) old_scripts = site_copy_new_scripts();
	const struct site_copy new = site_copy_of(parts, parts->set, self->scripts);
	const struct site_copy old = site_copy_of(parts, parts->loaded, old_scripts);

	g_array_unref(self->overrides);
	self->overrides = override(parts, parts->set);
	if (parts->loaded)
		g_array_unref(override(parts, parts->loaded));
	return site_copy_write_keys(&new, &parts->obstacle) &&
	       site_copy_write_programs(&new, &parts->obstacle) &&
	       (!parts->loaded || site_copy_write_programs(&old, &parts->obstacle)) &&
	       site_copy_write_files(parts->loaded ? &old : &new, &parts->obstacle);
}

static bool put_tres(struct rehearsal *self)
{
	struct rehearsal_parts *parts = self->parts;
	const char *tres = json_get_text(self->request.cache,
					 parts->in_use == parts->loaded ? "old_tres" : "new_tres");

	return !tres || state_put_cache(parts->workspace, SAVED_TRES, tres, NULL, &parts->obstacle);
}

/* Without a cache of slurmdbd, some releases die and others wait for it for ever. */
static bool put_cache(struct rehearsal *self, GHashTable *people)
{
	struct rehearsal_parts *parts = self->parts;
	const char *fresh = json_get_text(self->request.cache, "associations");
	g_autofree char *saved =
		workspace_path(parts->workspace, INSIDE_STATE "/" SAVED_ASSOCIATIONS);

	if (fresh)
		return state_put_cache(parts->workspace, SAVED_ASSOCIATIONS, fresh, people,
				       &parts->obstacle) &&
		       put_tres(self);
	parts->has_old_cache = conf_set_has_plugin(parts->set, "AccountingStorageType", "slurmdbd");
	return !parts->has_old_cache || g_file_test(saved, G_FILE_TEST_EXISTS) ||
	       obstruct(&parts->obstacle, REMEDY_CACHE,
			"slurmdbd could not be read, and %s has no " SAVED_ASSOCIATIONS " yet",
			parts->state_dir);
}

/* A SlurmUser who cannot write the real folder gets one like it, for Slurm to refuse. */
static bool copy_state(struct rehearsal *self, GHashTable *people)
{
	struct rehearsal_parts *parts = self->parts;
	g_autofree char *own = workspace_path(parts->workspace, INSIDE_STATE);

	if (geteuid() == 0 && parts->on_controller &&
	    account_access(&parts->account, parts->state_dir, R_OK | W_OK | X_OK) == EACCES)
		return workspace_add_folder(parts->workspace, INSIDE_STATE, &parts->obstacle) &&
		       chmod(own, 0555) == 0;
	return state_copy(parts->state_dir, parts->workspace, people, &self->saved_at,
			  &parts->obstacle) &&
	       put_cache(self, people);
}

/* The state comes after the hosts, which can be slow, so that it is as fresh as can be. */
static bool launch(struct rehearsal *self)
{
	struct rehearsal_parts *parts = self->parts;
	g_autoptr(GHashTable) people = new_set();

	g_hash_table_add(people, g_strdup("root"));
	g_hash_table_add(people, g_strdup(parts->account.name));
	site_names_of_people(parts->set, people);
	site_names_of_people(parts->in_use, people);
	site_names_of_command(self->request.command, people);
	if (!lookups_write_hosts(parts->workspace, parts->hosts, parts->host_name,
				 parts->plan.deadline_ms, &parts->obstacle) ||
	    !copy_state(self, people) ||
	    !lookups_write_people(parts->workspace, people, parts->plan.deadline_ms,
				  &parts->obstacle))
		return false;
	self->began_at = moment_seconds(clock_now());
	parts->lines_seen = 0;
	parts->sandbox = sandbox_start(&parts->plan, &parts->obstacle);
	parts->log = copy_log_open(parts->workspace, parts->set->folder, parts->state_dir);
	return parts->sandbox != NULL;
}

static void conclude(struct rehearsal *self, char *slurms_words)
{
	self->copy = NULL;
	self->outcome = slurms_words ? REHEARSAL_WOULD_END : REHEARSAL_IMPOSSIBLE;
	self->reason = slurms_words ? slurms_words : g_steal_pointer(&self->parts->obstacle.reason);
	self->remedy = g_steal_pointer(&self->parts->obstacle.remedy);
	g_assert(self->reason);
}

static char *explain_end(struct rehearsal_parts *parts)
{
	return blame_slurm(&(struct blame_evidence){parts->sandbox, &parts->plan,
						    copy_log_read(parts->log), parts->state_dir,
						    parts->has_old_cache},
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
static enum start await_start(struct rehearsal *self, const char **line)
{
	struct rehearsal_parts *parts = self->parts;
	bool said_so = false;
	uint32_t pings = 0;

	while (parts->sandbox->state == SANDBOX_RUNS) {
		for (const GPtrArray *log = copy_log_read(parts->log);
		     parts->lines_seen < log->len;) {
			*line = log->pdata[parts->lines_seen++];
			g_autofree char *file = start_log_awaited_file(*line);
			if (file)
				return START_STUCK;
			said_so |= start_log_says_running(*line);
		}
		self->running_since_ms = clock_now().steady_ms;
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
				"the test copy started, but no installed probe can read Slurm %s",
				self->version);
	parts->probe_command[0] = parts->programs.keeper;
	parts->probe_command[1] = "attach";
	parts->probe_command[2] = parts->workspace->path;
	parts->copy = *config;
	parts->copy.probe_command = parts->probe_command;
	self->copy = &parts->copy;
	return true;
}

static bool launch_again(struct rehearsal *self)
{
	struct rehearsal_parts *parts = self->parts;

	sandbox_destroy(g_steal_pointer(&parts->sandbox));
	copy_log_close(g_steal_pointer(&parts->log));
	return workspace_reset(parts->workspace, &parts->obstacle) && launch(self);
}

/* Returns false if there is an obstacle. */
static bool finish_start(struct rehearsal *self)
{
	struct rehearsal_parts *parts = self->parts;
	const char *line = NULL;

	enum start start = await_start(self, &line);

	if (learn_hosts(parts)) {
		if (!launch_again(self))
			return false;
		start = await_start(self, &line);
	}
	if (start == START_DONE)
		return connect_probe(self, self->request.config);
	conclude(self, start == START_STUCK ? explain_wait(parts, line) : explain_end(parts));
	return true;
}

struct rehearsal *rehearsal_launch(const struct rehearsal_request *request)
{
	struct rehearsal *self = g_new0(struct rehearsal, 1);
	struct rehearsal_parts *parts = self->parts = g_new0(struct rehearsal_parts, 1);
	const struct config *config = request->config;

	self->request = *request;
	self->overrides = g_array_new(FALSE, FALSE, sizeof(struct rehearsal_override));
	self->scripts = site_copy_new_scripts();

	parts->hosts = new_set();
	parts->secrets = g_ptr_array_new_with_free_func(g_free);
	const bool found =
		load_configuration(parts, request) &&
		programs_find(&parts->programs,
			      request->slurmctld ? request->slurmctld : config->slurmctld_path,
			      parts->set, &parts->obstacle);

	self->slurmctld = g_strdup(parts->programs.slurmctld);
	self->version = g_strdup(parts->programs.version);
	self->has_slurmd = parts->programs.slurmd != NULL;
	if (!found ||
	    !unix_user_find(conf_set_value(parts->set, "SlurmUser"), &parts->account,
			    &parts->obstacle) ||
	    !reserve(parts, request) || !copy_site(self) || !launch(self))
		conclude(self, NULL);
	return self;
}

void rehearsal_await_start(struct rehearsal *self)
{
	if (self->outcome == REHEARSAL_RUNNING && !finish_start(self))
		conclude(self, NULL);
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

bool rehearsal_wake_stand_ins(struct rehearsal *self)
{
	if (!stand_in_nodes_write(self->parts, *self->request.live)) {
		conclude(self, NULL);
		return false;
	}
	sandbox_wake_stand_ins(self->parts->sandbox);
	return true;
}

static bool install_new_files(struct rehearsal *self)
{
	struct rehearsal_parts *parts = self->parts;
	const struct site_copy old = site_copy_of(parts, parts->loaded, NULL);
	const struct site_copy new = site_copy_of(parts, parts->set, self->scripts);

	site_copy_remove_files(&old);
	parts->in_use = parts->set;
	return site_copy_write_files(&new, &parts->obstacle) && put_tres(self);
}

/* What scontrol has said if it has failed, or NULL. The keeper's end bounds the wait. */
static char *run_command(const struct rehearsal_parts *parts)
{
	const char *const words[] = {parts->programs.keeper, "command", parts->workspace->path,
				     NULL};
	g_autofree char *output = NULL;
	g_autofree char *errors = NULL;
	int status = 0;

	if (g_spawn_sync(NULL, (char **)words, NULL, G_SPAWN_DEFAULT, NULL, NULL, &output, &errors,
			 &status, NULL) &&
	    status == 0)
		return NULL;
	return g_strdelimit(g_strstrip(g_strconcat(errors ? errors : "", output, NULL)), "\n", ' ');
}

bool rehearsal_take_command(struct rehearsal *self, char **refusal)
{
	struct rehearsal_parts *parts = self->parts;
	const bool reconfigures = self->request.command_reconfigures;
	const char *line = NULL;

	if (reconfigures && !install_new_files(self)) {
		conclude(self, NULL);
		return false;
	}
	*refusal = run_command(parts);
	/* From 23.11 it answers, and then starts anew. An scontrol that cannot read the new files
	 * has asked nothing, and the real one would fail in the same way. */
	if (reconfigures && parts->programs.release >= 2311 && !*refusal &&
	    await_start(self, &line) == START_STUCK)
		conclude(self, explain_wait(parts, line));
	return rehearsal_live(self, *refusal ? DYING_MS : 0);
}

bool rehearsal_live(struct rehearsal *self, int milliseconds)
{
	if (self->outcome == REHEARSAL_RUNNING) {
		sandbox_watch(self->parts->sandbox, milliseconds);
		stand_in_nodes_look(self->parts);
	}
	return rehearsal_still_runs(self);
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
	conf_set_destroy(parts->loaded);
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
	g_array_unref(self->overrides);
	g_ptr_array_unref(self->scripts);

	g_free(self->reason);
	g_free(self->remedy);
	g_free(self->slurmctld);
	g_free(self->version);
	g_free(self);
}
