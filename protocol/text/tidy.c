#include "protocol/text/tidy.h"

#include <glib.h>
#include <string.h>

/* As bytes, since a line need not be valid UTF-8. None is replaced by something longer. */
static const char *const spellings[][2] = {
	{"\xef\xbb\xbf|\xe2\x80\x8b|\x1b\\[[0-9;]*[mK]?", ""},
	{"\xc2\xa0|\xe2\x80\xaf", " "},
	{"\xe2\x80[\x9c\x9d]", "\""},
	{"\xe2\x80[\x98\x99]", "'"},
	{"\xe2\x80[\x91\x93]|\xe2\x88\x92", "-"},
};

char *text_tidy(char *line)
{
	static GRegex *patterns[G_N_ELEMENTS(spellings)];

	for (size_t i = 0; i < G_N_ELEMENTS(spellings) && strpbrk(line, "\x1b\xc2\xe2\xef"); i++) {
		if (g_once_init_enter(&patterns[i]))
			g_once_init_leave(&patterns[i],
					  g_regex_new(spellings[i][0], G_REGEX_RAW, 0, NULL));
		g_autofree char *tidied =
			g_regex_replace_literal(patterns[i], line, -1, 0, spellings[i][1], 0, NULL);
		if (tidied)
			g_strlcpy(line, tidied, strlen(line) + 1);
	}
	return line;
}
