#include "state/observation/job_name.h"

#include <string.h>

#include "state/base/error.h"

static bool parse_number(const char **at, uint32_t *number)
{
	g_autofree char *digits = g_strndup(*at, strspn(*at, "0123456789"));
	guint64 value = 0;

	if (!g_ascii_string_to_unsigned(digits, 10, 0, UINT32_MAX, &value, NULL))
		return false;
	*at += strlen(digits);
	*number = (uint32_t)value;
	return true;
}

static bool parse_name(const char *at, struct job_name *name)
{
	if (!parse_number(&at, &name->id) || !name->id)
		return false;
	if (*at != '_' && *at != '+')
		return !*at;
	name->form = *at++ == '_' ? JOB_NAME_TASK : JOB_NAME_COMPONENT;

	/* A range such as "5_[6-9]" stands for its first task. */
	const bool range = name->form == JOB_NAME_TASK && *at == '[';
	at += range;
	return parse_number(&at, &name->index) && (range || !*at);
}

bool job_name_parse(const char *text, struct job_name *name, GError **error)
{
	*name = (struct job_name){0};
	return parse_name(text, name) ||
	       fail(error, "'%.60s' is not a job id, such as 12, 5_4 or 7+1", text);
}

char *job_name_format(struct job_name name)
{
	return name.form == JOB_NAME_ID
		       ? g_strdup_printf("%u", name.id)
		       : g_strdup_printf("%u%c%u", name.id, name.form == JOB_NAME_TASK ? '_' : '+',
					 name.index);
}

bool job_name_matches(struct job_name name, const struct job_record *job)
{
	const struct job_profile *profile = &job->profile;

	if (name.form == JOB_NAME_TASK)
		return profile->array_job == name.id && !profile->array_tasks &&
		       profile->array_task == name.index;
	return name.form == JOB_NAME_ID
		       ? job->id == name.id
		       : profile->het_job == name.id && profile->het_offset == name.index;
}
