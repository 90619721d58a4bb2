/* sledger alert test: sends a test alert to each receiver. */
#include "auditor/cli/frame/client.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/common/probe_builds.h"
#include "protocol/export/alert.h"
#include "state/base/error.h"

/* Only sledgerd has the means to send, so without one running it is run for this. */
static json_t *try_without_daemon(const struct config *config, GError **error)
{
	g_autofree char *program = installed_path(DAEMON_FROM_BIN);
	const char *arguments[] = {program, "--test-alerts", config->path ? "-f" : NULL,
				   config->path, NULL};
	g_autofree char *output = NULL;
	g_autofree char *complaint = NULL;

	if (!g_spawn_sync(NULL, (char **)arguments, NULL, G_SPAWN_DEFAULT, NULL, NULL, &output,
			  &complaint, NULL, error))
		return NULL;
	json_t *result = json_parse_object(output, NULL);
	if (!result)
		fail(error, "%s", g_strchomp(complaint));
	return result;
}

enum outcome command_alert(const struct invocation *invocation)
{
	g_autoptr(json_t) request = json_pack("{ss}", "command", "alert_test");
	g_autoptr(GError) error = NULL;

	if (!invocation->word_count || !keyword_matches(invocation->words[0], "test", 1))
		return complain(invocation, OUTCOME_FAILED, "usage: alert test");
	struct client *client = client_open(invocation->config, request, NULL);
	const bool by_daemon = client != NULL;
	g_autoptr(json_t) result = by_daemon ? client_receive(client, CLIENT_PATIENCE_MS, &error)
					     : try_without_daemon(invocation->config, &error);
	client_close(client);
	if (!result)
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);

	const json_t *receivers = json_object_get(result, "receivers");
	json_set_flag(result, "by_daemon", by_daemon);
	FOR_EACH_JSON (receiver, receivers) {
		g_autofree char *line =
			format_fields(receiver, "Receiver=name Delivered=delivered Error=?error");
		if (!invocation->options.json)
			print_line("%s", line);
	}
	if (invocation->options.json)
		print_json(invocation, result);
	else if (!by_daemon && !invocation->options.quiet)
		print_line(
			"sledgerd is not running, so these were sent as you, outside its sandbox.");
	return alert_test_has_passed(result) ? OUTCOME_OK : OUTCOME_FAILED;
}
