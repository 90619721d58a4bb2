#include "protocol/text/log_line.h"

#include <string.h>

static bool skip(const char **cursor, const char *prefix)
{
	const size_t length = strlen(prefix);

	if (strncmp(*cursor, prefix, length) != 0)
		return false;
	*cursor += length;
	return true;
}

static bool take_number(const char **cursor, uint32_t *number)
{
	const char *at = *cursor;
	uint64_t value = 0;

	while (g_ascii_isdigit(*at) && value <= UINT32_MAX)
		value = value * 10 + (uint64_t)(*at++ - '0');
	if (at == *cursor || value > UINT32_MAX)
		return false;
	*cursor = at;
	*number = (uint32_t)value;
	return true;
}

static bool take_name(const char **cursor, char name[LOG_NAME_SIZE])
{
	size_t length = 0;

	while (g_ascii_isgraph((*cursor)[length]) && !strchr(":,", (*cursor)[length]))
		length++;
	if (!length || length >= LOG_NAME_SIZE)
		return false;
	g_strlcpy(name, *cursor, length + 1);
	*cursor += length;
	return true;
}

/* "job N", "JobId=N", or "JobId=A_T(N)" and "JobId=H+O(N)", where N is the record's own id. */
static uint32_t job_at(const char *text)
{
	uint32_t id = 0;

	if (!(skip(&text, "JobId=") || skip(&text, "JobID=") || skip(&text, "job ")) ||
	    !take_number(&text, &id))
		return 0;
	if (*text == '_' || *text == '+') {
		text += 1 + strspn(text + 1, "0123456789");
		if (skip(&text, "("))
			take_number(&text, &id);
	}
	return id;
}

static uint32_t job_after(const char *text, const char *marker)
{
	const char *at = strstr(text, marker);

	return at ? job_at(at + strlen(marker)) : 0;
}

static uint32_t first_job(const char *text)
{
	const char *at = strstr(text, "JobId=");

	return at ? job_at(at) : 0;
}

/* Passes one of the "plugin: " and "function: " prefixes, which differ by release. */
static bool skip_origin(const char **cursor)
{
	const size_t length = strcspn(*cursor, " ");

	if (length < 2 || (*cursor)[length - 1] != ':' || !(*cursor)[length])
		return false;
	*cursor += length + 1;
	return true;
}

static enum log_event_kind parse_memory_error(const char *text, struct log_event *event)
{
	g_strlcpy(event->resource, "mem", LOG_NAME_SIZE);
	if (skip(&text, "memory underflow for node "))
		return take_name(&text, event->node) ? LOG_EVENT_UNDERFLOW : LOG_EVENT_NONE;
	if (!skip(&text, "node ") || !take_name(&text, event->node) || !skip(&text, " memory is "))
		return LOG_EVENT_NONE;
	event->job = job_after(text, ") for ");
	if (skip(&text, "under-allocated") || skip(&text, "underallocated"))
		return LOG_EVENT_UNDERFLOW;
	return skip(&text, "overallocated") ? LOG_EVENT_OVERALLOCATED : LOG_EVENT_NONE;
}

static enum log_event_kind parse_gres_error(const char *text, struct log_event *event)
{
	if (!take_name(&text, event->resource) || !skip(&text, ": job ") ||
	    !take_number(&text, &event->job))
		return LOG_EVENT_NONE;
	skip(&text, " dealloc");
	if (!skip(&text, " node ") || !take_name(&text, event->node))
		return LOG_EVENT_NONE;
	if (skip(&text, " overallocated resources"))
		return LOG_EVENT_OVERALLOCATED;
	return strstr(text, " count underflow") ? LOG_EVENT_UNDERFLOW : LOG_EVENT_NONE;
}

static bool is_script_failure(const char *text)
{
	static const char *const openings[] = {
		"Prolog/Epilog failure",           "Epilog failure", "Prolog launch failure",
		"Prolog or job env setup failure", "Prolog failed",  "epilog error"};

	for (size_t i = 0; i < G_N_ELEMENTS(openings); i++)
		if (g_str_has_prefix(text, openings[i]))
			return true;
	return g_str_has_prefix(text, "JobId=") && strstr(text, " epilog error");
}

/* A list of nodes is left unnamed, which a reader must take for any node. */
static enum log_event_kind parse_script_failure(const char *text, struct log_event *event)
{
	static const char *const markers[] = {" on node ", " on host ", " error on ", " Node="};

	event->job = first_job(text);
	for (size_t i = 0; i < G_N_ELEMENTS(markers) && !*event->node; i++) {
		const char *at = strstr(text, markers[i]);
		if (at && skip(&at, markers[i]) && take_name(&at, event->node) &&
		    strchr(event->node, '['))
			*event->node = '\0';
	}
	return LOG_EVENT_SCRIPT_FAILED;
}

static enum log_event_kind parse_error(const char *text, struct log_event *event)
{
	if (g_str_has_prefix(text, "gres/"))
		return parse_gres_error(text, event);
	while (skip_origin(&text))
		continue;
	if (g_str_has_prefix(text, "Removing failed node ")) {
		event->job = first_job(text);
		return LOG_EVENT_JOB_CHANGED;
	}
	return is_script_failure(text) ? parse_script_failure(text, event)
				       : parse_memory_error(text, event);
}

/* Any other line that names a job earns it a read, so new wordings need no change here. */
static enum log_event_kind parse_notice(const char *text, struct log_event *event)
{
	static const char *const idle[] = {"debug", "_slurm_rpc_submit_batch", "Recovered JobId"};

	for (size_t i = 0; i < G_N_ELEMENTS(idle); i++)
		if (g_str_has_prefix(text, idle[i]))
			return LOG_EVENT_NONE;
	if (skip(&text, "_slurm_rpc_suspend(suspend) for ") ||
	    skip(&text, "_slurm_rpc_suspend(resume) for "))
		return take_number(&text, &event->job) ? LOG_EVENT_JOB_CHANGED : LOG_EVENT_NONE;
	if (skip(&text, "update_node: node "))
		return take_name(&text, event->node) && skip(&text, " reason set to: ")
			       ? LOG_EVENT_NODE_REASON
			       : LOG_EVENT_NONE;
	if (g_str_has_prefix(text, "select/")) {
		skip_origin(&text);
		if (g_str_has_prefix(text, "select_p_reconfigure"))
			return LOG_EVENT_REBUILD;
	}
	event->job = first_job(text);
	if (!event->job || strstr(text, " NodeList=(null)"))
		return LOG_EVENT_NONE;
	if (g_str_has_prefix(text, "_slurm_rpc_kill_job: "))
		return LOG_EVENT_JOB_ENDED;
	return LOG_EVENT_JOB_CHANGED;
}

bool log_line_parse(const char *line, struct log_event *event)
{
	const char *stamp_end = *line == '[' ? strchr(line, ']') : NULL;
	const char *text = stamp_end ? stamp_end + 1 : line;

	text += strspn(text, " ");
	skip(&text, "slurmctld: ");
	event->line = text;
	event->job = 0;
	event->node[0] = event->resource[0] = '\0';
	event->kind = skip(&text, "error: ") ? parse_error(text, event) : parse_notice(text, event);
	return event->kind != LOG_EVENT_NONE;
}
