#include "state/findings/usage_wording.h"

#include <string.h>

#include "state/base/words.h"
#include "state/ledger/usage/subjects.h"

char *word_usage_subject(const struct finding *finding)
{
	const struct usage_part *part = finding->usage;

	if (finding->counter.scope == scope_name_of_licenses())
		return g_strconcat("licence ", finding->subject, NULL);
	if (finding->counter.scope == scope_name_of_associations())
		return part->user ? g_strconcat("user ", part->user, " in account ", part->account,
						part->partition ? " and partition " : NULL,
						part->partition, NULL)
				  : g_strconcat("account ", finding->subject, NULL);
	if (part->account || part->user)
		return g_strconcat(part->account ? "account " : "user ",
				   part->account ? part->account : part->user, " in QOS ",
				   part->qos, NULL);
	return g_strconcat("QOS ", finding->subject, NULL);
}

/* The end of the sentence: what the wrong counter does to its limit, or "" without a limit. */
static char *word_harm(const struct finding *finding)
{
	const struct counter_part *counter = &finding->counter;
	const char *limit = finding->usage->limit;
	const bool is_leak = finding->kind == FINDING_USAGE_LEAK;

	if (!limit)
		return g_strdup("");
	/* Run minutes only count against this budget, whose size the finding does not have. */
	if (g_str_equal(limit, USAGE_BUDGET_LIMIT))
		return g_strconcat("; the difference is wrongly reserved out of its ", limit, NULL);
	g_autofree char *named =
		counter->scope == scope_name_of_licenses()
			? g_strdup_printf("the total of %" G_GUINT64_FORMAT "", counter->capacity)
			: g_strdup_printf("its %s of %" G_GUINT64_FORMAT, limit, counter->capacity);
	if (!is_leak)
		return g_strconcat(counter->ledger > counter->capacity ? "; that is more than "
								       : "; jobs can exceed ",
				   named, NULL);
	if (strcmp(finding->resource, RESOURCE_SUBMITTED) == 0 &&
	    counter->controller >= counter->capacity && counter->ledger < counter->capacity)
		return g_strconcat("; new jobs are wrongly refused because of ", named, NULL);
	return g_strconcat("; jobs cannot use the difference, which counts against ", named, NULL);
}

char *word_usage_finding(const struct finding *finding, const struct balance *balance G_GNUC_UNUSED)
{
	const struct counter_part *counter = &finding->counter;
	g_autofree char *counted =
		counter->scope == scope_name_of_licenses()
			? g_strdup_printf("%" G_GUINT64_FORMAT " in use", counter->controller)
			: word_amount(finding->resource, counter->controller);
	g_autofree char *subject = word_usage_subject(finding);
	g_autofree char *harm = word_harm(finding);
	const char *direction = finding_kind_is_leak(finding->kind) ? "at most " : "at least ";

	return g_strdup_printf(
		"slurmctld counts %s for %s, but its jobs add up to %s%" G_GUINT64_FORMAT "%s",
		counted, subject, counter->ledger_is_bound ? direction : "", counter->ledger, harm);
}
