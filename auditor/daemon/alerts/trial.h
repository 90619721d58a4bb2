/* Sends a test alert to every configured receiver at once, past their queues. */
#pragma once

#include "auditor/common/config.h"

/* Takes over {"receivers": [{"name", "delivered", "error"}]}. */
typedef void trial_finished(void *context, json_t *result);

struct trial;

/* `finished` is called once, later, on the loop, and may destroy the trial. */
struct trial *trial_start(const struct config *config, const char *cluster, const char *user,
			  trial_finished *finished, void *context);
void trial_destroy(struct trial *trial);
