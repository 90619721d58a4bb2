/* A job's record reaches the database some time after its end:
 *
 *   slurmctld   ends the job, and queues that for slurmdbd
 *   we          ask for the jobs that have ended until now, and would never ask for that time again
 *   slurmdbd    stores the job, and a little later its steps
 *
 * So we ask only up to a time that is well before the queue was last seen empty. */
#include "auditor/daemon/watchers/accountant.h"

#include "auditor/common/acct_link.h"
#include "auditor/common/clock.h"
#include "auditor/common/timer.h"
#include "protocol/accounting/acct_json.h"
#include "protocol/text/hostlist.h"
#include "state/accounting/rules.h"
#include "state/accounting/warnings.h"

enum {
	BATCH_SECONDS = 300,
	CATCH_UP_PAUSE_MS = 1000,
	OLDEST_SECONDS = 7 * 86400,
	/* Steps are stored a little after their job's end. */
	LEAST_LAG_SECONDS = 5,
	MOST_LAG_SECONDS = 120,
	/* On a controller whose queue is never seen empty, records are taken to be there by then.
	 */
	BACKLOG_PATIENCE_SECONDS = 3600,
	FAILURES_BEFORE_BLIND = 2,
};

struct accountant {
	const struct config *config;
	struct findings *findings;
	struct accountant_listener listener;
	struct acct_link *link;
	struct acct_evidence evidence; /* none: the nodes' logs are not here */
	struct acct_judge judge;
	struct run_builder builder;
	struct false_records batch;
	char *cluster;
	bool has_database;
	int64_t checked_until;
	int64_t stored_until; /* every end before this has reached the database */
	int64_t batch_until;
	int64_t created;
	uint32_t failures;
	struct timer timer;
};

static void rest(struct accountant *accountant)
{
	acct_link_rest(accountant->link);
	timer_start(&accountant->timer, accountant->config->accounting_interval_ms
						? accountant->config->accounting_interval_ms
						: MINUTE_MS);
}

static void on_verdict(void *context, const struct acct_verdict *verdict)
{
	false_records_take(&((struct accountant *)context)->batch, verdict);
}

static void on_run(void *context, const struct acct_run *run)
{
	acct_judge_run(&((struct accountant *)context)->judge, run);
}

static void on_line(void *context, json_t *line)
{
	struct accountant *accountant = context;

	if (json_object_get(line, "settings")) {
		accountant->judge.settings = acct_settings_unknown();
		acct_settings_from_json(json_object_get(line, "settings"),
					&accountant->judge.settings);
	} else if (json_object_get(line, "row")) {
		const struct acct_row row = acct_row_from_json(json_object_get(line, "row"));
		run_builder_add(&accountant->builder, &row);
	}
}

static void on_batch(void *context, const json_t *end)
{
	struct accountant *accountant = context;
	const struct accountant_listener *listener = &accountant->listener;

	run_builder_flush(&accountant->builder);
	if (json_get_text(end, "error")) {
		false_records_discard(&accountant->batch);
		g_autofree char *reason = g_strconcat(
			"job records are not being checked: ", json_get_text(end, "error"), NULL);
		if (++accountant->failures >= FAILURES_BEFORE_BLIND)
			listener->trouble(listener->context, reason);
		rest(accountant);
		return;
	}
	accountant->failures = 0;
	accountant->checked_until = accountant->batch_until;
	false_records_publish(&accountant->batch, accountant->findings,
			      moment_seconds(clock_now()));
	listener->advanced(listener->context);
	listener->trouble(listener->context, NULL);
	if (accountant->checked_until < accountant->stored_until)
		timer_start(&accountant->timer, CATCH_UP_PAUSE_MS);
	else
		rest(accountant);
}

/* An empty stretch is asked for too, to find out whether slurmdbd answers. */
static void on_queue(void *context, const json_t *end)
{
	struct accountant *accountant = context;
	const int64_t now = moment_seconds(clock_now());
	const int64_t lag = CLAMP(accountant->config->accounting_interval_ms / SECOND_MS,
				  LEAST_LAG_SECONDS, MOST_LAG_SECONDS);

	if (json_get_text(end, "error")) {
		rest(accountant);
		return;
	}
	if (!json_get_number(end, "queue"))
		accountant->stored_until = now - lag;
	else if (!accountant->failures)
		accountant->stored_until =
			CLAMP(accountant->stored_until, now - BACKLOG_PATIENCE_SECONDS, now);
	accountant->checked_until =
		CLAMP(accountant->checked_until ? accountant->checked_until : accountant->created,
		      now - OLDEST_SECONDS, now);
	accountant->batch_until = CLAMP(accountant->stored_until, accountant->checked_until,
					accountant->checked_until + BATCH_SECONDS);
	acct_link_ask(accountant->link,
		      json_pack("{ss so sI sI}", "acct", "ended", "cluster",
				json_text(accountant->cluster), "since",
				(json_int_t)accountant->checked_until, "until",
				(json_int_t)accountant->batch_until),
		      (struct acct_answer){accountant, on_line, on_batch});
}

/* A controller that cannot be read is the audit's to report. */
static void on_settings(void *context, const json_t *end)
{
	struct accountant *accountant = context;

	if (!json_get_text(end, "error")) {
		accountant->has_database = json_get_flag(end, "database");
		finding_set_text(&accountant->cluster, g_strdup(json_get_text(end, "cluster")));
		if (!accountant->has_database)
			accountant->listener.trouble(accountant->listener.context, NULL);
	}
	if (json_get_text(end, "error") || !accountant->has_database)
		rest(accountant);
	else
		acct_link_ask(accountant->link, json_pack("{ss}", "acct", "controller"),
			      (struct acct_answer){accountant, NULL, on_queue});
}

static void on_timer(void *context)
{
	struct accountant *accountant = context;

	if (accountant->config->accounting_interval_ms && accountant->config->slurm_uses_database) {
		acct_link_ask(accountant->link, json_pack("{ss}", "acct", "settings"),
			      (struct acct_answer){accountant, on_line, on_settings});
		return;
	}
	accountant->has_database = false;
	accountant->listener.trouble(accountant->listener.context, NULL);
	rest(accountant);
}

struct accountant *accountant_create(const struct config *config, struct findings *findings,
				     struct accountant_listener listener)
{
	struct accountant *accountant = g_new(struct accountant, 1);

	*accountant = (struct accountant){.config = config,
					  .findings = findings,
					  .listener = listener,
					  .link = acct_link_create(config),
					  .created = moment_seconds(clock_now())};
	acct_evidence_init(&accountant->evidence, hostlist_expand);
	accountant->judge = (struct acct_judge){
		.evidence = &accountant->evidence, .handler = on_verdict, .context = accountant};
	run_builder_init(&accountant->builder, on_run, accountant);
	timer_init(&accountant->timer, on_timer, accountant);
	timer_start(&accountant->timer, 0);
	return accountant;
}

void accountant_destroy(struct accountant *accountant)
{
	if (!accountant)
		return;
	timer_stop(&accountant->timer);
	acct_link_destroy(accountant->link);
	run_builder_clear(&accountant->builder);
	false_records_discard(&accountant->batch);
	acct_evidence_clear(&accountant->evidence);
	g_free(accountant->cluster);
	g_free(accountant);
}

void accountant_restore(struct accountant *accountant, const json_t *position)
{
	accountant->checked_until = json_get_number(position, "checked_until");
}

json_t *accountant_position(const struct accountant *accountant)
{
	return accountant->checked_until
		       ? json_pack("{sI}", "checked_until", (json_int_t)accountant->checked_until)
		       : NULL;
}

json_t *accountant_view(const struct accountant *accountant)
{
	json_t *view = json_pack("{sb sI}", "active", accountant->has_database, "steps",
				 (json_int_t)accountant->judge.steps);

	json_set_nonzero(view, "checked_until", accountant->checked_until);
	return view;
}
