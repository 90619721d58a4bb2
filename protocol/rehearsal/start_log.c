#include "protocol/rehearsal/start_log.h"

#include <string.h>

enum {
	LAST_LINES = 4
};

static char *first_group(const char *pattern, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static bool has_any(const char *text, const char *const *phrases)
{
	for (; *phrases; phrases++)
		if (strstr(text, *phrases))
			return true;
	return false;
}

char *start_log_message(const char *line)
{
	static const char *const programs[] = {"slurmctld: ", "sledger-copy: "};
	const char *time_end = *line == '[' ? strstr(line, "] ") : NULL;

	line = time_end ? time_end + strlen("] ") : line;
	for (size_t i = 0; i < G_N_ELEMENTS(programs); i++)
		if (g_str_has_prefix(line, programs[i]))
			line += strlen(programs[i]);
	const bool is_noise =
		(strstr(line, "error") || strstr(line, "warning")) &&
		g_regex_match_simple("(SlurmctldDebug|SlurmdTimeout|InactiveLimit|"
				     "BatchStartTimeout)( 1)? specified more than "
				     "once|Configured MailProg is invalid|last_tres\\.new",
				     line, G_REGEX_RAW, 0);

	return !*line || is_noise ? NULL : g_strdup(line);
}

bool start_log_says_running(const char *message)
{
	return g_str_has_prefix(message, "Running as primary controller");
}

bool start_log_says_up(const char *answer)
{
	return strstr(answer, " is UP") != NULL;
}

char *start_log_awaited_file(const char *message)
{
	return strstr(message, "retrying in 1sec")
		       ? first_group("(?:cannot stat|unable to status) file (/.*?): ", message)
		       : NULL;
}

char *start_log_unresolved_host(const char *message)
{
	return strstr(message, "Unable to resolve \"")
		       ? first_group("Unable to resolve \"([\\w.-]+)\"", message)
		       : NULL;
}

static bool is_error(const char *message)
{
	return g_str_has_prefix(message, "error: ");
}

static bool is_fatal(const char *message)
{
	return g_str_has_prefix(message, "fatal: ") || g_str_has_suffix(message, "malloc failed");
}

/* Every copy says these, since it reaches nothing and has no triggers. */
static bool is_routine(const char *message)
{
	static const char *const phrases[] = {
		"persistent connection",      "Sending PersistInit msg",
		"database appears down",      "state file",
		"NOTE: Trying backup",        "no list was made",
		"MPI: Cannot create context", "pmix",
		"Unable to contact",          "not responding",
		"different slurm.conf",       NULL};

	return is_error(message) && has_any(message, phrases);
}

/* Until it has read its configuration, every error is a reason, and the first is the best. */
static guint first_reason(const GPtrArray *messages, guint end)
{
	guint first = end;

	if (end < messages->len && strstr(messages->pdata[end], "process configuration file"))
		return 0;
	while (first > 0 && end - first < LAST_LINES && is_error(messages->pdata[first - 1]) &&
	       !is_routine(messages->pdata[first - 1]))
		first--;
	return first;
}

char *start_log_last_words(const GPtrArray *messages)
{
	g_autoptr(GPtrArray) lines = g_ptr_array_new();
	guint end = 0;

	/* Its helper process goes on to complain that it has gone. */
	while (end < messages->len && !is_fatal(messages->pdata[end]))
		end++;
	for (guint i = first_reason(messages, end); i < end && lines->len < LAST_LINES; i++)
		if (is_error(messages->pdata[i]))
			g_ptr_array_add(lines, messages->pdata[i]);
	if (end < messages->len)
		g_ptr_array_add(lines, messages->pdata[end]);
	g_ptr_array_add(lines, NULL);
	return lines->len > 1 ? g_strjoinv("; ", (char **)lines->pdata) : NULL;
}

enum start_want start_log_want(const char *last_words)
{
	static const struct {
		enum start_want want;
		const char *phrases[8];
	} signs[] = {
		{START_WANTS_MEMORY,
		 {"Cannot allocate memory", "malloc failed", "pthread_create", "not enough memory",
		  "failed to map segment", "Resource temporarily unavailable"}},
		{START_WANTS_DISK, {"No space left", "quota exceeded", "File too large"}},
		{START_WANTS_LIBRARY, {"cannot open shared object", "symbol lookup error"}},
		{START_WANTS_DATABASE,
		 {"running with a database", "slurmdbd must be up", "and/or database must be up",
		  "adding tres to the database", "any information from the state file"}},
		{START_WANTS_PRIVILEGE,
		 {"Read-only file system", "Operation not permitted", "Network is unreachable",
		  "Error binding", "Cannot assign requested address", "Address family not"}},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(signs); i++)
		if (has_any(last_words, signs[i].phrases))
			return signs[i].want;
	return START_WANTS_NOTHING;
}

GPtrArray *start_log_paths(const char *last_words)
{
	g_auto(GStrv) words = g_strsplit_set(last_words, " \"'`():;,=", -1);
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; words[i]; i++)
		if (g_path_is_absolute(words[i]))
			g_ptr_array_add(paths, g_strdup(words[i]));
	return paths;
}

bool start_log_blames_qos(const char *last_words)
{
	return g_regex_match_simple("has an invalid (AllowQOS|DenyQOS|qos) ", last_words,
				    G_REGEX_RAW, 0);
}
