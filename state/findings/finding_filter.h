/* Selects findings as `show findings` and `history` are asked to. */
#pragma once

#include "state/findings/finding.h"

/* What is zero or NULL selects all. */
struct finding_filter {
	uint32_t kinds;      /* a bit for each enum finding_kind */
	uint32_t severities; /* likewise */
	char **users;
	GHashTable *nodes; /* a set of names, which it borrows */
	int64_t since;     /* it was open at some time between these */
	int64_t until;
};

void finding_filter_clear(struct finding_filter *filter);

/* Adds a severity or a kind by its name, in any case. False if there is none such. */
bool finding_filter_add_severity(struct finding_filter *filter, const char *name);
bool finding_filter_add_kind(struct finding_filter *filter, const char *name);

/* "Takes" means selects. The first tests only kind and severity; the second needs `users` set. */
bool finding_filter_takes_sort(const struct finding_filter *filter, enum finding_kind kind,
			       enum severity severity);
bool finding_filter_takes_user(const struct finding_filter *filter, const char *user);
bool finding_filter_takes(const struct finding_filter *filter, const struct finding *finding);
