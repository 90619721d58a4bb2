#include "protocol/text/log_line.h"

#include "protocol/text/cursor.h"
#include "protocol/text/log_frame.h"

/* A scan has no use for a mere mention, and the search would be much of its time. */
#define JOB_NOT_SOUGHT UINT32_MAX

static bool take_name(const char **cursor, char name[LOG_NAME_SIZE])
{
	const char *text = *cursor;
	size_t length = 0;

	while (g_ascii_isgraph(text[length]) && text[length] != ':' && text[length] != ',')
		length++;
	if (!length || length >= LOG_NAME_SIZE)
		return false;
	memcpy(name, text, length);
	name[length] = '\0';
	*cursor += length;
	return true;
}

/* "job N", "JobId=N", or "JobId=A_T(N)" and "JobId=H+O(N)", where N is the record's own id. */
static bool take_job(const char **cursor, uint32_t *id)
{
	if (!(skip(cursor, "JobId=") || skip(cursor, "JobID=") || skip(cursor, "job ")) ||
	    !take_number(cursor, id))
		return false;
	if (**cursor != '_' && **cursor != '+')
		return true;
	const char *own = *cursor + 1 + strspn(*cursor + 1, "0123456789");
	if (skip(&own, "(") && take_number(&own, id))
		*cursor = own + (*own == ')');
	return true;
}

static uint32_t job_after(const char *text, const char *marker)
{
	uint32_t id = 0;

	return skip_past(&text, marker) && take_job(&text, &id) ? id : 0;
}

static uint32_t first_job(const char *text)
{
	const char *at = strstr(text, "JobI");
	uint32_t id = 0;

	return at && take_job(&at, &id) ? id : 0;
}

/* Passes one of the "plugin: " and "function: " prefixes, which differ by release. */
static bool skip_origin(const char **cursor)
{
	const char *space = strchr(*cursor, ' ');

	if (!space || space - *cursor < 2 || space[-1] != ':')
		return false;
	*cursor = space + 1;
	return true;
}

/* "(A-B)", "(A<B)", "(A < B)", "(A B)", "(A > B)" or "(A)". */
static void take_amounts(const char *text, struct log_event *event)
{
	skip_blanks(&text);
	if (!skip(&text, "(") || !take_amount(&text, &event->counter))
		return;
	text += strspn(text, " -<>");
	take_amount(&text, &event->amount);
	event->has_amounts = *text == ')';
}

/* "StepId=J.S", "JobId=J StepId=S", "step J.S" or "J.S". */
static enum log_event_kind parse_step_underflow(const char *text, struct log_event *event)
{
	event->happening = HAPPENING_STEP_UNDERFLOW;
	if (take_job(&text, &event->job))
		return LOG_EVENT_UNPLACED_UNDERFLOW;
	if (!skip(&text, "StepId="))
		skip(&text, "step ");
	return take_number(&text, &event->job) ? LOG_EVENT_UNPLACED_UNDERFLOW : LOG_EVENT_NONE;
}

static enum log_event_kind parse_node_memory(const char *text, struct log_event *event)
{
	if (skip(&text, "already overallocated")) {
		take_amounts(text, event);
		event->job = job_after(text, "). ");
		event->happening = HAPPENING_REFUSAL;
		return LOG_EVENT_OVERALLOCATED;
	}
	const bool over = skip(&text, "overallocated");
	if (!over && !skip(&text, "under-allocated") && !skip(&text, "underallocated"))
		return LOG_EVENT_NONE;
	take_amounts(text, event);
	event->job = job_after(text, ") for ");
	return over ? LOG_EVENT_OVERALLOCATED : LOG_EVENT_UNDERFLOW;
}

static enum log_event_kind parse_memory_error(const char *text, struct log_event *event)
{
	g_strlcpy(event->resource, "mem", LOG_NAME_SIZE);
	if (skip(&text, "node "))
		return take_name(&text, event->node) && skip(&text, " memory is ")
			       ? parse_node_memory(text, event)
			       : LOG_EVENT_NONE;
	if (skip(&text, "memory underflow for node "))
		return take_name(&text, event->node) ? LOG_EVENT_UNDERFLOW : LOG_EVENT_NONE;
	/* That node is an index into the controller's table, not a name. */
	if (skip(&text, "memory underflow on node ")) {
		event->job = first_job(text);
		return LOG_EVENT_UNPLACED_UNDERFLOW;
	}
	if (skip(&text, "mem underflow for ") || skip(&text, "Allocated memory underflow for "))
		return parse_step_underflow(text, event);
	return LOG_EVENT_NONE;
}

static enum log_event_kind parse_gres_error(const char *text, struct log_event *event)
{
	if (!take_name(&text, event->resource) || !skip(&text, ": "))
		return LOG_EVENT_NONE;
	if (!skip(&text, "job ")) {
		const char *step = strchr(text, ' ');
		return step && strstr(step, " dealloc count underflow")
			       ? parse_step_underflow(begins(text, "step ") ? text : step + 1,
						      event)
			       : LOG_EVENT_NONE;
	}
	if (!take_number(&text, &event->job))
		return LOG_EVENT_NONE;
	skip(&text, " dealloc");
	if (!skip(&text, " node ") || !take_name(&text, event->node))
		return LOG_EVENT_NONE;
	if (skip(&text, " overallocated resources")) {
		if (skip_past(&text, ","))
			take_amounts(text, event);
		return LOG_EVENT_OVERALLOCATED;
	}
	if (begins(text, " topo") || begins(text, " type "))
		event->happening = HAPPENING_DEVICE_UNDERFLOW;
	else if (!begins(text, " gres ") && !begins(text, " GRES "))
		return LOG_EVENT_NONE;
	if (!skip_past(&text, " count underflow"))
		return LOG_EVENT_NONE;
	take_amounts(text, event);
	return LOG_EVENT_UNDERFLOW;
}

static bool is_script_failure(const char *text)
{
	static const char *const openings[] = {
		"Prolog/Epilog failure",           "Epilog failure", "Prolog launch failure",
		"Prolog or job env setup failure", "Prolog failed",  "epilog error"};

	for (size_t i = 0; i < G_N_ELEMENTS(openings); i++)
		if (begins(text, openings[i]))
			return true;
	return begins(text, "JobId=") && strstr(text, " epilog error");
}

/* A list of nodes is left unnamed, which a reader must take for any node. */
static enum log_event_kind parse_script_failure(const char *text, struct log_event *event)
{
	static const char *const markers[] = {" on node ", " on host ", " error on ", " Node="};

	event->job = first_job(text);
	if (strstr(text, "epilog error"))
		event->happening = HAPPENING_EPILOG_FAILED;
	for (size_t i = 0; i < G_N_ELEMENTS(markers) && !*event->node; i++) {
		const char *at = text;
		if (skip_past(&at, markers[i]) && take_name(&at, event->node) &&
		    strchr(event->node, '['))
			*event->node = '\0';
	}
	return LOG_EVENT_SCRIPT_FAILED;
}

static enum log_event_kind parse_error(const char *text, struct log_event *event)
{
	while (!begins(text, "gres/") && skip_origin(&text))
		continue;
	if (begins(text, "gres/"))
		return parse_gres_error(text, event);
	if (skip(&text, "job overflow: could not find idle resources for "))
		return take_job(&text, &event->job) ? LOG_EVENT_CORE_OVERFLOW : LOG_EVENT_NONE;
	if (begins(text, "Removing failed node ")) {
		event->job = first_job(text);
		event->happening = HAPPENING_SHRINK;
		return LOG_EVENT_JOB_CHANGED;
	}
	return is_script_failure(text) ? parse_script_failure(text, event)
				       : parse_memory_error(text, event);
}

/* `text` begins with the job. "JobId=A_T" alone does not tell which record is meant. */
static enum log_event_kind parse_job_news(const char *text, enum happening happening,
					  struct log_event *event)
{
	if (!take_job(&text, &event->job))
		return LOG_EVENT_NONE;
	if (happening == HAPPENING_CLEANUP && begins(text, " WEXITSTATUS"))
		happening = HAPPENING_EXIT;
	if (*text != '_' && *text != '+')
		event->happening = happening;
	if (happening == HAPPENING_START && (skip(&text, " NodeList=") || skip_past(&text, " on ")))
		event->word = text;
	if (event->word && *event->word == '(')
		return LOG_EVENT_NONE;
	return happening == HAPPENING_CANCEL ? LOG_EVENT_JOB_ENDED : LOG_EVENT_JOB_CHANGED;
}

/* Any other line that names a job earns it a read, so new wordings need no change here. */
static enum log_event_kind parse_mention(struct log_event *event)
{
	event->job = JOB_NOT_SOUGHT;
	return LOG_EVENT_JOB_CHANGED;
}

static enum log_event_kind parse_scheduler(const char *text, struct log_event *event)
{
	if (skip(&text, "Allocate ") || skip(&text, "_start_job: Started ") ||
	    skip(&text, "Started ") || skip(&text, "_slurm_rpc_allocate_resources "))
		return parse_job_news(text, HAPPENING_START, event);
	skip(&text, "_");
	if (!skip(&text, "update_job: setting nodes to "))
		return parse_mention(event);
	event->happening = HAPPENING_SHRINK;
	event->word = text;
	if (skip_past(&text, " for job_id "))
		return take_number(&text, &event->job) ? LOG_EVENT_JOB_CHANGED : LOG_EVENT_NONE;
	return parse_mention(event);
}

static enum log_event_kind parse_request(const char *text, struct log_event *event)
{
	if (begins(text, "submit_batch"))
		return LOG_EVENT_NONE;
	if (skip(&text, "kill_job: REQUEST_KILL_JOB ") ||
	    skip(&text, "kill_job2: REQUEST_KILL_JOB "))
		return parse_job_news(text, HAPPENING_CANCEL, event);
	const bool suspend = skip(&text, "suspend(suspend) for ");
	if (!suspend && !skip(&text, "suspend(resume) for "))
		return parse_mention(event);
	if (!take_number(&text, &event->job))
		return LOG_EVENT_NONE;
	/* A request that failed has the error in place of the time. */
	if (begins(text, " usec="))
		event->happening = suspend ? HAPPENING_SUSPEND : HAPPENING_RESUME;
	return LOG_EVENT_JOB_CHANGED;
}

static enum log_event_kind parse_repeated_kill(const char *text, struct log_event *event)
{
	const enum log_event_kind kind = parse_job_news(text, HAPPENING_KILL_REPEATED, event);

	event->word = skip_past(&text, " Nodelist=") ? text : NULL;
	return kind;
}

static enum log_event_kind parse_late_completion(const char *text, struct log_event *event)
{
	const char *took = text;

	if (!skip_past(&took, " completion process took ") || !take_amount(&took, &event->amount))
		return parse_mention(event);
	return parse_job_news(text, HAPPENING_COMPLETED_LATE, event);
}

static enum log_event_kind parse_controller_news(const char *text, struct log_event *event)
{
	if (skip(&text, "Resending TERMINATE_JOB request "))
		return parse_repeated_kill(text, event);
	if (skip(&text, "cleanup_completing: "))
		return parse_late_completion(text, event);
	if (skip(&text, "slurmctld version ")) {
		event->happening = HAPPENING_RESTART;
		event->word = text;
		return LOG_EVENT_CONTROLLER;
	}
	if (begins(text, "Processing Reconfiguration Request") ||
	    begins(text, "Processing RPC: REQUEST_RECONFIGURE") ||
	    begins(text, "Reconfigure signal")) {
		event->happening = HAPPENING_RECONFIGURE;
		return LOG_EVENT_CONTROLLER;
	}
	if (skip(&text, "update_node: node ") && take_name(&text, event->node)) {
		if (begins(text, " state set to IDLE"))
			return LOG_EVENT_NODE_IDLE;
		return begins(text, " reason set to: ") ? LOG_EVENT_NODE_REASON : LOG_EVENT_NONE;
	}
	if ((begins(text, "select/") || begins(text, "cons_")) && skip_origin(&text) &&
	    begins(text, "select_p_reconfigure")) {
		event->happening = HAPPENING_REBUILD;
		return LOG_EVENT_REBUILD;
	}
	const char *rest = text;
	if (((skip(&rest, "Job ") && take_number(&rest, &event->job)) ||
	     take_job(&rest, &event->job)) &&
	    begins(rest, " NHC hung")) {
		event->happening = HAPPENING_HEALTH_CHECK_HUNG;
		return LOG_EVENT_JOB_CHANGED;
	}
	return parse_mention(event);
}

/* select/linear reports its underflow at the end of a job only as a debug message. */
static enum log_event_kind parse_debug(const char *text, struct log_event *event)
{
	skip_blanks(&text);
	if (*text != '_' && !begins(text, "select/"))
		return LOG_EVENT_NONE;
	while (skip_origin(&text))
		continue;
	return begins(text, "memory underflow for node ") ? parse_memory_error(text, event)
							  : LOG_EVENT_NONE;
}

const char *const log_news_openings[] = {"_slu", "_job", "job_", "sche", "back", "erro",
					 "debu", "Time", "Requ", "pree", "Kill", "requ",
					 "Rese", "clea", "slur", "Proc", "Reco", "sele",
					 "cons", "Job ", "JobI", "job ", NULL};

/* A wording that begins in a new way needs its entry above, or `sledger scan` passes it over. */
static enum log_event_kind parse_message(const char *text, struct log_event *event)
{
	if (skip(&text, "_slurm_rpc_"))
		return parse_request(text, event);
	if (skip(&text, "_job_complete: ") || skip(&text, "job_complete: "))
		return parse_job_news(text, HAPPENING_CLEANUP, event);
	if (skip(&text, "sched: ") || skip(&text, "sched/backfill: ") || skip(&text, "backfill: "))
		return parse_scheduler(text, event);
	if (skip(&text, "error: "))
		return parse_error(text, event);
	if (skip(&text, "debug"))
		return skip(&text, ":") ? parse_debug(text, event) : LOG_EVENT_NONE;
	if (skip(&text, "Time limit exhausted for "))
		return parse_job_news(text, HAPPENING_TIME_LIMIT, event);
	if (skip(&text, "Requeuing ") || skip(&text, "preempted ") || skip(&text, "Killing ") ||
	    skip(&text, "requeue job "))
		return begins(text, "JobI") ? parse_job_news(text, HAPPENING_EVICTION, event)
					    : parse_mention(event);
	return begins(text, "Recovered JobI") ? LOG_EVENT_NONE : parse_controller_news(text, event);
}

static bool parse(const char *message, bool wants_mentions, struct log_event *event)
{
	event->happening = HAPPENING_UNTOLD;
	event->job = 0;
	event->has_amounts = false;
	event->counter = event->amount = 0;
	event->line = message;
	event->word = NULL;
	event->node[0] = event->resource[0] = '\0';
	event->kind = parse_message(message, event);
	if (event->kind == LOG_EVENT_JOB_CHANGED && event->job == JOB_NOT_SOUGHT) {
		event->job = wants_mentions || event->happening ? first_job(message) : 0;
		event->kind = event->job ? LOG_EVENT_JOB_CHANGED : LOG_EVENT_NONE;
	}
	return event->kind != LOG_EVENT_NONE;
}

bool log_message_parse(const char *message, struct log_event *event)
{
	return parse(message, true, event);
}

bool log_message_parse_news(const char *message, struct log_event *event)
{
	return parse(message, false, event) &&
	       (event->happening || event->kind == LOG_EVENT_UNDERFLOW);
}

/* Where the word ends, or has a byte that text_tidy() may change. */
static const char *plain_word_end(const char *text)
{
	while ((signed char)*text > ' ')
		text++;
	return text;
}

/* strstr() builds a table at each call, which takes a tenth of a scan. */
static bool may_say_memory_is(const char *text)
{
	for (const char *at = text; (at = strchr(at, 'y')); at++)
		if (begins(at, "y is "))
			return true;
	return false;
}

bool log_error_may_be_news(const char *message)
{
	if (!skip(&message, "error: ") || begins(message, "job_epilog_"))
		return true;
	const char *end = plain_word_end(message);

	while (*end == ' ' && end[-1] == ':' && !begins(message, "gres/")) {
		message = end + 1;
		end = plain_word_end(message);
	}
	return *end != ' ' || (end == message && !g_ascii_isgraph(end[1])) ||
	       begins(message, "gres/") || begins(message, "node ") || begins(message, "mem") ||
	       begins(message, "Allocated ") || begins(message, "Removing ") ||
	       may_say_memory_is(end);
}

bool log_line_parse(const char *line, struct log_event *event)
{
	return log_message_parse(log_frame_split(line).message, event);
}
