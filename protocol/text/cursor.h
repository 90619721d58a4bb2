/* Steps through a string. Each function moves the cursor only if it succeeds. They are inline
 * because `sledger scan` runs them on every line of a large log. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline bool is_digit(char letter)
{
	return letter >= '0' && letter <= '9';
}

/* Unrolled for a literal prefix, this takes a third of the time of a call to strncmp(). */
__attribute__((always_inline)) static inline bool skip(const char **cursor, const char *prefix)
{
	const size_t length = strlen(prefix);
	const char *text = *cursor;

#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__) && !defined(__clang__)
#pragma GCC unroll 32
#endif
	for (size_t i = 0; i < length; i++)
		if (text[i] != prefix[i])
			return false;
	*cursor = text + length;
	return true;
}

__attribute__((always_inline)) static inline bool begins(const char *text, const char *prefix)
{
	return skip(&text, prefix);
}

static inline void skip_blanks(const char **cursor)
{
	while (**cursor == ' ' || **cursor == '\t')
		++*cursor;
}

/* Moves to just after the first `marker`. */
static inline bool skip_past(const char **cursor, const char *marker)
{
	const char *at = strstr(*cursor, marker);

	if (at)
		*cursor = at + strlen(marker);
	return at != NULL;
}

static inline bool take_amount(const char **cursor, uint64_t *amount)
{
	const char *at = *cursor;
	uint64_t value = 0;

	for (; is_digit(*at); at++) {
		if (value > (UINT64_MAX - 9) / 10)
			return false;
		value = value * 10 + (uint64_t)(*at - '0');
	}
	if (at == *cursor)
		return false;
	*cursor = at;
	*amount = value;
	return true;
}

static inline bool take_number(const char **cursor, uint32_t *number)
{
	const char *at = *cursor;
	uint64_t value = 0;

	if (!take_amount(&at, &value) || value > UINT32_MAX)
		return false;
	*cursor = at;
	*number = (uint32_t)value;
	return true;
}
