#include "protocol/text/log_time.h"

#include <sys/stat.h>
#include <time.h>

#include "protocol/text/cursor.h"
#include "state/base/moment.h"

enum {
	DAY_SECONDS = 86400,
	YEAR_SECONDS = 364 * DAY_SECONDS,
	EPOCH_DIGITS = 10,
};

struct stamp {
	int32_t year; /* 0 if not given */
	int32_t month;
	int32_t day;
	int32_t hour;
	int32_t minute;
	int32_t second;
	int32_t millisecond;
	bool has_zone;
	int32_t zone_minutes;
	uint64_t epoch;
};

static inline bool take_two(const char **cursor, int32_t *value)
{
	const char *at = *cursor;

	if (!is_digit(at[0]) || !is_digit(at[1]))
		return false;
	*value = (at[0] - '0') * 10 + at[1] - '0';
	*cursor += 2;
	return true;
}

static inline bool take_letter(const char **cursor, char letter)
{
	const bool found = **cursor == letter;

	*cursor += found;
	return found;
}

static inline bool take_year(const char **cursor, int32_t *year)
{
	const char *at = *cursor;
	int32_t century = 0;
	int32_t rest = 0;

	if (!take_two(&at, &century) || !take_two(&at, &rest) || is_digit(*at))
		return false;
	*year = century * 100 + rest;
	*cursor = at;
	return true;
}

static inline void take_fraction(const char **cursor, struct stamp *stamp)
{
	if ((**cursor != '.' && **cursor != ',') || !is_digit((*cursor)[1]))
		return;
	++*cursor;
	for (int32_t weight = 100; is_digit(**cursor); weight /= 10)
		stamp->millisecond += weight * (*(*cursor)++ - '0');
}

static inline bool take_time_of_day(const char **cursor, struct stamp *stamp)
{
	if (!take_two(cursor, &stamp->hour) || !take_letter(cursor, ':') ||
	    !take_two(cursor, &stamp->minute) || !take_letter(cursor, ':') ||
	    !take_two(cursor, &stamp->second))
		return false;
	take_fraction(cursor, stamp);
	return true;
}

static inline void take_zone(const char **cursor, struct stamp *stamp)
{
	const char *at = *cursor + 1;
	int32_t hours = 0;
	int32_t minutes = 0;

	if ((**cursor == '+' || **cursor == '-') && take_two(&at, &hours)) {
		take_letter(&at, ':');
		take_two(&at, &minutes);
		stamp->zone_minutes = (**cursor == '-' ? -1 : 1) * (hours * 60 + minutes);
		stamp->has_zone = true;
		*cursor = at;
	} else {
		stamp->has_zone = take_letter(cursor, 'Z') || skip(cursor, " UTC");
	}
}

/* Its position in a row of three-letter names, from 1; 0 if it is none of them. */
static int32_t take_short_name(const char **cursor, const char *names)
{
	for (int32_t i = 0; g_ascii_isupper(**cursor) && *names; i++, names += 3) {
		if (strncmp(*cursor, names, 3) == 0 && (*cursor)[3] == ' ') {
			*cursor += 4;
			return i + 1;
		}
	}
	return 0;
}

static bool take_syslog_stamp(const char **cursor, struct stamp *stamp)
{
	uint32_t day = 0;

	stamp->month = take_short_name(cursor, "JanFebMarAprMayJunJulAugSepOctNovDec");
	skip_blanks(cursor);
	if (!stamp->month || !take_number(cursor, &day) || day > 31 || !take_letter(cursor, ' ') ||
	    !take_time_of_day(cursor, stamp))
		return false;
	stamp->day = (int32_t)day;

	/* After a fraction, such a number is the process id of LogTimeFormat=thread_id. */
	const char *at = *cursor;
	if (at[-3] == ':' && take_letter(&at, ' ') && take_year(&at, &stamp->year))
		*cursor = at;
	return true;
}

static inline const char *read_stamp(const char *text, struct stamp *stamp)
{
	const char *start = text;

	if (!is_digit(*text)) {
		take_short_name(&text, "MonTueWedThuFriSatSun");
		if (!is_digit(*text))
			return take_syslog_stamp(&text, stamp) ? text : NULL;
	}
	if (!take_year(&text, &stamp->year)) {
		if (!take_amount(&text, &stamp->epoch) || text - start != EPOCH_DIGITS ||
		    *text != '.')
			return NULL;
		take_fraction(&text, stamp);
		return text;
	}
	if (!take_letter(&text, '-') || !take_two(&text, &stamp->month) ||
	    !take_letter(&text, '-') || !take_two(&text, &stamp->day) ||
	    !(take_letter(&text, 'T') || take_letter(&text, ' ')) ||
	    !take_time_of_day(&text, stamp))
		return NULL;
	if (*text != ']')
		take_zone(&text, stamp);
	return text;
}

const char *log_time_end(const char *text)
{
	struct stamp stamp = {0};

	return read_stamp(text, &stamp);
}

static int64_t find_hour(const struct log_clock *clock, const struct stamp *stamp)
{
	const time_t latest = clock->latest + DAY_SECONDS;
	struct tm limit;

	gmtime_r(&latest, &limit);
	const bool later_in_year =
		stamp->month * 32 + stamp->day > (limit.tm_mon + 1) * 32 + limit.tm_mday;
	struct tm hour = {.tm_year =
				  stamp->year ? stamp->year - 1900 : limit.tm_year - later_in_year,
			  .tm_mon = stamp->month - 1,
			  .tm_mday = stamp->day,
			  .tm_hour = stamp->hour,
			  .tm_isdst = -1};
	return stamp->has_zone ? timegm(&hour) : mktime(&hour);
}

int64_t log_time_read(struct log_clock *clock, const char *text)
{
	struct stamp stamp = {0};

	if (!text || !read_stamp(text, &stamp))
		return 0;
	if (stamp.epoch)
		return (int64_t)stamp.epoch * SECOND_MS + stamp.millisecond;
	if (stamp.month < 1 || stamp.month > 12 || stamp.day < 1 || stamp.day > 31 ||
	    stamp.hour > 23 || stamp.minute > 59 || stamp.second > 60)
		return 0;

	const int64_t key = (((stamp.year * 13 + stamp.month) * 32 + stamp.day) * 24 + stamp.hour) *
				    INT64_C(2) +
			    stamp.has_zone;
	if (key != clock->hour_key) {
		clock->hour_key = key;
		clock->hour_start = find_hour(clock, &stamp);
	}
	const int64_t seconds = clock->hour_start +
				(stamp.minute - stamp.zone_minutes) * INT64_C(60) + stamp.second;
	return seconds > 0 ? seconds * SECOND_MS + stamp.millisecond : 0;
}

int64_t log_time_read_quickly(struct log_clock *clock, const char *text, size_t length)
{
	const size_t minute = sizeof clock->minute_text - 1;

	if (length != LOG_QUICK_STAMP_LENGTH || text[minute + 2] != '.')
		return log_time_read(clock, text);
	const char *rest = text + minute;
	const bool digits = is_digit(rest[0]) && is_digit(rest[1]) && is_digit(rest[3]) &&
			    is_digit(rest[4]) && is_digit(rest[5]);
	if (digits && memcmp(text, clock->minute_text, minute) == 0)
		return log_time_in_known_minute(clock, text);

	const int64_t time_ms = log_time_read(clock, text);
	if (digits && time_ms) {
		memcpy(clock->minute_text, text, minute);
		clock->minute_start_ms += time_ms - log_time_in_known_minute(clock, text);
	}
	return time_ms;
}

int64_t log_time_latest(const char *path, int64_t of_interest, int64_t now)
{
	struct stat status;
	const int64_t changed =
		strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode)
			? status.st_mtime
			: now;

	return of_interest && (of_interest > changed + YEAR_SECONDS / 2 ||
			       of_interest < changed - YEAR_SECONDS)
		       ? of_interest + YEAR_SECONDS / 2
		       : changed;
}
