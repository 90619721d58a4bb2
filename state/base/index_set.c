#include "state/base/index_set.h"

#include <glib.h>
#include <string.h>

#define WORDS (INDEX_SET_LIMIT / 64)

void index_set_add(struct index_set *set, uint32_t index)
{
	g_assert(index < INDEX_SET_LIMIT);
	set->words[index / 64] |= UINT64_C(1) << (index % 64);
}

bool index_set_has(const struct index_set *set, uint32_t index)
{
	return index < INDEX_SET_LIMIT && (set->words[index / 64] >> (index % 64) & 1);
}

uint32_t index_set_count(const struct index_set *set)
{
	uint32_t count = 0;

	for (int i = 0; i < WORDS; i++)
		if (set->words[i])
			count += (uint32_t)__builtin_popcountll(set->words[i]);
	return count;
}

bool index_set_is_empty(const struct index_set *set)
{
	return !index_set_overlaps(set, set);
}

bool index_set_equal(const struct index_set *a, const struct index_set *b)
{
	return memcmp(a->words, b->words, sizeof a->words) == 0;
}

bool index_set_overlaps(const struct index_set *a, const struct index_set *b)
{
	for (int i = 0; i < WORDS; i++)
		if (a->words[i] & b->words[i])
			return true;
	return false;
}

void index_set_merge(struct index_set *into, const struct index_set *from)
{
	for (int i = 0; i < WORDS; i++)
		into->words[i] |= from->words[i];
}

struct index_set index_set_common(const struct index_set *a, const struct index_set *b)
{
	struct index_set common = *a;

	for (int i = 0; i < WORDS; i++)
		common.words[i] &= b->words[i];
	return common;
}

struct index_set index_set_without(const struct index_set *a, const struct index_set *b)
{
	struct index_set rest = *a;

	for (int i = 0; i < WORDS; i++)
		rest.words[i] &= ~b->words[i];
	return rest;
}

/* Reads a number and moves past it. False if there is none, or it is too large for a set. */
static bool take_index(const char **cursor, uint32_t *index)
{
	char *end = NULL;

	if (!g_ascii_isdigit(**cursor))
		return false;
	const uint64_t value = g_ascii_strtoull(*cursor, &end, 10);
	*cursor = end;
	*index = (uint32_t)value;
	return value < INDEX_SET_LIMIT;
}

bool index_set_parse(const char *text, struct index_set *set)
{
	struct index_set parsed = {0};

	*set = parsed;
	while (*text) {
		uint32_t first = 0;
		if (!take_index(&text, &first))
			return false;
		uint32_t last = first;
		if (*text == '-') {
			text++;
			if (!take_index(&text, &last) || last < first)
				return false;
		}
		for (uint32_t index = first; index <= last; index++)
			index_set_add(&parsed, index);
		if (*text == ',' && text[1])
			text++;
		else if (*text)
			return false;
	}
	*set = parsed;
	return true;
}

char *index_set_format(const struct index_set *set)
{
	GString *text = g_string_new(NULL);
	uint32_t remaining = index_set_count(set);

	for (uint32_t first = 0; remaining; first++) {
		if (!index_set_has(set, first))
			continue;
		uint32_t last = first;
		while (index_set_has(set, last + 1))
			last++;
		g_string_append_printf(text, "%s%u", text->len ? "," : "", first);
		if (last > first)
			g_string_append_printf(text, "-%u", last);
		remaining -= last - first + 1;
		first = last;
	}
	return g_string_free(text, FALSE);
}
