/* The scopes of licences, associations and QOS.
 *
 * Their counters come in one read, which a large controller is not asked for in every round.
 * Nothing announces a new pending job, so a difference in either direction is proved only by a read
 * of all jobs that follows at once:
 *
 *   a job is submitted     we read the counters     we read all jobs     we read the counters
 *                          one too many, perhaps    it was that job      and only if not, again
 *
 * Counters that agree are verified without that. Those that differ go through subject_audit.h. */
#pragma once

#include "state/diagnosis/judgement.h"
#include "state/ledger/usage/blockers.h"

struct usage_audit;

/* The facts are read through the pointer for as long as the audit lives. */
struct usage_audit *usage_audit_create(const struct controller_facts *facts,
				       const struct ledger *ledger, struct findings *findings);
void usage_audit_destroy(struct usage_audit *usage);

/* Call after each read of the facts. Decides whether usage is audited in this round (`enabled` is
 * AuditUsage), and starts afresh if that has changed. */
void usage_audit_begin_round(struct usage_audit *usage, bool enabled, struct read_stamp read);

/* Updates what the job is charged, after the ledger has taken the record. `last_seen` is when it
 * was read before, or 0. */
void usage_audit_take_job(struct usage_audit *usage, const struct job_record *record,
			  int64_t last_seen, struct read_stamp read);
void usage_audit_take_job_gone(struct usage_audit *usage, uint32_t id, struct read_stamp read);
/* Drops all of a job's charges, because another job now has its id. */
void usage_audit_forget_job(struct usage_audit *usage, uint32_t id);
void usage_audit_finish_listing(struct usage_audit *usage, const struct read_result *result,
				struct read_stamp read);
void usage_audit_take_reading(struct usage_audit *usage, const struct usage_reading *reading,
			      uint64_t read);
/* Ends a read of the counters. If it succeeded, they are judged at the end of this round. */
void usage_audit_finish_read(struct usage_audit *usage, const struct read_result *result,
			     struct read_stamp read, struct moment now);
/* Ignores a rebuild that is no recount. After a recount the counters are read again at once. */
void usage_audit_take_rebuild(struct usage_audit *usage, const struct rebuild *rebuild);
/* Takes over an open finding that an earlier run stored. */
void usage_audit_adopt(struct usage_audit *usage, struct finding *finding);

/* The first adds to `needs` the reads that would settle the differences; the second opens, updates
 * and closes findings. Both take the judgement of the nodes, and put in their own read. */
void usage_audit_survey(struct usage_audit *usage, const struct judgement *judgement,
			struct read_needs *needs);
void usage_audit_judge(struct usage_audit *usage, const struct judgement *judgement);

/* Whether it is turned on, and the controller can have such counters. */
bool usage_audit_applies(const struct usage_audit *usage);
bool usage_audit_is_confirming(const struct usage_audit *usage);

/* Whether the counters are to be read whatever the budget says. */
bool usage_audit_is_urgent(const struct usage_audit *usage);

/* Why the counters have not been read for a minute, or NULL. */
const char *usage_audit_failure(const struct usage_audit *usage, struct moment now);

/* What follows holds until the audit is next told anything. */
const struct usage_books *usage_audit_books(const struct usage_audit *usage);
const struct charges *usage_audit_charges(const struct usage_audit *usage);

/* When the counters were last read, in wall seconds; 0 if never. */
int64_t usage_audit_read_at(const struct usage_audit *usage);

/* Why nothing of a scope can be verified, or DOUBT_NONE. */
enum doubt usage_audit_scope_doubt(const struct usage_audit *usage, const char *scope);

/* Whether the controller keeps counters of that scope, and they are audited. */
bool usage_audit_has_scope(const struct usage_audit *usage, const char *scope);
