/* syslog() blocks when the logger is behind, which counts as a failed delivery. Between alerts the
 * sender looks whether the daemon's own messages are stuck there.
 *
 * Nobody has asked for syslog, so a missing logger fails an alert only if it has gone nowhere else.
 * A test tells of it always. */
#include "auditor/common/logger.h"
#include "auditor/daemon/alerts/sender.h"
#include "auditor/daemon/threads/errands.h"
#include "auditor/daemon/threads/report.h"
#include "protocol/export/alert.h"

#define NO_RECEIVER NO_LOGGER "; start one, or set MailTo or another receiver and reload sledgerd"
#define HANGS "syslog hangs"

struct sender {
	struct sender_setup setup;
	struct errands *errands;
	char *echoed; /* last on standard error, where a retry must not repeat it */
};

struct entry {
	struct delivery delivery;
	int priority;
	bool needs_logger;
	bool has_other_receiver;
	const char *failure;
	char *line; /* NULL only finds out whether the thread is free */
};

static bool always(const struct sender_setup *setup G_GNUC_UNUSED)
{
	return true;
}

static void *create(struct sender_setup setup)
{
	struct sender *self = g_new(struct sender, 1);

	*self = (struct sender){.setup = setup, .errands = errands_create(1)};
	return self;
}

static void write_entry(void *data)
{
	struct entry *entry = data;

	if (!entry->line)
		return;
	if (entry->needs_logger && !logger_listens())
		entry->failure = entry->has_other_receiver ? NO_LOGGER : NO_RECEIVER;
	syslog(entry->priority, "%s", entry->line);
}

static void on_written(void *data, bool in_time)
{
	const struct entry *entry = data;

	entry->delivery.finished(entry->delivery.context, in_time ? entry->failure : HANGS);
}

static void entry_free(void *data)
{
	g_free(((struct entry *)data)->line);
	g_free(data);
}

static int priority_of(const json_t *alert)
{
	if (g_strcmp0(json_get_text(alert, "state"), "open") != 0)
		return LOG_NOTICE;
	return g_strcmp0(json_get_text(alert, "severity"), "critical") == 0 ? LOG_CRIT
									    : LOG_WARNING;
}

static void deliver(void *sender, const json_t *alert, struct delivery delivery)
{
	struct sender *self = sender;

	if (report_syslog_hangs()) {
		delivery.finished(delivery.context, HANGS);
		return;
	}
	const bool has_other_receiver = config_has_receiver(self->setup.config);
	struct entry *entry = g_new(struct entry, 1);
	*entry = (struct entry){.delivery = delivery,
				.priority = priority_of(alert),
				.has_other_receiver = has_other_receiver,
				.needs_logger = !self->setup.audit ||
						!(has_other_receiver || report_goes_to_stderr()),
				.line = alert ? alert_line(alert) : NULL};
	if (alert && report_goes_to_stderr() &&
	    finding_set_text(&self->echoed, g_strdup(entry->line)))
		report(entry->priority, "%s", entry->line);
	errands_start(self->errands, (struct errand_steps){write_entry, on_written, entry_free},
		      entry, SYSLOG_PATIENCE_MS);
}

static void destroy(void *sender)
{
	struct sender *self = sender;

	errands_destroy(self->errands);
	g_free(self->echoed);
	g_free(self);
}

const struct sender_kind syslog_sender = {"syslog", 1,       SYSLOG_PATIENCE_MS, always, create,
					  deliver,  destroy, AUDIENCE_RECEIVERS};
