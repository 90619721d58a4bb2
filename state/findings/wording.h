/* The sentences in which findings are told. All results are the caller's to free. */
#pragma once

#include "state/base/words.h"
#include "state/findings/finding.h"
#include "state/ledger/nodes/compare.h"

/* An amount of the finding's counter, in what that counts. */
char *word_counter_amount(const struct finding *finding, uint64_t amount);

/* What follows "job 7". It is not to be freed. */
const char *word_departure(enum departure departure);

char *word_node_finding(const struct finding *finding, const struct balance *balance);
