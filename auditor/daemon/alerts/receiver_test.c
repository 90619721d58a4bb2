#include "auditor/daemon/alerts/receiver_test.h"

#include "auditor/common/clock.h"
#include "auditor/common/timer.h"
#include "auditor/daemon/alerts/sender.h"
#include "protocol/export/alert.h"

struct attempt {
	struct receiver_test *test;
	const struct sender_kind *kind;
	void *sender;
	json_t *outcome;
};

struct receiver_test {
	GPtrArray *attempts;
	json_t *alert;
	json_t *outcomes;
	uint32_t waiting;
	bool ending;
	receiver_test_finished *finished;
	void *context;
	struct timer timer;
};

static void on_all_finished(void *context)
{
	const struct receiver_test *test = context;

	test->finished(test->context, json_pack("{sO}", "receivers", test->outcomes));
}

static void count_down(struct receiver_test *test)
{
	if (!--test->waiting && !test->ending)
		timer_start(&test->timer, 0);
}

static void on_finished(void *context, const char *error)
{
	const struct attempt *attempt = context;

	json_set_flag(attempt->outcome, "delivered", !error);
	json_set_text(attempt->outcome, "error", error);
	count_down(attempt->test);
}

static void attempt_free(void *data)
{
	struct attempt *attempt = data;

	attempt->kind->destroy(attempt->sender);
	g_free(attempt);
}

static void try_sender(struct receiver_test *test, const struct sender_kind *kind,
		       struct sender_setup setup)
{
	g_autofree char *name = sender_name(kind, setup.slot);
	struct attempt *attempt = g_new(struct attempt, 1);

	*attempt =
		(struct attempt){test, kind, kind->create(setup), json_pack("{ss}", "name", name)};
	json_array_append_new(test->outcomes, attempt->outcome);
	g_ptr_array_add(test->attempts, attempt);
	test->waiting++;
	kind->deliver(attempt->sender, test->alert, (struct delivery){attempt, on_finished});
}

struct receiver_test *receiver_test_start(const struct config *config, const char *cluster,
					  const char *user, receiver_test_finished *finished,
					  void *context)
{
	struct receiver_test *test = g_new(struct receiver_test, 1);

	*test = (struct receiver_test){.attempts = g_ptr_array_new_with_free_func(attempt_free),
				       .alert = alert_for_test(config_cluster(config, cluster),
							       user, moment_seconds(clock_now())),
				       .outcomes = json_array(),
				       .waiting = 1,
				       .finished = finished,
				       .context = context};
	alert_add_runbook(test->alert, config->runbook_url);
	timer_init(&test->timer, on_all_finished, test);
	for (const struct sender_kind *const *kind = sender_kinds; *kind; kind++)
		for (struct sender_setup setup = {.config = config}; setup.slot < (*kind)->slots;
		     setup.slot++)
			if ((*kind)->is_configured(&setup))
				try_sender(test, *kind, setup);
	count_down(test);
	return test;
}

void receiver_test_destroy(struct receiver_test *test)
{
	if (!test)
		return;
	test->ending = true;
	timer_stop(&test->timer);
	g_ptr_array_unref(test->attempts);
	json_decref(test->alert);
	json_decref(test->outcomes);
	g_free(test);
}
