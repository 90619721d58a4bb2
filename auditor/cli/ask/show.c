/* sledger show and history. */
#include <string.h>

#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/selection.h"
#include "state/base/error.h"
#include "state/observation/job_name.h"

#define ENTITIES "node, job, license, assoc, qos, findings, config, stats or repair"

static bool request_finding(json_t *request, const char *word, GError **error)
{
	uint64_t id = 0;

	if (!parse_id(word, "finding id", INT64_MAX, &id, error))
		return false;
	json_set_amount(request, "id", id);
	return true;
}

static void print_findings_or_none(const struct invocation *invocation, const json_t *answer)
{
	const struct options *options = &invocation->options;

	print_findings(invocation, answer);
	if (!json_array_size(json_object_get(answer, "findings")) && !options->quiet)
		print_line("No %sfindings%s",
			   options->all || options->since || options->until ? "" : "open ",
			   options_have_filters(options) || invocation->word_count > 1
				   ? " that match"
				   : "");
}

/* The command that lists the entity, if it is one of these. */
static const char *usage_command(const char *entity)
{
	static const char *const spellings[][2] = {{"licenses", "licenses"},
						   {"licences", "licenses"},
						   {"associations", "associations"},
						   {"assoc_mgr", "associations"},
						   {"qos", "qos"}};

	for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
		if (keyword_matches(entity, spellings[i][0], 1))
			return spellings[i][1];
	return NULL;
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
		return request_finding(request, name, error) ? print_findings : NULL;
	}
	if (findings || names_nodes(selection->entity)) {
		json_set_text(request, "command", findings ? "findings" : "nodes");
		if (name)
			json_set_text(request, "nodes", name);
		return findings ? print_findings_or_none : print_nodes;
	}
	if (names_jobs(selection->entity)) {
		json_set_text(request, "command", "jobs");
		return !name || request_job(request, name, error) ? print_jobs : NULL;
	}
	if (usage_command(selection->entity)) {
		json_set_text(request, "command", usage_command(selection->entity));
		if (name)
			json_set_text(request, "name", name);
		return print_usage_subjects;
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
	if (!print || !request_filters(request, &invocation->options, &error))
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	if (print != print_findings_or_none && options_have_filters(&invocation->options))
		return complain(invocation, OUTCOME_FAILED,
				"only a list of findings can be filtered");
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
		planned = request_job(request, selection.name, error);
	else if (planned)
		planned = fail(error, "history takes 'node NAME' or 'job ID'");
	g_free(selection.entity);
	return planned;
}

/* Slurm gives an array's own id to its last task. Returns that task's name, such as 5_9, if the
 * entries are about it. */
static const char *task_with_the_arrays_id(const json_t *entries)
{
	FOR_EACH_JSON (entry, entries) {
		const char *slurm_id = json_get_text(entry, "slurm_id");
		struct job_name name;
		if (slurm_id && job_name_parse(slurm_id, &name, NULL) &&
		    name.form == JOB_NAME_TASK && name.id == json_get_u32(entry, "job"))
			return slurm_id;
	}
	return NULL;
}

static void print_job_history(const struct invocation *invocation, const json_t *answer)
{
	const json_t *entries = json_object_get(answer, "history");
	const bool is_empty = !json_array_size(entries);
	const char *task = task_with_the_arrays_id(entries);

	if (task && !strchr(invocation->words[invocation->word_count - 1], '_'))
		print_warning("that job is an array, and this is only its task %s. Name another "
			      "task in the same way to see its history",
			      task);
	if (is_empty && options_have_filters(&invocation->options))
		print_warning("no entry about that job matches the filters");
	else if (is_empty)
		print_warning("the journal has no entry about that job. For an array, name a task, "
			      "such as 5_4. 'sledger explain job' also knows jobs that have not "
			      "run, or ran long ago");
	print_history(invocation, answer);
}

enum outcome command_history(const struct invocation *invocation)
{
	const struct options *options = &invocation->options;
	g_autoptr(json_t) request = json_pack("{ss}", "command", "history");
	g_autoptr(GError) error = NULL;
	uint64_t limit = 0;

	if ((invocation->word_count && !plan_history_filter(invocation, request, &error)) ||
	    (options->limit &&
	     !parse_id(options->limit, "number of entries", INT64_MAX, &limit, &error)) ||
	    !request_filters(request, options, &error))
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	json_set_amount(request, "limit", limit);
	const bool of_job = json_object_get(request, "job") || json_object_get(request, "slurm_id");
	return ask_and_print(invocation, g_steal_pointer(&request),
			     of_job ? print_job_history : print_history);
}
