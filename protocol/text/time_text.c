#include "protocol/text/time_text.h"

#include <string.h>

#include "state/base/error.h"
#include "state/base/words.h"

/* Digits, and any beginning of a unit's name; with none of it, seconds. */
static bool parse_length(const char *text, int64_t *seconds)
{
	static const struct {
		const char *name;
		int64_t seconds;
	} units[] = {{"seconds", 1},
		     {"minutes", 60},
		     {"hours", 3600},
		     {"days", 86400},
		     {"weeks", 604800}};
	const size_t digits = strspn(text, "0123456789");

	for (size_t i = 0; digits && digits < 10 && i < G_N_ELEMENTS(units); i++) {
		const char *unit = text + digits;
		if (g_ascii_strncasecmp(unit, units[i].name, strlen(unit)) == 0) {
			*seconds = g_ascii_strtoll(text, NULL, 10) * units[i].seconds;
			return true;
		}
	}
	return false;
}

bool duration_text_parse(const char *text, int64_t *seconds, GError **error)
{
	/* Slurm takes a bare number for minutes in one place and seconds in another. */
	return (strspn(text, "0123456789") < strlen(text) && parse_length(text, seconds)) ||
	       fail(error, "'%.60s' is not a length of time; write 30minutes, 2hours or 3days",
		    text);
}

static bool parse_relative(const char *text, int64_t now, int64_t *seconds)
{
	int64_t ago = 0;

	if (*text && (*text != '-' || !parse_length(text + 1, &ago)))
		return false;
	*seconds = now - ago;
	return true;
}

static bool parse_day(const char *text, int64_t now, int64_t *seconds)
{
	const bool yesterday = g_ascii_strcasecmp(text, "yesterday") == 0;

	if (!yesterday && g_ascii_strcasecmp(text, "today") != 0)
		return false;
	g_autoptr(GDateTime) present = g_date_time_new_from_unix_local(now);
	g_autoptr(GDateTime) day = g_date_time_add_days(present, -yesterday);
	g_autoptr(GDateTime) midnight =
		g_date_time_new_local(g_date_time_get_year(day), g_date_time_get_month(day),
				      g_date_time_get_day_of_month(day), 0, 0, 0);
	*seconds = g_date_time_to_unix(midnight);
	return true;
}

static bool parse_absolute(const char *text, int64_t *seconds)
{
	const size_t length = strlen(text);
	const char *padding = length == strlen("YYYY-MM-DDTHH:MM") ? ":00" : "";
	g_autofree char *whole =
		g_strconcat(text, length == strlen("YYYY-MM-DD") ? "T00:00:00" : padding, NULL);
	g_autoptr(GTimeZone) local = g_time_zone_new_local();
	g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(whole, local);

	if (time)
		*seconds = g_date_time_to_unix(time);
	return time != NULL;
}

bool time_text_parse(const char *text, int64_t now, int64_t *seconds, GError **error)
{
	if (g_ascii_strncasecmp(text, "now", strlen("now")) == 0
		    ? parse_relative(text + strlen("now"), now, seconds)
		    : parse_day(text, now, seconds) || parse_absolute(text, seconds))
		return true;
	return fail(error,
		    "'%.60s' is not a time; write YYYY-MM-DD[THH:MM[:SS]], today or now-2hours",
		    text);
}

bool time_window_parse(const char *since, const char *until, int64_t now,
		       struct time_window *window, GError **error)
{
	*window = (struct time_window){0};
	if ((since && !time_text_parse(since, now, &window->since, error)) ||
	    (until && !time_text_parse(until, now, &window->until, error)))
		return false;
	return !until || window->since <= window->until ||
	       fail(error, "the end time is before the start time");
}

char *time_text_format(int64_t seconds)
{
	return seconds ? word_time(seconds) : g_strdup("None");
}
