#include <sqlite3.h>

#include "state/journal/journal.h"
#include "tests/unit/testing.h"

static struct journal *open_in(const char *folder)
{
	g_autofree char *path = g_build_filename(folder, "journal.db", NULL);
	enum journal_trouble trouble;
	struct journal *journal = journal_open(path, &trouble, NULL);

	assert_non_null(journal);
	return journal;
}

static void put(struct journal *journal, struct journal_row row)
{
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof row);

	g_array_append_val(rows, row);
	assert_int_equal(journal_write(journal, rows, NULL), JOURNAL_FINE);
}

static char *joined(GPtrArray *bodies)
{
	g_ptr_array_add(bodies, NULL);
	return g_strjoinv(" ", (char **)bodies->pdata);
}

static char *history(struct journal *journal, struct history_filter filter)
{
	g_autoptr(GPtrArray) bodies = g_ptr_array_new_with_free_func(g_free);

	assert_int_equal(journal_history(journal, &filter, bodies, NULL), JOURNAL_FINE);
	return joined(bodies);
}

static char *findings(struct journal *journal)
{
	g_autoptr(GPtrArray) bodies = g_ptr_array_new_with_free_func(g_free);

	assert_int_equal(journal_load(journal, JOURNAL_FINDINGS, 10, bodies, NULL), JOURNAL_FINE);
	return joined(bodies);
}

static void history_is_filtered(void **state)
{
	struct journal *journal = open_in(*state);
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();

	put(journal, (struct journal_row){JOURNAL_HISTORY, 0, 10, NULL, 0, "early-rebuild"});
	put(journal, (struct journal_row){JOURNAL_HISTORY, 0, 20, "n1", 1, "one"});
	put(journal, (struct journal_row){JOURNAL_HISTORY, 0, 30, "o'2", 2, "two"});
	put(journal, (struct journal_row){JOURNAL_HISTORY, 0, 25, NULL, 0, "rebuild"});
	g_ptr_array_add(nodes, "o'2");
	assert_text(history(journal, (struct history_filter){.nodes = nodes, .limit = 9}),
		    "early-rebuild rebuild two");
	assert_text(history(journal, (struct history_filter){.job = 1, .limit = 9}), "one");
	assert_text(
		history(journal,
			(struct history_filter){.job = 1, .with_rows_of_no_job = true, .limit = 9}),
		"early-rebuild one rebuild");
	assert_text(history(journal, (struct history_filter){.limit = 2}), "rebuild two");
	assert_text(history(journal, (struct history_filter){.since = 26, .limit = 9}), "two");
	journal_close(journal);
}

static void old_rows_go_and_open_findings_stay(void **state)
{
	struct journal *journal = open_in(*state);

	put(journal, (struct journal_row){JOURNAL_HISTORY, 0, 10, NULL, 0, "old"});
	put(journal, (struct journal_row){JOURNAL_HISTORY, 0, 200, NULL, 0, "new"});
	put(journal, (struct journal_row){JOURNAL_FINDINGS, 1, 0, NULL, 0, "open"});
	put(journal, (struct journal_row){JOURNAL_FINDINGS, 2, 10, NULL, 0, "long-closed"});
	put(journal, (struct journal_row){JOURNAL_FINDINGS, 3, 200, NULL, 0, "closed"});
	for (int pass = 0; pass < 2; pass++)
		assert_int_equal(journal_trim(journal, (struct journal_limits){100, 1 << 20}, NULL),
				 JOURNAL_FINE);
	journal_close(journal);

	journal = open_in(*state);
	assert_text(findings(journal), "open closed");
	assert_text(history(journal, (struct history_filter){.limit = 9}),
		    "{\"type\":\"trimmed\",\"time\":100,\"detail\":\"earlier entries have been "
		    "removed; see RetentionDays\"} new");
	journal_close(journal);
}

static void put_postings(struct journal *journal, uint32_t first, uint32_t last)
{
	g_autoptr(GArray) rows = journal_rows_create();

	for (uint32_t i = first; i <= last; i++) {
		const struct journal_row row = {JOURNAL_HISTORY, 0, i,
						g_strdup("n1"),  i, g_strdup_printf("%0120u", i)};
		g_array_append_val(rows, row);
	}
	assert_int_equal(journal_write(journal, rows, NULL), JOURNAL_FINE);
}

static void only_postings_make_room_and_answers_say_so(void **state)
{
	struct journal *journal = open_in(*state);
	g_autoptr(GPtrArray) impacts = g_ptr_array_new_with_free_func(g_free);
	const char *mark =
		"{\"type\":\"trimmed\",\"time\":2000,\"event\":\"postings\",\"detail\":\"earlier "
		"allocations and releases have been removed; see JournalSizeMB\"}";

	put(journal, (struct journal_row){JOURNAL_HISTORY, 0, 5, "n1", 0, "drain"});
	put(journal, (struct journal_row){JOURNAL_IMPACTS, 1, 5, NULL, 0, "impact"});
	put(journal, (struct journal_row){JOURNAL_FINDINGS, 1, 5, NULL, 0, "closed"});
	for (uint32_t last = 1000; last <= 2000; last += 1000) {
		put_postings(journal, last - 999, last);
		assert_int_equal(journal_trim(journal, (struct journal_limits){0, 1}, NULL),
				 JOURNAL_FINE);
	}
	put_postings(journal, 3000, 3000);
	assert_text(findings(journal), "closed");
	journal_find(journal, JOURNAL_IMPACTS, 1, impacts, NULL);
	assert_int_equal(impacts->len, 1);
	g_autofree char *both = g_strconcat("drain ", mark, NULL);
	assert_text(history(journal, (struct history_filter){.until = 10, .limit = 9}), both);
	assert_text(history(journal, (struct history_filter){.job = 7, .limit = 9}), mark);
	assert_text(
		history(journal, (struct history_filter){.since = 2001, .until = 2002, .limit = 9}),
		"");
	journal_close(journal);
}

static void the_file_keeps_to_its_size(void **state)
{
	enum {
		LIMIT = 1 << 20
	};
	struct journal *journal = open_in(*state);
	g_autofree char *path = g_build_filename(*state, "journal.db", NULL);
	g_autofree char *newest = g_strdup_printf("%0120u", 30000);
	GStatBuf status;

	put(journal, (struct journal_row){JOURNAL_FINDINGS, 1, 5, NULL, 0, "closed"});
	put_postings(journal, 1, 30000);
	assert_int_equal(journal_trim(journal, (struct journal_limits){0, LIMIT}, NULL),
			 JOURNAL_FINE);
	assert_text(findings(journal), "closed");
	assert_text(
		history(journal, (struct history_filter){.job = 30000, .limit = 1, .since = 30000}),
		newest);
	journal_close(journal);
	assert_int_equal(g_stat(path, &status), 0);
	assert_in_range(status.st_size, LIMIT / 2, LIMIT + 16384);
}

/* As another program. The caller closes it. */
static sqlite3 *meddle(const char *path, const char *sql)
{
	sqlite3 *db = NULL;

	assert_int_equal(sqlite3_open(path, &db), SQLITE_OK);
	assert_int_equal(sqlite3_exec(db, sql, NULL, NULL, NULL), SQLITE_OK);
	return db;
}

static void assert_refused(const char *path, enum journal_trouble wanted, const char *words)
{
	g_autoptr(GError) error = NULL;
	enum journal_trouble trouble = JOURNAL_FINE;

	assert_null(journal_open(path, &trouble, &error));
	assert_int_equal(trouble, wanted);
	assert_error(&error, words);
	assert_null(journal_open_to_read(path, &error));
	assert_error(&error, words);
}

static void a_locked_journal_is_not_taken_for_a_damaged_one(void **state)
{
	g_autofree char *path = g_build_filename(*state, "journal.db", NULL);
	g_autoptr(GError) error = NULL;
	g_autoptr(GArray) rows = journal_rows_create();
	struct journal *journal = open_in(*state);
	sqlite3 *other = meddle(path, "BEGIN IMMEDIATE");

	assert_int_equal(journal_write(journal, rows, &error), JOURNAL_UNAVAILABLE);
	assert_error(&error, "locked");
	assert_int_equal(journal_touch(journal, NULL), JOURNAL_UNAVAILABLE);
	sqlite3_close(other);
	assert_int_equal(journal_touch(journal, NULL), JOURNAL_FINE);
	journal_close(journal);
}

static void a_newer_or_foreign_file_is_refused(void **state)
{
	g_autofree char *path = g_build_filename(*state, "journal.db", NULL);

	sqlite3_close(meddle(path, "CREATE TABLE other (id)"));
	assert_refused(path, JOURNAL_DAMAGED, "another program's");
	sqlite3_close(meddle(path, "PRAGMA user_version=99"));
	assert_refused(path, JOURNAL_TOO_NEW, "format 99");
}

static void each_damaged_file_is_kept(void **state)
{
	g_autofree char *path = g_build_filename(*state, "journal.db", NULL);

	for (int64_t time = 7; time <= 8; time++) {
		g_autofree char *wanted =
			g_strdup_printf("%s.damaged-%" G_GINT64_FORMAT, path, time);
		assert_true(g_file_set_contents(
			path, "this is no database, but long enough for one", -1, NULL));
		assert_refused(path, JOURNAL_DAMAGED, "not a database");
		assert_text(journal_set_aside(path, 7, NULL), wanted);
		assert_true(g_file_test(wanted, G_FILE_TEST_EXISTS));
	}
	journal_close(open_in(*state));
}

static void a_write_that_fails_leaves_no_row(void **state)
{
	g_autofree char *path = g_build_filename(*state, "journal.db", NULL);
	g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(struct journal_row));
	const struct journal_row both[] = {{JOURNAL_FINDINGS, 1, 0, NULL, 0, "finding"},
					   {JOURNAL_ALERTS, 1, 0, NULL, 0, "alert"}};
	struct journal *journal = open_in(*state);

	sqlite3_close(meddle(path, "DROP TABLE alerts"));
	g_array_append_vals(rows, both, G_N_ELEMENTS(both));
	assert_int_equal(journal_write(journal, rows, NULL), JOURNAL_DAMAGED);
	assert_text(findings(journal), "");
	journal_close(journal);
}

static void a_reader_finds_a_row_until_it_is_deleted(void **state)
{
	g_autofree char *path = g_build_filename(*state, "journal.db", NULL);
	g_autoptr(GPtrArray) bodies = g_ptr_array_new_with_free_func(g_free);
	struct journal *journal = open_in(*state);
	struct journal *reader = journal_open_to_read(path, NULL);

	put(journal, (struct journal_row){JOURNAL_JOBS, 4, 0, NULL, 0, "four"});
	put(journal, (struct journal_row){JOURNAL_JOBS, 5, 0, NULL, 0, "five"});
	assert_int_equal(journal_find(reader, JOURNAL_JOBS, 5, bodies, NULL), JOURNAL_FINE);
	put(journal, (struct journal_row){JOURNAL_JOBS, 5, 0, NULL, 0, NULL});
	assert_int_equal(journal_load(reader, JOURNAL_JOBS, 0, bodies, NULL), JOURNAL_FINE);
	assert_text(joined(bodies), "five four");
	journal_close(reader);
	journal_close(journal);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		test_in_folder(history_is_filtered),
		test_in_folder(old_rows_go_and_open_findings_stay),
		test_in_folder(only_postings_make_room_and_answers_say_so),
		test_in_folder(the_file_keeps_to_its_size),
		test_in_folder(a_locked_journal_is_not_taken_for_a_damaged_one),
		test_in_folder(a_newer_or_foreign_file_is_refused),
		test_in_folder(each_damaged_file_is_kept),
		test_in_folder(a_write_that_fails_leaves_no_row),
		test_in_folder(a_reader_finds_a_row_until_it_is_deleted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
