/* sledger report: one incident as a page to attach to a ticket. */
#include <inttypes.h>
#include <stdlib.h>

#include "auditor/cli/ask/finding_details.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/page.h"
#include "auditor/cli/offline/old_logs.h"
#include "protocol/report/report.h"
#include "state/base/error.h"

static json_t *from_daemon(const struct invocation *invocation, uint64_t id, GError **error)
{
	g_autoptr(json_t) details = finding_details_fetch(invocation->config, id, true, error);
	const char *slurm_conf = invocation->config->slurm_conf;
	g_autofree char *path = slurm_conf ? realpath(slurm_conf, NULL) : NULL;
	g_autoptr(conf_set) files = path ? conf_set_load(path, NULL) : NULL;
	json_t *report = details ? report_of_finding(details, json_object_get(details, "history"),
						     json_object_get(details, "facts"), files)
				 : NULL;

	if (details && !report)
		fail(error, "finding %" PRIu64 " is of a kind that this sledger does not know", id);
	return report;
}

static json_t *from_logs(const struct invocation *invocation, uint64_t id, GError **error)
{
	struct old_logs logs;
	json_t *report = NULL;

	if (!old_logs_read(&logs, invocation->words + 1, &invocation->options, error))
		return NULL;
	FOR_EACH_POINTER (const char, problem, logs.problems)
		print_warning("%s", problem);
	if (id <= logs.incidents->len)
		report = report_of_incident(logs.incidents->pdata[id - 1], logs.history);
	else
		fail(error,
		     "there is no incident %" PRIu64
		     "; 'sledger scan' finds %u in these logs (its stuck jobs have no report)",
		     id, logs.incidents->len);
	old_logs_clear(&logs);
	return report;
}

enum outcome command_report(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	uint64_t id = 0;

	if (!invocation->word_count || !invocation->options.output)
		return complain(invocation, OUTCOME_FAILED,
				"usage: report ID [LOG]... --output FILE.html");
	if (!parse_id(invocation->words[0], "finding id or incident number", INT64_MAX, &id,
		      &error))
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);

	g_autoptr(json_t) report =
		(invocation->word_count > 1 ? from_logs : from_daemon)(invocation, id, &error);
	if (!report)
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	if (invocation->options.anonymize)
		report_anonymize(report);
	return page_write(invocation, report);
}
