/* `sledger acct` against a live slurmdbd. */
#pragma once

#include "auditor/common/acct_link.h"
#include "protocol/accounting/selection.h"
#include "state/accounting/settings.h"
#include "state/accounting/verdict.h"

struct acct_database {
	const struct config *config;
	struct acct_link *link;
	json_t *site;      /* the end of the answer to "settings" */
	json_t *open_rows; /* by job id and submit time */
};

/* Without a controller it goes on with the settings as they are. The caller closes it either way.
 */
bool acct_database_open(struct acct_database *database, const struct config *config,
			struct acct_settings *settings, GError **error);
void acct_database_close(struct acct_database *database);

bool acct_database_read(struct acct_database *database, const struct acct_selection *selection,
			acct_run_handler *handler, void *context, GError **error);

/* Judges the open rows that were read. It waits some seconds if any looks like a runaway. */
bool acct_database_find_runaways(struct acct_database *database, verdict_handler *handler,
				 void *context, GError **error);

/* Takes over the request, and returns the answer's end. */
json_t *acct_database_ask(struct acct_database *database, json_t *request,
			  void (*line)(void *context, json_t *line), void *context);
