#include "protocol/json/filter_json.h"

#include <string.h>

#include "state/base/error.h"
#include "state/base/names.h"

static char *list_kinds(void)
{
	GString *list = g_string_new(NULL);

	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++)
		g_string_append_printf(list, "%s%s", kind ? ", " : "", finding_kinds[kind].name);
	return g_string_free(list, FALSE);
}

/* NULL if the request has no such key. An empty list has one empty word, which fits nothing. */
static char **words_of(const json_t *request, const char *key)
{
	const char *list = json_get_text(request, key);

	return list ? g_strsplit(*list ? list : ",", ",", -1) : NULL;
}

bool finding_filter_from_json(const json_t *request, struct finding_filter *filter, GError **error)
{
	g_auto(GStrv) severities = words_of(request, "severity");
	g_auto(GStrv) kinds = words_of(request, "kind");

	*filter = (struct finding_filter){.users = words_of(request, "user"),
					  .since = json_get_number(request, "since"),
					  .until = json_get_number(request, "until")};
	for (size_t i = 0; severities && severities[i]; i++)
		if (!finding_filter_add_severity(filter, severities[i]))
			return fail(error,
				    "'%.60s' is not a severity; use critical, warning or info",
				    severities[i]);
	for (size_t i = 0; kinds && kinds[i]; i++) {
		if (finding_filter_add_kind(filter, kinds[i]))
			continue;
		g_autofree char *all = list_kinds();
		return fail(error, "'%.60s' is not a kind of finding; the kinds are %s", kinds[i],
			    all);
	}
	return true;
}

static bool selects_findings(const struct finding_filter *filter)
{
	return filter->kinds || filter->severities;
}

bool entry_filter_takes_all(const struct entry_filter *filter)
{
	return !selects_findings(&filter->findings) && !filter->findings.users &&
	       !filter->slurm_id && !filter->findings_of_job;
}

/* Most entries are postings that a search of the text rules out, which spares parsing them. */
static bool may_take(const struct entry_filter *filter, const char *entry)
{
	char *const *users = filter->findings.users;
	bool named = !users;

	for (size_t i = 0; !named && users[i]; i++)
		named = strstr(entry, users[i]) || !g_str_is_ascii(users[i]) ||
			strpbrk(users[i], "\\\"");
	return named &&
	       (!filter->slurm_id || strstr(entry, filter->slurm_id) ||
		strstr(entry, "\"finding")) &&
	       (!selects_findings(&filter->findings) || strstr(entry, "\"kind\""));
}

/* An entry of release 0.1.0 has no severity, but all that it follows from. */
static bool is_of_sort(const struct finding_filter *filter, const json_t *entry)
{
	const int kind = finding_kind_find(json_get_text(entry, "kind"));
	const int severity = NAME_INDEX(severity_names, json_get_text(entry, "severity"));

	if (kind < 0)
		return false;
	const struct finding finding = {.kind = (enum finding_kind)kind,
					.resource = (char *)json_get_text(entry, "resource")};
	return finding_filter_takes_sort(filter, finding.kind,
					 severity < 0 ? finding_severity(&finding)
						      : (enum severity)severity);
}

static bool is_of_user(const struct finding_filter *filter, const json_t *entry)
{
	const json_t *users = json_object_get(entry, "users");

	FOR_EACH_JSON (user, users)
		if (finding_filter_takes_user(filter, json_string_value(user)))
			return true;
	return finding_filter_takes_user(filter, json_get_text(entry, "user"));
}

static bool names_job(const struct entry_filter *filter, const json_t *finding_id)
{
	FOR_EACH_FINDING_ID (id, filter->findings_of_job)
		if (id == (uint64_t)json_integer_value(finding_id))
			return true;
	return false;
}

static bool is_of_job(const struct entry_filter *filter, const json_t *entry)
{
	const json_t *repaired = json_object_get(entry, "findings");

	if (json_get_u32(entry, "job"))
		return !filter->slurm_id ||
		       g_strcmp0(json_get_text(entry, "slurm_id"), filter->slurm_id) == 0;
	FOR_EACH_JSON (id, repaired)
		if (names_job(filter, id))
			return true;
	return g_strcmp0(json_get_text(entry, "type"), "finding") == 0 &&
	       names_job(filter, json_object_get(entry, "id"));
}

bool entry_filter_takes(const void *context, const char *text)
{
	const struct entry_filter *filter = context;
	g_autoptr(json_t) entry = may_take(filter, text) ? json_parse_object(text, NULL) : NULL;

	return entry &&
	       (!selects_findings(&filter->findings) || is_of_sort(&filter->findings, entry)) &&
	       (!filter->findings.users || is_of_user(&filter->findings, entry)) &&
	       (!filter->findings_of_job || is_of_job(filter, entry));
}

void entry_filter_free(void *context)
{
	struct entry_filter *filter = context;

	finding_filter_clear(&filter->findings);
	g_free(filter->slurm_id);
	g_clear_pointer(&filter->findings_of_job, g_array_unref);
	g_free(filter);
}
