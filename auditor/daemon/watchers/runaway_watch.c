#include "auditor/daemon/watchers/runaway_watch.h"

#include "auditor/common/clock.h"
#include "auditor/common/runaway_search.h"
#include "auditor/common/timer.h"
#include "protocol/accounting/acct_json.h"
#include "state/accounting/warnings.h"

enum {
	/* A search reads every open row and can read every job, and runaways are in no hurry. */
	INTERVALS_BETWEEN_SEARCHES = 12
};

struct runaway_watch {
	const struct config *config;
	struct findings *findings;
	struct acct_link *link;
	struct timer timer;
	/* These three during a search. */
	char *cluster;
	struct runaways *runaways;
	struct runaway_search *search;
	int64_t checked_at;
	char *problem;
};

static int64_t interval_ms(const struct runaway_watch *watch)
{
	return watch->config->accounting_interval_ms ? watch->config->accounting_interval_ms
						     : MINUTE_MS;
}

static void drop_search(struct runaway_watch *watch)
{
	g_clear_pointer(&watch->search, runaway_search_destroy);
	g_clear_pointer(&watch->runaways, runaways_destroy);
	g_clear_pointer(&watch->cluster, g_free);
}

/* A controller or slurmdbd that is down is the audit's or the accountant's to alert on. */
static void rest(struct runaway_watch *watch, const char *problem)
{
	finding_set_text(&watch->problem, g_strdup(problem));
	drop_search(watch);
	acct_link_rest(watch->link);
	timer_start(&watch->timer, INTERVALS_BETWEEN_SEARCHES * interval_ms(watch));
}

static void on_searched(void *context, const char *error)
{
	struct runaway_watch *watch = context;
	const int64_t now = moment_seconds(clock_now());
	const char *problem =
		error ? error
		      : false_records_publish_runaways(watch->runaways, watch->findings, now);

	if (!problem)
		watch->checked_at = now;
	rest(watch, problem);
}

static void on_row(void *context, json_t *line)
{
	const struct runaway_watch *watch = context;
	const struct acct_row row = acct_row_from_json(json_object_get(line, "row"));

	runaways_take_row(watch->runaways, &row);
}

static void on_rows(void *context, const json_t *end)
{
	struct runaway_watch *watch = context;

	if (json_get_text(end, "error"))
		rest(watch, json_get_text(end, "error"));
	else
		watch->search = runaway_search_start((struct runaway_request){
			watch->link, watch->cluster, watch->runaways,
			MAX(interval_ms(watch), RUNAWAY_SECOND_LOOK_SECONDS * SECOND_MS), watch,
			on_searched});
}

static void on_settings(void *context, const json_t *end)
{
	struct runaway_watch *watch = context;

	if (!json_get_flag(end, "database")) {
		rest(watch, json_get_text(end, "error"));
		return;
	}
	watch->cluster = g_strdup(json_get_text(end, "cluster"));
	watch->runaways = runaways_create(MATCH_JOB);
	acct_link_ask(watch->link,
		      json_pack("{ss so}", "acct", "open", "cluster", json_text(watch->cluster)),
		      (struct acct_answer){watch, on_row, on_rows});
}

static void on_timer(void *context)
{
	struct runaway_watch *watch = context;

	if (watch->config->accounting_interval_ms && watch->config->slurm_uses_database)
		acct_link_ask(watch->link, json_pack("{ss}", "acct", "settings"),
			      (struct acct_answer){watch, NULL, on_settings});
	else
		rest(watch, NULL);
}

struct runaway_watch *runaway_watch_create(const struct config *config, struct findings *findings)
{
	struct runaway_watch *watch = g_new(struct runaway_watch, 1);

	*watch = (struct runaway_watch){
		.config = config, .findings = findings, .link = acct_link_create(config)};
	timer_init(&watch->timer, on_timer, watch);
	timer_start(&watch->timer, interval_ms(watch)); /* the first audit goes first */
	return watch;
}

void runaway_watch_destroy(struct runaway_watch *watch)
{
	timer_stop(&watch->timer);
	acct_link_destroy(watch->link);
	drop_search(watch);
	g_free(watch->problem);
	g_free(watch);
}

json_t *runaway_watch_view(const struct runaway_watch *watch)
{
	json_t *view = json_object();

	json_set_nonzero(view, "checked_at", watch->checked_at);
	json_set_text(view, "problem", watch->problem);
	return view;
}
