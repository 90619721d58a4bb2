/* sledger preflight: would a reconfigure or a restart corrupt a counter right now? */
#include "auditor/cli/preflight.h"

#include <sys/stat.h>

#include "auditor/cli/commands.h"
#include "auditor/cli/known_hazards.h"
#include "auditor/cli/live_audit.h"
#include "auditor/cli/output.h"
#include "protocol/json/finding_json.h"
#include "protocol/text/key_value.h"
#include "state/audit/hazard.h"
#include "state/base/error.h"

static bool note_file(void *files, const struct key_value *pair, GError **error G_GNUC_UNUSED)
{
	if (!g_ptr_array_find_with_equal_func(files, pair->path, g_str_equal, NULL))
		g_ptr_array_add(files, g_strdup(pair->path));
	return true;
}

static GPtrArray *list_files(const struct config *config)
{
	GPtrArray *files = g_ptr_array_new_with_free_func(g_free);

	if (!config->slurm_conf)
		return files;
	g_autofree char *folder = g_path_get_dirname(config->slurm_conf);
	g_autofree char *gres_conf = g_build_filename(folder, "gres.conf", NULL);
	key_value_read(config->slurm_conf, KEY_VALUE_SKIM, note_file, files, NULL);
	key_value_read(gres_conf, KEY_VALUE_SKIM, note_file, files, NULL);
	return files;
}

static void note_edited_files(const struct config *config, const struct controller_facts *facts,
			      GPtrArray *notes)
{
	g_autoptr(GPtrArray) files = list_files(config);
	struct stat status;

	/* Reading the files moves both times, and other things move only one. */
	for (guint i = 0; i < files->len; i++)
		if (stat(files->pdata[i], &status) == 0 &&
		    status.st_mtime > MIN(facts->config_time, facts->partition_time))
			g_ptr_array_add(notes, g_strdup_printf("%s has been edited since slurmctld "
							       "read it; this judges the running "
							       "configuration, not the edit",
							       (const char *)files->pdata[i]));
}

char *preflight_fingerprint(const struct config *config)
{
	g_autoptr(GPtrArray) files = list_files(config);
	g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);

	for (guint i = 0; i < files->len; i++) {
		g_autofree char *text = NULL;
		if (g_file_get_contents(files->pdata[i], &text, NULL, NULL))
			g_checksum_update(sum, (const guchar *)text, -1);
	}
	return g_strdup(g_checksum_get_string(sum));
}

struct forecast *preflight_run(const struct preflight_request *request, GError **error)
{
	struct audit *audit = live_audit_run(request->config, error);
	struct forecast *forecast = NULL;

	if (audit && audit_facts(audit)->jobs_hidden) {
		fail(error, "%s", doubt_explanations[DOUBT_JOBS_HIDDEN]);
	} else if (audit) {
		forecast = forecast_create();
		forecast->fingerprint = preflight_fingerprint(request->config);
		g_ptr_array_unref(forecast->hazards);
		forecast->hazards = known_hazards(request->config, audit);
		g_ptr_array_unref(forecast->notes);
		forecast->notes =
			hazards_stuck_epilogs(audit_ledger(audit), audit_node_read(audit).time);
		note_edited_files(request->config, audit_facts(audit), forecast->notes);
		forecast_finish(forecast, moment_seconds(audit_now(audit)));
	}
	audit_destroy(audit);
	return forecast;
}

json_t *preflight_to_json(const struct forecast *forecast)
{
	json_t *notes = json_array();

	for (guint i = 0; i < forecast->notes->len; i++)
		json_array_append_new(notes, json_text(forecast->notes->pdata[i]));
	return json_pack("{so so}", "findings", findings_to_json(forecast->hazards), "notes",
			 notes);
}

void preflight_print(const struct invocation *invocation, const struct forecast *forecast)
{
	g_autoptr(json_t) result = preflight_to_json(forecast);
	const guint count = forecast->hazards->len;

	if (invocation->options.quiet)
		return;
	if (count)
		print_line("WARNING: %u hazard%s; do not reconfigure or restart now", count,
			   count == 1 ? "" : "s");
	else
		print_line("OK: no known defect would corrupt a counter in a reconfigure "
			   "or restart now");
	for (guint i = 0; i < forecast->notes->len; i++)
		print_line("Note: %s", (const char *)forecast->notes->pdata[i]);
	print_findings(invocation, result);
}

enum outcome preflight_outcome(const struct forecast *forecast)
{
	return forecast->hazards->len ? OUTCOME_WARNING : OUTCOME_OK;
}

enum outcome command_preflight(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	struct forecast *forecast =
		preflight_run(&(struct preflight_request){.config = invocation->config}, &error);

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
