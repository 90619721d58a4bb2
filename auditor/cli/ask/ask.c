/* The short commands that put a question to the daemon. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "auditor/cli/frame/client.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"

static volatile sig_atomic_t interrupted;

static json_t *request_for(const char *command)
{
	return json_pack("{ss}", "command", command);
}

enum outcome ask_and_print(const struct invocation *invocation, json_t *request,
			   answer_printer *print)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) answer = client_ask(invocation->config, request, &error);

	json_decref(request);
	if (!answer)
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	(invocation->options.json ? print_json : print)(invocation, answer);
	return OUTCOME_OK;
}

static void on_interrupt(int signal_number G_GNUC_UNUSED)
{
	interrupted = 1;
}

static void print_events(const struct invocation *invocation, const json_t *message)
{
	const json_t *entries = json_object_get(message, "history");
	const struct invocation one_line = {.options.oneliner = true};

	if (!invocation->options.json)
		print_history(invocation, message);
	for (size_t i = 0; invocation->options.json && i < json_array_size(entries); i++)
		print_json(&one_line, json_array_get(entries, i));
}

enum outcome command_watch(const struct invocation *invocation)
{
	g_autoptr(json_t) request = request_for("watch");
	g_autoptr(GError) error = NULL;
	struct client *client = client_open(invocation->config, request, &error);
	struct sigaction before;

	/* At the prompt, Ctrl-C ends the watch and not the session. */
	interrupted = 0;
	sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt}, &before);
	while (client && !interrupted && fflush(stdout) == 0) {
		g_autoptr(json_t) message = client_receive(client, -1, &error);
		if (!message)
			break;
		print_events(invocation, message);
	}
	sigaction(SIGINT, &before, NULL);
	client_close(client);
	return interrupted || !error ? OUTCOME_OK
				     : complain(invocation, OUTCOME_FAILED, "%s", error->message);
}

static void print_acknowledged(const struct invocation *invocation, const json_t *answer)
{
	const json_t *findings = json_object_get(answer, "findings");
	const json_t *first = json_array_get(findings, 0);
	const char *caveat = json_get_flag(answer, "stored")
				     ? ""
				     : ", but sledgerd cannot write its journal at present, so a "
				       "restart would forget that";

	if (invocation->options.quiet)
		return;
	if (json_array_size(findings) > 1)
		print_line("Incident %" PRId64 " acknowledged, with its %zu findings%s",
			   json_get_number(first, "incident"), json_array_size(findings), caveat);
	else if (first)
		print_line("Finding %" PRId64 " acknowledged%s", json_get_number(first, "id"),
			   caveat);
	else
		print_line("Nothing of that incident was left to acknowledge");
}

enum outcome command_ack(const struct invocation *invocation)
{
	g_autoptr(json_t) request = request_for("ack");
	g_autoptr(GError) error = NULL;
	const bool alone =
		invocation->word_count && keyword_matches(invocation->words[0], "finding", 1);
	char **words = invocation->words + alone;
	uint64_t id = 0;

	if (!words[0])
		return complain(invocation, OUTCOME_FAILED,
				"ack needs a finding id; see 'show findings'");
	if (!parse_id(words[0], "finding id", INT64_MAX, &id, &error))
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	json_set_amount(request, "id", id);
	json_set_flag(request, "incident", !alone);
	g_autofree char *note = g_strjoinv(" ", words + 1);
	if (*note)
		json_set_text(request, "note", note);
	return ask_and_print(invocation, g_steal_pointer(&request), print_acknowledged);
}

static void print_ping(const struct invocation *invocation, const json_t *answer)
{
	if (!invocation->options.quiet)
		print_line("sledgerd %s is UP; the controller is %s; open findings: %" PRId64,
			   json_get_text(answer, "version"),
			   json_get_flag(answer, "controller_readable") ? "being audited"
									: "NOT being read",
			   json_get_number(answer, "open_findings"));
}

enum outcome command_ping(const struct invocation *invocation)
{
	return ask_and_print(invocation, request_for("ping"), print_ping);
}
