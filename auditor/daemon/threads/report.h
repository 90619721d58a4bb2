/* The daemon's own messages: to standard error in the foreground, otherwise to syslog. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <syslog.h>

enum {
	SYSLOG_PATIENCE_MS = 10000
};

/* From here a thread writes the messages, since either destination can hang. Before, they go
 * straight to standard error. */
void report_begin(bool to_syslog);

/* Waits a moment for the messages that are left. */
void report_end(void);

bool report_goes_to_stderr(void);

/* Whether syslog has taken none of the waiting messages for SYSLOG_PATIENCE_MS. */
bool report_syslog_hangs(void);

/* For the loop's thread only. */
void report(int priority, const char *format, ...) G_GNUC_PRINTF(2, 3);
