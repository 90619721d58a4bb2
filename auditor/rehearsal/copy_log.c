#include "auditor/rehearsal/copy_log.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "auditor/rehearsal/layout.h"
#include "protocol/rehearsal/start_log.h"
#include "protocol/text/line_buffer.h"

enum {
	LINE_LIMIT = 4096
};

struct copy_log {
	int fd;
	struct line_buffer lines;
	GPtrArray *messages;
	char *conf_folder;
	char *state_dir;
};

struct copy_log *copy_log_open(const struct workspace *workspace, const char *conf_folder,
			       const char *state_dir)
{
	struct copy_log *log = g_new0(struct copy_log, 1);

	log->fd = openat(workspace->lock, WORKSPACE_LOG, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	line_buffer_init(&log->lines, LINE_LIMIT);
	log->messages = g_ptr_array_new_with_free_func(g_free);
	log->conf_folder = g_strdup(conf_folder);
	log->state_dir = g_strdup(state_dir);
	return log;
}

void copy_log_close(struct copy_log *log)
{
	if (!log)
		return;
	if (log->fd >= 0)
		close(log->fd);
	line_buffer_clear(&log->lines);
	g_ptr_array_unref(log->messages);
	g_free(log->conf_folder);
	g_free(log->state_dir);
	g_free(log);
}

/* Takes over the text. */
static char *replaced(char *text, const char *old, const char *new)
{
	g_autofree char *given = text;
	g_auto(GStrv) parts = g_strsplit(given, old, -1);

	return g_strjoinv(new, parts);
}

const GPtrArray *copy_log_read(struct copy_log *log)
{
	bool cut = false;

	while (line_buffer_fill(&log->lines, log->fd) > 0)
		for (const char *line = NULL; (line = line_buffer_next(&log->lines, &cut));) {
			char *message = start_log_message(line);
			if (message && strstr(message, INSIDE))
				message = replaced(replaced(message, INSIDE_LUA, log->conf_folder),
						   INSIDE_STATE, log->state_dir);
			if (message)
				g_ptr_array_add(log->messages, message);
		}
	return log->messages;
}
