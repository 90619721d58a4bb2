#pragma once

/* A copy that a terminal or a log shows as one line of plain text: control characters, direction
 * overrides and bytes that are not UTF-8 are spelled out as \xNN. The caller frees it. */
char *safe_text(const char *text);
