#include "state/findings/finding_filter.h"

void finding_filter_clear(struct finding_filter *filter)
{
	g_strfreev(filter->users);
	g_clear_pointer(&filter->nodes, g_hash_table_unref);
}

bool finding_filter_add_severity(struct finding_filter *filter, const char *name)
{
	for (enum severity severity = 0; severity < SEVERITIES; severity++) {
		if (g_ascii_strcasecmp(name, severity_names[severity]) == 0) {
			filter->severities |= 1U << severity;
			return true;
		}
	}
	return false;
}

bool finding_filter_add_kind(struct finding_filter *filter, const char *name)
{
	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++) {
		if (g_ascii_strcasecmp(name, finding_kinds[kind].name) == 0) {
			filter->kinds |= 1U << kind;
			return true;
		}
	}
	return false;
}

bool finding_filter_takes_sort(const struct finding_filter *filter, enum finding_kind kind,
			       enum severity severity)
{
	return (!filter->kinds || (filter->kinds >> kind & 1)) &&
	       (!filter->severities || (filter->severities >> severity & 1));
}

bool finding_filter_takes_user(const struct finding_filter *filter, const char *user)
{
	return user && g_strv_contains((const char *const *)filter->users, user);
}

static bool concerns_user(const struct finding_filter *filter, const struct finding *finding)
{
	FOR_EACH_STRUCT (const struct job_owner, owner, finding->owners)
		if (finding_filter_takes_user(filter, owner->user))
			return true;
	return finding->usage && finding_filter_takes_user(filter, finding->usage->user);
}

static bool concerns_node(const struct finding_filter *filter, const struct finding *finding)
{
	return finding->node && g_hash_table_contains(filter->nodes, finding->node);
}

static bool was_open_in_period(const struct finding_filter *filter, const struct finding *finding)
{
	return (finding->open || finding->closed_at >= filter->since) &&
	       (!filter->until || finding->first_seen <= filter->until);
}

bool finding_filter_takes(const struct finding_filter *filter, const struct finding *finding)
{
	return finding_filter_takes_sort(filter, finding->kind, finding_severity(finding)) &&
	       (!filter->users || concerns_user(filter, finding)) &&
	       (!filter->nodes || concerns_node(filter, finding)) &&
	       was_open_in_period(filter, finding);
}
