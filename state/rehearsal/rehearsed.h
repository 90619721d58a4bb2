/* A cluster before and after a change. "After" is a copy of the controller that has taken the
 * change or, at the end of a guard, the real one.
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

#include "state/people/never.h"
#include "state/rehearsal/forecast.h"

/* The command of a guard, once it has run. */
struct real_command {
	int64_t ended_at;
	bool is_known; /* as a reconfigure, a restart or scontrol's, none of which cancels a job */
	const struct forecast *foretold;
	GHashTable *refusing; /* a set of the interned nodes on whose port no slurmd listens */
};

struct rehearsed {
	struct cluster_view before;
	struct cluster_view after;
	int64_t began_at; /* when the copy was started, or the real command */
	job_request_reader *read_request;
	const struct real_command *real; /* NULL for a copy */

	/* Only of a copy. The tables may be NULL. */
	int64_t saved_at;
	bool gres_types_edited;
	GHashTable *complaints; /* job id -> the line that the copy logged about it */
	GHashTable *started;    /* a set of the jobs that its log says it has started */
	/* A set of the interned nodes that were down when it had read its files. Slurm ends their
	 * jobs, even if they return to service a moment later. */
	GHashTable *started_down;
	const char *topology_complaint; /* Slurm's line, if an edited topology leaves nodes out */
};

/* The GRES that the node has after the change; NULL if they cannot be read. */
const struct gres_list *rehearsed_node_gres(const struct rehearsed *rehearsed, const char *node);

/* The words for a copy, or those for what has really happened. */
static inline const char *rehearsed_tense(const struct rehearsed *rehearsed, const char *would,
					  const char *did)
{
	return rehearsed->real ? did : would;
}
