#include "protocol/text/step_list.h"

#include <string.h>

#include "protocol/text/cursor.h"
#include "state/base/job_ids.h"

bool step_list_parse(const char *text, struct testimony *testimony)
{
	g_auto(GStrv) steps = g_strsplit(g_strcmp0(text, "NONE") == 0 ? ""
					 : text                       ? text
								      : "?",
					 ", ", -1);

	for (char **step = steps; *step; step++) {
		const char *rest = *step;
		uint32_t job = 0;

		if (!take_number(&rest, &job) || (*rest && *rest != '.'))
			return false;
		if (!*rest || strcmp(rest, ".batch") == 0)
			job_ids_add(testimony->scripts, job);
		else
			job_ids_add(strcmp(rest, ".extern") == 0 ? testimony->externs
								 : testimony->tasks,
				    job);
	}
	return true;
}

bool step_list_find_tasks(const char *text, uint32_t job, uint32_t *step)
{
	g_auto(GStrv) steps = g_strsplit(text, ", ", -1);

	for (char **each = steps; *each; each++) {
		const char *rest = *each;
		uint32_t id = 0;

		if (take_number(&rest, &id) && id == job && skip(&rest, ".") &&
		    take_number(&rest, step))
			return true;
	}
	return false;
}
