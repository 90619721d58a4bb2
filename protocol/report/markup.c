#include "protocol/report/markup.h"

#include "protocol/text/safe_text.h"

void markup_append_text(GString *page, const char *text)
{
	g_autofree char *safe = safe_text(text ? text : "");
	g_autofree char *escaped = g_markup_escape_text(safe, -1);

	g_string_append(page, escaped);
}

void markup_append_time(GString *page, int64_t seconds, const char *format)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(seconds);
	g_autofree char *text = time ? g_date_time_format(time, format) : NULL;

	markup_append_text(page, text);
}
