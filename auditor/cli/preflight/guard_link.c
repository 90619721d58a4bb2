#include "auditor/cli/preflight/guard_link.h"

#include "auditor/cli/frame/client.h"
#include "auditor/cli/preflight/guarded_command.h"
#include "auditor/common/clock.h"
#include "state/base/error.h"

enum {
	BUSY_PATIENCE_MS = 30000,
	ABSENCE_PATIENCE_MS = 45000, /* for a daemon that is being restarted */
	POLL_US = 200000,
	HEARTBEAT_US = GUARD_SILENCE_MS / 10 * 1000,
};

struct guard_link {
	const struct config *config;
	uint64_t id;
	GThread *heart;
	GAsyncQueue *stop;
	int64_t asked_ms;
};

json_t *guard_link_request(const struct config *config, const struct guard_request *request,
			   const char *digest, GError **error)
{
	const int64_t limit_ms = clock_now().steady_ms + BUSY_PATIENCE_MS;
	g_autoptr(json_t) body = guard_request_to_json(request);

	json_set_text(body, "command", digest ? "guard_begin" : "guard_plan");
	if (digest)
		json_set_text(body, "digest", digest);
	for (;; g_usleep(POLL_US)) {
		json_t *answer = client_ask(config, body, error);
		if (answer || !client_was_refused(*error, "busy") ||
		    clock_now().steady_ms >= limit_ms)
			return answer;
		g_clear_error(error);
	}
}

static json_t *say(const struct guard_link *link, enum guard_word word, GError **error)
{
	g_autoptr(json_t) request = json_pack("{ss sI ss}", "command", "guard_word", "id",
					      (json_int_t)link->id, "word", guard_word_names[word]);
	g_autoptr(json_t) answer = client_ask(link->config, request, error);
	json_t *report = json_object_get(answer, "guard");

	if (answer && !report)
		fail(error, "sledgerd's answer has no report");
	return json_incref(report);
}

static void *beat(void *data)
{
	const struct guard_link *link = data;

	while (!g_async_queue_timeout_pop(link->stop, HEARTBEAT_US))
		json_decref(say(link, GUARD_WORD_ALIVE, NULL));
	return NULL;
}

struct guard_link *guard_link_create(const struct config *config, uint64_t id)
{
	struct guard_link *link = g_new0(struct guard_link, 1);

	link->config = config;
	link->id = id;
	link->stop = g_async_queue_new();
	link->heart = g_thread_new("guard", beat, link);
	return link;
}

void guard_link_destroy(struct guard_link *link)
{
	g_async_queue_push(link->stop, link);
	g_thread_join(link->heart);
	g_async_queue_unref(link->stop);
	g_free(link);
}

json_t *guard_link_await(struct guard_link *link, enum guard_word word, guard_condition *condition,
			 int64_t patience_ms, GError **error)
{
	const int64_t limit_ms = clock_now().steady_ms + patience_ms;
	int64_t answered_ms = clock_now().steady_ms;

	for (;; g_usleep(POLL_US)) {
		g_autoptr(GError) failure = NULL;
		link->asked_ms = clock_now().steady_ms;
		g_autoptr(json_t) report = say(link, word, &failure);
		const int64_t now_ms = clock_now().steady_ms;
		if (interruption_take()) {
			fail(error, "interrupted");
			return NULL;
		}
		if (report && condition(report))
			return g_steal_pointer(&report);
		answered_ms = report ? now_ms : answered_ms;
		if (failure && (client_was_refused(failure, "not_found") || now_ms >= limit_ms ||
				now_ms - answered_ms >= ABSENCE_PATIENCE_MS)) {
			g_propagate_error(error, g_steal_pointer(&failure));
			return NULL;
		}
		if (now_ms >= limit_ms) {
			fail(error, "sledgerd is still %s after %" G_GINT64_FORMAT " s",
			     json_get_text(report, "phase"), patience_ms / SECOND_MS);
			return NULL;
		}
	}
}

int64_t guard_link_report_age_ms(const struct guard_link *link)
{
	return clock_now().steady_ms - link->asked_ms;
}
