/* The requests and answers of `sledger guard`. */
#pragma once

#include "protocol/json/repair_json.h"
#include "state/repair/machine.h"

enum {
	GUARD_TIMEOUT_LIMIT = 86400, /* seconds */
	GUARD_TEXT_LIMIT = 500,      /* bytes of the command that are kept for display */
};

extern const char *const guard_word_names[GUARD_WORDS];

/* Without its "command" and "digest". */
json_t *guard_request_to_json(const struct guard_request *request);

/* Borrows the text. The caller releases threat.rehearsed, also after a failure. */
bool guard_request_from_json(const json_t *object, struct guard_request *request, GError **error);

json_t *guard_report_to_json(const struct guard_report *report, const struct audit *audit);
