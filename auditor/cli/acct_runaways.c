/* A job is a runaway if its row is open, the controller does not know it, and nothing is on its way
 * to slurmdbd. A job that ends as we look can seem so:
 *
 *   we           read its row, which is open
 *   slurmctld    sends its end, and forgets it
 *   we           find no such job, and an empty queue
 *   slurmdbd     commits the end only after its CommitDelay
 *
 * So all of it must still hold a little later. */
#include <unistd.h>

#include "auditor/cli/acct_database.h"
#include "auditor/common/clock.h"
#include "protocol/accounting/acct_json.h"
#include "protocol/text/log_scanner.h"
#include "state/base/error.h"

enum {
	SECOND_LOOK_SECONDS = 6, /* past slurmdbd's usual CommitDelay */
	JOBS_IN_ONE_QUERY = 1000,
};

static void on_known(void *context, json_t *line)
{
	const json_t *known = json_object_get(line, "known");

	/* A resize starts a new row, with its time for the submit time. */
	for (size_t i = 1; i < json_array_size(known); i++) {
		g_autofree char *key =
			acct_run_key((uint32_t)json_integer_value(json_array_get(known, 0)),
				     json_integer_value(json_array_get(known, i)));
		json_object_del(context, key);
	}
}

/* Drops the rows that the controller knows, and returns the reason to give the others. */
static enum acct_reason ask_controller(struct acct_database *database)
{
	json_t *ids = json_array();
	const char *key = NULL;
	json_t *row = NULL;

	json_object_foreach (database->open_rows, key, row)
		json_array_append(ids, json_object_get(row, "job"));
	g_autoptr(json_t) end =
		acct_database_ask(database, json_pack("{ss so}", "acct", "controller", "ids", ids),
				  on_known, database->open_rows);
	if (json_get_text(end, "error") || json_get_text(database->site, "error") ||
	    json_get_flag(database->site, "hidden"))
		return REASON_CONTROLLER_UNKNOWN;
	return json_get_number(end, "queue") ? REASON_BACKLOG : REASON_END_NEVER_STORED;
}

static void on_row_again(void *context, json_t *line)
{
	const struct acct_row row = acct_row_from_json(json_object_get(line, "row"));
	g_autofree char *key = acct_run_key(row.job, row.submit);

	if (row.step == STEP_OF_JOB && !row.end)
		json_object_set_new(context, key, json_true());
}

static bool keep_those_still_open(struct acct_database *database, GError **error)
{
	g_autoptr(json_t) still_open = json_object();
	json_t *rows = database->open_rows;
	const char *key = NULL;
	json_t *row = NULL;
	void *next = NULL;

	for (void *at = json_object_iter(rows); at;) {
		json_t *jobs = json_array();
		for (; at && json_array_size(jobs) < JOBS_IN_ONE_QUERY;
		     at = json_object_iter_next(rows, at))
			json_array_append_new(
				jobs, json_sprintf("%u", json_get_u32(json_object_iter_value(at),
								      "job")));
		g_autoptr(json_t) end = acct_database_ask(
			database, json_pack("{ss so}", "acct", "named", "jobs", jobs), on_row_again,
			still_open);
		if (json_get_text(end, "error"))
			return fail(error, "%s", json_get_text(end, "error"));
	}
	json_object_foreach_safe (rows, next, key, row)
		if (!json_object_get(still_open, key))
			json_object_del(rows, key);
	return true;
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
	enum acct_reason reason = json_object_size(database->open_rows) ? ask_controller(database)
									: REASON_END_NEVER_STORED;
	const char *key = NULL;
	json_t *object = NULL;

	if (reason != REASON_CONTROLLER_UNKNOWN && json_object_size(database->open_rows)) {
		sleep(SECOND_LOOK_SECONDS);
		const enum acct_reason again = ask_controller(database);
		/* A doubt from either look stands. */
		if (again != REASON_END_NEVER_STORED)
			reason = again;
		if (!keep_those_still_open(database, error))
			return false;
	}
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
