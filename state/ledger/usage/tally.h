/* Adds up what the jobs counted at the instant in which the counters were read.
 *
 * Each job that may have changed around that instant widens the bounds of its counters. On a busy
 * cluster that would leave the root association unknown for ever:
 *
 *   we read jobs    alice's job starts    we read the counters    bob's ends    we read jobs
 *
 * But all counters are read at once, and a parent's is the sum of its children's. Whether alice's
 * job had started shows in her own counter, so a child gives its parent that value within its
 * bounds which its counter is nearest to. A parent is thus held to one number however many jobs
 * move, and a leak in one resting user is exact all the way up. */
#pragma once

#include "state/ledger/usage/postings.h"

/* Sets `controller`, `low`, `high` and `moving` of every counter, and lists the jobs of those that
 * are tracked. A counter that is new was last seen to agree, as 0, in `previous`. */
void usage_tally(const struct usage_books *books, const struct charges *charges,
		 struct read_stamp read, struct read_stamp previous);
