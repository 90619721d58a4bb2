#include "auditor/common/probe_link.h"

#include "auditor/common/child.h"
#include "auditor/common/clock.h"
#include "auditor/common/probe_builds.h"
#include "auditor/common/probe_supervisor.h"
#include "auditor/common/timer.h"
#include "protocol/json/probe_wire.h"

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
	struct probe_supervisor *probe;
	uint32_t failures;
	struct child *version_query;
	char *slurm_version;    /* as Slurm's own commands gave it when a probe last failed */
	probe_compose *compose; /* while an action waits for the probe */
	bool acting;
	probe_acted *acted;
	void *acted_context;
	struct timer timer;
};

static void schedule(struct probe_link *link, int64_t delay_ms)
{
	timer_start(&link->timer, MIN(delay_ms, SECOND_MS));
}

void probe_link_poke(struct probe_link *link)
{
	if (!audit_is_reading(link->audit) && !link->acting)
		schedule(link, audit_is_between_rounds(link->audit) && !link->compose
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
	/* The child searches the path, since Slurm may lie on a file system that hangs. */
	static const char *const ask_version[] = {
		"/bin/sh", "-c", "PATH=$PATH:$0 exec sinfo --version", (SLURM_BINARY_DIR), NULL};
	g_autofree char *advice =
		link->slurm_version ? probe_build_missing(link->slurm_version) : NULL;

	if (!link->version_query)
		link->version_query = child_start(
			ask_version, VERSION_LIMIT,
			(struct child_listener){link, on_version, on_version_exit}, NULL);
	return g_strjoin("; ", reason, advice, NULL);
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

static void on_lost(void *context, enum probe_loss loss, const char *how)
{
	struct probe_link *link = context;
	g_autofree char *reason = loss == PROBE_BROKE ? with_advice(link, how) : g_strdup(how);

	link->failures = 0;
	if (loss == PROBE_BROKE && link->listener.probe_lost)
		link->listener.probe_lost(link->listener.context, reason);
	fail_request(link, reason);
	probe_link_poke(link);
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

static bool on_message(void *context, json_t *message)
{
	struct probe_link *link = context;
	json_t *end = json_object_get(message, "end");
	const struct moment now = clock_now();

	if (json_get_text(end, "error") && !link->acting) {
		g_autofree char *reason = with_advice(link, json_get_text(end, "error"));
		json_set_text(end, "error", reason);
	}
	if ((end || json_object_get(message, "facts")) && link->listener.answering)
		link->listener.answering(link->listener.context);
	if (end && link->acting)
		finish_action(link, end);
	else if (!feed(link, message, now))
		return false;
	else if (end)
		take_end(link, json_get_text(end, "error"));
	return true;
}

/* Takes over the request. */
static void send_request(struct probe_link *link, json_t *request)
{
	if (link->failures >= FAILURES_BEFORE_RESTART) {
		link->failures = 0;
		probe_supervisor_try_next_build(link->probe);
	}
	probe_supervisor_ask(
		link->probe, request,
		MAX(LEAST_PATIENCE_MS, 3 * SECOND_MS * audit_facts(link->audit)->message_timeout));
	json_decref(request);
}

static void advance(struct probe_link *link)
{
	const struct moment now = clock_now();

	tell(link, RECORDED_TICK, NULL, now);
	audit_set_usage(link->audit, g_strcmp0(link->config->audit_usage, "no") != 0);
	const struct read_request *request = audit_next_read(link->audit, now);
	if (!request)
		return;
	json_t *message = read_request_to_json(request);
	tell(link, RECORDED_READ, message, now);
	send_request(link, message);
}

static json_t *take_action(struct probe_link *link)
{
	probe_compose *compose = link->compose;

	link->compose = NULL;
	return compose(link->acted_context);
}

static void on_timer(void *context)
{
	struct probe_link *link = context;
	json_t *action = link->compose && audit_is_between_rounds(link->audit) && !link->acting
				 ? take_action(link)
				 : NULL;

	if (action) {
		link->acting = true;
		send_request(link, action);
	}
	if (!link->acting)
		advance(link);
	schedule(link, SECOND_MS);
	probe_link_poke(link);
}

void probe_link_act(struct probe_link *link, probe_compose *compose, probe_acted *acted,
		    void *context)
{
	link->compose = compose;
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
	link->probe =
		probe_supervisor_create(config, (struct probe_listener){link, on_message, on_lost});
	link->listener = listener;
	timer_init(&link->timer, on_timer, link);
	schedule(link, 0);
	return link;
}

void probe_link_destroy(struct probe_link *link)
{
	if (!link)
		return;
	timer_stop(&link->timer);
	probe_supervisor_destroy(link->probe);
	child_destroy(link->version_query);
	g_free(link->slurm_version);
	g_free(link);
}
