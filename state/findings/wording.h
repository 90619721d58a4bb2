/* The sentences in which findings are told. All results are the caller's to free. */
#pragma once

#include "state/base/words.h"
#include "state/findings/finding.h"
#include "state/ledger/nodes/compare.h"

/* An amount of the finding's counter with its unit. Shards and MPS that are counted by device are
 * told in GPUs. */
char *word_counter_amount(const struct finding *finding, uint64_t amount);

/* How a job left a node, as words to follow "job 7" in a timeline. They are not to be freed. */
const char *word_departure(enum departure departure);

/* The `detail` of a finding about a node's counter, from its amounts and jobs, which must be
 * set. */
char *word_node_finding(const struct finding *finding, const struct balance *balance);
