/* The verdicts on open rows, with the true ends of runaways. */
#include <ev.h>
#include <signal.h>

#include "auditor/cli/acct/acct_database.h"
#include "auditor/common/clock.h"
#include "auditor/common/runaway_search.h"
#include "protocol/accounting/acct_json.h"
#include "protocol/text/log_scanner.h"
#include "state/base/error.h"

static void on_ended(void *context, const char *error)
{
	*(char **)context = g_strdup(error);
	ev_break(EV_DEFAULT, EVBREAK_ONE);
}

static bool search(const struct acct_database *database, struct runaways *runaways, GError **error)
{
	g_autofree char *problem = NULL;
	/* A probe that dies is reported, and must not take us with it. */
	const sighandler_t before = signal(SIGPIPE, SIG_IGN);
	struct runaway_search *reads = runaway_search_start((struct runaway_request){
		database->link, json_get_text(database->site, "cluster"), runaways,
		RUNAWAY_SECOND_LOOK_SECONDS * SECOND_MS, &problem, on_ended});

	ev_run(EV_DEFAULT, 0);
	runaway_search_destroy(reads);
	(void)signal(SIGPIPE, before);
	return !problem || fail(error, "%s", problem);
}

/* Drops the open rows that are in order, and gives the reason for the others. */
static bool sift(const struct acct_database *database, enum acct_reason *reason, GError **error)
{
	struct runaways *runaways = runaways_create(MATCH_RUN);
	const char *key = NULL;
	json_t *object = NULL;
	void *next = NULL;

	json_object_foreach (database->open_rows, key, object) {
		const struct acct_row row = acct_row_from_json(object);
		runaways_take_row(runaways, &row);
	}
	/* A controller that was down a moment ago may not have caught up with slurmdbd. */
	runaways_take_controller(runaways, !json_get_text(database->site, "error"), false);
	const bool searched = search(database, runaways, error);
	json_object_foreach_safe (database->open_rows, next, key, object) {
		const struct acct_row row = acct_row_from_json(object);
		if (!runaways_have(runaways, &row))
			json_object_del(database->open_rows, key);
	}
	*reason = runaways_reason(runaways);
	runaways_destroy(runaways);
	return searched;
}

/* Job id -> its submit time, and then the first end after it in slurmctld's log. */
static GHashTable *find_ends(const struct acct_database *database)
{
	const char *path = database->config->log_file ? database->config->log_file
						      : json_get_text(database->site, "log_file");
	GHashTable *ends = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	g_autoptr(text_file) file = path && g_file_test(path, G_FILE_TEST_IS_REGULAR)
					    ? text_file_open(path, (struct text_progress){0}, NULL)
					    : NULL;
	const char *key = NULL;
	json_t *row = NULL;

	json_object_foreach (database->open_rows, key, row) {
		struct time_window *run = g_new0(struct time_window, 1);
		run->since = json_get_number(row, "submit");
		g_hash_table_insert(ends, GUINT_TO_POINTER(json_get_u32(row, "job")), run);
	}
	if (file)
		log_scan_ends(file, moment_seconds(clock_now()), ends);
	return ends;
}

bool acct_database_find_runaways(struct acct_database *database, verdict_handler *handler,
				 void *context, GError **error)
{
	enum acct_reason reason = REASON_CONTROLLER_UNKNOWN;
	const char *key = NULL;
	json_t *object = NULL;

	if (!sift(database, &reason, error))
		return false;
	g_autoptr(GHashTable) ends =
		reason == REASON_END_NEVER_STORED && json_object_size(database->open_rows)
			? find_ends(database)
			: NULL;
	json_object_foreach (database->open_rows, key, object) {
		const struct acct_row row = acct_row_from_json(object);
		const struct time_window *run =
			ends ? g_hash_table_lookup(ends, GUINT_TO_POINTER(row.job)) : NULL;
		handler(context,
			&(struct acct_verdict){.row = &row,
					       .reason = reason,
					       .bound = run && run->since == row.submit ? run->until
											: 0});
	}
	return true;
}
