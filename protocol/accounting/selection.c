#include "protocol/accounting/selection.h"

#include "protocol/json/incident_json.h"
#include "protocol/text/cursor.h"
#include "protocol/text/hostlist.h"
#include "state/base/error.h"

static bool is_job_id(const char *text)
{
	uint32_t number = 0;

	if (!take_number(&text, &number) || !number)
		return false;
	return !*text ||
	       ((skip(&text, "_") || skip(&text, "+")) && take_number(&text, &number) && !*text);
}

bool acct_selection_parse(struct acct_selection *selection, const char *jobs, const char *users,
			  const char *nodes, GError **error)
{
	*selection = (struct acct_selection){.jobs = jobs ? g_strsplit(jobs, ",", -1) : NULL,
					     .users = users ? g_strsplit(users, ",", -1) : NULL,
					     .node_list = nodes};
	if ((jobs && !*jobs) || (users && !*users) || (nodes && !*nodes))
		return fail(error, "-j, -u and -N cannot be empty");
	for (size_t i = 0; jobs && selection->jobs[i]; i++) {
		/* A step is judged with the rest of its job. */
		selection->jobs[i][strcspn(selection->jobs[i], ".")] = '\0';
		if (!is_job_id(selection->jobs[i]))
			return fail(error, "'%.60s' is not a job id", selection->jobs[i]);
	}
	if (!nodes)
		return true;
	g_autoptr(GPtrArray) names = hostlist_expand(nodes, error);
	selection->nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	for (guint i = 0; names && i < names->len; i++)
		g_hash_table_add(selection->nodes, g_steal_pointer(&names->pdata[i]));
	return names != NULL;
}

void acct_selection_clear(struct acct_selection *selection)
{
	g_strfreev(selection->jobs);
	g_strfreev(selection->users);
	g_clear_pointer(&selection->nodes, g_hash_table_unref);
}

/* An array's or heterogeneous job's own id takes all its parts. */
static bool has_job(const struct acct_selection *selection, const struct acct_row *row)
{
	for (size_t i = 0; selection->jobs[i]; i++) {
		const char *wanted = selection->jobs[i];
		const char *rest = row->label ? row->label : "";
		uint32_t raw = 0;
		if (skip(&rest, wanted) && (!*rest || *rest == '_' || *rest == '+'))
			return true;
		if (take_number(&wanted, &raw) && !*wanted && raw == row->job)
			return true;
	}
	return false;
}

bool acct_selection_has(const struct acct_selection *selection, const struct acct_row *row)
{
	const struct time_window window = selection->window;
	const int64_t began = row->submit ? row->submit : row->start;

	return (!row->end || row->end >= window.since) &&
	       (!window.until || began <= window.until) &&
	       (!selection->jobs || has_job(selection, row)) &&
	       (!selection->users ||
		(row->user && g_strv_contains((const char *const *)selection->users, row->user))) &&
	       (!selection->nodes ||
		(row->nodes && hostlist_names_any(row->nodes, selection->nodes)));
}
