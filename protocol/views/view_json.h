/* The books as `sledger show`, `history` and `check` present them. */
#pragma once

#include "protocol/json/finding_json.h"
#include "state/rounds/coverage.h"

extern const char *const agreement_names[COUNTER_UNVERIFIED + 1];

json_t *node_view(const struct audit *audit, const struct node_audit *node);
json_t *job_view(const struct ledger_job *job);
json_t *job_record_view(const struct job_record *record);
json_t *job_shares_view(const struct ledger_job *job);
json_t *stats_view(const struct audit *audit, struct moment now);

/* Entries of the history. Each has "type" and "time". */
json_t *posting_entry(const struct posting *posting);
json_t *rebuild_entry(const struct rebuild *rebuild);
json_t *finding_entry(const struct finding *finding, enum finding_change change, int64_t now);

/* Sets "nodes", "unverified" and "low_coverage", and returns the counts. */
struct coverage coverage_add_to(json_t *object, const struct audit *audit);
