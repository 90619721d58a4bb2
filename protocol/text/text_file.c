#include "protocol/text/text_file.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/text/cursor.h"
#include "protocol/text/line_ends.h"
#include "state/base/error.h"

#define FREE_EXPANSION (INT64_C(2) << 30)

enum {
	BLOCK_SIZE = 128 << 10,
	BLOCK_ALIGNMENT = 4096,
	/* A block of UTF-16 grows by half. */
	BUFFER_SIZE = BLOCK_ALIGNMENT + TEXT_LINE_LIMIT + 2 * BLOCK_SIZE,
};

struct text_file {
	char *name;
	int fd;      /* -1 for bytes */
	char *block; /* as read from it */
	struct archive *archive;
	struct text_progress progress;
	int64_t reported;
	int64_t read_by_archive;
	int64_t expanded;
	char *problem;
	bool ended;
	bool is_plain; /* not compressed */

	GIConv from_utf16; /* NULL for other files */
	GString *wide;     /* bytes that wait for the rest of their character */
	char line_end;

	char *buffer;
	char *next;
	char *filled; /* always holds a NUL */
	uint64_t line_number;
	uint64_t passed_over; /* of a line that is too long */
	uint64_t nul_run;
	bool cut;
	uint64_t line_after_nul; /* the last such line; 0 if there is none */
	uint16_t line_ends[LINE_ENDS_ROOM];
};

static struct text_file *create(const char *name)
{
	struct text_file *file = g_new0(struct text_file, 1);

	file->name = g_strdup(name);
	file->fd = -1;
	file->line_end = '\n';
	file->wide = g_string_new(NULL);
	file->next = file->filled = file->buffer = g_malloc0(BUFFER_SIZE + TEXT_LINES_PADDING);
	*file->filled = '\0';
	file->archive = archive_read_new();
	archive_read_support_filter_gzip(file->archive);
	archive_read_support_filter_xz(file->archive);
	archive_read_support_filter_zstd(file->archive);
	archive_read_support_filter_bzip2(file->archive);
	archive_read_support_format_raw(file->archive);
	archive_read_support_format_empty(file->archive);
	return file;
}

static void take_archive_error(struct text_file *file)
{
	const char *reason = archive_error_string(file->archive);

	file->problem = g_strconcat(
		"damaged or cut short: ", reason ? reason : "it cannot be decompressed", NULL);
	file->ended = true;
}

static struct text_file *begin(struct text_file *file, int status, GError **error)
{
	struct archive_entry *entry = NULL;

	if (status == ARCHIVE_OK)
		status = archive_read_next_header(file->archive, &entry);
	file->ended = status == ARCHIVE_EOF;
	file->is_plain = status == ARCHIVE_OK && file->fd >= 0 &&
			 archive_filter_code(file->archive, 0) == ARCHIVE_FILTER_NONE;
	if (status < ARCHIVE_WARN)
		take_archive_error(file);
	if (text_file_check(file, error))
		return file;
	text_file_close(file);
	return NULL;
}

/* libarchive's own block is not aligned, which makes the kernel's copy several times slower on some
 * processors. */
static la_ssize_t read_block(struct archive *archive, void *context, const void **block)
{
	struct text_file *file = context;
	const ssize_t got = TEMP_FAILURE_RETRY(read(file->fd, file->block, BLOCK_SIZE));

	if (got < 0)
		archive_set_error(archive, errno, "%s", g_strerror(errno));
	file->read_by_archive += MAX(got, 0);
	*block = file->block;
	return got;
}

struct text_file *text_file_open(const char *path, struct text_progress progress, GError **error)
{
	const bool piped = strcmp(path, "-") == 0;
	const int fd =
		piped ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fd < 0) {
		fail(error, "%s: %s", path, g_strerror(errno));
		return NULL;
	}
	struct text_file *file = create(piped ? "standard input" : path);
	file->fd = fd;
	file->block = aligned_alloc(BLOCK_ALIGNMENT, BLOCK_SIZE);
	file->progress = progress;
	if (fstat(fd, &status) == 0 && S_ISDIR(status.st_mode)) {
		file->problem = g_strdup(g_strerror(EISDIR));
		return begin(file, ARCHIVE_EOF, error);
	}
	return begin(file, archive_read_open(file->archive, file, NULL, read_block, NULL), error);
}

struct text_file *text_file_from_bytes(const void *bytes, size_t size, GError **error)
{
	struct text_file *file = create("text");

	return begin(file,
		     size ? archive_read_open_memory(file->archive, bytes, size) : ARCHIVE_EOF,
		     error);
}

void text_file_close(struct text_file *file)
{
	if (!file)
		return;
	archive_read_free(file->archive);
	if (file->fd >= 0)
		close(file->fd);
	if (file->from_utf16)
		g_iconv_close(file->from_utf16);
	g_string_free(file->wide, TRUE);
	free(file->block);
	g_free(file->buffer);
	g_free(file->problem);
	g_free(file->name);
	g_free(file);
}

/* Converts the `size` bytes at the end of the buffer in place, and returns their new size. */
static size_t narrow(struct text_file *file, size_t size)
{
	char *in = g_string_append_len(file->wide, file->filled, (gssize)size)->str;
	char *out = file->filled;
	gsize waiting = file->wide->len;

	g_iconv(file->from_utf16, &in, &waiting, &out, &(gsize){2 * (gsize)BLOCK_SIZE});
	g_string_erase(file->wide, 0, in - file->wide->str);
	return (size_t)(out - file->filled);
}

static void watch_size(struct text_file *file)
{
	const int64_t consumed =
		file->is_plain ? file->expanded : archive_filter_bytes(file->archive, -1);

	if (file->progress.advanced)
		file->progress.advanced(file->progress.context,
					(uint64_t)(consumed - file->reported));
	file->reported = consumed;
	if (file->expanded > FREE_EXPANSION && file->expanded / TEXT_EXPANSION_LIMIT > consumed)
		file->problem = g_strdup_printf(
			"it expands more than %d times; if that is right, decompress it first",
			TEXT_EXPANSION_LIMIT);
	else if (file->passed_over + file->nul_run > TEXT_RUN_LIMIT)
		file->problem = g_strdup_printf("not a text file: %d MiB without a line end",
						TEXT_RUN_LIMIT >> 20);
	file->ended |= file->problem != NULL;
}

/* A file that is not compressed bypasses libarchive and its copy, once that has handed over all
 * that it read. */
static ssize_t read_more(struct text_file *file)
{
	if (!file->is_plain || file->expanded < file->read_by_archive)
		return archive_read_data(file->archive, file->filled, BLOCK_SIZE);

	const ssize_t got = TEMP_FAILURE_RETRY(read(file->fd, file->filled, BLOCK_SIZE));

	if (got < 0)
		archive_set_error(file->archive, errno, "%s", g_strerror(errno));
	return got;
}

static void refill(struct text_file *file)
{
	const size_t kept = (size_t)(file->filled - file->next);
	const bool first = !file->expanded;

	/* What is kept ends where the next block can be aligned; see read_block(). */
	char *start = file->buffer + -((uintptr_t)file->buffer + kept) % BLOCK_ALIGNMENT;

	memmove(start, file->next, kept + 1);
	file->next = start;
	file->filled = start + kept;

	const ssize_t got = read_more(file);
	file->ended = got <= 0;
	file->filled[MAX(got, 0)] = '\0';
	if (got < 0)
		take_archive_error(file);
	if (got <= 0)
		return;
	file->expanded += got;
	if (first && (begins(file->filled, "\xff\xfe") || begins(file->filled, "\xfe\xff")))
		file->from_utf16 = g_iconv_open("UTF-8//IGNORE", "UTF-16");
	file->filled += file->from_utf16 ? narrow(file, (size_t)got) : (size_t)got;
	*file->filled = '\0';
	if (first && !strchr(file->next, '\n') && strchr(file->next, '\r'))
		file->line_end = '\r';
	if (first && begins(file->next, "\xef\xbb\xbf"))
		file->next += 3;
	watch_size(file);
}

/* Reads on until a line is whole, and returns its end. A NUL, as a crash leaves them, ends one. */
static char *find_line_end(struct text_file *file)
{
	char *end = strchrnul(file->next, file->line_end);

	file->cut = false;
	file->passed_over = 0;
	while (end == file->filled && !file->ended) {
		size_t length = (size_t)(end - file->next);
		if (length > TEXT_LINE_LIMIT) {
			file->cut = true;
			file->passed_over += length - TEXT_LINE_LIMIT;
			length = TEXT_LINE_LIMIT;
			file->filled = file->next + length;
			*file->filled = '\0';
		}
		refill(file);
		end = strchrnul(file->next + length, file->line_end);
	}
	return end;
}

char *text_file_next(struct text_file *file)
{
	char *end = NULL;

	while ((end = find_line_end(file)) == file->next && !*end) {
		if (end == file->filled)
			return NULL;
		for (; file->next < file->filled && !*file->next; file->next++)
			file->nul_run++;
		file->line_after_nul = file->line_number + 1;
	}
	char *line = file->next;
	const bool open_line = end == file->filled;
	if (!*end && !open_line)
		file->line_after_nul = file->line_number + 2;
	file->nul_run = 0;
	file->next = end + !open_line;
	file->line_number++;
	if (end - line > TEXT_LINE_LIMIT) {
		file->cut = true;
		end = line + TEXT_LINE_LIMIT;
	}
	while (end > line && end[-1] == '\r')
		end--;
	*end = '\0';
	return line;
}

struct text_lines text_file_next_lines(struct text_file *file)
{
	struct text_lines lines = {file->next, file->line_ends, 0};

	if (file->line_end != '\n' || file->line_after_nul > file->line_number)
		return lines;
	lines.count = line_ends_find(file->next,
				     MIN((size_t)(file->filled - file->next), LINE_ENDS_TEXT_LIMIT),
				     file->line_ends);
	if (lines.count) {
		file->next += lines.ends[lines.count - 1] + 1;
		file->line_number += lines.count;
		file->cut = false;
	}
	return lines;
}

const char *text_file_peek(struct text_file *file)
{
	if (file->next == file->filled && !file->ended)
		refill(file);
	return file->next;
}

const char *text_file_next_piece(struct text_file *file)
{
	while (!*text_file_peek(file) && file->next < file->filled)
		file->next++;
	const char *piece = file->next;
	file->next += strlen(piece);
	return *piece || !file->ended ? piece : NULL;
}

bool text_file_check(const struct text_file *file, GError **error)
{
	return !file->problem || fail(error, "%s: %s", file->name, file->problem);
}

bool text_file_fail(const struct text_file *file, GError **error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *reason = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return fail(error, "%s:%" G_GUINT64_FORMAT ": %s", file->name, file->line_number, reason);
}

const char *text_file_name(const struct text_file *file)
{
	return file->name;
}

uint64_t text_file_line_number(const struct text_file *file)
{
	return file->line_number;
}

bool text_file_line_was_cut(const struct text_file *file)
{
	return file->cut;
}

bool text_file_had_nul(const struct text_file *file)
{
	return file->line_after_nul != 0;
}

bool text_file_line_follows_nul(const struct text_file *file)
{
	return file->line_after_nul == file->line_number;
}
