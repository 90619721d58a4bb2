#pragma once

#include "protocol/text/json_fields.h"
#include "state/summary/spans.h"

/* {"summary": ...} of that window, from the journal at `path`. It blocks, and may run beside the
 * journal's writer. */
json_t *stored_summary(const char *path, struct span window, int64_t now, GError **error);
