#include "auditor/daemon/alerts/trial.h"

#include <ev.h>

#include "auditor/common/clock.h"
#include "auditor/daemon/alerts/sender.h"
#include "protocol/export/alert.h"

struct attempt {
	struct trial *trial;
	const struct sender_kind *kind;
	void *sender;
	json_t *outcome;
};

struct trial {
	GPtrArray *attempts;
	json_t *alert;
	json_t *outcomes;
	uint32_t waiting;
	bool ending;
	trial_finished *finished;
	void *context;
	ev_timer timer;
};

static void on_all_finished(struct ev_loop *loop G_GNUC_UNUSED, ev_timer *timer,
			    int events G_GNUC_UNUSED)
{
	const struct trial *trial = timer->data;

	trial->finished(trial->context, json_pack("{sO}", "receivers", trial->outcomes));
}

static void count_down(struct trial *trial)
{
	if (!--trial->waiting && !trial->ending)
		ev_timer_start(EV_DEFAULT, &trial->timer);
}

static void on_finished(void *context, const char *error)
{
	const struct attempt *attempt = context;

	json_set_flag(attempt->outcome, "delivered", !error);
	json_set_text(attempt->outcome, "error", error);
	count_down(attempt->trial);
}

static void attempt_free(void *data)
{
	struct attempt *attempt = data;

	attempt->kind->destroy(attempt->sender);
	g_free(attempt);
}

static void try_sender(struct trial *trial, const struct sender_kind *kind,
		       struct sender_setup setup)
{
	g_autofree char *name = sender_name(kind, setup.slot);
	struct attempt *attempt = g_new(struct attempt, 1);

	*attempt =
		(struct attempt){trial, kind, kind->create(setup), json_pack("{ss}", "name", name)};
	json_array_append_new(trial->outcomes, attempt->outcome);
	g_ptr_array_add(trial->attempts, attempt);
	trial->waiting++;
	kind->deliver(attempt->sender, trial->alert, (struct delivery){attempt, on_finished});
}

struct trial *trial_start(const struct config *config, const char *cluster, const char *user,
			  trial_finished *finished, void *context)
{
	struct trial *trial = g_new(struct trial, 1);

	*trial = (struct trial){.attempts = g_ptr_array_new_with_free_func(attempt_free),
				.alert = alert_for_test(config_cluster(config, cluster), user,
							moment_seconds(clock_now())),
				.outcomes = json_array(),
				.waiting = 1,
				.finished = finished,
				.context = context};
	alert_add_runbook(trial->alert, config->runbook_url);
	ev_timer_init(&trial->timer, on_all_finished, 0, 0);
	trial->timer.data = trial;
	for (const struct sender_kind *const *kind = sender_kinds; *kind; kind++)
		for (struct sender_setup setup = {.config = config}; setup.slot < (*kind)->slots;
		     setup.slot++)
			if ((*kind)->is_configured(&setup))
				try_sender(trial, *kind, setup);
	count_down(trial);
	return trial;
}

void trial_destroy(struct trial *trial)
{
	if (!trial)
		return;
	trial->ending = true;
	ev_timer_stop(EV_DEFAULT, &trial->timer);
	g_ptr_array_unref(trial->attempts);
	json_decref(trial->alert);
	json_decref(trial->outcomes);
	g_free(trial);
}
