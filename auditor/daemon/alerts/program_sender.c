/* The two receivers that run a program with the alert on its standard input: AlertProgram, and
 * sledger-mail for MailTo. */
#include <errno.h>
#include <unistd.h>

#include "auditor/common/child.h"
#include "auditor/common/probe_builds.h"
#include "auditor/common/timer.h"
#include "auditor/daemon/alerts/receiver_file.h"
#include "auditor/daemon/alerts/sender.h"

#define POSTFIX_DROP_FOLDER "/var/spool/postfix/maildrop"

enum {
	MAIL_PATIENCE_AT_STOP_MS = 5000
};

struct sender {
	bool is_mail;
	const struct config *config;
	struct errands *errands;
	struct delivery delivery;
	const json_t *alert;
	char *program; /* that is running; the configuration may change meanwhile */
	struct child *child;
	struct timer deadline;
};

static bool is_configured(const struct sender_setup *setup)
{
	return setup->config->alert_program != NULL;
}

static bool mail_is_configured(const struct sender_setup *setup)
{
	return config_sends_mail(setup->config);
}

/* In the unit's sandbox Postfix's sendmail fails, or tries for ever, without saying why. */
static const char *likely_cure(const struct sender *self)
{
	return self->is_mail && access(POSTFIX_DROP_FOLDER, W_OK) != 0 && errno != ENOENT
		       ? "(under systemd, Postfix needs the drop-in share/sledger/postfix.conf)"
		       : NULL;
}

static void finish(struct sender *self, const char *how)
{
	g_autofree char *error =
		how ? g_strjoin(" ", self->program, how, likely_cure(self), NULL) : NULL;

	timer_stop(&self->deadline);
	child_destroy(g_steal_pointer(&self->child));
	self->delivery.finished(self->delivery.context, error);
}

static void on_exit_of_program(void *context, bool succeeded, const char *how)
{
	finish(context, succeeded ? NULL : how);
}

static void on_deadline(void *context)
{
	finish(context, "did not finish within AlertTimeout and was killed");
}

static void *create(struct sender_setup setup)
{
	struct sender *self = g_new0(struct sender, 1);

	self->config = setup.config;
	self->errands = errands_create(1);
	timer_init(&self->deadline, on_deadline, self);
	return self;
}

static void *create_for_mail(struct sender_setup setup)
{
	struct sender *self = create(setup);

	self->is_mail = true;
	return self;
}

/* Passing the settings in effect spares sledger-mail a file that may have changed since. A site's
 * AlertProgram may pipe the alert to it, so it is also told who gets mail already. */
static GStrv environment_for(const struct sender *self)
{
	const struct config *config = self->config;
	const char *const variables[][2] = {
		{"SLEDGER_MAIL_TO", config->mail_to ? config->mail_to : "root"},
		{"SLEDGER_MAIL_FROM", config->mail_from},
		{"SLEDGER_MAIL_SKIP",
		 !self->is_mail && config_sends_mail(config) ? config->mail_to : NULL},
	};
	GStrv environment = g_get_environ();

	for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
		environment = g_environ_setenv(environment, variables[i][0],
					       variables[i][1] ? variables[i][1] : "", TRUE);
	return environment;
}

static void on_checked(void *context, const char *secret G_GNUC_UNUSED, const char *problem)
{
	struct sender *self = context;
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) environment = environment_for(self);

	if (!problem)
		self->child = child_start_in(
			environment, (const char *const[]){self->program, NULL}, 0,
			(struct child_listener){self, NULL, on_exit_of_program}, &error);
	if (!self->child) {
		self->delivery.finished(self->delivery.context, problem ? problem : error->message);
		return;
	}
	g_autofree char *line = json_line(self->alert);
	child_send(self->child, line, false);
	child_send(self->child, "\n", true);
	timer_start(&self->deadline, self->config->alert_timeout_ms);
}

static void deliver(void *sender, const json_t *alert, struct delivery delivery)
{
	struct sender *self = sender;

	self->delivery = delivery;
	self->alert = alert;
	finding_set_text(&self->program, g_strdup(self->config->alert_program));
	receiver_file_check(self->errands, self->config, FILE_OF_PROGRAM, self->program, on_checked,
			    self);
}

static void deliver_mail(void *sender, const json_t *alert, struct delivery delivery)
{
	struct sender *self = sender;

	self->delivery = delivery;
	self->alert = alert;
	finding_set_text(&self->program, installed_path(PROBE_DIR_FROM_BIN "/" MAIL_PROGRAM));
	/* It is trusted as far as sledgerd itself, with which it was installed. */
	on_checked(self, NULL, NULL);
}

static void destroy(void *sender)
{
	struct sender *self = sender;

	/* If it were killed just after sendmail took the mail, the next start would send it again.
	 */
	if (self->child && (self->is_mail || config_alert_program_is_mail(self->config)) &&
	    child_await_success(self->child, MAIL_PATIENCE_AT_STOP_MS))
		finish(self, NULL);
	timer_stop(&self->deadline);
	errands_destroy(self->errands);
	child_destroy(self->child);
	g_free(self->program);
	g_free(self);
}

const struct sender_kind program_sender = {"AlertProgram", 1,       0,       is_configured,
					   create,         deliver, destroy, AUDIENCE_RECEIVERS};
const struct sender_kind mail_sender = {
	"Mail", 1, 0, mail_is_configured, create_for_mail, deliver_mail, destroy, AUDIENCE_MAIL};
