/* Carries out the alert policy: makes its alerts, and keeps the silences. */
#pragma once

#include "auditor/daemon/alerts/outbox.h"
#include "state/repair/news.h"

struct alerter_listener {
	void *context;
	void (*store_finding)(void *context, const struct finding *finding);
	void (*store_silences)(void *context);
	void (*record)(void *context, json_t *entry); /* for the history; takes it over */
	GHashTable *(*drains)(void *context);
};

struct alerter;

struct alerter *alerter_create(const struct config *config, const struct audit *audit,
			       struct outbox *outbox, struct alerter_listener listener);
void alerter_destroy(struct alerter *alerter);

void alerter_take_config(struct alerter *alerter);

/* From the journal; then, once, when all of it has been restored. */
void alerter_restore_silences(struct alerter *alerter, const json_t *stored);
void alerter_take_loaded(struct alerter *alerter);

/* Before the finding is stored. */
void alerter_take_change(struct alerter *alerter, const struct finding *finding,
			 enum finding_change change);

/* Takes over the alert. */
void alerter_take_repair(struct alerter *alerter, const struct repair_news *news, json_t *alert);

/* An array, as `sledger silence` lists it and the journal stores it. */
json_t *alerter_silences(const struct alerter *alerter);

/* These answer a request. `nodes` is its host list, or NULL. */
json_t *alerter_silence(struct alerter *alerter, const json_t *request, const GPtrArray *nodes,
			const char *user);
json_t *alerter_unsilence(struct alerter *alerter, const json_t *request, const GPtrArray *nodes,
			  const char *user);
