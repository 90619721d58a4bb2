#include "auditor/daemon/report.h"

#include <stdio.h>

#include "protocol/text/safe_text.h"

static bool to_stderr = true;

void report_to_stderr(bool wanted)
{
	to_stderr = wanted;
}

bool report_goes_to_stderr(void)
{
	return to_stderr;
}

void report(int priority, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *safe = safe_text(message);
	if (!to_stderr) {
		syslog(priority, "%s", safe);
		return;
	}
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *stamp = g_date_time_format(now, "%FT%T");
	(void)fprintf(stderr, "[%s] sledgerd: %s\n", stamp, safe);
}
