/* Amounts and times in sentences. The results are the caller's to free. */
#pragma once

#include <stdint.h>

/* "32000 MB", "4 CPUs", "2 gpu". */
char *word_amount(const char *resource, uint64_t amount);

/* "45 s", "12 min", "3 h", "9 days". */
char *word_duration(int64_t seconds);
