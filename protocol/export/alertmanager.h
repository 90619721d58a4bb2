/* Bodies for Alertmanager's API v2.
 *
 * The labels are an alert's identity there. They hold nothing that changes, and not the finding's
 * id, so the sidecars of a primary and a backup controller give one alert. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/base/moment.h"

/* What one instance has been told. */
struct alertmanager_memory {
	GHashTable *entries;
};

void alertmanager_memory_init(struct alertmanager_memory *memory);
void alertmanager_memory_clear(struct alertmanager_memory *memory);

/* The last post was taken. */
void alertmanager_memory_confirm(struct alertmanager_memory *memory, struct moment now);

/* `open` are alerts for all that is open now. `news` may be NULL. */
json_t *alertmanager_post(struct alertmanager_memory *memory, const json_t *open,
			  const json_t *news, struct moment now);

/* From an instance's base URL. For g_free(). */
char *alertmanager_endpoint(const char *url);
