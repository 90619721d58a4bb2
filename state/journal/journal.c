#include "state/journal/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <unistd.h>

#include "state/base/error.h"
#include "state/base/loops.h"

enum {
	APPLICATION_ID = 0x534c4447, /* "SLDG" */
	BUSY_TIMEOUT_MS = 1000,
	ROW_BYTES = 200, /* of a posting, roughly */
	TRIM_STEPS = 100,
};

/* How a "trimmed" entry begins, and the field that tells a trim by size from a trim by age. */
#define TRIM_MARK "{\"type\":\"trimmed\""
#define POSTINGS_EVENT "\"event\":\"postings\""

struct journal {
	sqlite3 *db;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static const char *const table_names[] = {"history", "impacts", "findings",
					  "jobs",    "alerts",  "state"};

static const char schema[] =
	"CREATE TABLE history (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, node TEXT,"
	" job INTEGER, body TEXT NOT NULL);"
	"CREATE INDEX history_by_node ON history (node);"
	"CREATE INDEX history_by_job ON history (job);"
	"CREATE TABLE findings (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, body TEXT NOT NULL);"
	"CREATE INDEX findings_by_time ON findings (time);"
	"CREATE TABLE jobs (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, body TEXT NOT NULL);"
	"CREATE TABLE alerts (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, body TEXT NOT NULL);"
	"CREATE TABLE state (id INTEGER PRIMARY KEY, time INTEGER NOT NULL, body TEXT NOT NULL);";

/* A sledger that does not know this table ignores it, so it needs no new JOURNAL_FORMAT. */
static const char impacts_schema[] = "CREATE TABLE IF NOT EXISTS impacts (id INTEGER PRIMARY KEY,"
				     " time INTEGER NOT NULL, body TEXT NOT NULL)";

static void row_clear(void *data)
{
	const struct journal_row *row = data;

	g_free(row->node);
	g_free(row->body);
}

GArray *journal_rows_create(void)
{
	GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct journal_row));

	g_array_set_clear_func(rows, row_clear);
	return rows;
}

/* Classifies the last failure and undoes its transaction, which SQLite may or may not have done. */
static enum journal_trouble trouble_of(const struct journal *journal, GError **error)
{
	const int code = sqlite3_errcode(journal->db);

	fail(error, "%s", sqlite3_errmsg(journal->db));
	if (!sqlite3_get_autocommit(journal->db))
		sqlite3_exec(journal->db, "ROLLBACK", NULL, NULL, NULL);
	/* Our statements are fixed, so a plain error means that a table is not as we made it. */
	return code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR
		       ? JOURNAL_DAMAGED
		       : JOURNAL_UNAVAILABLE;
}

static sqlite3_stmt *G_GNUC_PRINTF(2, 3)
	prepare(const struct journal *journal, const char *format, ...)
{
	sqlite3_stmt *statement = NULL;
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *sql = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	sqlite3_prepare_v2(journal->db, sql, -1, &statement, NULL);
	return statement;
}

static bool G_GNUC_PRINTF(2, 3) run(const struct journal *journal, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *sql = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return sqlite3_exec(journal->db, sql, NULL, NULL, NULL) == SQLITE_OK;
}

static bool ask_number(const struct journal *journal, const char *sql, int64_t *number)
{
	g_autoptr(sqlite3_stmt) statement = prepare(journal, "%s", sql);

	if (!statement || sqlite3_step(statement) != SQLITE_ROW)
		return false;
	*number = sqlite3_column_int64(statement, 0);
	return true;
}

/* Refuses a file of a newer format or of another program. Sets *tables to the number of tables and
 * indexes in it, which is 0 for a new file. */
static enum journal_trouble check_format(const struct journal *journal, int64_t *tables,
					 GError **error)
{
	int64_t format = 0;
	int64_t application = 0;

	sqlite3_busy_timeout(journal->db, BUSY_TIMEOUT_MS);
	/* A file that we refuse must stay untouched, but closing would merge its WAL into it. */
	sqlite3_db_config(journal->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
	if (!ask_number(journal, "PRAGMA user_version", &format) ||
	    !ask_number(journal, "PRAGMA application_id", &application) ||
	    !ask_number(journal, "SELECT count(*) FROM sqlite_master", tables))
		return trouble_of(journal, error);
	if (format > JOURNAL_FORMAT) {
		fail(error,
		     "it has format %" PRId64 " and this sledger knows formats up to %d; "
		     "use the newer sledger that wrote it",
		     format, JOURNAL_FORMAT);
		return JOURNAL_TOO_NEW;
	}
	if (*tables && application != APPLICATION_ID) {
		fail(error, "it is another program's database");
		return JOURNAL_DAMAGED;
	}
	return JOURNAL_FINE;
}

/* Checks the file, sets it up for writing, and creates the tables that it lacks. */
static enum journal_trouble set_up(const struct journal *journal, GError **error)
{
	int64_t tables = 0;
	const enum journal_trouble trouble = check_format(journal, &tables, error);

	if (trouble)
		return trouble;
	sqlite3_db_config(journal->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
	/* auto_vacuum lets journal_trim() give space back, WAL lets others read while we write, and
	 * FULL makes a commit survive a power failure. The WAL is cut back to 16 MiB. */
	if (!run(journal, "PRAGMA auto_vacuum=INCREMENTAL; PRAGMA journal_mode=WAL;"
			  "PRAGMA synchronous=FULL; PRAGMA journal_size_limit=16777216"))
		return trouble_of(journal, error);
	if (!tables &&
	    !run(journal, "BEGIN; %s PRAGMA application_id=%d; PRAGMA user_version=%d; COMMIT",
		 schema, APPLICATION_ID, JOURNAL_FORMAT))
		return trouble_of(journal, error);
	return run(journal, "%s", impacts_schema) ? JOURNAL_FINE : trouble_of(journal, error);
}

struct journal *journal_open(const char *path, enum journal_trouble *trouble, GError **error)
{
	struct journal *journal = g_new0(struct journal, 1);

	/* Create the file ourselves, private, since it holds job data. SQLite gives its -wal and
	 * -shm files the same mode. */
	const int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd >= 0)
		close(fd);
	if (sqlite3_open_v2(path, &journal->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE, NULL) ==
	    SQLITE_OK)
		*trouble = set_up(journal, error);
	else
		*trouble = trouble_of(journal, error);
	if (*trouble == JOURNAL_FINE)
		return journal;
	journal_close(journal);
	return NULL;
}

struct journal *journal_open_to_read(const char *path, GError **error)
{
	struct journal *journal = g_new0(struct journal, 1);
	int64_t tables = 0;

	if (sqlite3_open_v2(path, &journal->db, SQLITE_OPEN_READONLY, NULL) != SQLITE_OK)
		trouble_of(journal, error);
	else if (check_format(journal, &tables, error) == JOURNAL_FINE)
		return journal;
	journal_close(journal);
	return NULL;
}

void journal_close(struct journal *journal)
{
	if (!journal)
		return;
	sqlite3_close(journal->db);
	g_free(journal);
}

char *journal_set_aside(const char *path, int64_t now, GError **error)
{
	/* The WAL can hold committed rows, so it moves with the database. */
	static const char *const parts[] = {"-wal", "-shm", ""};
	g_autofree char *aside = NULL;

	do {
		g_free(aside);
		aside = g_strdup_printf("%s.damaged-%" PRId64, path, now++);
	} while (g_file_test(aside, G_FILE_TEST_EXISTS));
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		g_autofree char *from = g_strconcat(path, parts[i], NULL);
		g_autofree char *to = g_strconcat(aside, parts[i], NULL);
		if (rename(from, to) != 0 && errno != ENOENT) {
			fail(error, "cannot move %s aside: %s", from, g_strerror(errno));
			return NULL;
		}
	}
	return g_steal_pointer(&aside);
}

/* The statement that deletes, appends or replaces such a row. All three number their parameters
 * alike, so that write_row() can fill in any: 1 id, 2 time, 3 body, 4 node, 5 job. */
static sqlite3_stmt *prepare_write(const struct journal *journal, const struct journal_row *row)
{
	const char *table = table_names[row->table];

	if (!row->body)
		return prepare(journal, "DELETE FROM %s WHERE id = ?1", table);
	if (row->table == JOURNAL_HISTORY)
		return prepare(journal, "INSERT INTO history (time, body, node, job)"
					" VALUES (?2, ?3, ?4, nullif(?5, 0))");
	return prepare(journal, "INSERT OR REPLACE INTO %s (id, time, body) VALUES (?1, ?2, ?3)",
		       table);
}

/* Runs a statement from prepare_write(), with as many of the row's fields as it has parameters. */
static bool write_row(sqlite3_stmt *statement, const struct journal_row *row)
{
	const int parameters = sqlite3_bind_parameter_count(statement);

	sqlite3_reset(statement);
	sqlite3_bind_int64(statement, 1, row->id);
	if (parameters >= 3) {
		sqlite3_bind_int64(statement, 2, row->time);
		sqlite3_bind_text(statement, 3, row->body, -1, SQLITE_STATIC);
	}
	if (parameters >= 5) {
		sqlite3_bind_text(statement, 4, row->node, -1, SQLITE_STATIC);
		sqlite3_bind_int64(statement, 5, row->job);
	}
	return sqlite3_step(statement) == SQLITE_DONE;
}

enum journal_trouble journal_write(struct journal *journal, const GArray *rows, GError **error)
{
	/* Two for each table, prepared on first use: one writes a row, the other deletes one. */
	sqlite3_stmt *statements[2 * JOURNAL_TABLES] = {0};
	bool written = run(journal, "BEGIN IMMEDIATE");

	for (guint i = 0; written && i < rows->len; i++) {
		const struct journal_row *row = &g_array_index(rows, struct journal_row, i);
		sqlite3_stmt **statement = &statements[2 * row->table + !row->body];
		if (!*statement)
			*statement = prepare_write(journal, row);
		written = *statement && write_row(*statement, row);
	}
	const enum journal_trouble trouble =
		written && run(journal, "COMMIT") ? JOURNAL_FINE : trouble_of(journal, error);
	for (size_t i = 0; i < G_N_ELEMENTS(statements); i++)
		sqlite3_finalize(statements[i]);
	return trouble;
}

enum journal_trouble journal_touch(struct journal *journal, GError **error)
{
	return run(journal, "PRAGMA application_id=%d", APPLICATION_ID)
		       ? JOURNAL_FINE
		       : trouble_of(journal, error);
}

/* Adds a "trimmed" entry to the history where rows were removed, so that readers know of the loss.
 * `row` is a query for its id and for the time before which the rows are gone. `fields` is the rest
 * of its JSON. */
static bool mark_trimmed(const struct journal *journal, const char *row, const char *fields)
{
	return run(journal,
		   "WITH mark (id, time) AS (%s) INSERT INTO history (id, time, body)"
		   " SELECT id, time, '" TRIM_MARK ",\"time\":' || time || ',%s}' FROM mark",
		   row, fields);
}

/* Removes closed findings, impacts and history up to `oldest_time`. An open finding has the time 0,
 * and stays. If history was removed, a "trimmed" entry goes before the oldest row that is left. */
static bool trim_by_age(const struct journal *journal, int64_t oldest_time)
{
	g_autofree char *row = g_strdup_printf(
		"SELECT coalesce(min(id) - 1, 1), %" PRId64 " FROM history", oldest_time);

	/* Rows are nearly in order of time, so stopping at the first young one spares a scan. If
	 * none is young, 1 << 62 stands for an id above all. */
	if (!run(journal,
		 "DELETE FROM findings WHERE time BETWEEN 1 AND %" PRId64 ";"
		 "DELETE FROM impacts WHERE id < coalesce((SELECT id FROM impacts"
		 " WHERE time > %" PRId64 " ORDER BY id LIMIT 1), 1 << 62);"
		 "DELETE FROM history WHERE id < coalesce((SELECT id FROM history"
		 " WHERE time > %" PRId64 " ORDER BY id LIMIT 1), 1 << 62)",
		 oldest_time, oldest_time, oldest_time))
		return false;
	return !sqlite3_changes(journal->db) ||
	       mark_trimmed(journal, row,
			    "\"detail\":\"earlier entries have been removed; see RetentionDays\"");
}

/* Removes about that many bytes of the oldest postings, which are the rows that name a job. One
 * "trimmed" entry replaces them and any such entry of an earlier trim by size. *some_left is false
 * if there was no posting to remove. */
static bool trim_postings(const struct journal *journal, int64_t bytes, bool *some_left)
{
	/* "+job" stops SQLite from using the job index, which would make it sort all postings. */
	g_autoptr(sqlite3_stmt) oldest =
		prepare(journal,
			"SELECT max(id), max(time) FROM (SELECT id, time FROM history"
			" WHERE +job IS NOT NULL ORDER BY id LIMIT %" PRId64 ")",
			bytes / ROW_BYTES + 1);

	if (!oldest || sqlite3_step(oldest) != SQLITE_ROW)
		return false;
	*some_left = sqlite3_column_type(oldest, 0) != SQLITE_NULL;
	const int64_t last_id = sqlite3_column_int64(oldest, 0);
	g_autofree char *row = g_strdup_printf("VALUES (%" PRId64 ", %" PRId64 ")", last_id,
					       (int64_t)sqlite3_column_int64(oldest, 1));

	sqlite3_reset(oldest);
	return !*some_left ||
	       (run(journal,
		    "DELETE FROM history WHERE id <= %" PRId64 " AND (+job IS NOT NULL OR"
		    " body GLOB '" TRIM_MARK "*" POSTINGS_EVENT "*')",
		    last_id) &&
		mark_trimmed(journal, row,
			     POSTINGS_EVENT ",\"detail\":\"earlier allocations and releases "
					    "have been removed; see JournalSizeMB\""));
}

/* Removes the oldest postings until the pages in use fit in `limit` bytes. Postings are nearly all
 * of a large journal. The rest tells what went wrong and what was done about it, so only its age
 * removes it. */
static bool trim_to_size(const struct journal *journal, int64_t limit)
{
	bool some_left = true;

	for (int step = 0; some_left && step < TRIM_STEPS; step++) {
		int64_t bytes = 0;
		if (!ask_number(journal,
				"SELECT (page_count - freelist_count) * page_size FROM"
				" pragma_page_count, pragma_freelist_count, pragma_page_size",
				&bytes))
			return false;
		if (bytes <= limit)
			break;
		if (!trim_postings(journal, bytes - limit, &some_left))
			return false;
	}
	return true;
}

enum journal_trouble journal_trim(struct journal *journal, struct journal_limits limits,
				  GError **error)
{
	return run(journal, "BEGIN IMMEDIATE") && trim_by_age(journal, limits.oldest_time) &&
			       trim_to_size(journal, limits.bytes) &&
			       run(journal, "COMMIT; PRAGMA incremental_vacuum")
		       ? JOURNAL_FINE
		       : trouble_of(journal, error);
}

/* Runs a query and gives `take` the text of each row. Takes over the statement, which is NULL if it
 * could not be prepared. */
static enum journal_trouble visit(const struct journal *journal, sqlite3_stmt *statement,
				  void (*take)(void *context, const char *body), void *context,
				  GError **error)
{
	int status = SQLITE_ERROR;

	while (statement && (status = sqlite3_step(statement)) == SQLITE_ROW)
		take(context, (const char *)sqlite3_column_text(statement, 0));
	const enum journal_trouble trouble =
		status == SQLITE_DONE ? JOURNAL_FINE : trouble_of(journal, error);
	sqlite3_finalize(statement);
	return trouble;
}

static void keep_body(void *bodies, const char *body)
{
	g_ptr_array_add(bodies, g_strdup(body));
}

static enum journal_trouble collect(const struct journal *journal, sqlite3_stmt *statement,
				    GPtrArray *bodies, GError **error)
{
	return visit(journal, statement, keep_body, bodies, error);
}

enum journal_trouble journal_load(struct journal *journal, enum journal_table table,
				  uint32_t closed_limit, GPtrArray *bodies, GError **error)
{
	sqlite3_stmt *statement =
		table == JOURNAL_FINDINGS
			? prepare(journal,
				  "SELECT body FROM findings WHERE time = 0 OR id IN (SELECT id "
				  "FROM"
				  " findings WHERE time > 0 ORDER BY time DESC LIMIT %u) ORDER BY "
				  "time, id",
				  closed_limit)
			: prepare(journal, "SELECT body FROM %s ORDER BY id", table_names[table]);

	return collect(journal, statement, bodies, error);
}

enum journal_trouble journal_find(struct journal *journal, enum journal_table table, int64_t id,
				  GPtrArray *bodies, GError **error)
{
	return collect(
		journal,
		prepare(journal, "SELECT body FROM %s WHERE id = %" PRId64, table_names[table], id),
		bodies, error);
}

/* The SQL condition for the filter's job or nodes. For nodes, rows about no job and no node, such
 * as rebuilds, match too. The list of nodes starts with '' so that each name can follow a comma. */
static char *history_condition(const struct history_filter *filter)
{
	if (filter->job)
		return g_strdup_printf("job = %u%s", filter->job,
				       filter->with_rows_of_no_job ? " OR job IS NULL" : "");
	if (!filter->nodes)
		return g_strdup("1");

	GString *condition = g_string_new("(node IS NULL AND job IS NULL) OR node IN (''");
	FOR_EACH_POINTER (const char, node, filter->nodes) {
		char *quoted = sqlite3_mprintf(",%Q", node);
		g_string_append(condition, quoted);
		sqlite3_free(quoted);
	}
	return g_string_free(g_string_append_c(condition, ')'), FALSE);
}

/* The SQL function takes(body). Filtering within the query makes LIMIT count only the rows
 * taken. */
static void call_filter(sqlite3_context *call, int count G_GNUC_UNUSED, sqlite3_value **arguments)
{
	const struct history_filter *filter = sqlite3_user_data(call);

	sqlite3_result_int(call, filter->takes(filter->context,
					       (const char *)sqlite3_value_text(arguments[0])));
}

enum journal_trouble journal_history(struct journal *journal, const struct history_filter *filter,
				     GPtrArray *bodies, GError **error)
{
	g_autofree char *condition = history_condition(filter);

	sqlite3_create_function(journal->db, "takes", 1, SQLITE_UTF8, (void *)filter, call_filter,
				NULL, NULL);
	/* The newest rows that match, together with the "trimmed" entries, put oldest first. */
	return collect(
		journal,
		prepare(journal,
			"SELECT body FROM (SELECT * FROM (SELECT id, time, body FROM history"
			" WHERE (%s) AND time BETWEEN %" PRId64 " AND %" PRId64 " AND %s"
			" ORDER BY id DESC LIMIT %u) UNION SELECT id, time, body FROM history"
			" WHERE job IS NULL AND body GLOB '" TRIM_MARK "*' AND time >= %" PRId64
			" ORDER BY id DESC LIMIT %u) ORDER BY time, id",
			condition, filter->since, filter->until ? filter->until : INT64_MAX,
			filter->takes ? "takes(body)" : "1", filter->limit, filter->since,
			filter->limit),
		bodies, error);
}

enum journal_trouble journal_survey(struct journal *journal, int64_t since,
				    struct journal_surveyor surveyor, GError **error)
{
	g_autofree char *findings =
		g_strdup_printf("findings WHERE time = 0 OR time >= %" PRId64, since);
	int64_t has_impacts = 0;

	if (!run(journal, "BEGIN") ||
	    !ask_number(journal, "SELECT count(*) FROM sqlite_master WHERE name = 'impacts'",
			&has_impacts))
		return trouble_of(journal, error);

	/* A journal that is opened only to read may lack the impacts table. "state WHERE 0" then
	 * stands in for it, and gives no rows. */
	const struct {
		const char *rows;
		void (*take)(void *context, const char *body);
	} parts[] = {
		{findings, surveyor.finding},
		{has_impacts ? "impacts" : "state WHERE 0", surveyor.impact},
		{"history WHERE id IN (SELECT id FROM history WHERE job IS NULL UNION"
		 " SELECT id - 1 FROM history WHERE job IS NULL AND node IS NULL)",
		 surveyor.event},
		{"state", surveyor.state},
	};
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
		/* A damaged row can have no body. */
		const enum journal_trouble trouble =
			visit(journal,
			      prepare(journal, "SELECT coalesce(body, '') FROM %s ORDER BY id",
				      parts[i].rows),
			      parts[i].take, surveyor.context, error);
		if (trouble != JOURNAL_FINE)
			return trouble;
	}
	return run(journal, "COMMIT") ? JOURNAL_FINE : trouble_of(journal, error);
}
