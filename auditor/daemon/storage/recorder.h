/* Appends what the core is told to RecordFile, from a thread. Every function accepts NULL. */
#pragma once

#include "auditor/common/config.h"
#include "protocol/json/recording.h"

struct recorder;

/* Called when recording hangs or has to stop, and with NULL when a hang is over. */
typedef void recorder_trouble(void *context, const char *reason);

struct recorder *recorder_open(const struct config *config, recorder_trouble *trouble,
			       void *context, GError **error);

/* Gives up on a disk that hangs, and then leaves its thread to the end of the process. */
void recorder_close(struct recorder *recorder);

/* Takes over the value, which may be NULL. */
void recorder_add(struct recorder *recorder, enum recorded kind, json_t *value, struct moment now);
