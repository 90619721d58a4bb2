/* Licences, associations and QOS for those who show them: the controller beside the ledger.
 *
 * `scope` is "license", "association" or "qos". Of a struct usage_subject, read `scope`, `name`,
 * `parent`, `verified_at` and the names in `reading`, and ask for the rest. Everything holds until
 * the audit is next told anything. */
#pragma once

#include "state/rounds/usage_audit.h"

enum {
	USAGE_SCOPES = 3,
};

extern const char *const usage_scope_names[USAGE_SCOPES];

/* The subjects that the controller lists, by name. The caller frees the array only. */
GPtrArray *usage_view_subjects(const struct usage_audit *usage, const char *scope);
const struct usage_subject *usage_view_find(const struct usage_audit *usage, const char *scope,
					    const char *name);

/* DOUBT_NONE if all its counters were verified in the last read. */
enum doubt usage_view_doubt(const struct usage_audit *usage, const struct usage_subject *subject);

/* Run minutes are in minutes. */
struct usage_line {
	const char *resource;
	enum agreement agreement; /* a difference without a finding is COUNTER_UNVERIFIED */
	uint64_t controller;
	uint64_t ledger_min;
	uint64_t ledger_max; /* UINT64_MAX if a job has no time limit */
	const char *limit;   /* "GrpTRES", say; NULL if there is none */
	uint64_t limit_value;
	const struct finding *finding; /* the open one, or NULL */
};

/* Each counter that is not 0 on both sides, or has a limit, by resource. An array of
 * struct usage_line for the caller to free. */
GArray *usage_view_lines(const struct usage_subject *subject);

/* On a large cluster pending jobs are read every few minutes, and busy counters differ in between.
 * So a subject is audited if it has been verified in the last ten minutes. */
struct usage_coverage {
	uint32_t audited;
	uint32_t unverified;
	uint32_t by_doubt[DOUBT_COUNT]; /* the unverified ones */
	enum doubt doubt;               /* of the whole scope; its subjects may then be unknown */
	int64_t oldest_verified_at;     /* among those that have ever been; 0 if none has */
};

struct usage_coverage usage_view_coverage(const struct usage_audit *usage, const char *scope,
					  int64_t now);

/* Why the subject does not count as audited, or DOUBT_NONE. */
enum doubt usage_view_lack(const struct usage_audit *usage, const struct usage_subject *subject,
			   int64_t now);

/* The open leaks without which the pending job would pass every limit, if Slurm gives a limit as
 * its reason. The record may be newer than the audit's, and needs its amounts. The caller frees the
 * array only. */
GPtrArray *usage_view_blockers(const struct usage_audit *usage, const struct job_record *job);
