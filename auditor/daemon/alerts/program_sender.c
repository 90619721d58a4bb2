#include "auditor/common/child.h"
#include "auditor/common/timer.h"
#include "auditor/daemon/alerts/receiver_file.h"
#include "auditor/daemon/alerts/sender.h"

struct sender {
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

static void finish(struct sender *self, const char *how)
{
	g_autofree char *error = how ? g_strjoin(" ", self->program, how, NULL) : NULL;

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

/* Passing the settings in effect spares sledger-mail a file that may have changed since. */
static GStrv environment_for(const struct config *config)
{
	GStrv environment =
		g_environ_setenv(g_get_environ(), "SLEDGER_MAIL_TO", config->mail_to, TRUE);

	return g_environ_setenv(environment, "SLEDGER_MAIL_FROM",
				config->mail_from ? config->mail_from : "", TRUE);
}

static void on_checked(void *context, const char *secret G_GNUC_UNUSED, const char *problem)
{
	struct sender *self = context;
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) environment = environment_for(self->config);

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

static void destroy(void *sender)
{
	struct sender *self = sender;

	timer_stop(&self->deadline);
	errands_destroy(self->errands);
	child_destroy(self->child);
	g_free(self->program);
	g_free(self);
}

const struct sender_kind program_sender = {"AlertProgram", 1,       0,      is_configured,
					   create,         deliver, destroy};
