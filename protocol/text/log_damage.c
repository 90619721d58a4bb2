#include "protocol/text/log_damage.h"

#include "protocol/text/cursor.h"

bool log_text_tells_of_loss(const char *text)
{
	static const char *const notes[] = {
		"messages lost",  "messages dropped", "to drop messages",   " kernel messages",
		" messages from", "lines suppressed", "messages suppressed"};

	for (size_t i = 0; i < G_N_ELEMENTS(notes); i++)
		if (strstr(text, notes[i]))
			return true;
	return false;
}

bool log_line_is_elision(const char *line)
{
	line += strspn(line, "> \t");
	return strcmp(line, "--") == 0 || strstr(line, "...") || strstr(line, "\xe2\x80\xa6") ||
	       strcasestr(line, "snip") || strcasestr(line, "omitted") ||
	       strcasestr(line, "truncated");
}
