/* The cores of a job that has absorbed another.
 *
 * Slurm merges the two jobs' cores by their place in each node list, not by node. The record is
 * then wrong, and the counter follows it. So the ledger books what the two jobs had on each node,
 * or only a number of CPUs where it did not see that. The two records are read in either order:
 *
 *   job 1 has n1, job 2 has n2    we read job 1: it has n1 and n2    we read job 2: it was absorbed
 *                                 its cores are unknown              now they are known
 */
#pragma once

#include "state/ledger/nodes/holding.h"

/* Call before booking the record of a running or suspended job. Returns whether it shows that the
 * job has just absorbed another, or that a crash may have undone that. The holdings' cores are then
 * unknown. `resized`: the job may have been resized since it was last read. */
bool expansion_notice(struct ledger_job *job, const struct job_record *record, bool resized);

/* Gives the holdings their cores, if the absorbed job has been seen to end. Returns whether so. */
bool expansion_settle(struct ledger_job *job);

/* A node for which the record shows other cores than the job was given, or NULL. */
const char *expansion_garbled_node(const struct ledger_job *job);

/* Clears all that is known of an expansion, as when the job's run is over. */
void expansion_forget(struct ledger_job *job);

/* Whether the job ended by giving all its nodes to another. */
static inline bool job_record_absorbed(const struct job_record *record)
{
	return job_phase_is_over(record->phase) && !record->share_count &&
	       job_record_resized(record);
}
