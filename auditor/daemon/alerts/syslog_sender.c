#include "auditor/daemon/alerts/sender.h"
#include "auditor/daemon/report.h"
#include "auditor/daemon/worker.h"
#include "protocol/export/alert.h"

/* syslog() blocks when the logger is behind. */
struct sender {
	struct worker *worker;
	struct delivery delivery;
	int priority;
	char *line;
};

static bool always(const struct sender_setup *setup G_GNUC_UNUSED)
{
	return true;
}

static void *create(struct sender_setup setup G_GNUC_UNUSED)
{
	struct sender *self = g_new0(struct sender, 1);

	self->worker = worker_create(1);
	return self;
}

static void write_line(void *data)
{
	const struct sender *self = data;

	syslog(self->priority, "%s", self->line);
}

static void on_written(void *data)
{
	struct sender *self = data;

	g_clear_pointer(&self->line, g_free);
	self->delivery.finished(self->delivery.context, NULL);
}

static void deliver(void *sender, const json_t *alert, struct delivery delivery)
{
	struct sender *self = sender;
	const bool critical = g_strcmp0(json_get_text(alert, "severity"), "critical") == 0;

	self->delivery = delivery;
	self->line = alert_line(alert);
	self->priority = critical ? LOG_CRIT : LOG_WARNING;
	if (g_strcmp0(json_get_text(alert, "state"), "open") != 0)
		self->priority = LOG_NOTICE;
	if (report_goes_to_stderr())
		report(self->priority, "%s", self->line);
	worker_submit(self->worker, write_line, on_written, self);
}

static void destroy(void *sender)
{
	worker_destroy(((struct sender *)sender)->worker);
	g_free(sender);
}

const struct sender_kind syslog_sender = {"syslog", 1, 0, always, create, deliver, destroy};
