/* sledger preflight: would a reconfigure or a restart corrupt a counter right now? */
#include <sys/stat.h>

#include "auditor/cli/commands.h"
#include "auditor/cli/known_hazards.h"
#include "auditor/cli/live_audit.h"
#include "auditor/cli/output.h"
#include "protocol/json/finding_json.h"
#include "protocol/text/key_value.h"
#include "state/audit/hazard.h"

static bool note_file(void *files, const struct key_value *pair, GError **error G_GNUC_UNUSED)
{
	if (!g_ptr_array_find_with_equal_func(files, pair->path, g_str_equal, NULL))
		g_ptr_array_add(files, g_strdup(pair->path));
	return true;
}

static void note_edited_files(const struct config *config, const struct controller_facts *facts,
			      GPtrArray *notes)
{
	g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(g_free);
	struct stat status;

	if (!config->slurm_conf)
		return;
	g_autofree char *folder = g_path_get_dirname(config->slurm_conf);
	g_autofree char *gres_conf = g_build_filename(folder, "gres.conf", NULL);
	key_value_read(config->slurm_conf, KEY_VALUE_SKIM, note_file, files, NULL);
	key_value_read(gres_conf, KEY_VALUE_SKIM, note_file, files, NULL);
	/* Reading the files moves both times, and other things move only one. */
	for (guint i = 0; i < files->len; i++)
		if (stat(files->pdata[i], &status) == 0 &&
		    status.st_mtime > MIN(facts->config_time, facts->partition_time))
			g_ptr_array_add(notes, g_strdup_printf("%s has been edited since slurmctld "
							       "read it; this judges the running "
							       "configuration, not the edit",
							       (const char *)files->pdata[i]));
}

static enum outcome report_preflight(const struct invocation *invocation, struct audit *audit)
{
	g_autoptr(GPtrArray) hazards = known_hazards(invocation->config, audit);
	g_autoptr(GPtrArray) notes =
		hazards_stuck_epilogs(audit_ledger(audit), audit_node_read(audit).time);
	json_t *note_array = json_array();

	for (guint i = 0; i < hazards->len; i++) {
		struct finding *hazard = hazards->pdata[i];
		hazard->id = i + 1;
		hazard->open = true;
		hazard->first_seen = hazard->last_seen = moment_seconds(audit_now(audit));
	}
	note_edited_files(invocation->config, audit_facts(audit), notes);
	for (guint i = 0; i < notes->len; i++)
		json_array_append_new(note_array, json_text(notes->pdata[i]));

	g_autoptr(json_t) result =
		json_pack("{so so}", "findings", findings_to_json(hazards), "notes", note_array);
	if (invocation->options.json) {
		print_json(invocation, result);
	} else if (!invocation->options.quiet) {
		if (hazards->len)
			print_line("WARNING: %u hazard%s; do not reconfigure or restart now",
				   hazards->len, hazards->len == 1 ? "" : "s");
		else
			print_line("OK: no known defect would corrupt a counter in a reconfigure "
				   "or restart now");
		for (guint i = 0; i < notes->len; i++)
			print_line("Note: %s", (const char *)notes->pdata[i]);
		print_findings(invocation, result);
	}
	return hazards->len ? OUTCOME_WARNING : OUTCOME_OK;
}

enum outcome command_preflight(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	struct audit *audit = live_audit_run(invocation->config, &error);
	enum outcome outcome = OUTCOME_UNKNOWN;

	if (!audit)
		return complain(invocation, outcome, "%s", error->message);
	if (audit_facts(audit)->jobs_hidden)
		complain(invocation, outcome, "%s", doubt_explanations[DOUBT_JOBS_HIDDEN]);
	else
		outcome = report_preflight(invocation, audit);
	audit_destroy(audit);
	return outcome;
}
