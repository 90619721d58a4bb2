/* The commands that put a question to the daemon. */
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "auditor/cli/client.h"
#include "auditor/cli/commands.h"
#include "auditor/cli/output.h"
#include "auditor/common/clock.h"
#include "protocol/text/time_text.h"
#include "state/base/error.h"

#define ENTITIES "node, job, findings, config, stats or repair"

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

static bool set_id(json_t *request, const char *key, const char *word, GError **error)
{
	const bool job = strcmp(key, "job") == 0;
	uint64_t id = 0;

	if (!parse_id(word, job ? "job id (the JobId= of scontrol show job)" : "finding id",
		      job ? UINT32_MAX : INT64_MAX, &id, error))
		return false;
	json_set_amount(request, key, id);
	return true;
}

/* "node n1" and, as scontrol allows, "node=n1". */
struct selection {
	char *entity;
	const char *name; /* NULL if none */
};

static bool select_entity(const struct invocation *invocation, struct selection *selection,
			  GError **error)
{
	const char *first = invocation->words[0];
	const char *equals = strchr(first, '=');

	selection->entity = g_strndup(first, strcspn(first, "="));
	selection->name = equals ? equals + 1 : invocation->words[1];
	if (invocation->word_count > (equals ? 1U : 2U))
		return fail(error, "too many arguments after '%.60s'", selection->name);
	return true;
}

static bool names_nodes(const char *entity)
{
	return keyword_matches(entity, "nodes", 1) || keyword_matches(entity, "nodename", 5);
}

static bool names_jobs(const char *entity)
{
	return keyword_matches(entity, "jobs", 1) || keyword_matches(entity, "jobid", 4);
}

static void print_findings_or_none(const struct invocation *invocation, const json_t *answer)
{
	print_findings(invocation, answer);
	if (!json_array_size(json_object_get(answer, "findings")) && !invocation->options.quiet)
		print_line(invocation->options.all ? "No findings" : "No open findings");
}

static answer_printer *plan_show(const struct selection *selection, json_t *request, GError **error)
{
	static const struct {
		const char *keyword;
		const char *command;
		answer_printer *print;
	} singletons[] = {{"config", "config", print_config},
			  {"stats", "stats", print_stats},
			  {"statistics", "stats", print_stats},
			  {"repair", "repair_status", print_repair_status}};
	const char *name = selection->name;
	const bool findings = keyword_matches(selection->entity, "findings", 1);

	if (findings && name && strspn(name, "0123456789") == strlen(name)) {
		json_set_text(request, "command", "findings");
		return set_id(request, "id", name, error) ? print_findings : NULL;
	}
	if (findings || names_nodes(selection->entity)) {
		json_set_text(request, "command", findings ? "findings" : "nodes");
		if (name)
			json_set_text(request, "nodes", name);
		return findings ? print_findings_or_none : print_nodes;
	}
	if (names_jobs(selection->entity)) {
		json_set_text(request, "command", "jobs");
		return !name || set_id(request, "job", name, error) ? print_jobs : NULL;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(singletons); i++) {
		if (!keyword_matches(selection->entity, singletons[i].keyword, 1))
			continue;
		json_set_text(request, "command", singletons[i].command);
		return !name || fail(error, "'show %s' takes no name", singletons[i].keyword)
			       ? singletons[i].print
			       : NULL;
	}
	fail(error, "cannot show '%.60s'; try " ENTITIES, selection->entity);
	return NULL;
}

enum outcome command_show(const struct invocation *invocation)
{
	g_autoptr(json_t) request = json_pack("{sb}", "all", invocation->options.all);
	g_autoptr(GError) error = NULL;
	struct selection selection = {0};

	if (!invocation->word_count)
		return complain(invocation, OUTCOME_FAILED, "show what? " ENTITIES);
	answer_printer *print = select_entity(invocation, &selection, &error)
					? plan_show(&selection, request, &error)
					: NULL;
	g_free(selection.entity);
	if (!print)
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	return ask_and_print(invocation, g_steal_pointer(&request), print);
}

static bool plan_history_filter(const struct invocation *invocation, json_t *request,
				GError **error)
{
	struct selection selection = {0};
	bool planned = select_entity(invocation, &selection, error);

	if (planned && selection.name && names_nodes(selection.entity))
		json_set_text(request, "nodes", selection.name);
	else if (planned && selection.name && names_jobs(selection.entity))
		planned = set_id(request, "job", selection.name, error);
	else if (planned)
		planned = fail(error, "history takes 'node NAME' or 'job ID'");
	g_free(selection.entity);
	return planned;
}

enum outcome command_history(const struct invocation *invocation)
{
	const struct options *options = &invocation->options;
	g_autoptr(json_t) request = request_for("history");
	g_autoptr(GError) error = NULL;
	uint64_t limit = 0;
	int64_t since = 0;

	if ((invocation->word_count && !plan_history_filter(invocation, request, &error)) ||
	    (options->limit &&
	     !parse_id(options->limit, "number of entries", INT64_MAX, &limit, &error)) ||
	    (options->since &&
	     !time_text_parse(options->since, moment_seconds(clock_now()), &since, &error)))
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	json_set_amount(request, "limit", limit);
	json_set_number(request, "since", MAX(since, 0));
	return ask_and_print(invocation, g_steal_pointer(&request), print_history);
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
	if (!invocation->options.quiet)
		print_line("Finding %" PRId64 " acknowledged%s",
			   json_get_number(json_array_get(json_object_get(answer, "findings"), 0),
					   "id"),
			   json_get_flag(answer, "stored")
				   ? ""
				   : ", but the journal cannot store that at present");
}

enum outcome command_ack(const struct invocation *invocation)
{
	g_autoptr(json_t) request = request_for("ack");
	g_autoptr(GError) error = NULL;

	if (!invocation->word_count)
		return complain(invocation, OUTCOME_FAILED,
				"ack needs a finding id; see 'show findings'");
	if (!set_id(request, "id", invocation->words[0], &error))
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	g_autofree char *note = g_strjoinv(" ", invocation->words + 1);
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
