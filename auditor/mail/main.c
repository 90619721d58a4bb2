/* sledger-mail: hands an alert to the host's sendmail. sledgerd runs it for MailTo, and a site's
 * AlertProgram may run it too. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/export/mail.h"
#include "state/base/error.h"

static bool get_addresses(const char *variable, const char **addresses, GError **error)
{
	const char *value = g_getenv(variable);

	if (!value || !*value)
		return true;
	*addresses = value;
	return mail_addresses_are_usable(value) ||
	       fail(error, "%s is not a list of mail addresses between commas", variable);
}

/* The recipients are arguments, and -oi keeps a lone dot from ending the mail. */
static GStrv sendmail_arguments(const char *to, const char *from)
{
	g_autofree char *line = from ? g_strconcat("sendmail,-oi,-f,", from, ",--,", to, NULL)
				     : g_strconcat("sendmail,-oi,--,", to, NULL);

	return g_strsplit(line, ",", -1);
}

static bool send_mail(const char *mail, const char *to, const char *from, GError **error)
{
	g_auto(GStrv) arguments = sendmail_arguments(to, from);
	g_autofree char *program = mail_find_sendmail();
	GPid pid = 0;
	int input = -1;
	int status = 0;

	if (!program)
		return fail(error,
			    "there is no sendmail program; install a mail server, or msmtp-mta");
	g_free(arguments[0]);
	arguments[0] = g_steal_pointer(&program);
	if (!g_spawn_async_with_pipes(NULL, arguments, NULL, G_SPAWN_DO_NOT_REAP_CHILD, NULL, NULL,
				      &pid, &input, NULL, NULL, error))
		return false;
	(void)signal(SIGPIPE, SIG_IGN);
	const int problem = dprintf(input, "%s", mail) < 0 ? errno : 0;
	close(input);
	if (waitpid(pid, &status, 0) < 0)
		return fail(error, "cannot wait for sendmail: %s", g_strerror(errno));
	/* sledgerd shows the last line of our standard error, which should be sendmail's own. */
	if (WIFEXITED(status) && WEXITSTATUS(status))
		_exit(WEXITSTATUS(status));
	if (!WIFEXITED(status))
		return fail(error, "sendmail was killed by signal %d", WTERMSIG(status));
	return !problem || fail(error, "sendmail did not take the mail: %s", g_strerror(problem));
}

/* Those of `to` that are not in `skipped`, which may be NULL. */
static char *addresses_without(const char *to, const char *skipped)
{
	g_auto(GStrv) wanted = g_strsplit(to, ",", -1);
	g_auto(GStrv) unwanted = g_strsplit(skipped ? skipped : "", ",", -1);
	GString *rest = g_string_new(NULL);

	for (size_t i = 0; wanted[i]; i++)
		if (!g_strv_contains((const char *const *)unwanted, wanted[i]))
			g_string_append_printf(rest, "%s%s", rest->len ? "," : "", wanted[i]);
	return g_string_free(rest, FALSE);
}

static bool run(GError **error)
{
	const char *to = "root";
	const char *from = NULL;
	json_error_t problem;

	if (!get_addresses("SLEDGER_MAIL_TO", &to, error) ||
	    !get_addresses("SLEDGER_MAIL_FROM", &from, error))
		return false;
	if (from && strchr(from, ','))
		return fail(error, "SLEDGER_MAIL_FROM must be one address");
	g_autoptr(json_t) alert = json_loadf(stdin, 0, &problem);
	if (!json_get_text(alert, "event"))
		return fail(error, "standard input is not an alert: %s",
			    alert ? "it has no \"event\"" : problem.text);
	/* sledgerd names those to whom it sends mail itself. */
	g_autofree char *rest = addresses_without(to, g_getenv("SLEDGER_MAIL_SKIP"));
	g_autofree char *mail = mail_compose(alert, rest, from);
	return !*rest || send_mail(mail, rest, from, error);
}

int main(int argc, char **argv)
{
	g_autoptr(GError) error = NULL;

	if (argc > 1) {
		g_printerr("%s takes no arguments. To get mail, set MailTo in sledger.conf, and "
			   "try it with 'sledger alert test'.\n",
			   argv[0]);
		return 1;
	}
	if (run(&error))
		return 0;
	g_printerr("sledger-mail: %s\n", error->message);
	return 1;
}
