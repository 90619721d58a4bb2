#include "state/base/version.h"

#include <glib.h>

uint32_t version_number(const char *text)
{
	uint32_t number = 0;
	uint32_t parts = 0;

	for (; text && parts < 3 && g_ascii_isdigit(*text); parts++) {
		char *end = NULL;
		const uint64_t part = g_ascii_strtoull(text, &end, 10);
		if (part > 99)
			return 0;
		number = number * 100 + (uint32_t)part;
		text = *end == '.' ? end + 1 : NULL;
	}
	if (parts < 2)
		return 0;
	return parts == 2 ? number * 100 : number;
}

char *version_text(uint32_t version)
{
	const uint32_t year = version / 10000;
	const uint32_t month = version / 100 % 100;

	return version % 100 ? g_strdup_printf("%u.%02u.%u", year, month, version % 100)
			     : g_strdup_printf("%u.%02u", year, month);
}
