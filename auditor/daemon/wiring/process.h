/* sledgerd as a process: its lock, detaching, and what it tells systemd. */
#pragma once

#include "auditor/common/config.h"

void process_prepare(const struct config *config);

/* Holds the lock until the process ends. A StateDir that cannot be written is the journal's to
 * report: auditing goes on without it. */
bool process_lock(const char *state_dir, GError **error);

/* Returns, in the child, a pipe on which to say that it has started. The parent exits when it
 * knows, so a mistake still reaches the terminal and the exit status. */
int process_detach(void);

/* `started` is that pipe, or -1 in the foreground. The watchdog is fed from the loop from now on.
 */
void process_announce_start(int started);
void process_announce_stop(void);
