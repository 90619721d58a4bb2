/* The journal's SQLite file. Rows carry a JSON document that this layer does not look into.
 *
 * Every call blocks, and one thread at a time may use a journal. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum {
	JOURNAL_FORMAT = 1
};

enum journal_table {
	JOURNAL_HISTORY, /* appended to */
	JOURNAL_IMPACTS, /* also appended to; neither is loaded when the daemon starts */
	JOURNAL_FINDINGS,
	JOURNAL_JOBS,
	JOURNAL_ALERTS,
	JOURNAL_STATE,
	JOURNAL_TABLES,
};

/* The ids of the state table's rows are part of the format. */
enum state_row {
	STATE_ROW_FACTS,
	STATE_ROW_LOG_POSITION,
	STATE_ROW_REPAIR,
	STATE_ROW_ACCOUNTING,
	STATE_ROW_SILENCES,
	STATE_ROW_RUNS,
	STATE_ROW_FILES_VERDICT,
	STATE_ROW_RESTRAINTS,
};

struct journal_row {
	enum journal_table table;
	int64_t id;   /* not for history */
	int64_t time; /* of a history row; when a finding closed, or 0 while it is open */
	char *node;   /* history only; may be NULL */
	uint32_t job; /* likewise; may be 0 */
	char *body;   /* NULL deletes the row */
};

enum journal_trouble {
	JOURNAL_FINE,
	JOURNAL_UNAVAILABLE, /* full, read-only or locked: worth trying again */
	JOURNAL_DAMAGED,
	JOURNAL_TOO_NEW,
};

struct journal_limits {
	int64_t oldest_time;
	int64_t bytes;
};

struct history_filter {
	const GPtrArray *nodes;   /* of names; NULL for any */
	uint32_t job;             /* 0 for any */
	bool with_rows_of_no_job; /* beside that job's, for `takes` to choose from */
	int64_t since;
	int64_t until;  /* 0 for any */
	uint32_t limit; /* the newest rows are kept */
	/* May be NULL. It is called in the journal's thread. */
	bool (*takes)(const void *context, const char *body);
	void *context;
	GDestroyNotify free_context; /* for code that keeps the filter; may be NULL */
};

struct journal;

/* An array for struct journal_row that frees their texts. */
GArray *journal_rows_create(void);

/* Creates the file if there is none. A newer format is left untouched. */
struct journal *journal_open(const char *path, enum journal_trouble *trouble, GError **error);
/* Creates and changes nothing. Both return NULL on failure. */
struct journal *journal_open_to_read(const char *path, GError **error);
void journal_close(struct journal *journal);

/* Moves a damaged journal aside, and returns its new name. */
char *journal_set_aside(const char *path, int64_t now, GError **error);

/* All rows or none. */
enum journal_trouble journal_write(struct journal *journal, const GArray *rows, GError **error);

/* A write that changes nothing, to find out whether the disk still answers. */
enum journal_trouble journal_touch(struct journal *journal, GError **error);

/* Removes history and closed findings that are too old, and then the oldest postings while the file
 * is too large. Each leaves an entry of type "trimmed" in the history. */
enum journal_trouble journal_trim(struct journal *journal, struct journal_limits limits,
				  GError **error);

/* These append documents to `bodies`: those of a whole table by id, or the one with that id if
 * there is one. Of findings, the open ones come first, and then the last `closed_limit` to
 * close. */
enum journal_trouble journal_load(struct journal *journal, enum journal_table table,
				  uint32_t closed_limit, GPtrArray *bodies, GError **error);
enum journal_trouble journal_find(struct journal *journal, enum journal_table table, int64_t id,
				  GPtrArray *bodies, GError **error);

/* Rows about no node and no job, such as rebuilds, concern every node. An answer that
 * reaches back to where rows were removed has the "trimmed" entry, whatever the filter. */
enum journal_trouble journal_history(struct journal *journal, const struct history_filter *filter,
				     GPtrArray *bodies, GError **error);

/* Each function gets the documents of one kind, oldest first; they are called in this order. */
struct journal_surveyor {
	void *context;
	void (*finding)(void *context, const char *body); /* those not closed before `since` */
	void (*impact)(void *context, const char *body);
	/* History rows that name no job. Also the row before each that names no node either, such
	 * as a start of sledgerd: after a crash, that row tells how long the daemon had run. */
	void (*event)(void *context, const char *body);
	void (*state)(void *context, const char *body);
};

/* Goes through what a summary needs, as it was at one moment. */
enum journal_trouble journal_survey(struct journal *journal, int64_t since,
				    struct journal_surveyor surveyor, GError **error);
