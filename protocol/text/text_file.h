/* Reads a file that a person has saved, a line at a time and in constant memory: plain, gz, xz,
 * zstd or bzip2; UTF-8 or UTF-16; with any line ends. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	TEXT_LINES_PADDING = 128,   /* bytes that may be read past the last of struct text_lines */
	TEXT_LINE_LIMIT = 1 << 20,  /* the rest of a longer line is passed over */
	TEXT_RUN_LIMIT = 64 << 20,  /* without a line end; past it the file is refused */
	TEXT_EXPANSION_LIMIT = 2000 /* times its compressed size, once past 2 GiB */
};

struct text_file;

/* Told how many more of the file's own bytes have been read. */
struct text_progress {
	void *context;
	void (*advanced)(void *context, uint64_t bytes);
};

/* "-" is standard input. */
struct text_file *text_file_open(const char *path, struct text_progress progress, GError **error);

/* The bytes must outlive the file. */
struct text_file *text_file_from_bytes(const void *bytes, size_t size, GError **error);
void text_file_close(struct text_file *file);

typedef struct text_file text_file;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(text_file, text_file_close)

/* The next line without its end. It may be changed, and is valid until the next call. NULL at the
 * end of the file, or after a failure. */
char *text_file_next(struct text_file *file);

/* Lines that follow each other. */
struct text_lines {
	char *text;
	const uint16_t
		*ends; /* the offset of each line's '\n', which is still there, as is any '\r' */
	size_t count;
};

static inline char *text_lines_start(struct text_lines lines, size_t index)
{
	return lines.text + (index ? lines.ends[index - 1] + 1 : 0);
}

/* Cuts off the line's end, and returns it as text_file_next() would. */
static inline char *text_lines_cut(struct text_lines lines, size_t index)
{
	char *line = text_lines_start(lines, index);
	char *end = lines.text + lines.ends[index];

	while (end > line && end[-1] == '\r')
		end--;
	*end = '\0';
	return line;
}

/* The next lines, as many as can be had quickly. They may be changed, and are valid until the next
 * call. If there are none, take one with text_file_next(), which deals with all that is unusual. */
struct text_lines text_file_next_lines(struct text_file *file);

/* For a text that is not read by lines: its beginning, which is not used up by that, and the next
 * piece of it, as text_file_next() gives a line. */
const char *text_file_peek(struct text_file *file);
const char *text_file_next_piece(struct text_file *file);

/* Whether all that was read so far was sound. */
bool text_file_check(const struct text_file *file, GError **error);

/* Fails with the file's name and the number of the last line before the reason. */
bool text_file_fail(const struct text_file *file, GError **error, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

const char *text_file_name(const struct text_file *file);
uint64_t text_file_line_number(const struct text_file *file);

/* Whether the last line was too long. */
bool text_file_line_was_cut(const struct text_file *file);

/* A log has them after a crash; in any other text they are a sign of the wrong file. */
bool text_file_had_nul(const struct text_file *file);
bool text_file_line_follows_nul(const struct text_file *file);
