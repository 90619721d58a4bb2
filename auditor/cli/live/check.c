/* sledger check: audit once, and exit as a monitoring plugin does. */
#include <inttypes.h>

#include "auditor/cli/frame/client.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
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

/* One audit sees only what is left of a fault. The daemon has watched it happen, so check takes the
 * causes from it. But the daemon can be a round behind:
 *
 *   fault    check proves it    the daemon's timer fires    the daemon proves it, and names the job
 *
 * So check waits that long for a finding that the daemon does not have yet. */

enum {
	ANSWER_WITHIN_MS = 2000,
	CATCH_UP_WITHIN_MS = 8000,
	ASK_EVERY_US = 250000,
};

static json_t *ask_briefly(const struct config *config, const char *command)
{
	g_autoptr(json_t) request = json_pack("{ss}", "command", command);
	g_autoptr(GError) error = NULL;
	struct client *client = client_open(config, request, &error);
	json_t *answer = client ? client_receive(client, ANSWER_WITHIN_MS, &error) : NULL;

	client_close(client);
	return answer;
}

static char *identity_of(const json_t *finding)
{
	g_autoptr(json_t) parts = json_pack(
		"[O?O?O?O?O?]", json_object_get(finding, "kind"), json_object_get(finding, "scope"),
		json_object_get(finding, "node"), json_object_get(finding, "subject"),
		json_object_get(finding, "resource"));

	return json_line(parts);
}

static void borrow(json_t *finding, const json_t *known)
{
	static const char *const keys[] = {"cause",  "culprit",  "defect",     "candidates",
					   "faults", "timeline", "first_seen", "job_details"};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (json_object_set(finding, keys[i], json_object_get(known, keys[i])) != 0)
			json_object_del(finding, keys[i]);
	json_object_set(finding, "daemon_id", json_object_get(known, "id"));
}

/* Returns whether the daemon has each one that is about a counter. */
static bool borrow_all(json_t *findings, const json_t *open)
{
	g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	bool complete = true;

	for (size_t i = 0; i < json_array_size(open); i++)
		g_hash_table_insert(known, identity_of(json_array_get(open, i)),
				    json_array_get(open, i));
	for (size_t i = 0; i < json_array_size(findings); i++) {
		json_t *finding = json_array_get(findings, i);
		g_autofree char *identity = identity_of(finding);
		if (g_hash_table_contains(known, identity))
			borrow(finding, g_hash_table_lookup(known, identity));
		else
			complete &= !json_get_text(finding, "scope");
	}
	return complete;
}

/* Gives each of an array of findings the cause that this cluster's daemon has for it, and that
 * finding's id as "daemon_id". A daemon that does not answer soon is done without. */
static void known_causes_borrow(const struct config *config, const char *cluster, json_t *findings)
{
	g_autoptr(json_t) ping = json_array_size(findings) ? ask_briefly(config, "ping") : NULL;
	const int64_t patience_ms =
		json_get_flag(ping, "controller_readable") ? CATCH_UP_WITHIN_MS : 0;
	const int64_t deadline_ms = clock_now().steady_ms + patience_ms;

	while (ping && g_strcmp0(json_get_text(ping, "cluster"), cluster) == 0) {
		g_autoptr(json_t) answer = ask_briefly(config, "findings");
		if (!answer || borrow_all(findings, json_object_get(answer, "findings")) ||
		    clock_now().steady_ms >= deadline_ms)
			return;
		g_usleep(ASK_EVERY_US);
	}
}

static const char saved_files_note[] =
	"two files are not one instant. A job that started or ended between them shows as a "
	"difference, and so does one that the jobs file lacks. Save both again, as root, and "
	"believe what stays.";
static const char without_details_note[] = " The nodes were saved without -d, so their GRES are "
					   "unverified. For those, save them with: "
					   "scontrol -a -d show node";

/* `note` is for saved files, and otherwise NULL. */
static enum outcome report_check(const struct invocation *invocation, const struct audit *audit,
				 const char *note)
{
	g_autoptr(GPtrArray) findings = findings_list(audit_findings(audit), false);
	g_autoptr(json_t) result = json_pack("{so}", "findings", findings_to_json(findings));
	const struct coverage coverage = coverage_add_to(result, audit);
	const enum outcome outcome = audit_outcome(audit);

	json_object_set_new(
		result, "usage",
		usage_coverage_to_json(audit_usage(audit), moment_seconds(audit_now(audit))));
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
		known_causes_borrow(invocation->config, audit_facts(audit)->cluster,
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
		print_findings(invocation, result);
	}
	return outcome;
}

static struct audit *audit_files(const struct options *options, char **note, GError **error)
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
	struct audit *audit = invocation->options.nodes || invocation->options.jobs
				      ? audit_files(&invocation->options, &note, &error)
				      : live_audit_run(invocation->config, &error);

	if (!audit)
		return complain(invocation, OUTCOME_UNKNOWN, "%s", error->message);
	people_follow(&(struct people_watch){.read_request = job_request_from_text}, audit);
	const enum outcome outcome = report_check(invocation, audit, note);
	audit_destroy(audit);
	return outcome;
}
