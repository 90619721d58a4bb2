#include "auditor/cli/frame/progress.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "auditor/common/clock.h"

enum {
	FIRST_DRAWN_MS = 300,
	REDRAWN_MS = 100,
	BAR_WIDTH = 30,
};

struct progress progress_begin(const char *label, uint64_t total)
{
	return (struct progress){.label = label,
				 .total = total,
				 .due_ms = isatty(STDERR_FILENO)
						   ? clock_now().steady_ms + FIRST_DRAWN_MS
						   : INT64_MAX};
}

void progress_advance(void *context, uint64_t amount)
{
	struct progress *progress = context;

	progress->done += amount;
	if (progress->due_ms == INT64_MAX || clock_now().steady_ms < progress->due_ms)
		return;
	progress->due_ms = clock_now().steady_ms + REDRAWN_MS;
	progress->shown = true;
	if (progress->done > progress->total) {
		(void)fprintf(stderr, "\r\033[K%s %" PRIu64 " MiB", progress->label,
			      progress->done >> 20);
		return;
	}
	const uint64_t percent = progress->done * 100 / MAX(progress->total, 1);
	g_autofree char *bar = g_strnfill(percent * BAR_WIDTH / 100, '#');
	(void)fprintf(stderr, "\r%s [%-*s] %3" PRIu64 "%%", progress->label, BAR_WIDTH, bar,
		      percent);
}

void progress_end(const struct progress *progress)
{
	if (progress->shown)
		(void)fputs("\r\033[K", stderr);
}

uint64_t progress_size_of(const char *path)
{
	struct stat status;
	const int found =
		strcmp(path, "-") == 0 ? fstat(STDIN_FILENO, &status) : stat(path, &status);

	return found == 0 && S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
}
