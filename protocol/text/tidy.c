#include "protocol/text/tidy.h"

#include "protocol/text/cursor.h"

static const char *const spellings[][2] = {
	{"\xef\xbb\xbf", ""},  {"\xe2\x80\x8b", ""},   {"\xc2\xa0", " "},
	{"\xe2\x80\xaf", " "}, {"\xe2\x80\x9c", "\""}, {"\xe2\x80\x9d", "\""},
	{"\xe2\x80\x98", "'"}, {"\xe2\x80\x99", "'"},  {"\xe2\x80\x93", "-"},
	{"\xe2\x80\x91", "-"}, {"\xe2\x88\x92", "-"},
};

char *text_tidy(char *line)
{
	char *out = strpbrk(line, "\x1b\xc2\xe2\xef");

	for (const char *in = out; in;) {
		size_t i = 0;
		while (i < G_N_ELEMENTS(spellings) && !skip(&in, spellings[i][0]))
			i++;
		if (i < G_N_ELEMENTS(spellings)) {
			*out = *spellings[i][1];
			out += *out != '\0';
		} else if (skip(&in, "\x1b[")) {
			in += strspn(in, "0123456789;");
			in += *in == 'm' || *in == 'K';
		} else if (!(*out++ = *in++)) {
			break;
		}
	}
	return line;
}
