/* The repairer's account of itself: in the journal, in alerts, and against what the nodes show. */
#pragma once

#include "auditor/daemon/parts.h"

#define UNATTENDED "sledgerd"

struct repair_news {
	enum repair_action action;
	const char *outcome; /* "intended", "done", "cured", ... as docs/repair.md lists them */
	const char *node;
	const GArray *findings; /* of uint64_t */
	const char *asked_by;
	const char *detail;
};

/* Into the history only. Returns the entry, which the caller owns. */
json_t *repair_record(struct daemon *daemon, const struct repair_news *news);

/* Also onto the findings' timelines, and out as an alert. */
json_t *repair_announce(struct daemon *daemon, const struct repair_news *news);

/* Announces a step that is not taken, unless that has been said before. */
void repair_announce_once(struct daemon *daemon, const struct repair_step *step,
			  const char *outcome);

/* Brings the record of our drains in line with the nodes as last read. */
void repair_review_drains(struct daemon *daemon);

/* Stops unattended repair, with a `blind` finding. */
void repair_stop(struct daemon *daemon, const char *why);

/* `until` 0 ends a pause, and a stop too. */
void repair_pause(struct daemon *daemon, int64_t until, const char *user);

json_t *repair_status(const struct daemon *daemon);
