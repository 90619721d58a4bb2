/* Follows slurmctld's messages in the systemd journal, for a site that has no log file. Only
 * entries of root and SlurmUser count, since anyone can log under that name. */
#pragma once

#include <sys/types.h>

#include "auditor/daemon/log/log_listener.h"

struct journal_follower;

/* `folder` is NULL for this machine's journal. `cursor` is where the last run stopped; without
 * one, it follows from now. */
struct journal_follower *journal_follower_create(const char *folder, uid_t slurm_uid,
						 const char *cursor, struct log_listener listener,
						 GError **error);
void journal_follower_destroy(struct journal_follower *follower);

/* Reads what is there now, or a good part of it, and returns whether more is waiting. */
bool journal_follower_poll(struct journal_follower *follower);

/* Readable when there may be news. */
int journal_follower_fd(const struct journal_follower *follower);

/* NULL before the first entry. */
const char *journal_follower_cursor(const struct journal_follower *follower);
