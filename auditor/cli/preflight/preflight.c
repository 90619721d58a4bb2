/* sledger preflight: what would a reconfigure, a restart, an upgrade or an scontrol command do
 * right now? */
#include "auditor/cli/preflight/preflight.h"

#include <errno.h>
#include <unistd.h>

#include "auditor/cli/frame/client.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/preflight/preflight_view.h"
#include "protocol/rehearsal/slurm_files.h"
#include "state/base/error.h"
#include "state/people/people.h"
#include "state/rehearsal/headline.h"

static bool has_something_to_try(const struct preflight_view *view, const struct forecast *forecast)
{
	const struct preflight_request *request = view->request;

	return forecast->edited_files->len || pointer_count(view->lost_partitions) ||
	       request->slurm_conf || request->slurmctld || preflight_scontrol(request) ||
	       (view->slurm_conf && !view->file);
}

static void rehearse_if_due(struct preflight_view *view, struct forecast *forecast)
{
	const enum rehearse_when when = view->request->when;

	if ((when == REHEARSE_IF_EDITED || when == REHEARSE_NEVER) &&
	    !has_something_to_try(view, forecast))
		return;
	forecast->catalogue_was_chosen =
		when == REHEARSE_NEVER ||
		(when != REHEARSE_OR_FAIL && g_strcmp0(view->request->config->rehearse, "no") == 0);
	if (!forecast->catalogue_was_chosen)
		preflight_rehearse(view, forecast);
	else if (when == REHEARSE_NEVER)
		forecast_give_up(forecast, "--rehearse=no was given", "leave that option out");
	else
		forecast_give_up(forecast, "sledger.conf has Rehearse=no",
				 "give --rehearse=yes, or take that line out");
}

static void tell_of_unchecked_edits(const struct preflight_view *view, struct forecast *forecast)
{
	const struct preflight_request *request = view->request;

	if (forecast->basis != BASIS_UNREHEARSED || !has_something_to_try(view, forecast))
		return;
	if (preflight_scontrol(request)) {
		if (!forecast->catalogue_was_chosen)
			forecast_gap(forecast, GAP_COMMAND, forecast->obstacle);
		return;
	}
	struct gap *gap = forecast_gap(forecast, GAP_EDITS, forecast->obstacle);

	if (request->slurm_conf || pointer_count(view->lost_partitions))
		gap_add_name(gap, view->slurm_conf);
	if (request->slurmctld)
		gap_add_name(gap, request->slurmctld);
	FOR_EACH_POINTER (const char, edited_file, forecast->edited_files)
		gap_add_name(gap, edited_file);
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

static void note_files(const struct preflight_view *view, struct forecast *forecast)
{
	const bool is_candidate = view->request->slurm_conf != NULL;
	const bool rehearsed = forecast->basis == BASIS_REHEARSAL;

	FOR_EACH_POINTER (const char, path, forecast->edited_files) {
		const char *change = g_file_test(path, G_FILE_TEST_EXISTS)
					     ? "has been edited since slurmctld read it"
					     : "may have been deleted since slurmctld read it";
		forecast_add_note(forecast,
				  g_strdup_printf("%s %s%s", path,
						  is_candidate
							  ? "differs from what slurmctld has loaded"
							  : change,
						  rehearsed ? ""
							    : "; this result is for the running "
							      "configuration, not for the edit"));
	}
	FOR_EACH_POINTER (const char, lost_partition, view->lost_partitions)
		forecast_add_note(
			forecast,
			g_strdup_printf("partition %s is not in %s, so a reconfigure or restart "
					"drops it and ends its jobs; add it there first",
					lost_partition, view->slurm_conf));
	if (is_candidate && rehearsed)
		note_borrowed_files(view->set, forecast);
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
				    ? "; a test copy of slurmctld started with these files, but "
				      "there is no running one to compare it with"
				    : "");
	return !unrehearsed || forecast_outcome(forecast) == OUTCOME_CRITICAL ||
	       view->request->when != REHEARSE_OR_FAIL ||
	       fail(error, "could not rehearse: %s; %s", forecast->obstacle, forecast->remedy);
}

struct forecast *preflight_run(const struct preflight_request *request, GError **error)
{
	g_autoptr(owned_forecast) forecast =
		forecast_create(request->command ? request->command->triggers : ANY_REBUILD);
	g_autoptr(GError) unread = NULL;
	struct preflight_view view;

	if (preflight_view_read(&view, request, &unread)) {
		preflight_take_catalogue(&view, forecast);
		if (!preflight_scontrol(request))
			preflight_find_edits(&view, forecast);
	}
	forecast->fingerprint = slurm_files_fingerprint(view.files);
	rehearse_if_due(&view, forecast);
	forecast_keep_relevant(forecast);
	tell_of_unchecked_edits(&view, forecast);
	note_files(&view, forecast);
	FOR_EACH_POINTER (struct finding, hazard, view.live ? forecast->hazards : NULL)
		people_note_owners(view.live, hazard);
	const bool told = can_tell(&view, forecast, unread, error);

	preflight_view_clear(&view);
	forecast_finish(forecast, g_get_real_time() / G_USEC_PER_SEC);
	return told ? g_steal_pointer(&forecast) : NULL;
}

void preflight_leave_verdict(const struct config *config, const struct forecast *forecast)
{
	g_autofree char *headline = forecast_headline(forecast);
	g_autoptr(json_t) request = json_pack(
		"{ss ss ss sb}", "command", "files_verdict", "fingerprint", forecast->fingerprint,
		"verdict", headline, "critical", forecast_outcome(forecast) == OUTCOME_CRITICAL);

	if (forecast->edited_files->len)
		json_decref(client_ask(config, request, NULL));
}

static bool check_given(const char *option, const char *path, int access_mode, GError **error)
{
	if (path && access(path, access_mode) != 0)
		return fail(error, "%s: %s: %s", option, path, g_strerror(errno));
	return !path || g_file_test(path, G_FILE_TEST_IS_REGULAR) ||
	       fail(error, "%s: %s is not a file", option, path);
}

static bool parse_command(const struct invocation *invocation, struct guarded_command *command,
			  GError **error)
{
	const struct options *options = &invocation->options;

	/* Without the dashes, the command's options would be taken for ours. */
	if (invocation->word_count != invocation->words_after_dashes)
		return fail(error, "usage: preflight [OPTION]... [-- COMMAND]");
	if (!guarded_command_init(command, invocation->words, error))
		return false;
	if (!command->recognised)
		return fail(error,
			    "preflight cannot try '%.200s'; it takes an scontrol command without "
			    "options, or a restart or reload of slurmctld by systemctl",
			    command->text);
	return !command->scontrol || !(options->slurm_config || options->slurmctld) ||
	       fail(error, "that command reads no files and starts no slurmctld, so leave out "
			   "--slurm-conf and --slurmctld");
}

static bool parse_request(const struct invocation *invocation, struct preflight_request *request,
			  GError **error)
{
	const struct options *options = &invocation->options;
	const char *when = options->rehearse ? options->rehearse : invocation->config->rehearse;

	*request = (struct preflight_request){
		.config = invocation->config,
		.when = isatty(STDOUT_FILENO) || invocation->word_count ? REHEARSE_IF_POSSIBLE
									: REHEARSE_IF_EDITED,
		.slurm_conf = options->slurm_config,
		.slurmctld = options->slurmctld,
		.is_quiet = options->quiet || options->json,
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
	g_autoptr(owned_forecast) forecast = NULL;
	struct guarded_command command = {0};
	struct preflight_request request;

	if (parse_request(invocation, &request, &error) &&
	    (!invocation->word_count || parse_command(invocation, &command, &error))) {
		request.command = invocation->word_count ? &command : NULL;
		forecast = preflight_run(&request, &error);
	}
	guarded_command_clear(&command);
	if (!forecast)
		return complain(invocation, OUTCOME_UNKNOWN, "%s", error->message);
	if (!request.slurm_conf && !request.slurmctld && !forecast->catalogue_was_chosen)
		preflight_leave_verdict(invocation->config, forecast);
	if (invocation->options.json) {
		g_autoptr(json_t) result = preflight_to_json(forecast);
		print_json(invocation, result);
	} else {
		preflight_print(invocation, forecast);
	}
	return forecast_outcome(forecast);
}
