/* Accounting on the probe's pipe, and verdicts for commands.
 *
 * A request is {"acct": QUERY, ...}, and is answered by lines and then {"end": {"error"}}:
 *
 *   settings    {"settings": {KEY: VALUE}}, with "cluster", "database", "log_file", "hidden" and
 *               "rate_limit" in its end
 *   controller  {"known": [id, submit, resize]} for "ids"; "queue" and "hidden" in its end
 *   ended       {"row": ...} for the runs that ended from "since" and before "until"
 *   running     the same for those that had not ended by "until"
 *   named       the same for "jobs"
 *   open        every row without an end, and no steps
 *
 * All but "open" also take "users" and "nodes". */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/accounting/settings.h"
#include "state/accounting/verdict.h"

json_t *acct_row_to_json(const struct acct_row *row);

/* It borrows the object's texts. */
struct acct_row acct_row_from_json(const json_t *object);

/* Adds "slurm_id", "user", "account" and "partition". */
void acct_row_set_owner(json_t *object, const struct acct_row *row);

void acct_settings_from_json(json_t *pairs, struct acct_settings *settings);
json_t *acct_verdict_to_json(const struct acct_verdict *verdict);

/* The fields that all verdicts of one reason share. */
json_t *acct_reason_to_json(enum acct_reason reason);
