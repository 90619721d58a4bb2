/* The probe's pipe: a request line in; a line for each record and then an "end" line out. */
#pragma once

#include "protocol/json/observation_json.h"
#include "state/rounds/audit.h"

enum {
	PROBE_LINE_LIMIT = 256 << 20 /* one job on a million nodes */
};

/* Passes a line of the answer to a read on to the core. Fails if it makes no sense. */
bool probe_wire_feed(struct audit *audit, const json_t *line, struct moment now);
