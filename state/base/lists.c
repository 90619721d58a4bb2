#include "state/base/lists.h"

#include <string.h>

bool list_has_part(const char *list, const char *word, size_t length)
{
	for (const char *at = list; at && *at; at += *at == ',') {
		const size_t span = strcspn(at, ",");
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
		const size_t length = strcspn(at, ",");
		if (list_has_part(b, at, length))
			return true;
		at += length;
	}
	return false;
}
