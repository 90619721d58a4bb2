/* The sentences in which findings are told. All results are the caller's to free. */
#pragma once

#include "state/audit/finding.h"
#include "state/books/compare.h"

/* "32000 MB", "4 CPUs", "2 gpu". */
char *word_amount(const char *resource, uint64_t amount);

/* "45 s", "12 min", "3 h", "9 days". */
char *word_duration(int64_t seconds);

char *word_node_finding(const struct finding *finding, const struct balance *balance);
