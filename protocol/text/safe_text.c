#include "protocol/text/safe_text.h"

#include <glib.h>
#include <stdbool.h>

char *safe_text(const char *text)
{
	GString *safe = g_string_new(NULL);

	while (*text) {
		const gunichar character = g_utf8_get_char_validated(text, -1);
		const bool valid = g_unichar_validate(character);
		const GUnicodeType type = valid ? g_unichar_type(character) : G_UNICODE_CONTROL;
		const bool printable = type != G_UNICODE_CONTROL && type != G_UNICODE_FORMAT &&
				       type != G_UNICODE_LINE_SEPARATOR &&
				       type != G_UNICODE_PARAGRAPH_SEPARATOR;
		for (const char *end = valid ? g_utf8_next_char(text) : text + 1; text < end;
		     text++) {
			if (printable)
				g_string_append_c(safe, *text);
			else
				g_string_append_printf(safe, "\\x%02x", (unsigned char)*text);
		}
	}
	return g_string_free(safe, FALSE);
}
