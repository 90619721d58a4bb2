/* Alerts on their way out: folded, journalled, then delivered to each receiver until it takes them.
 *
 * Each receiver has its own queue, in order, so a dead one delays no other. An alert waits for its
 * commit only briefly: it goes out even if the journal is failing. */
#pragma once

#include "auditor/daemon/store.h"

struct outbox;
struct receiver;

struct receiver_methods {
	/* Must lead to one receiver_finished(), now or later. The alert lives until then. */
	void (*deliver)(void *context, struct receiver *receiver, const json_t *alert);
	/* Abandons a delivery under way. */
	void (*destroy)(void *context);
};

/* `reason` is NULL when the receiver takes alerts again. */
typedef void outbox_trouble(void *context, const char *receiver, const char *reason);

struct outbox *outbox_create(outbox_trouble *trouble, void *context);

/* Journals what is left, for the next start. Call it before the store is closed. */
void outbox_stop(struct outbox *outbox);
void outbox_destroy(struct outbox *outbox);

void outbox_add_receiver(struct outbox *outbox, const char *name,
			 const struct receiver_methods *methods, void *context);
void outbox_restore(struct outbox *outbox, const json_t *document);
void outbox_start(struct outbox *outbox, struct store *store);
void outbox_rewrite(const struct outbox *outbox);

/* Takes over the alert. */
void outbox_post(struct outbox *outbox, json_t *alert);
uint32_t outbox_undelivered(const struct outbox *outbox);

void receiver_finished(struct receiver *receiver, const char *error);
