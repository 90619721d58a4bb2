/* What a node's CPUAlloc should be.
 *
 * It is the size of a union of cores, not a sum: those of the running jobs, and under gang
 * scheduling those of the jobs that the scheduler has suspended. Slurm leaves a job out of that
 * union when it finds the job's cores taken, at a resume or a rebuild. That is an undercount as
 * soon as the other jobs do not cover them. */
#pragma once

#include "state/ledger/nodes/ledger.h"

struct cores_input {
	const struct node_reading *reading;
	const struct controller_facts *facts;
	const GPtrArray *certain; /* of struct holding: on the node while it was read */
	const GPtrArray *possible;
	int64_t read_time;
	bool was_contested; /* the node has a double_booked finding for its CPUs */
	const struct ledger *ledger;
};

struct expected_cores {
	uint64_t low; /* CPUs; the two are equal if all cores are known and no job moved */
	uint64_t high;
	bool moving; /* a job may have come, gone or changed phase during the read */
	/* Some job's cores are unknown, and the counter is not simply the sum of the jobs. */
	bool in_doubt;
	bool above_sum; /* some cores are unknown, and the counter exceeds that sum */
	bool unread;    /* nothing moved, and only cores that are not known keep the bounds apart */
	bool undecided; /* a counter within the bounds may be wrong, and no read will tell */
	struct index_set contested; /* cores that Slurm gave to a job while another ran on them */
};

struct expected_cores expected_cores(const struct cores_input *input);
