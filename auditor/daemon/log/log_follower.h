/* Follows slurmctld's log through rotation, truncation and a change of its symlink.
 *
 * Only regular files are opened: a FIFO has another reader. */
#pragma once

#include "auditor/daemon/log/log_listener.h"
#include "protocol/text/json_fields.h"

struct log_follower;

struct log_follower *log_follower_create(const char *slurm_user, struct log_listener listener);
void log_follower_destroy(struct log_follower *follower);

/* Where the last run stopped. Without it, a log that exists is followed from its end. */
void log_follower_restore(struct log_follower *follower, json_t *position);

/* NULL while no file is followed. */
json_t *log_follower_position(const struct log_follower *follower);

/* NULL follows nothing; "journal" or "journal:FOLDER" follows the systemd journal. */
void log_follower_follow(struct log_follower *follower, const char *path);

/* Reads what is there now, or a good part of it. */
void log_follower_poll(struct log_follower *follower);

/* Whether a file is followed and was read to its end at the last poll. */
bool log_follower_is_current(const struct log_follower *follower);

/* {"path", "followed", "problem"} */
json_t *log_follower_view(const struct log_follower *follower);
