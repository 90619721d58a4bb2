#include "auditor/daemon/threads/report.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/daemon/threads/worker.h"
#include "protocol/text/safe_text.h"

enum {
	WAITING_LIMIT = 10000,
	LAST_WORDS_MS = 2000,
};

struct message {
	int priority;
	char *text;
};

/* A process has one log. Its worker is never destroyed, which would wait for it. */
static struct {
	struct worker *worker;
	bool to_syslog;
	uint32_t waiting;
	uint64_t dropped;
	int64_t moved_ms;
} outlet;

/* Not through stdio, whose lock exit() would wait for. */
static void write_message(void *data)
{
	const struct message *message = data;

	if (outlet.to_syslog)
		syslog(message->priority, "%s", message->text);
	else if (write(STDERR_FILENO, message->text, strlen(message->text)) < 0)
		return; /* there is nowhere left to say so */
}

static void on_written(void *data)
{
	g_free(((struct message *)data)->text);
	g_free(data);
	outlet.moved_ms = clock_now().steady_ms;
	outlet.waiting--;
}

static char *stamped(const char *text)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *stamp = g_date_time_format(now, "%FT%T");

	return g_strdup_printf("[%s] sledgerd: %s\n", stamp, text);
}

static void send_message(int priority, const char *text)
{
	struct message *message = g_new(struct message, 1);

	*message = (struct message){priority, outlet.to_syslog ? g_strdup(text) : stamped(text)};
	if (!outlet.waiting++)
		outlet.moved_ms = clock_now().steady_ms;
	if (outlet.worker) {
		worker_submit(outlet.worker, write_message, on_written, message);
		return;
	}
	write_message(message);
	on_written(message);
}

void report(int priority, const char *format, ...)
{
	va_list arguments;

	if (outlet.waiting >= WAITING_LIMIT) {
		outlet.dropped++;
		return;
	}
	if (outlet.dropped) {
		g_autofree char *gap = g_strdup_printf(
			"%" PRIu64
			" messages were dropped because sledgerd's log could not keep up",
			outlet.dropped);
		send_message(LOG_WARNING, gap);
		outlet.dropped = 0;
	}
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *safe = safe_text(text);
	send_message(priority, safe);
}

void report_begin(bool to_syslog)
{
	outlet.to_syslog = to_syslog;
	outlet.worker = worker_create(1);
}

void report_end(void)
{
	worker_wait(outlet.worker, LAST_WORDS_MS);
}

bool report_goes_to_stderr(void)
{
	return !outlet.to_syslog;
}

bool report_syslog_hangs(void)
{
	return outlet.to_syslog && outlet.waiting &&
	       clock_now().steady_ms - outlet.moved_ms >= SYSLOG_PATIENCE_MS;
}
