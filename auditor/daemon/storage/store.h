/* Keeps the journal up to date from a thread of its own.
 *
 * Rows are written in order, many to a transaction. While the journal cannot be written they
 * wait, up to a limit, and the daemon goes on without it. A damaged file is set aside.
 *
 * Nothing is written before what is stored has been read, because of this race:
 *
 *   backup   locks the journal, which holds a pause
 *   daemon   starts, cannot read it, and puts the repair state that it has: none
 *   backup   unlocks it
 *   store    would write that row over the pause
 *
 * So until then only history is kept; afterwards the listener is asked for the rest again. */
#pragma once

#include "auditor/common/config.h"
#include "state/journal/journal.h"

struct store_listener {
	void *context;
	void (*restore)(void *context, enum journal_table table, const json_t *document);
	void (*loaded)(void *context);                      /* once, after the last `restore` */
	void (*trouble)(void *context, const char *reason); /* NULL when it is over */
	void (*rewrite)(void *context); /* rows were lost: put everything that is current again */
	void (*writing)(void *context); /* the last chance to put rows into this transaction */
};

/* `bodies` is NULL on failure. */
typedef void store_answer(void *context, const GPtrArray *bodies, const char *error);
typedef void store_committed(void *context, bool landed);

struct store;

struct store *store_create(const struct config *config, struct store_listener listener);

/* Blocks for a while to load what is stored. If that is not enough, it is loaded when it can be.
 * Fails only for a journal that is too new. */
bool store_open(struct store *store, GError **error);
bool store_is_loaded(const struct store *store);

/* Whether the disk has long left a call unanswered. Commits and queries fail meanwhile. */
bool store_hangs(const struct store *store);

/* Writes what is waiting first, unless that takes too long. */
void store_close(struct store *store);

/* A NULL document deletes the row. */
void store_put(struct store *store, enum journal_table table, int64_t id, int64_t time,
	       const json_t *document);
void store_append_history(struct store *store, const json_t *entry);

/* Writes now, and tells when all rows so far have landed or failed to. */
void store_commit(struct store *store, store_committed *committed, void *context);

/* These see all rows so far. The filter's nodes are referenced, and its context taken over. */
void store_history(struct store *store, const struct history_filter *filter, store_answer *answer,
		   void *context);
void store_find(struct store *store, enum journal_table table, int64_t id, store_answer *answer,
		void *context);
