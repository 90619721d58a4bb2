#include "auditor/cli/acct/acct_database.h"

#include <inttypes.h>

#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/progress.h"
#include "auditor/common/clock.h"
#include "protocol/accounting/acct_json.h"
#include "state/base/error.h"

/* A piece of the window is kept to some thousands of rows, which slurmdbd holds in memory. */
enum {
	FIRST_PIECE_SECONDS = 900,
	LONGEST_PIECE_SECONDS = 7 * 86400,
	FEW_ROWS = 5000,
	MANY_ROWS = 30000,
};

struct fetch {
	struct acct_database *database;
	const struct acct_selection *selection;
	struct run_builder builder;
	uint64_t rows;
};

json_t *acct_database_ask(struct acct_database *database, json_t *request,
			  void (*line)(void *context, json_t *line), void *context)
{
	json_set_text(request, "cluster", json_get_text(database->site, "cluster"));
	return acct_link_wait(database->link, request, line, context);
}

static void on_settings(void *context, json_t *line)
{
	acct_settings_from_json(json_object_get(line, "settings"), context);
}

bool acct_database_open(struct acct_database *database, const struct config *config,
			struct acct_settings *settings, GError **error)
{
	*database = (struct acct_database){
		.config = config, .link = acct_link_create(config), .open_rows = json_object()};
	database->site = acct_database_ask(database, json_pack("{ss}", "acct", "settings"),
					   on_settings, settings);

	const char *problem = json_get_text(database->site, "error");
	if (problem && !config->slurm_uses_database)
		return fail(error, "%s", problem);
	if (!problem && !json_get_flag(database->site, "database"))
		return fail(error, "this cluster has no slurmdbd, so there are no records to "
				   "judge; saved sacct output can be given with --sacct");
	if (problem)
		print_warning("%s; going on without its settings", problem);
	return true;
}

void acct_database_close(struct acct_database *database)
{
	acct_link_destroy(database->link);
	json_decref(database->site);
	json_decref(database->open_rows);
}

static void keep_if_open(const struct fetch *fetch, const struct acct_row *row, json_t *object)
{
	if (row->step != STEP_OF_JOB || row->end)
		return;
	g_autofree char *key = g_strdup_printf("%u %" PRId64, row->job, row->submit);
	json_object_set(fetch->database->open_rows, key, object);
}

static void on_row(void *context, json_t *line)
{
	struct fetch *fetch = context;
	const struct acct_row row = acct_row_from_json(json_object_get(line, "row"));

	fetch->rows++;
	keep_if_open(fetch, &row, json_object_get(line, "row"));
	run_builder_add(&fetch->builder, &row);
}

static void on_open_row(void *context, json_t *line)
{
	const struct fetch *fetch = context;
	const struct acct_row row = acct_row_from_json(json_object_get(line, "row"));

	if (acct_selection_has(fetch->selection, &row))
		keep_if_open(fetch, &row, json_object_get(line, "row"));
}

static json_t *words_to_json(char *const *words)
{
	json_t *array = json_array();

	for (size_t i = 0; words && words[i]; i++)
		json_array_append_new(array, json_text(words[i]));
	return array;
}

static bool fetch_rows(struct fetch *fetch, const char *query, struct time_window window,
		       GError **error)
{
	const struct acct_selection *selection = fetch->selection;
	json_t *request = json_pack(
		"{ss sI sI so so so}", "acct", query, "since", (json_int_t)window.since, "until",
		(json_int_t)window.until, "jobs", words_to_json(selection->jobs), "users",
		words_to_json(selection->users), "nodes", json_text(selection->node_list));

	fetch->rows = 0;
	g_autoptr(json_t) end = acct_database_ask(fetch->database, request, on_row, fetch);
	run_builder_flush(&fetch->builder);
	return !json_get_text(end, "error") || fail(error, "%s", json_get_text(end, "error"));
}

static int64_t last_midnight(void)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();

	return g_date_time_to_unix(now) - g_date_time_get_hour(now) * 3600 -
	       g_date_time_get_minute(now) * 60 - g_date_time_get_second(now);
}

static bool fetch_window(struct fetch *fetch, GError **error)
{
	const struct time_window asked = fetch->selection->window;
	const int64_t now = moment_seconds(clock_now());
	const int64_t until = (asked.until ? MIN(asked.until, now) : now) + 1;
	int64_t since = asked.since ? asked.since : last_midnight();
	int64_t length = FIRST_PIECE_SECONDS;
	bool fetched = since < until || fail(error, "the start time is after the end time; without "
						    "-S, the start is last midnight");
	struct progress progress = progress_begin("Fetching", (uint64_t)(until - since));

	while (fetched && since < until) {
		const struct time_window piece = {since, MIN(since + length, until)};
		fetched = fetch_rows(fetch, "ended", piece, error);
		progress_advance(&progress, (uint64_t)(piece.until - since));
		since = piece.until;
		if (fetch->rows < FEW_ROWS)
			length = MIN(2 * length, LONGEST_PIECE_SECONDS);
		else if (fetch->rows > MANY_ROWS)
			length = MAX(length / 4, 60);
	}
	progress_end(&progress);
	if (!fetched || !fetch_rows(fetch, "running", (struct time_window){.until = until}, error))
		return false;

	/* No window has the jobs that never became eligible. Only operators may ask for those. */
	g_autoptr(json_t) end = acct_database_ask(
		fetch->database, json_pack("{ss}", "acct", "open"), on_open_row, fetch);
	if (json_get_text(end, "error"))
		print_warning("runaways that never became eligible are not looked for: %s",
			      json_get_text(end, "error"));
	return true;
}

bool acct_database_read(struct acct_database *database, const struct acct_selection *selection,
			acct_run_handler *handler, void *context, GError **error)
{
	struct fetch fetch = {.database = database, .selection = selection};

	run_builder_init(&fetch.builder, handler, context);
	const bool fetched = selection->jobs ? fetch_rows(&fetch, "named", selection->window, error)
					     : fetch_window(&fetch, error);
	run_builder_clear(&fetch.builder);
	return fetched;
}
