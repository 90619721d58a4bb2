#include "auditor/common/acct_link.h"

#include <ev.h>
#include <signal.h>

#include "auditor/common/probe_supervisor.h"
#include "auditor/common/timer.h"
#include "state/base/moment.h"

#define PATIENCE_MS (10 * MINUTE_MS)

enum {
	BUILDS_TRIED = 4
};

struct acct_link {
	struct probe_supervisor *probe;
	uint32_t builds_left; /* for this request; builds for other releases fail to load */
	json_t *request;      /* until its end is known */
	struct acct_answer answer;
	json_t *end;
	struct timer ending;
};

/* Takes over the end. */
static void conclude(struct acct_link *link, json_t *end)
{
	json_decref(g_steal_pointer(&link->request));
	link->end = end;
	timer_start(&link->ending, 0);
}

static bool on_message(void *context, json_t *message)
{
	struct acct_link *link = context;

	link->builds_left = 0;
	if (json_object_get(message, "end"))
		conclude(link, json_incref(json_object_get(message, "end")));
	else if (link->answer.line)
		link->answer.line(link->answer.context, message);
	return true;
}

static void on_lost(void *context, enum probe_loss loss, const char *reason)
{
	struct acct_link *link = context;

	if (!link->request)
		return;
	if (loss == PROBE_BROKE && link->builds_left) {
		link->builds_left--;
		probe_supervisor_ask(link->probe, link->request, PATIENCE_MS);
	} else {
		conclude(link, json_pack("{so}", "error", json_text(reason)));
	}
}

static void on_ending(void *context)
{
	struct acct_link *link = context;
	g_autoptr(json_t) end = g_steal_pointer(&link->end);

	if (json_get_text(end, "error"))
		acct_link_rest(link);
	link->answer.ended(link->answer.context, end);
}

struct acct_link *acct_link_create(const struct config *config)
{
	struct acct_link *link = g_new0(struct acct_link, 1);

	link->probe =
		probe_supervisor_create(config, (struct probe_listener){link, on_message, on_lost});
	timer_init(&link->ending, on_ending, link);
	return link;
}

void acct_link_destroy(struct acct_link *link)
{
	if (!link)
		return;
	timer_stop(&link->ending);
	probe_supervisor_destroy(link->probe);
	json_decref(link->end);
	json_decref(link->request);
	g_free(link);
}

void acct_link_ask(struct acct_link *link, json_t *request, struct acct_answer answer)
{
	g_assert(!link->request && !link->end);
	link->request = request;
	link->answer = answer;
	link->builds_left = BUILDS_TRIED - 1;
	probe_supervisor_ask(link->probe, request, PATIENCE_MS);
}

void acct_link_rest(struct acct_link *link)
{
	probe_supervisor_rest(link->probe);
}

struct question {
	void (*line)(void *context, json_t *line);
	void *context;
	json_t *end;
};

static void on_line(void *context, json_t *line)
{
	const struct question *question = context;

	question->line(question->context, line);
}

static void on_ended(void *context, const json_t *end)
{
	((struct question *)context)->end = json_deep_copy(end);
	ev_break(EV_DEFAULT, EVBREAK_ONE);
}

json_t *acct_link_wait(struct acct_link *link, json_t *request,
		       void (*line)(void *context, json_t *line), void *context)
{
	struct question question = {line, context, NULL};
	/* A probe that dies is reported, and must not take us with it. */
	const sighandler_t before = signal(SIGPIPE, SIG_IGN);

	acct_link_ask(link, request, (struct acct_answer){&question, on_line, on_ended});
	ev_run(EV_DEFAULT, 0);
	(void)signal(SIGPIPE, before);
	return question.end;
}
