#include "protocol/accounting/sacct_values.h"

#include "protocol/text/cursor.h"

#define VALUE_LIMIT (UINT64_C(1) << 60)

enum {
	DAY_LIMIT = 40000000,
	SLUID_DIGITS = 13,
};

/* In a list, a comma ends the value. */
static bool is_cut(const char *text, bool in_list)
{
	const char *end = strchrnul(text, in_list ? ',' : '\0');

	return end > text && end[-1] == '+';
}

static bool give_up(const char *text, bool in_list, int64_t *value)
{
	*value = AMOUNT_UNKNOWN;
	return !*text || is_cut(text, in_list) || begins(text, "INVALID") || begins(text, "N/A");
}

bool sacct_is_job_id(const char *text)
{
	static const char digits[] = "0123456789";

	if (!is_digit(*text))
		return false;
	text += strspn(text, digits);
	if (skip(&text, "_["))
		return true;
	if (*text == '_' || *text == '+')
		text += 1 + strspn(text + 1, digits);
	/* No step has a leading zero, as the release 21.08 has. */
	if (skip(&text, ".") && !(*text == '0' && is_digit(text[1])))
		text += strspn(text, is_digit(*text) ? digits : "abcdefghijklmnopqrstuvwxyzTBD");
	if (*text == '+')
		text += 1 + strspn(text + 1, digits);
	return !*text || strcmp(text, "+") == 0;
}

bool sacct_read_count(const char *text, int64_t *count)
{
	const char *at = text;
	uint32_t number = 0;

	if (take_number(&at, &number) && !*at) {
		*count = number;
		return true;
	}
	/* sacct prints 2048 nodes as "2K", and a spreadsheet 2 as "2.0". */
	if (at > text)
		return sacct_read_size(text, count);
	return give_up(text, false, count);
}

static bool take_size(const char **cursor, bool in_list, uint32_t bare_shift, int64_t *bytes)
{
	static const char units[] = "KMGTP";
	const char *start = *cursor;
	uint64_t whole = 0;

	if (!take_amount(cursor, &whole))
		return false;
	double value = (double)whole;
	const size_t decimals = **cursor == '.' || (**cursor == ',' && !in_list)
					? strspn(*cursor + 1, "0123456789")
					: 0;
	/* "2,777" may be thousands, unless a unit or an exponent follows. */
	if (decimals ? decimals != 3 || (*cursor)[1 + decimals] : begins(*cursor, "E+")) {
		g_autofree char *number =
			g_strdelimit(g_strndup(start, 64), in_list ? "." : ",", '.');
		char *end = NULL;
		value = g_ascii_strtod(number, &end);
		*cursor = start + (end - number);
	}
	const char *unit = **cursor ? strchr(units, **cursor) : NULL;
	*cursor += unit != NULL;
	value *= (double)(UINT64_C(1) << (unit ? 10 * (uint32_t)(unit - units + 1) : bare_shift));
	*bytes = value < (double)VALUE_LIMIT ? (int64_t)value : AMOUNT_UNKNOWN;
	return true;
}

bool sacct_read_size(const char *text, int64_t *bytes)
{
	const char *at = text;

	/* "16?" is how sacct prints a value that was never set. */
	return (take_size(&at, false, 0, bytes) && !*at) || give_up(text, false, bytes) ||
	       strcmp(at, "?") == 0;
}

bool sacct_read_request(const char *text, int64_t *bytes, enum memory_basis *basis)
{
	const char *at = text;

	*basis = MEMORY_FOR_JOB;
	if (!take_size(&at, false, 20, bytes))
		return give_up(text, false, bytes);
	if (*at == 'n' || *at == 'c')
		*basis = *at++ == 'n' ? MEMORY_PER_NODE : MEMORY_PER_CPU;
	return !*at || give_up(text, false, bytes) || *at == '?';
}

static bool take_duration(const char **cursor, bool in_list, int64_t *milliseconds)
{
	uint32_t days = 0;
	uint32_t part = 0;
	uint32_t parts = 1;

	if (!take_number(cursor, &part))
		return false;
	if (**cursor == '-') {
		days = part;
		++*cursor;
		if (days > DAY_LIMIT || !take_number(cursor, &part))
			return false;
	}
	int64_t seconds = part;
	for (; **cursor == ':' && parts < 3; parts++) {
		++*cursor;
		if (!take_number(cursor, &part) || part > 59)
			return false;
		seconds = seconds * 60 + part;
	}
	*milliseconds = (days * INT64_C(86400) + seconds) * 1000;
	if ((**cursor == '.' || (**cursor == ',' && !in_list)) && is_digit((*cursor)[1]))
		for (int64_t weight = 100; is_digit(*++*cursor); weight /= 10)
			*milliseconds += weight * (**cursor - '0');
	/* Slurm prints a time that was never set as half a billion years. */
	if (*milliseconds > INT64_C(1) << 42)
		*milliseconds = AMOUNT_UNKNOWN;
	return parts > 1;
}

bool sacct_read_duration(const char *text, int64_t *milliseconds)
{
	const char *at = text;

	return (take_duration(&at, false, milliseconds) && !*at) ||
	       give_up(text, false, milliseconds);
}

bool sacct_read_time(struct log_clock *clock, const char *text, int64_t *seconds)
{
	const char *at = text;
	uint32_t epoch = 0;

	*seconds = is_digit(*text) ? log_time_read(clock, text) / 1000 : 0;
	if (!*seconds && take_number(&at, &epoch) && !*at && at - text >= 9)
		*seconds = epoch;
	return *seconds || !*text || strcmp(text, "Unknown") == 0 || strcmp(text, "None") == 0 ||
	       is_cut(text, false);
}

bool sacct_read_state(const char *text, enum row_state *state)
{
	static const struct {
		const char *name;
		enum row_state state;
	} states[] = {
		{"COMPLETED", ROW_ENDED},
		{"CANCELLED", ROW_ENDED},
		{"FAILED", ROW_ENDED},
		{"TIMEOUT", ROW_ENDED},
		{"OUT_OF_MEMORY", ROW_OUT_OF_MEMORY},
		{"RUNNING", ROW_OPEN},
		{"PENDING", ROW_OPEN},
		{"SUSPENDED", ROW_OPEN},
		{"RESIZING", ROW_RESIZED},
		{"REQUEUED", ROW_ENDED},
		{"NODE_FAIL", ROW_ENDED},
		{"PREEMPTED", ROW_ENDED},
		{"BOOT_FAIL", ROW_ENDED},
		{"DEADLINE", ROW_ENDED},
		{"REVOKED", ROW_ENDED},
		{"COMPLETING", ROW_OPEN},
		{"REQUEUE_HOLD", ROW_ENDED},
		{"REQUEUE_FED", ROW_ENDED},
		{"SPECIAL_EXIT", ROW_ENDED},
	};
	const size_t length = strcspn(text, " +");

	*state = ROW_STATE_UNKNOWN;
	for (size_t i = 0; length > 2 && i < G_N_ELEMENTS(states); i++) {
		if ((*text & ~0x20) == *states[i].name &&
		    g_ascii_strncasecmp(text, states[i].name, length) == 0) {
			*state = states[i].state;
			return true;
		}
	}
	return !*text || is_cut(text, false);
}

static const char *find_in_list(const char *list, const char *key)
{
	while (list && !skip(&list, key)) {
		list = strchr(list, ',');
		list = list ? list + 1 : NULL;
	}
	return list ? list : "";
}

bool sacct_read_tres_memory(const char *list, int64_t *bytes)
{
	const char *value = strchr(list, '=') ? find_in_list(list, "mem=") : list;
	const char *at = value;

	return (take_size(&at, true, 20, bytes) && (!*at || *at == ',')) ||
	       give_up(value, true, bytes);
}

bool sacct_read_tres_cpu(const char *list, int64_t *milliseconds)
{
	const char *value = strchr(list, '=') ? find_in_list(list, "cpu=") : list;
	const char *at = value;

	return (take_duration(&at, true, milliseconds) && (!*at || *at == ',')) ||
	       give_up(value, true, milliseconds);
}

uint64_t sluid_read(const char *text)
{
	static const char digits[] = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";
	uint64_t sluid = 0;

	if (*text++ != 's')
		return 0;
	for (size_t i = 0; i < SLUID_DIGITS; i++) {
		const char *digit = text[i] ? strchr(digits, text[i]) : NULL;
		if (!digit)
			return 0;
		sluid = sluid << 5 | (uint64_t)(digit - digits);
	}
	return sluid;
}
