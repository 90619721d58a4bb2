/* Preflight's rehearsal: waits for a save, starts the copy, reads it and has it judged. */
#include <errno.h>
#include <sys/stat.h>

#include "auditor/cli/frame/output.h"
#include "auditor/cli/live/live_audit.h"
#include "auditor/cli/preflight/preflight_view.h"
#include "auditor/rehearsal/rehearsal.h"
#include "protocol/conf/gres_conf.h"
#include "protocol/conf/node_gres.h"
#include "protocol/json/inventory_json.h"
#include "protocol/rehearsal/job_complaints.h"
#include "state/rehearsal/edited_files.h"
#include "state/rehearsal/edits.h"
#include "state/rehearsal/judge.h"

enum {
	SAVE_POLL_US = 100000
};

void preflight_give_up(struct forecast *forecast, const char *obstacle, const char *remedy)
{
	forecast->basis = BASIS_UNREHEARSED;
	finding_set_text(&forecast->obstacle, g_strdup(obstacle));
	finding_set_text(&forecast->remedy, g_strdup(remedy));
}

/* Asking for a save would be a write. A start by backfill brings none, hence the bound. */
void preflight_await_save(const struct audit *live, int64_t changed)
{
	const char *folder = audit_facts(live)->state_dir;
	const int64_t left = changed + SAVE_DELAY_SECONDS + 1 - audit_node_read(live).time;
	const int64_t deadline =
		g_get_monotonic_time() + MIN(left, SAVE_DELAY_SECONDS) * G_USEC_PER_SEC;
	g_autofree char *path = g_build_filename(folder ? folder : "", "job_state", NULL);
	struct stat status;

	while (g_get_monotonic_time() < deadline &&
	       (stat(path, &status) == 0 ? status.st_mtime <= changed : errno == ENOENT))
		g_usleep(SAVE_POLL_US);
}

static void tell_of_wait(void)
{
	print_warning("waiting for another rehearsal to end");
}

/* The copy always gets the running controller's state, where the real one would look elsewhere. */
static void check_state_folder(const struct preflight_view *view, struct forecast *forecast)
{
	if (!forecast_edits_key(forecast, "StateSaveLocation"))
		return;
	const char *folder = settings_get(view->file, "StateSaveLocation");
	g_autofree char *path = g_build_filename(folder ? folder : "", "job_state", NULL);
	struct stat status;

	if (stat(path, &status) != 0 && errno == ENOENT)
		edits_take_empty_state_folder(view->live, folder, forecast);
}

static void take_settings(const struct preflight_view *view, const struct rehearsal *held,
			  struct forecast *forecast)
{
	FOR_EACH_POINTER (const struct rehearsal_override, override, held->overrides)
		edits_take_override(view->running, view->file, override->key,
				    override->value != NULL, override->harmless, forecast);
	edits_take_unseen_keys(forecast);
	edited_files_name_untried(view->files, forecast);
	check_state_folder(view, forecast);
	if (!view->request->slurmctld)
		edits_note_untried_reconfigure(view->live, forecast);
}

static void declare_gres(void *gres_conf, const char *node, struct declared_gres *declared)
{
	gres_conf_declare(gres_conf, node, declared);
}

static const char *gres_conf_path(const GArray *files)
{
	FOR_EACH_STRUCT (const struct slurm_file, file, files)
		if (file->role == FILE_OF_GRES_CONF)
			return file->path;
	return "";
}

static void judge_nodes(const struct preflight_view *view, const struct rehearsed *rehearsed,
			struct forecast *forecast)
{
	const struct settings *settings = view->file ? view->file : view->running;
	const char *types = settings_get(settings, "GresTypes");
	struct gres_conf *gres_conf =
		gres_conf_read(gres_conf_path(view->files), types ? types : "");

	registration_judge(rehearsed,
			   &(struct registration_input){
				   .gres_conf = view->gres_conf,
				   .configless = *settings_option(settings, "SlurmctldParameters",
								  "enable_configless") != '\0',
				   .declare = declare_gres,
				   .context = gres_conf,
			   },
			   forecast);
	gres_conf_destroy(gres_conf);
}

static struct inventory *read_inventory(const struct config *config, GError **error)
{
	g_autoptr(json_t) answer = live_act(config, inventory_ask_layout());

	return inventory_from_json(answer, error);
}

static bool read_live_again(struct preflight_view *view, GError **error)
{
	struct audit *later = live_audit_run(view->config, error);

	if (!later)
		return false;
	audit_destroy(view->live);
	view->live = later;
	return true;
}

/* Returns false if a controller could not be read. */
static bool compare(struct preflight_view *view, struct rehearsal *held, struct forecast *forecast,
		    GError **error)
{
	struct audit *copy = live_audit_run(held->copy, error);
	struct inventory *copied = copy ? read_inventory(held->copy, error) : NULL;
	const bool lasted = rehearsal_still_runs(held);
	struct inventory *running = NULL;

	if (!copied)
		g_prefix_error(error, "in the copy, ");
	else if (lasted)
		running = read_inventory(view->config, error);
	g_autoptr(GHashTable) node_gres = node_gres_read(view->set);
	struct rehearsed rehearsed = {
		.live = view->live,
		.copy = copy,
		.live_inventory = running,
		.copy_inventory = copied,
		.node_gres = node_gres,
		.gres_types_edited = forecast_edits_key(forecast, "GresTypes"),
		.saved_at = held->saved_at,
	};
	const bool read =
		running && (!judge_needs_later_read(&rehearsed) || read_live_again(view, error));

	if (read) {
		g_autoptr(GPtrArray) log = rehearsal_log(held);
		g_autoptr(GHashTable) complaints = job_complaints_find(log);
		rehearsed.live = view->live;
		rehearsed.complaints = complaints;
		edits_find_lines(running, copied, forecast);
		judge_nodes(view, &rehearsed, forecast);
		judge_rehearsal(&rehearsed, forecast);
		take_settings(view, held, forecast);
	}
	inventory_destroy(running);
	inventory_destroy(copied);
	audit_destroy(copy);
	return read;
}

void preflight_rehearse(struct preflight_view *view, struct forecast *forecast)
{
	g_autoptr(GError) error = NULL;

	if (view->live)
		preflight_await_save(view->live, time_of_last_job_change(view->live));
	struct rehearsal *held = rehearsal_start(&(struct rehearsal_request){
		.config = view->request->config,
		.slurm_conf = view->request->slurm_conf ? view->slurm_conf : NULL,
		.slurmctld = view->request->slurmctld,
		.state_dir = view->live ? audit_facts(view->live)->state_dir : NULL,
		.waiting = tell_of_wait,
	});

	forecast->basis = BASIS_REHEARSAL;
	forecast->slurmctld = g_strdup(held->slurmctld);
	forecast->version = g_strdup(held->version);
	forecast->saved_at = held->saved_at;
	const bool unread = held->outcome == REHEARSAL_RUNNING && view->live &&
			    !compare(view, held, forecast, &error);

	if (held->outcome == REHEARSAL_IMPOSSIBLE)
		preflight_give_up(forecast, held->reason, held->remedy);
	else if (held->outcome == REHEARSAL_WOULD_NOT_START)
		forecast_no_start(forecast, held->reason);
	else if (unread)
		preflight_give_up(forecast, error->message, "try again, and then 'sledger doctor'");
	for (guint i = 0; held->outcome == REHEARSAL_RUNNING && i < held->scripts->len; i++) {
		const struct rehearsal_script *script = held->scripts->pdata[i];
		if (script->problem)
			edits_take_script(script, forecast);
	}
	rehearsal_destroy(held);
}
