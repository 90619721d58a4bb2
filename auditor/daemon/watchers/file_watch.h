/* Keeps copies of the files that slurmctld has loaded, and tells which of the installed ones differ
 * from those. They may lie on NFS, so a thread reads them. */
#pragma once

#include "auditor/common/config.h"
#include "protocol/text/json_fields.h"
#include "state/observation/observation.h"

struct file_watch;

/* Both are watched for as long as it lives. */
struct file_watch *file_watch_create(const struct config *config,
				     const struct controller_facts *facts);
/* Answers those who wait for a comparison. */
void file_watch_stop(struct file_watch *watch);
void file_watch_destroy(struct file_watch *watch);

/* After each round: copies the files if the controller may have loaded them. */
void file_watch_follow(struct file_watch *watch);

/* What preflight has said of the files with that fingerprint: "fingerprint", "verdict" and "time".
 * Only the last is kept. NULL if there is none. */
void file_watch_set_verdict(struct file_watch *watch, json_t *verdict);
json_t *file_watch_verdict(const struct file_watch *watch);

/* Calls back later, with the "files" of `status`, which the callee takes over. */
typedef void file_watch_callback(void *context, json_t *files);
void file_watch_compare(struct file_watch *watch, file_watch_callback *done, void *context);
