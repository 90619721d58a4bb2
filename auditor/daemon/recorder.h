/* Appends what the core is told to RecordFile, from a thread. Every function accepts NULL. */
#pragma once

#include "auditor/common/config.h"
#include "protocol/json/recording.h"

struct recorder;

/* Called once if recording has to stop. */
typedef void recorder_trouble(void *context, const char *reason);

struct recorder *recorder_open(const struct config *config, recorder_trouble *trouble,
			       void *context, GError **error);
void recorder_close(struct recorder *recorder);

/* Takes over the value, which may be NULL. */
void recorder_add(struct recorder *recorder, enum recorded kind, json_t *value, struct moment now);
