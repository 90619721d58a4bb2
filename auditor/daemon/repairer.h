/* Carries out repair plans, unattended or on request, one at a time.
 *
 * A rebuild follows a fresh read of everything and is followed by an audit of all nodes. Every
 * action is in the journal before it is sent; if that write fails, it is not sent. */
#pragma once

#include "auditor/daemon/parts.h"
#include "state/repair/plan.h"

struct repairer *repairer_create(struct daemon *daemon);

/* Ends the work in hand; what is journalled is taken up at the next start. */
void repairer_stop(struct repairer *repairer);
void repairer_destroy(struct repairer *repairer);

void repairer_take_config(struct repairer *repairer);
void repairer_take_round(struct repairer *repairer);

/* Answers the caller with a fresh plan, or with what came of carrying it out. `digest` is that
 * of the plan that the caller agreed to, or NULL for any. */
void repairer_request(struct repairer *repairer, struct caller *caller, bool dry_run,
		      const char *digest);

/* What an admin's `sledger repair` would do now, without a fresh read. */
GPtrArray *repairer_preview(const struct repairer *repairer);
