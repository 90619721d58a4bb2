/* The controller's side of a licence, an association or a QOS. All names are interned. */
#pragma once

#include <stdbool.h>

#include "state/observation/amounts.h"
#include "state/observation/fields.h"

enum usage_kind {
	USAGE_LICENSE,
	USAGE_ASSOCIATION,
	USAGE_QOS,
	USAGE_QOS_USER, /* what one user has of a QOS */
	USAGE_QOS_ACCOUNT,
	USAGE_PARTITION, /* counts nothing, and only names its QOS */
	USAGE_KINDS,
};

extern const char *const usage_kind_names[USAGE_KINDS];

/* Besides the TRES, the resources are these. Run minutes are given in seconds. */
#define RESOURCE_LICENSE "license"
#define RESOURCE_SUBMITTED "submitted"
#define RESOURCE_JOBS "jobs"
#define RESOURCE_ACCRUING "accruing"
#define RESOURCE_RUN_MINUTES "run_minutes/" /* followed by a TRES */
/* And in the limits on a single job, these. */
#define RESOURCE_WALL "wall"          /* in minutes */
#define RESOURCE_PER_NODE "per_node/" /* followed by a TRES */

struct usage_reading {
	enum usage_kind kind;
	const char *license;
	const char *account;
	const char *user;
	const char *partition;
	const char *qos;
	const char *allowed_qos; /* of an association, parted by commas; NULL if any may be used */
	uint32_t id;             /* of an association, or a uid */
	uint32_t parent_id;
	uint32_t priority;        /* of a QOS */
	uint32_t factor_permille; /* its UsageFactor, rounded up */
	uint32_t withheld;        /* licences that are reserved, or in use outside the cluster */
	bool has_budget; /* a GrpTRESMins, from which the run minutes of running jobs are set aside
			  */
	bool layered;    /* a hierarchical licence whose counters no job's record explains */
	const struct amounts *used; /* without those that are 0 */
	const struct amounts *limits;
	const struct amounts *user_limits; /* MaxJobs and the like; of a QOS, for each user */
	const struct amounts *account_limits;
	const struct amounts *job_limits;   /* MaxWall, MaxTRES and the like */
	const struct amounts *job_minimums; /* MinTRES */
	/* GrpTRESMins by TRES, and GrpWall as RESOURCE_WALL, and what has been spent of those. All
	 * in minutes. */
	const struct amounts *budgets;
	const struct amounts *spent;

	/* Of a QOS. */
	uint32_t limit_factor_permille; /* by which associations' TRES limits grow; 0 if unset */
	bool outranks_partition_qos;    /* OverPartQOS */
	bool lifts_partition_time;
	bool lifts_partition_nodes; /* its MinNodes or its MaxNodes */
};

extern const struct field usage_reading_fields[];

/* Whether it has the names that its kind needs. */
bool usage_reading_is_named(const struct usage_reading *reading);

struct usage_reading usage_reading_copy(const struct usage_reading *reading);
void usage_reading_clear(struct usage_reading *reading);
