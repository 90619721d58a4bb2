/* sledger check: audit once, and exit as a monitoring plugin does. */
#include <inttypes.h>

#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/live/daemon_help.h"
#include "auditor/cli/live/live_audit.h"
#include "auditor/common/clock.h"
#include "auditor/common/config.h"
#include "protocol/json/job_request_json.h"
#include "protocol/saved/dump.h"
#include "protocol/views/usage_coverage_json.h"
#include "protocol/views/view_json.h"
#include "state/base/error.h"
#include "state/people/people.h"
#include "state/rounds/coverage.h"

static const char saved_files_note[] =
	"the two files were not saved at the same instant. A job that started or ended in between "
	"shows as a finding, and so does a job that is missing from the jobs file. Save both again "
	"as root, and trust only the findings that appear both times.";
static const char without_details_note[] = " The nodes were saved without -d, so their GRES are "
					   "unverified. For those, save them with: "
					   "scontrol -a -d show node";

/* `note` is for saved files, and otherwise NULL. */
static enum outcome report_check(const struct invocation *invocation, struct audit *audit,
				 const char *note)
{
	json_t *slurmds =
		note ? json_pack("{sb ss}", "asked", false, "why_not", "these are saved files")
		     : daemon_lend_stuck_findings(invocation->config, audit);

	people_follow(&(struct people_watch){.read_request = job_request_from_text}, audit);
	g_autoptr(GPtrArray) findings = findings_list(audit_findings(audit), false);
	g_autoptr(json_t) result = json_pack("{so}", "findings", findings_to_json(findings));
	const struct coverage coverage = coverage_add_to(result, audit);
	const enum outcome outcome = audit_outcome(audit);

	json_object_set_new(
		result, "usage",
		usage_coverage_to_json(audit_usage(audit), moment_seconds(audit_now(audit))));
	json_object_set_new(result, "slurmds", slurmds);
	json_set_text(result, "cluster", audit_facts(audit)->cluster);
	json_set_text(result, "slurm_version", audit_facts(audit)->version);
	g_autofree char *source =
		invocation->options.nodes
			? g_strdup("saved files")
			: g_strdup_printf("cluster %s, Slurm %s", audit_facts(audit)->cluster,
					  audit_facts(audit)->version);
	if (note)
		json_set_text(result, "note", note);
	else if (invocation->options.json || !invocation->options.quiet)
		daemon_lend_causes(invocation->config, audit_facts(audit)->cluster,
				   json_object_get(result, "findings"));
	if (invocation->options.json) {
		print_json(invocation, result);
	} else if (!invocation->options.quiet) {
		print_line("%s: %u finding%s%s; %u of %u nodes fully verified (%s)%s",
			   outcome_word(outcome), findings->len, findings->len == 1 ? "" : "s",
			   findings->len && outcome == OUTCOME_OK ? " on which no limit depends"
								  : "",
			   coverage.audited, coverage.audited + coverage.unverified, source,
			   coverage.low ? "; fewer than half of the verifiable nodes were verified"
					: "");
		if (note)
			print_line("Note: %s", note);
		print_unverified(result);
		print_usage_coverage(json_object_get(result, "usage"));
		if (!note)
			print_slurmd_coverage("", slurmds);
		print_findings(invocation, result);
	}
	return outcome;
}

static struct audit *audit_files(const struct options *options, int64_t stuck_seconds, char **note,
				 GError **error)
{
	struct dump dump;
	struct audit *audit = NULL;

	if (!options->nodes || !options->jobs) {
		fail(error, "give both --nodes and --jobs, saved from 'scontrol -a -d show node' "
			    "and 'scontrol -a -d show job'");
		return NULL;
	}
	dump_init(&dump);
	g_autoptr(text_file) nodes =
		text_file_open(options->nodes, (struct text_progress){0}, error);
	g_autoptr(text_file) jobs =
		nodes && dump_read_nodes(&dump, nodes, error)
			? text_file_open(options->jobs, (struct text_progress){0}, error)
			: NULL;
	dump.snapshot.stuck_seconds = stuck_seconds;
	if (jobs && dump_read_jobs(&dump, jobs, error))
		audit = snapshot_audit(&dump.snapshot, moment_seconds(clock_now()));
	*note = g_strconcat(saved_files_note, dump.lacks_gres_use ? without_details_note : NULL,
			    NULL);
	dump_clear(&dump);
	return audit;
}

enum outcome command_check(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	g_autofree char *note = NULL;
	const bool reads_files = invocation->options.nodes || invocation->options.jobs;
	struct audit *audit =
		reads_files ? audit_files(&invocation->options, invocation->config->stuck_seconds,
					  &note, &error)
			    : live_audit_run_with_stuck(invocation->config, &error);

	if (!audit)
		return complain(invocation, OUTCOME_UNKNOWN, "%s%s", error->message,
				reads_files ? "" : "; 'sledger doctor' looks for the cause");
	const enum outcome outcome = report_check(invocation, audit, note);
	audit_destroy(audit);
	return outcome;
}
