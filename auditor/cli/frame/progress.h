/* A progress bar on standard error, if that is a terminal and the work takes a while. */
#pragma once

#include "protocol/text/text_file.h"

struct progress {
	const char *label;
	uint64_t total; /* 0 if unknown; then bytes are shown */
	uint64_t done;
	int64_t due_ms;
	bool shown;
};

struct progress progress_begin(const char *label, uint64_t total);
void progress_advance(void *context, uint64_t amount);
void progress_end(const struct progress *progress);

/* The size of a regular file, where "-" is standard input; else 0. */
uint64_t progress_size_of(const char *path);

static inline struct text_progress progress_of_file(struct progress *progress)
{
	return (struct text_progress){progress, progress_advance};
}
