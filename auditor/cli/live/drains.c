/* sledger drains and undrain. A drain's reason marks it as ours, so neither needs the daemon. */
#include "state/repair/drains.h"
#include "auditor/cli/frame/client.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/live/daemon_help.h"
#include "auditor/cli/live/live_audit.h"
#include "protocol/text/hostlist.h"
#include "state/base/error.h"

/* What the daemon has seen in the log since the drain. */
static const char *daemon_objection(const json_t *status, const char *node)
{
	const json_t *drains = json_object_get(json_object_get(status, "repair"), "drains");

	FOR_EACH_JSON (drain, drains)
		if (g_strcmp0(json_get_text(drain, "node"), node) == 0)
			return json_get_text(drain, "objection");
	return NULL;
}

static json_t *drain_view(const struct audit *audit, const struct node_audit *node,
			  const json_t *status)
{
	const char *objection = daemon_objection(status, node->subject.name);
	json_t *drain = json_object();

	json_set_text(drain, "node", node->subject.name);
	json_set_number(drain, "reason_time", node->reading.reason_time);
	json_set_text(drain, "reason", node->reading.reason);
	json_set_text(drain, "objection",
		      objection ? objection : drain_node_objection(audit, node));
	return drain;
}

/* Of the named nodes, or of all. */
static json_t *find_drains(const struct invocation *invocation, const struct audit *audit,
			   GError **error)
{
	g_autoptr(json_t) request = json_pack("{ss}", "command", "repair_status");
	g_autoptr(json_t) status = client_ask(invocation->config, request, NULL);
	g_autoptr(GPtrArray) names = hostlist_expand(invocation->words[0], error);
	g_autoptr(json_t) drains = json_array();

	if (!names)
		return NULL;
	for (guint i = 0; i < (invocation->word_count ? names->len : audit_node_count(audit));
	     i++) {
		const struct node_audit *node = invocation->word_count
							? audit_find_node(audit, names->pdata[i])
							: audit_node_at(audit, i);
		if (node && node_has_our_drain(&node->reading)) {
			json_array_append_new(drains, drain_view(audit, node, status));
		} else if (invocation->word_count) {
			fail(error, "%s is not drained by sledger", (const char *)names->pdata[i]);
			return NULL;
		}
	}
	return json_pack("{sO sb}", "drains", drains, "daemon_consulted", status != NULL);
}

static void print_drains(const struct invocation *invocation, const json_t *answer)
{
	const json_t *drains = json_object_get(answer, "drains");

	FOR_EACH_JSON (drain, drains) {
		struct record record = record_begin(invocation);
		record_line(&record, drain, "NodeName=node Since=@reason_time Reason=reason");
		record_line(&record, drain, "Objection=?objection");
		record_end(&record);
	}
	if (!json_array_size(drains))
		print_line("No node is drained by sledger");
	else if (!json_get_flag(answer, "daemon_consulted"))
		print_line("sledgerd does not answer. Before you undrain a node, check slurmctld's "
			   "log for a prolog or epilog that has failed there since the drain.");
}

static json_t *survey_drains(const struct invocation *invocation, GError **error)
{
	struct audit *audit = live_audit_run(invocation->config, error);
	/* A ghost or an orphan step is an objection. */
	if (audit)
		json_decref(daemon_lend_stuck_findings(invocation->config, audit));

	json_t *answer = audit ? find_drains(invocation, audit, error) : NULL;

	audit_destroy(audit);
	return answer;
}

enum outcome command_drains(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) answer = survey_drains(invocation, &error);

	if (!answer)
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	(invocation->options.json ? print_json : print_drains)(invocation, answer);
	return OUTCOME_OK;
}

/* Naming a node overrules an objection to it; lifting "all" does not. */
static bool lift(const struct invocation *invocation, json_t *drain)
{
	const char *kept = invocation->word_count ? NULL : json_get_text(drain, "objection");
	g_autoptr(json_t) result = NULL;

	if (!kept) {
		json_t *action = json_copy(drain);
		json_set_text(action, "act", "lift");
		result = live_act(invocation->config, action);
		kept = json_get_text(result, json_get_text(result, "error") ? "error" : "declined");
	}
	json_set_flag(drain, "lifted", !kept);
	if (!invocation->options.json)
		print_line("%s %s%s", json_get_text(drain, "node"),
			   kept ? "stays drained: " : "is undrained", kept ? kept : "");
	json_set_text(drain, "kept_because", kept);
	return !kept;
}

enum outcome command_undrain(const struct invocation *invocation)
{
	const struct options *options = &invocation->options;
	g_autoptr(GError) error = NULL;
	bool all_lifted = true;

	if (options->dry_run)
		return command_drains(invocation);
	if (options->json && !options->yes)
		return complain(invocation, OUTCOME_FAILED, "with --json, give --dry-run or --yes");
	g_autoptr(json_t) answer = survey_drains(invocation, &error);
	if (!answer)
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);

	const json_t *drains = json_object_get(answer, "drains");
	if (!options->json)
		print_drains(invocation, answer);
	if (json_array_size(drains) && !options->yes &&
	    !confirm(invocation->word_count ? "Undrain these nodes?"
					    : "Undrain the nodes that have no Objection?"))
		return complain(invocation, OUTCOME_FAILED,
				"nothing was done; answer 'y' or give --yes");
	for (size_t i = 0; i < json_array_size(drains); i++)
		all_lifted &= lift(invocation, json_array_get(drains, i));
	if (options->json)
		print_json(invocation, answer);
	return all_lifted ? OUTCOME_OK : OUTCOME_FAILED;
}
