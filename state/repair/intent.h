/* An intent is the record of an action that is stored before the action is sent, so that a
 * restarted daemon can find out what became of it. */
#pragma once

#include "state/repair/plan.h"

/* Whether the step is still an action to take. Earlier steps of its plan have taken time, in which
 * a drain's finding may have closed or the node may have got our drain. */
bool intent_is_possible(const struct audit *audit, const struct repair_memory *memory,
			const struct repair_step *step);
/* Records in `memory` that the step is about to be sent. The caller has that stored first. */
void intent_note(const struct audit *audit, struct repair_memory *memory,
		 const struct repair_step *step, const char *asked_by, int64_t now);

/* Undoes intent_note() for an action that is known not to have happened. `node` is NULL for a
 * rebuild. */
void intent_withdraw(struct repair_memory *memory, enum repair_action action, const char *node);

enum standing {
	STANDING_PLANNED,
	STANDING_UNCLEAR,  /* its nodes are being looked at; another round may tell */
	STANDING_OPPOSED,  /* something now speaks against it */
	STANDING_NEEDLESS, /* its reason has gone, so dropping it is no failure */
};

/* Plans again, as if the step's intent were not noted, and tells how the step stands in that plan.
 * Unless it is planned, `why` gets the reason, which the caller frees. */
enum standing intent_reconsider(const struct audit *audit, struct repair_memory *memory,
				const struct repair_policy *policy, const struct repair_step *step,
				int64_t now, char **why);

/* Call as a rebuild is sent. Updates its time and its findings, so that it gets neither credit nor
 * blame for findings that have closed or opened since its intent was noted. */
void intent_date_rebuild(const struct audit *audit, struct repair_memory *memory,
			 struct repair_step *step, int64_t now);
