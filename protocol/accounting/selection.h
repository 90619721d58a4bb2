/* sacct's -j, -u, -N, -S and -E. */
#pragma once

#include "protocol/text/json_fields.h"
#include "protocol/text/time_text.h"
#include "state/accounting/record.h"

struct acct_selection {
	GStrv jobs; /* as "12", "12_3" or "12+1"; NULL for any, as are the next two */
	GStrv users;
	GHashTable *nodes;
	const char *node_list;
	struct time_window window;
};

/* The texts may be NULL. The caller clears the selection either way. */
bool acct_selection_parse(struct acct_selection *selection, const char *jobs, const char *users,
			  const char *nodes, GError **error);
void acct_selection_clear(struct acct_selection *selection);

/* A time that the row does not give cannot rule it out. */
bool acct_selection_has(const struct acct_selection *selection, const struct acct_row *row);
