/* The daemon's own messages: to standard error in the foreground, otherwise to syslog. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <syslog.h>

void report_to_stderr(bool wanted);
bool report_goes_to_stderr(void);
void report(int priority, const char *format, ...) G_GNUC_PRINTF(2, 3);
