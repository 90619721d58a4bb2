/* sledger preflight: what would a reconfigure, a restart or an upgrade do right now? */
#include "auditor/cli/preflight/preflight.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "auditor/cli/frame/client.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/live/live_audit.h"
#include "auditor/cli/preflight/preflight_view.h"
#include "auditor/common/config.h"
#include "auditor/common/probe_builds.h"
#include "protocol/json/finding_json.h"
#include "protocol/json/inventory_json.h"
#include "protocol/json/stored_job.h"
#include "protocol/rehearsal/site_names.h"
#include "protocol/rehearsal/slurm_files.h"
#include "protocol/text/log_scanner.h"
#include "protocol/text/path.h"
#include "state/base/error.h"
#include "state/hazards/hazard.h"
#include "state/hazards/usage_hazard.h"
#include "state/people/people.h"
#include "state/rehearsal/edited_files.h"
#include "state/rehearsal/edits.h"
#include "state/rounds/audit.h"

/* The hazards that one look at the controller shows, with what the daemon and the log know of the
 * past. The daemon's open hazards always stand. */

/* Only the daemon can know which node a job has lost. Without it such hazards stay "possible". */
static void borrow_history(const struct config *config, struct ledger *ledger)
{
	FOR_EACH_VALUE (struct ledger_job, job, ledger->jobs) {
		if (!job->holdings->len || !job_record_resized(&job->record))
			continue;
		g_autoptr(json_t) request = json_pack("{ss sI}", "command", "first_shares", "job",
						      (json_int_t)job->record.id);
		g_autoptr(json_t) answer = client_ask(config, request, NULL);
		if (!answer)
			return;
		if (json_get_u32(json_object_get(answer, "booked"), "id") == job->record.id)
			stored_job_restore(json_object_get(answer, "booked"), ledger);
	}
}

static json_t *ask_daemon(const struct config *config, const char *command)
{
	g_autoptr(json_t) request = json_pack("{ss}", "command", command);

	return client_ask(config, request, NULL);
}

static bool has_possible(const GPtrArray *hazards)
{
	FOR_EACH_POINTER (const struct finding, finding, hazards)
		if (!finding->confirmed)
			return true;
	return false;
}

/* The log can be large, so it is read only when it can settle something. */
static bool borrow_log(const struct config *config, struct audit *audit)
{
	const struct controller_facts *facts = audit_facts(audit);
	const char *path = config->log_file ? config->log_file : facts->log_file;

	if (!path || facts->partition_time <= audit_rebuilds(audit)->proved_since + 1 ||
	    !g_file_test(path, G_FILE_TEST_IS_REGULAR))
		return false;
	g_autoptr(text_file) file = text_file_open(path, (struct text_progress){0}, NULL);
	struct log_history *history = log_history_create(0, 0);

	if (file)
		log_scan(file, moment_seconds(audit_now(audit)), history);
	log_history_finish(history);
	const int64_t proved = log_history_rebuild_at(history, facts->partition_time);
	log_history_destroy(history);
	audit_restore_proved_rebuild(audit, proved);
	return proved != 0;
}

static int64_t last_cleared(const struct config *config, int64_t since)
{
	g_autoptr(json_t) request = json_pack("{ss ss sI}", "command", "findings", "kind", "hazard",
					      "since", (json_int_t)since);
	g_autoptr(json_t) answer = client_ask(config, request, NULL);
	const json_t *findings = json_object_get(answer, "findings");
	int64_t last = 0;

	FOR_EACH_JSON (finding, findings)
		last = MAX(last, json_get_number(finding, "closed_at"));
	return last;
}

/* Findings in an array that owns them. What is learnt is added to the audit. `cleared` is when the
 * daemon last closed one, or 0 if it has not in the last `recent_seconds`. */
static GPtrArray *known_hazards(const struct config *config, struct audit *audit,
				int64_t recent_seconds, int64_t *cleared)
{
	g_autoptr(json_t) stats = ask_daemon(config, "stats");
	const bool same_cluster =
		g_strcmp0(json_string_value(json_get_path(stats, "stats.cluster")),
			  audit_facts(audit)->cluster) == 0;

	if (same_cluster) {
		audit_restore_proved_rebuild(
			audit, json_integer_value(json_get_path(stats, "stats.rebuilt_since")));
		borrow_history(config, audit_ledger(audit));
	}
	g_autoptr(json_t) answer = stats ? ask_daemon(config, "findings") : NULL;
	const json_t *open = json_object_get(answer, "findings");
	GPtrArray *hazards = hazards_collect(audit);

	if (has_possible(hazards) && borrow_log(config, audit)) {
		g_ptr_array_unref(hazards);
		hazards = hazards_collect(audit);
	}
	FOR_EACH_JSON (item, open) {
		struct finding *finding = finding_from_json(item);
		if (finding && finding->kind == FINDING_HAZARD &&
		    (finding->node || finding->defect) && finding->subject)
			g_ptr_array_add(hazards, finding);
		else
			finding_destroy(finding);
	}
	hazards_tidy(hazards);
	*cleared = same_cluster ? last_cleared(config, audit_node_read(audit).time - recent_seconds)
				: 0;
	return hazards;
}

static GArray *list_installed(const struct config *config)
{
	g_autoptr(conf_set) set =
		config->slurm_conf ? conf_set_load(config->slurm_conf, NULL) : NULL;

	return slurm_files_list(set);
}

char *preflight_fingerprint(const struct config *config)
{
	g_autoptr(GArray) files = list_installed(config);

	return slurm_files_fingerprint(files);
}

static struct settings *read_settings(const struct config *config, json_t *request, GError **error)
{
	g_autoptr(json_t) answer = live_act(config, request);

	return settings_from_json(answer, error);
}

/* Only a probe that is started on a file tells what libslurm makes of it. A candidate's Includes
 * are not yet where it names them, so it is given as one file. */
static struct settings *read_candidate(const struct config *installed, const struct conf_set *set)
{
	g_autofree char *text = slurm_files_flatten(set);
	g_autofree char *probe = installed->probe_command ? g_strdup(installed->probe_command[0])
							  : probe_build_choose(0, NULL);
	const int file = memfd_create("slurm.conf", MFD_CLOEXEC);
	g_autofree char *variable = g_strdup_printf("SLURM_CONF=/proc/%d/fd/%d", getpid(), file);
	struct config config = *installed;
	struct settings *settings = NULL;

	if (file < 0)
		return NULL;
	config.probe_command = (const char *const[]){"/usr/bin/env", variable, probe, NULL};
	if (probe && write(file, text, strlen(text)) == (ssize_t)strlen(text))
		settings = read_settings(&config, inventory_ask_file(), NULL);
	close(file);
	return settings;
}

/* libslurm would wait a minute for it to appear. */
static bool has_its_includes(const GArray *files, GError **error)
{
	FOR_EACH_STRUCT (const struct slurm_file, file, files) {
		if (file->role == FILE_OF_SLURM_CONF && file->included && !file->exists)
			return fail(error,
				    "the controller cannot be read: slurm.conf includes %s, which "
				    "is not there",
				    file->path);
	}
	return true;
}

static void read_controller(struct preflight_view *view, GError **error)
{
	if (!has_its_includes(view->installed, error))
		return;
	if (!view->request->slurm_conf)
		view->file = read_settings(view->config, inventory_ask_file(), NULL);
	view->live = live_audit_run(view->config, error);
	if (view->live && audit_facts(view->live)->jobs_hidden)
		fail(error, "%s", doubt_explanations[DOUBT_JOBS_HIDDEN]);
	else if (view->live)
		view->running = read_settings(view->config, inventory_ask_running(), error);
	if (!view->running)
		g_clear_pointer(&view->live, audit_destroy);
}

static void take_catalogue(const struct preflight_view *view, struct forecast *forecast)
{
	int64_t cleared = 0;

	g_ptr_array_unref(forecast->hazards);
	forecast->hazards =
		known_hazards(view->request->config, view->live, SAVE_DELAY_SECONDS, &cleared);
	/* Until then a kill or a takeover would bring the job back, and its hazard with it. */
	if (cleared && !forecast->hazards->len)
		preflight_await_save(view->live, cleared);
	g_ptr_array_unref(forecast->notes);
	forecast->notes =
		hazards_stuck_epilogs(audit_ledger(view->live), audit_node_read(view->live).time);
	usage_hazards_passing(view->live, forecast->hazards, forecast->notes);
}

static void find_edits(struct preflight_view *view, struct forecast *forecast)
{
	const GArray *installed = view->request->slurm_conf ? view->installed : NULL;

	view->gres_conf = edited_files_find(
		&(struct edit_evidence){view->files, installed, view->live, view->running,
					view->file, slurm_file_checksum},
		forecast);
	if (view->file)
		edits_find_keys(view->running, view->file, forecast);
}

static void find_lost_partitions(struct preflight_view *view, const struct forecast *forecast)
{
	g_autoptr(GHashTable) configured =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	if (!view->set || !view->file || view->request->slurm_conf || forecast->edited_files->len)
		return;
	site_names_of_partitions(view->set, configured);
	view->lost_partitions = edits_find_lost_partitions(view->live, view->running, configured);
}

static bool loses_partitions(const struct preflight_view *view)
{
	return view->lost_partitions && view->lost_partitions->len;
}

static void note_borrowed_files(const struct conf_set *set, struct forecast *forecast)
{
	FOR_EACH_POINTER (const struct conf_file, file, set->files) {
		g_autofree char *folder = g_path_get_dirname(file->source);
		if (file->text && g_strcmp0(folder, set->installed_folder) == 0)
			g_ptr_array_add(
				forecast->notes,
				g_strdup_printf("the installed %s was used, since %s has none",
						file->source, set->folder));
	}
}

static bool has_something_to_try(const struct preflight_view *view, const struct forecast *forecast)
{
	return forecast->edited_files->len || loses_partitions(view) || view->request->slurm_conf ||
	       view->request->slurmctld || (view->slurm_conf && !view->file);
}

static void rehearse_if_due(struct preflight_view *view, struct forecast *forecast)
{
	const enum rehearse_when when = view->request->when;

	if ((when == REHEARSE_IF_EDITED || when == REHEARSE_NEVER) &&
	    !has_something_to_try(view, forecast))
		return;
	if (when == REHEARSE_NEVER)
		preflight_give_up(forecast, "--rehearse=no was given", "leave that out");
	else if (when != REHEARSE_OR_FAIL && g_strcmp0(view->config->rehearse, "no") == 0)
		preflight_give_up(forecast, "sledger.conf has Rehearse=no",
				  "give --rehearse=yes, or take that line out");
	else
		preflight_rehearse(view, forecast);
}

static void tell_of_unchecked_edits(const struct preflight_view *view, struct forecast *forecast)
{
	const struct preflight_request *request = view->request;

	if (forecast->basis != BASIS_UNREHEARSED || !has_something_to_try(view, forecast))
		return;
	struct gap *gap = forecast_gap(forecast, GAP_EDITS, forecast->obstacle);

	if (request->slurm_conf || loses_partitions(view))
		gap_add_name(gap, view->slurm_conf);
	if (request->slurmctld)
		gap_add_name(gap, request->slurmctld);
	FOR_EACH_POINTER (const char, edited_file, forecast->edited_files)
		gap_add_name(gap, edited_file);
}

static void note_edited_files(const struct preflight_view *view, struct forecast *forecast)
{
	FOR_EACH_POINTER (const char, path, forecast->edited_files) {
		const char *change = g_file_test(path, G_FILE_TEST_EXISTS)
					     ? "has been edited since slurmctld read it"
					     : "may have been deleted since slurmctld read it";
		g_ptr_array_add(
			forecast->notes,
			g_strdup_printf(
				"%s %s%s", path,
				view->request->slurm_conf ? "is not what slurmctld has read"
							  : change,
				forecast->basis == BASIS_REHEARSAL
					? ""
					: "; this judges the running configuration, not the edit"));
	}
}

static void note_lost_partitions(const struct preflight_view *view, struct forecast *forecast)
{
	FOR_EACH_POINTER (const char, lost_partition, view->lost_partitions)
		g_ptr_array_add(
			forecast->notes,
			g_strdup_printf("partition %s is not in %s, so a reconfigure or restart "
					"drops it and ends its jobs; add it there first",
					lost_partition, view->slurm_conf));
}

/* Without the running controller, only a copy that does not start tells anything. */
static bool can_tell(const struct preflight_view *view, struct forecast *forecast,
		     const GError *unread, GError **error)
{
	const bool unrehearsed = forecast->basis == BASIS_UNREHEARSED;

	if (unread && forecast_has_effect(forecast, EFFECT_STOPS_CONTROLLER)) {
		forecast_gap(forecast, GAP_CONTROLLER, unread->message);
		return true;
	}
	if (unread && unrehearsed)
		return fail(error, "%s; and the files were not checked, because %s; %s",
			    unread->message, forecast->obstacle, forecast->remedy);
	if (unread)
		return fail(error, "%s%s", unread->message,
			    forecast->basis == BASIS_REHEARSAL
				    ? "; a copy started with these files, but there is nothing to "
				      "compare it with"
				    : "");
	return !unrehearsed || view->request->when != REHEARSE_OR_FAIL ||
	       fail(error, "could not rehearse: %s; %s", forecast->obstacle, forecast->remedy);
}

struct forecast *preflight_run(const struct preflight_request *request, GError **error)
{
	g_autofree char *given =
		request->slurm_conf ? path_absolute(request->slurm_conf, NULL) : NULL;
	const char *slurm_conf = given ? given : request->config->slurm_conf;
	g_autoptr(conf_set) set =
		slurm_conf ? conf_set_load(slurm_conf, given ? request->config->slurm_conf : NULL)
			   : NULL;
	g_autoptr(GArray) files = slurm_files_list(set);
	g_autoptr(GArray) installed = given ? list_installed(request->config) : g_array_ref(files);
	g_autoptr(GError) unread = NULL;
	/* A single request gets no second try with another build, as the reads of an audit do. */
	g_autofree char *probe = live_probe(request->config);
	const char *const probe_command[] = {probe, request->config->slurm_conf, NULL};
	struct config config = *request->config;
	struct preflight_view view = {request, slurm_conf,     &config,
				      set,     .files = files, .installed = installed};
	struct forecast *forecast = forecast_create();

	config.probe_command = probe ? probe_command : NULL;
	forecast->fingerprint = slurm_files_fingerprint(files);
	view.file = given ? read_candidate(view.config, set) : NULL;
	read_controller(&view, &unread);
	if (view.live) {
		take_catalogue(&view, forecast);
		find_edits(&view, forecast);
		find_lost_partitions(&view, forecast);
	}
	rehearse_if_due(&view, forecast);
	tell_of_unchecked_edits(&view, forecast);
	note_edited_files(&view, forecast);
	note_lost_partitions(&view, forecast);
	if (given && forecast->basis == BASIS_REHEARSAL)
		note_borrowed_files(set, forecast);
	for (guint i = 0; view.live && i < forecast->hazards->len; i++)
		people_note_owners(view.live, forecast->hazards->pdata[i]);
	if (can_tell(&view, forecast, unread, error))
		forecast_finish(forecast, g_get_real_time() / G_USEC_PER_SEC);
	else
		g_clear_pointer(&forecast, forecast_destroy);
	g_clear_pointer(&view.lost_partitions, g_ptr_array_unref);
	audit_destroy(view.live);
	settings_destroy(view.running);
	settings_destroy(view.file);
	return forecast;
}

enum outcome preflight_outcome(const struct forecast *forecast)
{
	if (forecast_has_effect(forecast, EFFECT_ENDS_JOBS) ||
	    forecast_has_effect(forecast, EFFECT_STOPS_CONTROLLER))
		return OUTCOME_CRITICAL;
	return forecast->hazards->len ? OUTCOME_WARNING : OUTCOME_OK;
}

static bool check_given(const char *option, const char *path, int access_mode, GError **error)
{
	if (path && access(path, access_mode) != 0)
		return fail(error, "%s: %s: %s", option, path, g_strerror(errno));
	return !path || g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
	       fail(error, "%s: %s is not a file", option, path);
}

static bool parse_request(const struct invocation *invocation, struct preflight_request *request,
			  GError **error)
{
	const struct options *options = &invocation->options;
	const char *when = options->rehearse ? options->rehearse : invocation->config->rehearse;

	*request = (struct preflight_request){
		.config = invocation->config,
		.when = isatty(STDOUT_FILENO) ? REHEARSE_IF_POSSIBLE : REHEARSE_IF_EDITED,
		.slurm_conf = options->slurm_config,
		.slurmctld = options->slurmctld,
	};
	if (g_ascii_strcasecmp(when, "yes") == 0)
		request->when = REHEARSE_OR_FAIL;
	else if (g_ascii_strcasecmp(when, "no") == 0)
		request->when = options->rehearse ? REHEARSE_NEVER : REHEARSE_IF_EDITED;
	else if (g_ascii_strcasecmp(when, "auto") != 0)
		return fail(error, "--rehearse takes auto, yes or no, not '%.60s'", when);
	if (request->when == REHEARSE_NEVER && (request->slurm_conf || request->slurmctld))
		return fail(error, "--slurm-conf and --slurmctld need a rehearsal, which "
				   "--rehearse=no forbids");
	return check_given("--slurm-conf", request->slurm_conf, R_OK, error) &&
	       check_given("--slurmctld", request->slurmctld, X_OK, error);
}

enum outcome command_preflight(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	struct preflight_request request;
	struct forecast *forecast = parse_request(invocation, &request, &error)
					    ? preflight_run(&request, &error)
					    : NULL;

	if (!forecast)
		return complain(invocation, OUTCOME_UNKNOWN, "%s", error->message);
	if (invocation->options.json) {
		g_autoptr(json_t) result = preflight_to_json(forecast);
		print_json(invocation, result);
	} else {
		preflight_print(invocation, forecast);
	}
	const enum outcome outcome = preflight_outcome(forecast);
	forecast_destroy(forecast);
	return outcome;
}
