#include "auditor/daemon/receivers.h"

#include "auditor/common/child.h"
#include "auditor/common/clock.h"
#include "auditor/daemon/report.h"
#include "auditor/daemon/worker.h"
#include "protocol/json/alert.h"

/* syslog() blocks when the logger is behind. */
struct syslog_receiver {
	struct worker *worker;
	struct receiver *receiver;
	int priority;
	char *line;
};

struct program_receiver {
	const struct config *config;
	struct receiver *receiver;
	struct child *child;
	ev_timer deadline;
};

static void write_syslog(void *data)
{
	const struct syslog_receiver *self = data;

	syslog(self->priority, "%s", self->line);
}

static void finish_syslog(void *data)
{
	struct syslog_receiver *self = data;

	g_clear_pointer(&self->line, g_free);
	receiver_finished(self->receiver, NULL);
}

static void deliver_to_syslog(void *context, struct receiver *receiver, const json_t *alert)
{
	struct syslog_receiver *self = context;
	const bool critical = g_strcmp0(json_get_text(alert, "severity"), "critical") == 0;

	self->receiver = receiver;
	self->line = alert_line(alert);
	self->priority = critical ? LOG_CRIT : LOG_WARNING;
	if (g_strcmp0(json_get_text(alert, "state"), "open") != 0)
		self->priority = LOG_NOTICE;
	if (report_goes_to_stderr())
		report(self->priority, "%s", self->line);
	worker_submit(self->worker, write_syslog, finish_syslog, self);
}

static void destroy_syslog(void *context)
{
	worker_destroy(((struct syslog_receiver *)context)->worker);
	g_free(context);
}

static void finish_program(struct program_receiver *self, const char *how)
{
	g_autofree char *error =
		how ? g_strjoin(" ", self->config->alert_program, how, NULL) : NULL;

	ev_timer_stop(EV_DEFAULT, &self->deadline);
	child_destroy(g_steal_pointer(&self->child));
	receiver_finished(self->receiver, error);
}

static void on_program_exit(void *context, bool succeeded, const char *how)
{
	finish_program(context, succeeded ? NULL : how);
}

static void on_deadline(struct ev_loop *loop G_GNUC_UNUSED, ev_timer *timer,
			int events G_GNUC_UNUSED)
{
	finish_program(timer->data, "did not finish within AlertTimeout and was killed");
}

static void deliver_to_program(void *context, struct receiver *receiver, const json_t *alert)
{
	struct program_receiver *self = context;
	g_autofree char *line = json_line(alert);
	g_autoptr(GError) error = NULL;

	self->receiver = receiver;
	self->child = child_start((const char *const[]){self->config->alert_program, NULL}, 0,
				  (struct child_listener){self, NULL, on_program_exit}, &error);
	if (!self->child) {
		receiver_finished(receiver, error->message);
		return;
	}
	child_send(self->child, line, false);
	child_send(self->child, "\n", true);
	ev_timer_set(&self->deadline, clock_seconds(self->config->alert_timeout_ms), 0);
	ev_timer_start(EV_DEFAULT, &self->deadline);
}

static void destroy_program(void *context)
{
	struct program_receiver *self = context;

	ev_timer_stop(EV_DEFAULT, &self->deadline);
	child_destroy(self->child);
	g_free(self);
}

void receivers_add(struct outbox *outbox, const struct config *config)
{
	static const struct receiver_methods syslog_methods = {deliver_to_syslog, destroy_syslog};
	static const struct receiver_methods program_methods = {deliver_to_program,
								destroy_program};
	struct syslog_receiver *logger = g_new0(struct syslog_receiver, 1);

	logger->worker = worker_create(1);
	outbox_add_receiver(outbox, "syslog", &syslog_methods, logger);
	if (!config->alert_program)
		return;

	struct program_receiver *program = g_new0(struct program_receiver, 1);
	program->config = config;
	ev_init(&program->deadline, on_deadline);
	program->deadline.data = program;
	outbox_add_receiver(outbox, PROGRAM_RECEIVER, &program_methods, program);
}
