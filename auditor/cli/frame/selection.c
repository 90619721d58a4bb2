#include "auditor/cli/frame/selection.h"

#include <string.h>

#include "auditor/common/clock.h"
#include "protocol/text/time_text.h"
#include "state/base/error.h"
#include "state/observation/job_name.h"

bool select_entity(const struct invocation *invocation, struct selection *selection, GError **error)
{
	const char *first = invocation->words[0];
	const char *equals = strchr(first, '=');

	selection->entity = g_strndup(first, strcspn(first, "="));
	selection->name = equals ? equals + 1 : invocation->words[1];
	if (invocation->word_count > (equals ? 1U : 2U))
		return fail(error, "too many arguments after '%.60s'", selection->name);
	return true;
}

bool names_nodes(const char *entity)
{
	return keyword_matches(entity, "nodes", 1) || keyword_matches(entity, "nodename", 5);
}

bool names_jobs(const char *entity)
{
	return keyword_matches(entity, "jobs", 1) || keyword_matches(entity, "jobid", 4);
}

bool request_job(json_t *request, const char *word, GError **error)
{
	struct job_name name;

	if (!job_name_parse(word, &name, error))
		return false;
	g_autofree char *slurm_id = job_name_format(name);
	if (name.form == JOB_NAME_ID)
		json_set_amount(request, "job", name.id);
	else
		json_set_text(request, "slurm_id", slurm_id);
	return true;
}

bool request_filters(json_t *request, const struct options *options, GError **error)
{
	const char *const lists[][2] = {
		{"severity", options->severity}, {"kind", options->kind}, {"user", options->user}};
	struct time_window window;

	if (!time_window_parse(options->since, options->until, moment_seconds(clock_now()), &window,
			       error))
		return false;
	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
		if (lists[i][1])
			json_set_text(request, lists[i][0], lists[i][1]);
	/* 0 would be no bound. */
	if (options->since)
		json_set_number(request, "since", MAX(window.since, 1));
	if (options->until)
		json_set_number(request, "until", MAX(window.until, 1));
	return true;
}

bool options_have_filters(const struct options *options)
{
	return options->severity || options->kind || options->user || options->since ||
	       options->until;
}
