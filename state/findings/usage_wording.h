/* The sentences of usage findings. The results are the caller's to free. */
#pragma once

#include "state/findings/finding.h"
#include "state/ledger/nodes/compare.h"

/* "licence foo", "account a1", "user alice in account a1", "user alice in QOS normal". */
char *word_usage_subject(const struct finding *finding);

/* The finding's `detail`. `balance` may be NULL: it is there only to fit the `word` callback of
 * struct scope. */
char *word_usage_finding(const struct finding *finding, const struct balance *balance);
