/* A probe of its own for accounting, so that a slow database never delays the audit. */
#pragma once

#include "auditor/common/config.h"

struct acct_answer {
	void *context;
	void (*line)(void *context, json_t *line); /* may be NULL */
	/* Once, later, on the loop. `end` has "error" after any failure. */
	void (*ended)(void *context, const json_t *end);
};

struct acct_link;

struct acct_link *acct_link_create(const struct config *config);
void acct_link_destroy(struct acct_link *link);

/* One request at a time; takes it over. */
void acct_link_ask(struct acct_link *link, json_t *request, struct acct_answer answer);

/* The same for a command, which runs the loop until then. Returns the answer's end. */
json_t *acct_link_wait(struct acct_link *link, json_t *request,
		       void (*line)(void *context, json_t *line), void *context);

/* Ends the probe until the next request, which then sees slurm.conf afresh. */
void acct_link_rest(struct acct_link *link);
