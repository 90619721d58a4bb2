/* Alerts on their way out: folded, journalled, then delivered to each receiver until it takes them.
 *
 * Each receiver has its own queue, in order, so a dead one delays no other. An alert waits for its
 * commit only briefly: it goes out even if the journal is failing. */
#pragma once

#include "auditor/daemon/alerts/sender.h"
#include "auditor/daemon/storage/store.h"

struct outbox;

/* `reason` is NULL when the receiver takes alerts again. */
typedef void outbox_trouble(void *context, const char *receiver, const char *reason);

struct outbox *outbox_create(const struct config *config, const struct audit *audit,
			     outbox_trouble *trouble, void *context);

/* Journals what is left, for the next start. Call it before the store is closed. */
void outbox_stop(struct outbox *outbox);
void outbox_destroy(struct outbox *outbox);

void outbox_restore(struct outbox *outbox, const json_t *document);
void outbox_start(struct outbox *outbox, struct store *store);
void outbox_rewrite(const struct outbox *outbox);

/* Takes over the alert. */
void outbox_post(struct outbox *outbox, enum audience audience, json_t *alert);
uint32_t outbox_undelivered(const struct outbox *outbox);

/* Before any write of the journal, so that a finding is never stored without its alert. */
void outbox_store_gathered(struct outbox *outbox);

/* Drops what waits for receivers that are gone, and tries the others at once. */
void outbox_take_config(struct outbox *outbox);
