/* The counters of the controller in usage_site.h. */
#pragma once

#include "tests/unit/usage_site.h"

enum {
	FIRST_UID = 1000,
	FIRST_ACCOUNT_ID = 3,
	FIRST_USER_ID = 100,
};

/* Interned, as in "u3". */
const char *name_of(const char *prefix, uint32_t number);

/* Counts its jobs, and gives the audit a reading of each licence, association and QOS. */
void usage_totals_send(const struct usage_site *site);
