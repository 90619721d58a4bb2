/* The lines of slurmctld's log that matter to the books.
 *
 * Messages are matched from their beginning, so that a job name quoted in another message is
 * not taken for one. */
#pragma once

#include "state/books/observation.h"

enum {
	LOG_LINE_LIMIT = 16384 /* the rest of a longer line is ignored */
};

/* Returns false for a line of no interest. The event borrows the line. */
bool log_line_parse(const char *line, struct log_event *event);
