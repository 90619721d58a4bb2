/* Signs that lines are missing from a log, so that the lack of one proves nothing. */
#pragma once

#include <stdbool.h>

/* A logger's own note that it has dropped messages. */
bool log_text_tells_of_loss(const char *text);

/* What a person or grep puts in place of lines: "...", "[snip]", "--". */
bool log_line_is_elision(const char *line);
