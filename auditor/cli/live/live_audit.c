#include "auditor/cli/live/live_audit.h"

#include <ev.h>
#include <signal.h>

#include "auditor/common/probe_builds.h"
#include "auditor/common/probe_link.h"
#include "state/base/error.h"

enum {
	ROUND_LIMIT = 6,
	/* A reconfigure can fail one read at once; a controller that is down takes ten seconds. */
	RETRY_WITHIN_MS = 3000,
	WHOLE_BUDGET_PERMILLE = 1000000,
};

struct run {
	struct audit *audit;
	struct probe_link *link;
	int64_t first_failure_ms;
	char *failure;
	bool facts_suffice;
};

static void on_round_ended(void *context)
{
	const struct run *run = context;
	struct audit *audit = run->audit;
	bool again = audit_is_confirming(audit);

	for (guint i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		again |= doubt_is_passing(node->subject.doubt) && !node->subject.verified_at;
	}
	if (again && audit_stats(audit)->rounds < ROUND_LIMIT)
		audit_request_thorough_round(audit);
	else
		ev_break(EV_DEFAULT, EVBREAK_ONE);
}

static void on_read_failed(void *context, const char *reason)
{
	struct run *run = context;

	if (!run->first_failure_ms)
		run->first_failure_ms = audit_read_began(run->audit).steady_ms;
	if (audit_now(run->audit).steady_ms - run->first_failure_ms < RETRY_WITHIN_MS ||
	    run->failure)
		return;
	run->failure = g_strdup(reason);
	ev_break(EV_DEFAULT, EVBREAK_ONE);
}

static void on_answering(void *context)
{
	const struct run *run = context;

	if (run->facts_suffice && audit_has_facts(run->audit))
		ev_break(EV_DEFAULT, EVBREAK_ONE);
}

static void begin_run(struct run *run, const struct config *config)
{
	*run = (struct run){0};
	run->audit = audit_create(
		(struct planner_settings){60 * MINUTE_MS, WHOLE_BUDGET_PERMILLE}, 1,
		(struct audit_listener){.context = run, .round_ended = on_round_ended});
	ev_now_update(EV_DEFAULT);
	run->link = probe_link_create(run->audit, config,
				      (struct probe_link_listener){.context = run,
								   .answering = on_answering,
								   .read_failed = on_read_failed});
}

static void complete_run(const struct run *run)
{
	/* A probe that dies is reported, and must not take us with it. */
	const sighandler_t before = signal(SIGPIPE, SIG_IGN);

	ev_run(EV_DEFAULT, 0);
	probe_link_destroy(run->link);
	(void)signal(SIGPIPE, before);
}

static struct audit *read_controller(const struct config *config, bool facts_suffice,
				     GError **error)
{
	struct run run;

	begin_run(&run, config);
	run.facts_suffice = facts_suffice;
	complete_run(&run);
	audit_mute(run.audit);
	if (!run.failure)
		return run.audit;
	fail(error, "the controller cannot be read: %s", run.failure);
	g_free(run.failure);
	audit_destroy(run.audit);
	return NULL;
}

struct audit *live_audit_run(const struct config *config, GError **error)
{
	return read_controller(config, false, error);
}

char *live_version(const struct config *config, GError **error)
{
	struct audit *audit = read_controller(config, true, error);
	char *version = audit ? g_strdup(audit_facts(audit)->version) : NULL;

	audit_destroy(audit);
	return version;
}

void live_choose_probe(struct probed_config *probed, const struct config *config)
{
	g_autofree char *newest = probe_build_choose(0, NULL);
	g_autofree char *next = probe_build_choose(1, NULL);
	g_autofree char *version = g_strcmp0(newest, next) ? live_version(config, NULL) : NULL;
	g_autofree char *probe = version ? probe_build_for(version) : NULL;

	*probed =
		(struct probed_config){*config, {g_intern_string(probe), config->slurm_conf, NULL}};
	probed->config.probe_command = probe ? probed->command : NULL;
}

struct action {
	json_t *request;
	json_t *result;
};

static json_t *on_probe_free(void *context)
{
	return g_steal_pointer(&((struct action *)context)->request);
}

static void on_acted(void *context, const json_t *result)
{
	((struct action *)context)->result = json_deep_copy(result);
	ev_break(EV_DEFAULT, EVBREAK_ONE);
}

json_t *live_act(const struct config *config, json_t *request)
{
	struct action action = {request, NULL};
	struct run run;

	begin_run(&run, config);
	probe_link_act(run.link, on_probe_free, on_acted, &action);
	complete_run(&run);
	g_free(run.failure);
	audit_destroy(run.audit);
	json_decref(action.request);
	return action.result;
}

struct inventory *live_inventory(const struct config *config, GError **error)
{
	g_autoptr(json_t) answer = live_act(config, inventory_ask_layout());

	return inventory_from_json(answer, error);
}

struct settings *live_settings(const struct config *config, json_t *request, GError **error)
{
	g_autoptr(json_t) answer = live_act(config, request);

	return settings_from_json(answer, error);
}
