#include "auditor/rehearsal/obstacle.h"

bool obstruct(struct obstacle *obstacle, const char *remedy, const char *format, ...)
{
	va_list arguments;

	if (obstacle->reason)
		return false;
	va_start(arguments, format);
	obstacle->reason = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	obstacle->remedy = g_strdup(remedy);
	return false;
}
