/* A controller with licences, accounts and QOS, whose jobs go on changing while it is read.
 *
 * It counts by rules of its own. User k is uK in account a(K mod 4), and those are under `science`
 * and `root`. The QOS are `normal`, `high`, and `part` of the partition `gpu`. There are 8 of
 * `foo`. */
#pragma once

#include "state/rounds/audit.h"
#include "state/rounds/usage_view.h"
#include "tests/unit/testing.h"

enum {
	SITE_ACCOUNTS = 4,
	SITE_NODES = 64,
};

enum miscount {
	MISCOUNT_NONE,
	MISCOUNT_KEPT, /* it goes on counting as if it ran */
	MISCOUNT_LOST, /* it counts nothing */
};

struct site_job {
	uint32_t id;
	uint32_t user;
	enum job_phase phase;
	bool completing;
	bool held;
	bool asks_gpu;  /* for that partition too */
	bool asks_high; /* for that QOS too */
	bool in_gpu;    /* where it runs */
	bool in_high;
	bool has_run;
	bool has_no_association; /* it counts only in its QOS */
	uint32_t cpus;
	uint32_t node;
	uint32_t licenses;
	uint32_t minutes;
	uint32_t tasks;
	uint32_t array;
	uint32_t restarts;
	const char *reason;
	int64_t submit_time, accrue_time, start_time, resize_time, end_time;
	enum miscount miscount;
	bool unsent;
	bool purged;
};

struct usage_site {
	struct audit *audit;
	struct controller_facts facts;
	GPtrArray *jobs; /* job k is at k - 1 */
	GPtrArray *live; /* those that are not purged */
	uint32_t users;
	int64_t now_ms;
	GRand *random;

	uint32_t events_per_second; /* among the first `busy_users` */
	uint32_t busy_users;
	uint32_t wanted_jobs;
	bool announces;    /* starts and ends at once, as a log does; otherwise with the facts */
	GArray *announced; /* ids */
	int64_t listing_ms;
	int64_t usage_ms;
	bool usage_fails;
	bool layered;
	uint64_t cpu_limit;      /* GrpTRES of a0, or 0 */
	uint64_t user_job_limit; /* MaxJobsPerUser of `normal`, or 0 */
	uint32_t extra_nodes;    /* counted in `science` alone */
	bool listed;
	uint32_t usage_findings_opened;
	uint32_t usage_findings_closed;
};

struct usage_site *usage_site_create(uint32_t users, uint32_t seed);
void usage_site_destroy(struct usage_site *site);

/* Another daemon, which gets the open findings as a journal would give them. */
void usage_site_restart_audit(struct usage_site *site);

struct site_job *usage_site_submit(struct usage_site *site, struct site_job wish);
struct site_job *usage_site_start(struct usage_site *site, struct site_job *job);
void usage_site_end(struct usage_site *site, struct site_job *job);
void usage_site_finish_epilog(struct usage_site *site, struct site_job *job);
void usage_site_requeue(struct usage_site *site, struct site_job *job);
void usage_site_recount(struct usage_site *site);

void usage_site_run(struct usage_site *site, int64_t seconds);

/* The open finding, or NULL. */
struct finding *usage_site_finding(const struct usage_site *site, const char *scope,
				   const char *subject, const char *resource);

/* "SUBJECT CONTROLLER/LEDGER" of each open finding about the resource, in the order of the
 * subjects. */
char *usage_site_findings(const struct usage_site *site, const char *resource);
