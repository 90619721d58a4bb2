/* Answers the accounting requests of protocol/accounting/acct_json.h through libslurm. */
#pragma once

#include "protocol/text/json_fields.h"

/* Takes over the value. */
typedef void line_emitter(const char *key, json_t *value);

/* Each returns the answer's end. */
json_t *slurm_answer_accounting(const json_t *request, line_emitter *emit);

/* For its parts. */
json_t *slurm_answer_rows(const char *query, const json_t *request, line_emitter *emit);
