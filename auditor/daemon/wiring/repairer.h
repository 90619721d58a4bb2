/* Passes events to the repair machine, and carries out its effects. It decides nothing. */
#pragma once

#include "auditor/daemon/wiring/parts.h"

/* These two set and clear daemon->repair as well. */
struct repairer *repairer_create(struct daemon *daemon);
void repairer_destroy(struct repairer *repairer);

/* Ends the work in hand; what is journalled is taken up at the next start. */
void repairer_stop(struct repairer *repairer);

void repairer_take_config(struct repairer *repairer);
void repairer_take_round(struct repairer *repairer);

/* `document` is NULL if the journal has none. */
void repairer_load(struct repairer *repairer, const json_t *document);

/* Answers the caller with a fresh plan, or with what came of carrying it out. */
void repairer_request(struct repairer *repairer, struct caller *caller, bool dry_run,
		      const json_t *request);

/* The same for a guard. Returns a refusal instead if the request is bad, and otherwise NULL. */
json_t *repairer_request_guard(struct repairer *repairer, struct caller *caller, bool dry_run,
			       const json_t *request);

/* Returns the reply. */
json_t *repairer_take_guard_word(struct repairer *repairer, const json_t *request);

/* `until` 0 ends a pause, and a stop too. */
void repairer_pause(struct repairer *repairer, int64_t until, const char *user);

json_t *repairer_status(const struct repairer *repairer);

/* What an admin's `sledger repair` would do now, without a fresh read. */
GPtrArray *repairer_preview(const struct repairer *repairer);
