/* The nodes that are in service before a change, and not after it. "After" is a sandboxed copy of
 * slurmctld or, once a guard's command has run, the real one. A "stand-in" is a slurmd that
 * registers with the copy and speaks for all nodes of one kind, its `kin`. A "gap" is something
 * that the forecast lists as unchecked. */
#pragma once

#include "state/rehearsal/rehearsed.h"
#include "state/rehearsal/stand_ins.h"

/* Adds a hazard for each node that drops out. `stand_ins` is NULL for the real controller. */
void dropouts_judge(const struct rehearsed *rehearsed, const GPtrArray *stand_ins,
		    struct forecast *forecast);
/* Names the edited nodes whose hardware or address a stand-in cannot vouch for. */
void dropouts_name_unchecked(const GPtrArray *stand_ins, bool gres_conf_edited,
			     struct forecast *forecast);
/* For a host that has no slurmd to run the stand-ins: adds a note with the `remedy`, and lists the
 * edited nodes as unchecked. */
void dropouts_do_without_stand_ins(const GPtrArray *stand_ins, const char *remedy,
				   struct forecast *forecast);

/* Whether the hazard is a node that may only need a moment more to answer. */
bool dropout_may_pass(const struct finding *hazard);
