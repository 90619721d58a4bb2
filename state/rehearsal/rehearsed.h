/* The copy of a controller, started on the edited files, beside the running one.
 *
 * The copy starts from a save, and the running controller goes on:
 *
 *   job 7 starts     the state is saved     job 8 starts     job 7 ends     the copy is read
 *                                                                           7 runs, 8 waits
 *
 * Neither difference is the edit's doing. Time takes a run of a job only from waiting to running to
 * its end, so a run that is over in the copy, and goes on in the running controller when that is
 * read afterwards, was ended by the copy. One that is behind in the copy was not yet saved. */
#pragma once

#include "state/rehearsal/forecast.h"
#include "state/rehearsal/inventory.h"
#include "state/rounds/audit.h"

struct rehearsed {
	const struct audit *live;
	const struct audit *copy;
	const struct inventory *live_inventory;
	const struct inventory *copy_inventory;
	GHashTable *node_gres; /* interned name -> struct gres_list, by the rehearsed files */
	bool gres_types_edited;
	int64_t saved_at;
	GHashTable *complaints; /* job id -> the line that the copy logged about it; may be NULL */
};

/* What the copy has been told that the node has; NULL if that cannot be read. */
const struct gres_list *rehearsed_node_gres(const struct rehearsed *rehearsed, const char *node);
