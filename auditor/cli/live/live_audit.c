#include "auditor/cli/live/live_audit.h"

#include <ev.h>
#include <signal.h>

#include "auditor/common/probe_builds.h"
#include "auditor/common/probe_link.h"
#include "protocol/json/incident_json.h"
#include "state/base/error.h"

enum {
	ROUND_LIMIT = 7,
	/* A reconfigure can fail one read at once; a controller that is down takes ten seconds. */
	RETRY_WITHIN_MS = 3000,
	WHOLE_BUDGET_PERMILLE = 1000000,
};

struct live_reader {
	struct audit *audit;
	struct probe_link *link;
	bool has_begun; /* a read that nobody has collected yet */
	bool is_done;
	uint32_t rounds; /* of this read */
	int64_t first_failure_ms;
	char *failure;
	bool facts_suffice;
};

static void on_round_ended(void *context)
{
	struct live_reader *reader = context;
	struct audit *audit = reader->audit;
	bool again = audit_is_confirming(audit);

	for (guint i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);

		again |= doubt_is_passing(node->subject.doubt) && !node->subject.verified_at;
	}
	if (again && ++reader->rounds < ROUND_LIMIT)
		audit_request_thorough_round(audit);
	else if (!audit_owes_thorough_round(audit))
		reader->is_done = true;
}

static void on_read_failed(void *context, const char *reason)
{
	struct live_reader *reader = context;

	if (!reader->first_failure_ms)
		reader->first_failure_ms = audit_read_began(reader->audit).steady_ms;
	if (audit_now(reader->audit).steady_ms - reader->first_failure_ms < RETRY_WITHIN_MS ||
	    reader->failure)
		return;
	reader->failure = g_strdup(reason);
	reader->is_done = true;
}

static void on_answering(void *context)
{
	struct live_reader *reader = context;

	if (reader->facts_suffice && audit_has_facts(reader->audit))
		reader->is_done = true;
}

struct live_reader *live_reader_open(const struct config *config)
{
	struct live_reader *reader = g_new0(struct live_reader, 1);

	reader->audit = audit_create(
		(struct planner_settings){60 * MINUTE_MS, WHOLE_BUDGET_PERMILLE}, 1,
		(struct audit_listener){.context = reader, .round_ended = on_round_ended});
	ev_now_update(EV_DEFAULT);
	reader->link =
		probe_link_create(reader->audit, config,
				  (struct probe_link_listener){.context = reader,
							       .answering = on_answering,
							       .read_failed = on_read_failed});
	return reader;
}

static void run_loop(struct live_reader *reader)
{
	/* A probe that dies is reported, and must not take us with it. */
	const sighandler_t before = signal(SIGPIPE, SIG_IGN);

	while (!reader->is_done)
		ev_run(EV_DEFAULT, EVRUN_ONCE);
	(void)signal(SIGPIPE, before);
}

void live_reader_begin(struct live_reader *reader)
{
	g_clear_pointer(&reader->failure, g_free);
	reader->first_failure_ms = 0;
	reader->rounds = 0;
	reader->has_begun = true;
	reader->is_done = false;
	if (audit_has_begun(reader->audit)) {
		ev_now_update(EV_DEFAULT);
		audit_request_thorough_round(reader->audit);
		probe_link_poke(reader->link);
	}
}

const struct audit *live_reader_read(struct live_reader *reader, GError **error)
{
	if (!reader->has_begun)
		live_reader_begin(reader);
	run_loop(reader);
	reader->has_begun = false;
	if (!reader->failure)
		return reader->audit;
	fail(error, "the controller cannot be read: %s", reader->failure);
	return NULL;
}

void live_reader_close(struct live_reader *reader)
{
	probe_link_destroy(reader->link);
	audit_destroy(reader->audit);
	g_free(reader->failure);
	g_free(reader);
}

/* Reads once, closes the reader, and returns its audit. */
static struct audit *read_once(struct live_reader *reader, GError **error)
{
	struct audit *audit =
		live_reader_read(reader, error) ? g_steal_pointer(&reader->audit) : NULL;

	if (audit)
		audit_mute(audit);
	live_reader_close(reader);
	return audit;
}

struct audit *live_audit_run(const struct config *config, GError **error)
{
	return read_once(live_reader_open(config), error);
}

struct audit *live_audit_run_with_stuck(const struct config *config, GError **error)
{
	struct live_reader *reader = live_reader_open(config);

	audit_set_stuck_rules(reader->audit,
			      (struct stuck_rules){config->stuck_seconds, false, VIEW_OF_CHECK,
						   hostlist_names_any});
	return read_once(reader, error);
}

char *live_version(const struct config *config, GError **error)
{
	struct live_reader *reader = live_reader_open(config);

	reader->facts_suffice = true;

	const struct audit *audit = live_reader_read(reader, error);
	char *version = audit ? g_strdup(audit_facts(audit)->version) : NULL;

	live_reader_close(reader);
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
	struct live_reader *reader;
	json_t *request;
	json_t *result;
};

static json_t *on_probe_free(void *context)
{
	return g_steal_pointer(&((struct action *)context)->request);
}

static void on_acted(void *context, const json_t *result)
{
	struct action *action = context;

	action->result = json_deep_copy(result);
	action->reader->is_done = true;
}

json_t *live_act(const struct config *config, json_t *request)
{
	struct live_reader *reader = live_reader_open(config);
	struct action action = {reader, request, NULL};

	probe_link_act(reader->link, on_probe_free, on_acted, &action);
	run_loop(reader);
	live_reader_close(reader);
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
