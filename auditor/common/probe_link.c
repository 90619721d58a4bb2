#include "auditor/common/probe_link.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "auditor/common/child.h"
#include "auditor/common/clock.h"
#include "auditor/common/probe_builds.h"
#include "protocol/json/probe_wire.h"
#include "state/base/error.h"

enum {
	/* libslurm keeps the slurm.conf and the protocol that it started with. */
	FAILURES_BEFORE_RESTART = 2,
	LEAST_PATIENCE_MS = 30000,
	VERSION_LIMIT = 80,
};

struct probe_link {
	struct audit *audit;
	const struct config *config;
	struct probe_link_listener listener;
	struct child *probe;
	uint32_t choice; /* among the installed builds; moves on when one fails */
	uint32_t failures;
	char *garbage; /* a line that the probe should not have sent */
	struct child *version_query;
	char *slurm_version; /* as Slurm's own commands gave it when a probe last failed */
	int64_t heard_ms;
	json_t *action; /* not yet sent */
	bool acting;
	probe_acted *acted;
	void *acted_context;
	ev_timer timer;
};

static void schedule(struct probe_link *link, int64_t delay_ms)
{
	ev_timer_stop(EV_DEFAULT, &link->timer);
	ev_timer_set(&link->timer, clock_seconds(CLAMP(delay_ms, 0, SECOND_MS)), 0);
	ev_timer_start(EV_DEFAULT, &link->timer);
}

void probe_link_poke(struct probe_link *link)
{
	if (!audit_is_reading(link->audit) && !link->acting)
		schedule(link, audit_is_between_rounds(link->audit) && !link->action
				       ? audit_next_round_ms(link->audit) - clock_now().steady_ms
				       : 0);
}

static void on_version(void *context, const char *line)
{
	struct probe_link *link = context;

	g_free(link->slurm_version);
	link->slurm_version = g_strdup(line);
}

static void on_version_exit(void *context, bool succeeded G_GNUC_UNUSED,
			    const char *how G_GNUC_UNUSED)
{
	child_destroy(g_steal_pointer(&((struct probe_link *)context)->version_query));
}

/* The reason for a failure, with the remedy if Slurm has been upgraded under us. */
static char *with_advice(struct probe_link *link, const char *reason)
{
	g_autofree char *on_path = g_find_program_in_path("sinfo");
	g_autofree char *advice =
		link->slurm_version ? probe_build_missing(link->slurm_version) : NULL;

	if (!link->version_query)
		link->version_query = child_start(
			(const char *const[]){on_path ? on_path : SLURM_BINARY_DIR "/sinfo",
					      "--version", NULL},
			VERSION_LIMIT, (struct child_listener){link, on_version, on_version_exit},
			NULL);
	return g_strjoin("; ", reason, advice, NULL);
}

static void drop_probe(struct probe_link *link)
{
	child_destroy(g_steal_pointer(&link->probe));
	g_clear_pointer(&link->garbage, g_free);
	link->failures = 0;
}

static void finish_action(struct probe_link *link, const json_t *result)
{
	link->acting = false;
	link->acted(link->acted_context, result);
	probe_link_poke(link);
}

static void tell(const struct probe_link *link, enum recorded kind, json_t *value,
		 struct moment now)
{
	if (link->listener.told)
		link->listener.told(link->listener.context, kind, value, now);
}

static bool feed(const struct probe_link *link, json_t *message, struct moment now)
{
	const bool understood = probe_wire_feed(link->audit, message, now);

	if (understood)
		tell(link, RECORDED_ANSWER, message, now);
	return understood;
}

static void fail_request(struct probe_link *link, const char *reason)
{
	if (link->acting) {
		g_autoptr(json_t) result = json_pack("{so}", "error", json_text(reason));
		finish_action(link, result);
	}
	if (!audit_is_reading(link->audit))
		return;
	g_autoptr(json_t) end = json_pack("{s{so}}", "end", "error", json_text(reason));
	feed(link, end, clock_now());
	if (link->listener.read_failed)
		link->listener.read_failed(link->listener.context, reason);
}

static void lose_probe(struct probe_link *link, const char *how)
{
	g_autofree char *loss = g_strconcat("the probe ", how, NULL);
	g_autofree char *reason = with_advice(link, loss);

	drop_probe(link);
	link->choice++;
	if (link->listener.probe_lost)
		link->listener.probe_lost(link->listener.context, reason);
	fail_request(link, reason);
	probe_link_poke(link);
}

static void on_probe_exit(void *context, bool succeeded G_GNUC_UNUSED, const char *how)
{
	lose_probe(context, how);
}

static void take_end(struct probe_link *link, const char *error)
{
	link->failures = error ? link->failures + 1 : 0;
	if (link->listener.probe_lost)
		link->listener.probe_lost(link->listener.context, NULL);
	if (error && link->listener.read_failed)
		link->listener.read_failed(link->listener.context, error);
	probe_link_poke(link);
}

static void on_probe_line(void *context, const char *line)
{
	struct probe_link *link = context;
	g_autoptr(json_t) message = json_parse_object(line, NULL);
	json_t *end = json_object_get(message, "end");
	const struct moment now = clock_now();

	if (link->garbage)
		return;
	link->heard_ms = now.steady_ms;
	if (json_get_text(end, "error") && !link->acting) {
		g_autofree char *reason = with_advice(link, json_get_text(end, "error"));
		json_set_text(end, "error", reason);
	}
	if ((end || json_object_get(message, "facts")) && link->listener.answering)
		link->listener.answering(link->listener.context);
	if (end && link->acting) {
		finish_action(link, end);
	} else if (!feed(link, message, now)) {
		link->garbage = g_strdup_printf("sent a line that makes no sense: %.80s", line);
		schedule(link, 0);
	} else if (end) {
		take_end(link, json_get_text(end, "error"));
	}
}

static bool start_probe(struct probe_link *link, GError **error)
{
	const char *slurm_conf = link->config->slurm_conf;

	/* libslurm would wait a minute for the file to appear. */
	if (slurm_conf && access(slurm_conf, R_OK) != 0)
		return fail(error, "%s: %s", slurm_conf, g_strerror(errno));
	g_autofree char *path = probe_build_choose(link->choice, error);
	if (path)
		link->probe = child_start(
			(const char *const[]){path, NULL}, PROBE_LINE_LIMIT,
			(struct child_listener){link, on_probe_line, on_probe_exit}, error);
	return link->probe != NULL;
}

/* Takes over the request. */
static void send_request(struct probe_link *link, json_t *request)
{
	g_autofree char *line = json_line(request);
	g_autoptr(GError) error = NULL;

	json_decref(request);
	if (link->failures >= FAILURES_BEFORE_RESTART) {
		drop_probe(link);
		link->choice++;
	}
	if (!link->probe && !start_probe(link, &error)) {
		g_autofree char *how = g_strconcat("cannot start: ", error->message, NULL);
		lose_probe(link, how);
		return;
	}
	link->heard_ms = clock_now().steady_ms;
	child_send(link->probe, line, false);
	child_send(link->probe, "\n", false);
}

static void advance(struct probe_link *link)
{
	const struct moment now = clock_now();

	tell(link, RECORDED_TICK, NULL, now);
	const struct read_request *request = audit_next_read(link->audit, now);
	if (!request)
		return;
	json_t *message = read_request_to_json(request);
	tell(link, RECORDED_READ, message, now);
	send_request(link, message);
}

static void on_timer(struct ev_loop *loop G_GNUC_UNUSED, ev_timer *timer, int events G_GNUC_UNUSED)
{
	struct probe_link *link = timer->data;
	const int64_t patience_ms =
		MAX(LEAST_PATIENCE_MS, 3 * SECOND_MS * audit_facts(link->audit)->message_timeout);

	if (link->garbage) {
		g_autofree char *how = g_steal_pointer(&link->garbage);
		lose_probe(link, how);
	} else if ((audit_is_reading(link->audit) || link->acting) &&
		   clock_now().steady_ms - link->heard_ms > patience_ms) {
		drop_probe(link);
		fail_request(link, "no answer came, so the probe was restarted");
	}

	if (link->action && audit_is_between_rounds(link->audit)) {
		link->acting = true;
		send_request(link, g_steal_pointer(&link->action));
	}
	if (!link->acting)
		advance(link);
	schedule(link, SECOND_MS);
	probe_link_poke(link);
}

void probe_link_act(struct probe_link *link, json_t *request, probe_acted *acted, void *context)
{
	link->action = request;
	link->acted = acted;
	link->acted_context = context;
	probe_link_poke(link);
}

struct probe_link *probe_link_create(struct audit *audit, const struct config *config,
				     struct probe_link_listener listener)
{
	struct probe_link *link = g_new0(struct probe_link, 1);

	link->audit = audit;
	link->config = config;
	link->listener = listener;
	ev_init(&link->timer, on_timer);
	link->timer.data = link;
	schedule(link, 0);
	return link;
}

void probe_link_destroy(struct probe_link *link)
{
	if (!link)
		return;
	ev_timer_stop(EV_DEFAULT, &link->timer);
	drop_probe(link);
	child_destroy(link->version_query);
	g_free(link->slurm_version);
	json_decref(link->action);
	g_free(link);
}
