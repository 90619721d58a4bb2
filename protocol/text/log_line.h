/* The messages of slurmctld's log that matter to the books.
 *
 * They are matched from their beginning, so that a job name quoted in another message is not
 * taken for one. */
#pragma once

#include "state/observation/observation.h"

enum {
	LOG_LINE_LIMIT = 16384 /* the rest of a longer line is ignored */
};

/* Each returns false for text of no interest. The event borrows the text. */
bool log_message_parse(const char *message, struct log_event *event);
bool log_line_parse(const char *line, struct log_event *event);

/* For old logs: it passes over a line that tells nothing for their history, such as one that only
 * names a job. */
bool log_message_parse_news(const char *message, struct log_event *event);

/* The first four bytes of every message for which that can be true, up to a NULL. */
extern const char *const log_news_openings[];

/* False only if no cleaning and no further line can make it one about a counter or a shrink. */
bool log_error_may_be_news(const char *message);
