/* What a restart or a reconfigure would do to licences, associations and QOS right now.
 *
 * Only harm to a licence, or to a counter that a limit is held against, is a hazard. The words name
 * no user or account, since they go into alerts. */
#pragma once

#include "state/rounds/audit.h"

/* Appends the hazards of running jobs, as findings. They last, so the daemon follows them. */
void usage_hazards_lasting(const struct audit *audit, GPtrArray *hazards);

/* Appends the hazards that end with an Epilog. Harms that are uncertain, or that no limit depends
 * on, go to `notes` as sentences. */
void usage_hazards_passing(const struct audit *audit, GPtrArray *hazards, GPtrArray *notes);

/* Whether a wrong counter there would let jobs past a limit or hold them back. */
bool usage_is_enforced(const struct usage_subject *subject, const char *resource);
