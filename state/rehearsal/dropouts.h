/* The nodes that are in service before a change, and not after it. */
#pragma once

#include "state/rehearsal/rehearsed.h"
#include "state/rehearsal/stand_ins.h"

/* `stand_ins` is NULL for the real controller. */
void dropouts_judge(const struct rehearsed *rehearsed, const GPtrArray *stand_ins,
		    struct forecast *forecast);
/* Names the edited nodes whose hardware or address a stand-in cannot vouch for. */
void dropouts_name_unchecked(const GPtrArray *stand_ins, bool gres_conf_edited,
			     struct forecast *forecast);
/* For want of a slurmd, none of these will register. */
void dropouts_do_without_stand_ins(const GPtrArray *stand_ins, const char *remedy,
				   struct forecast *forecast);

/* Whether the hazard is a node that may only need a moment more to answer. */
bool dropout_may_pass(const struct finding *hazard);
