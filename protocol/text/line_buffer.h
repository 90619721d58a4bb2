/* Cuts a stream of bytes into lines of bounded length. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct line_buffer {
	GString *bytes;
	size_t limit;
	size_t taken;   /* bytes at the front that were handed out */
	size_t scanned; /* bytes at the front known to hold no further line end */
	bool skipping;  /* the rest of a line that was too long */
};

void line_buffer_init(struct line_buffer *buffer, size_t limit);
void line_buffer_clear(struct line_buffer *buffer);
void line_buffer_reset(struct line_buffer *buffer);

/* Reads once from `fd`, at most 64 KiB, and returns what read() returned. */
ssize_t line_buffer_fill(struct line_buffer *buffer, int fd);

/* The next whole line without its end, valid until the next fill; NULL if there is none yet.
 * A line past the limit is returned cut, with *cut set, as soon as that is known. */
char *line_buffer_next(struct line_buffer *buffer, bool *cut);

/* Bytes read and not yet handed out. */
size_t line_buffer_pending(const struct line_buffer *buffer);
