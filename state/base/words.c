#include "state/base/words.h"

#include <glib.h>
#include <inttypes.h>
#include <string.h>

char *word_amount(const char *resource, uint64_t amount)
{
	const char *slash = strchr(resource, '/');
	const char *unit = "MB";

	if (slash)
		unit = slash + 1;
	else if (strcmp(resource, "cpu") == 0)
		unit = amount == 1 ? "CPU" : "CPUs";
	return g_strdup_printf("%" PRIu64 " %s", amount, unit);
}

char *word_duration(int64_t seconds)
{
	const int64_t minutes = seconds / 60;
	const int64_t hours = minutes / 60;

	if (minutes < 2)
		return g_strdup_printf("%" PRId64 " s", seconds);
	if (hours < 2)
		return g_strdup_printf("%" PRId64 " min", minutes);
	if (hours < 48)
		return g_strdup_printf("%" PRId64 " h", hours);
	return g_strdup_printf("%" PRId64 " days", hours / 24);
}
