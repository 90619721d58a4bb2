/* Keeps the journal up to date from a thread of its own.
 *
 * Rows are written in order, many to a transaction. While the journal cannot be written they
 * wait, up to a limit, and the daemon goes on without it. A damaged file is set aside. */
#pragma once

#include "auditor/common/config.h"
#include "state/journal/journal.h"

struct store_listener {
	void *context;
	void (*trouble)(void *context, const char *reason); /* NULL when it is over */
	void (*rewrite)(void *context); /* rows were lost: put everything that is current again */
	void (*writing)(void *context); /* the last chance to put rows into this transaction */
};

/* `bodies` is NULL on failure. */
typedef void store_answer(void *context, const GPtrArray *bodies, const char *error);
typedef void store_committed(void *context, bool landed);
typedef void store_restore(void *context, enum journal_table table, const json_t *document);

struct store;

/* Blocks while it passes what is stored to `restore`. Fails only for a journal that is too new. */
struct store *store_open(const struct config *config, struct store_listener listener,
			 store_restore *restore, GError **error);

/* Writes what is waiting first. */
void store_close(struct store *store);

/* A NULL document deletes the row. */
void store_put(struct store *store, enum journal_table table, int64_t id, int64_t time,
	       const json_t *document);
void store_append_history(struct store *store, const json_t *entry);

/* Writes now, and tells when all rows so far have landed or failed to. */
void store_commit(struct store *store, store_committed *committed, void *context);

/* These see all rows so far. The filter's nodes are referenced until the answer. */
void store_history(struct store *store, const struct history_filter *filter, store_answer *answer,
		   void *context);
void store_find(struct store *store, enum journal_table table, int64_t id, store_answer *answer,
		void *context);
