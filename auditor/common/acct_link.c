#include "auditor/common/acct_link.h"

#include <errno.h>
#include <unistd.h>

#include "auditor/common/child.h"
#include "auditor/common/probe_builds.h"
#include "protocol/json/probe_wire.h"

enum {
	PATIENCE_SECONDS = 600,
	BUILDS_TRIED = 4,
};

struct acct_link {
	const struct config *config;
	struct child *probe;
	uint32_t choice;
	uint32_t attempts; /* of this request; builds for other releases fail to load */
	char *request;
	struct acct_answer answer;
	json_t *end;
	ev_timer timer;
};

static void set_timer(struct acct_link *link, double seconds)
{
	ev_timer_stop(EV_DEFAULT, &link->timer);
	ev_timer_set(&link->timer, seconds, 0);
	ev_timer_start(EV_DEFAULT, &link->timer);
}

/* Takes over the end. */
static void conclude(struct acct_link *link, json_t *end)
{
	json_decref(link->end);
	link->end = end;
	set_timer(link, 0);
}

static void give_up(struct acct_link *link, const char *what, const char *why)
{
	g_autofree char *reason = g_strconcat(what, why, NULL);

	conclude(link, json_pack("{so}", "error", json_text(reason)));
}

static void on_line(void *context, const char *text)
{
	struct acct_link *link = context;
	g_autoptr(json_t) line = json_parse_object(text, NULL);

	if (!link->request || link->end)
		return;
	link->attempts = BUILDS_TRIED;
	if (!line)
		give_up(link, "the probe sent a line that makes no sense", "");
	else if (json_object_get(line, "end"))
		conclude(link, json_incref(json_object_get(line, "end")));
	else if (link->answer.line)
		link->answer.line(link->answer.context, line);
}

static void send_request(struct acct_link *link);

static void on_probe_exit(void *context, bool succeeded G_GNUC_UNUSED, const char *how)
{
	struct acct_link *link = context;
	g_autofree char *reason = g_strdup(how);

	acct_link_rest(link);
	link->choice++;
	if (!link->request || link->end)
		return;
	if (++link->attempts < BUILDS_TRIED)
		send_request(link);
	else
		give_up(link, "the probe ", reason);
}

static void send_request(struct acct_link *link)
{
	const char *slurm_conf = link->config->slurm_conf;
	g_autoptr(GError) error = NULL;

	/* libslurm would wait a minute for the file to appear. */
	if (slurm_conf && access(slurm_conf, R_OK) != 0) {
		give_up(link, "slurm.conf: ", g_strerror(errno));
		return;
	}
	g_autofree char *path = link->probe ? NULL : probe_build_choose(link->choice, &error);
	if (path)
		link->probe =
			child_start((const char *const[]){path, NULL}, PROBE_LINE_LIMIT,
				    (struct child_listener){link, on_line, on_probe_exit}, &error);
	if (!link->probe) {
		give_up(link, "the probe cannot start: ", error->message);
		return;
	}
	child_send(link->probe, link->request, false);
	child_send(link->probe, "\n", false);
	set_timer(link, PATIENCE_SECONDS);
}

static void on_timer(struct ev_loop *loop G_GNUC_UNUSED, ev_timer *timer, int events G_GNUC_UNUSED)
{
	struct acct_link *link = timer->data;
	g_autoptr(json_t) end =
		link->end ? g_steal_pointer(&link->end)
			  : json_pack("{ss}", "error", "no answer came in ten minutes");

	g_clear_pointer(&link->request, g_free);
	if (json_get_text(end, "error"))
		acct_link_rest(link);
	link->answer.ended(link->answer.context, end);
}

struct acct_link *acct_link_create(const struct config *config)
{
	struct acct_link *link = g_new0(struct acct_link, 1);

	link->config = config;
	ev_init(&link->timer, on_timer);
	link->timer.data = link;
	return link;
}

void acct_link_destroy(struct acct_link *link)
{
	if (!link)
		return;
	ev_timer_stop(EV_DEFAULT, &link->timer);
	acct_link_rest(link);
	json_decref(link->end);
	g_free(link->request);
	g_free(link);
}

void acct_link_ask(struct acct_link *link, json_t *request, struct acct_answer answer)
{
	link->request = json_line(request);
	link->answer = answer;
	link->attempts = 0;
	json_decref(request);
	ev_now_update(EV_DEFAULT);
	send_request(link);
}

void acct_link_rest(struct acct_link *link)
{
	child_destroy(g_steal_pointer(&link->probe));
}
