/* Finds all line ends in a piece of text at once. For lines as short as a log's, that takes a third
 * of the time of a search for each. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	LINE_ENDS_TEXT_LIMIT = 16384, /* which stays in the processor's first cache */
	LINE_ENDS_ROOM = LINE_ENDS_TEXT_LIMIT + 1,
};

/* Stores the offset of each '\n' before the first NUL, and returns how many there are. `size` is at
 * most LINE_ENDS_TEXT_LIMIT. */
size_t line_ends_find(const char *text, size_t size, uint16_t ends[LINE_ENDS_ROOM]);
