/* The messages of slurmctld's log that matter to the books.
 *
 * They are matched from their beginning, so that a job name quoted in another message is not
 * taken for one. */
#pragma once

#include "state/books/observation.h"

enum {
	LOG_LINE_LIMIT = 16384 /* the rest of a longer line is ignored */
};

/* Each returns false for text of no interest. The event borrows the text. */
bool log_message_parse(const char *message, struct log_event *event);
bool log_line_parse(const char *line, struct log_event *event);
