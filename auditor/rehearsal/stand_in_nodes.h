/* The stand-ins' files in a workspace, and what has become of their slurmds. */
#pragma once

#include "auditor/rehearsal/parts.h"
#include "state/rehearsal/stand_ins.h"

/* By the configuration that the copy has now. A stand-in whose node it lacks gets none. */
bool stand_in_nodes_write(struct rehearsal_parts *parts, const struct audit *live);
/* Gives each stand-in that has ended, or is stuck, its `last_words`. */
void stand_in_nodes_look(const struct rehearsal_parts *parts);
