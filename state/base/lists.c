#include "state/base/lists.h"

#include <string.h>

/* For words this short, a loop is cheaper than a call to strcspn(). */
static size_t word_length(const char *word)
{
	size_t length = 0;

	while (word[length] && word[length] != ',')
		length++;
	return length;
}

bool list_has_part(const char *list, const char *word, size_t length)
{
	for (const char *at = list; at && *at; at += *at == ',') {
		const size_t span = word_length(at);
		if (span == length && strncmp(at, word, length) == 0)
			return true;
		at += span;
	}
	return false;
}

bool list_has(const char *list, const char *word)
{
	return word && list_has_part(list, word, strlen(word));
}

bool lists_share_a_word(const char *a, const char *b)
{
	for (const char *at = a; at && *at; at += *at == ',') {
		const size_t length = word_length(at);
		if (list_has_part(b, at, length))
			return true;
		at += length;
	}
	return false;
}
