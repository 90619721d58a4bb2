#pragma once

/* Removes, in place, what terminals and word processors add to a line: colours, byte order marks,
 * zero-width and non-breaking spaces, curly quotes. Returns the line. */
char *text_tidy(char *line);
