#include "protocol/text/line_buffer.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
	READ_SIZE = 65536
};

void line_buffer_init(struct line_buffer *buffer, size_t limit)
{
	*buffer = (struct line_buffer){.bytes = g_string_new(NULL), .limit = limit};
}

void line_buffer_clear(struct line_buffer *buffer)
{
	if (buffer->bytes)
		g_string_free(buffer->bytes, TRUE);
	buffer->bytes = NULL;
}

void line_buffer_reset(struct line_buffer *buffer)
{
	g_string_truncate(buffer->bytes, 0);
	*buffer = (struct line_buffer){.bytes = buffer->bytes, .limit = buffer->limit};
}

ssize_t line_buffer_fill(struct line_buffer *buffer, int fd)
{
	char block[READ_SIZE];
	ssize_t got = 0;

	do
		got = read(fd, block, sizeof block);
	while (got < 0 && errno == EINTR);
	if (got <= 0)
		return got;
	g_string_erase(buffer->bytes, 0, (gssize)buffer->taken);
	buffer->scanned -= buffer->taken;
	buffer->taken = 0;
	g_string_append_len(buffer->bytes, block, got);
	return got;
}

char *line_buffer_next(struct line_buffer *buffer, bool *cut)
{
	const GString *bytes = buffer->bytes;

	while (buffer->taken < bytes->len) {
		char *line = bytes->str + buffer->taken;
		char *end =
			memchr(bytes->str + buffer->scanned, '\n', bytes->len - buffer->scanned);
		const size_t length = end ? (size_t)(end - line) : bytes->len - buffer->taken;
		const bool skipped = buffer->skipping;

		buffer->scanned = buffer->taken + length + (end != NULL);
		if (!end && !skipped && length <= buffer->limit)
			break;
		buffer->taken = buffer->scanned;
		buffer->skipping = !end;
		if (skipped)
			continue;
		*cut = length > buffer->limit;
		line[MIN(length, buffer->limit)] = '\0';
		return line;
	}
	return NULL;
}

size_t line_buffer_pending(const struct line_buffer *buffer)
{
	return buffer->bytes->len - buffer->taken;
}
