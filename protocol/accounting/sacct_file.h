/* Saved sacct output, as a table or parsable, with its columns in any order. */
#pragma once

#include "protocol/text/text_file.h"
#include "state/accounting/record.h"

struct sacct_needs {
	bool times;
	bool exact_times; /* else an unreadable one is no problem */
	bool user;
	bool nodes;
};

/* A row that cannot be read is left out, and the others are still judged. The result is then false
 * with the first such row's reason. */
bool sacct_file_read(struct text_file *file, struct sacct_needs needs, acct_run_handler *handler,
		     void *context, GError **error);

/* The first date near the top of the file, in seconds; 0 if there is none. */
int64_t sacct_file_first_time(struct text_file *file);
