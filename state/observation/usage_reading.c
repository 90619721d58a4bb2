#include "state/observation/usage_reading.h"

const char *const usage_kind_names[] = {"license",  "association", "qos",
					"qos_user", "qos_account", "partition"};

const struct field usage_reading_fields[] = {
	FIELD(usage_reading, license, NAME),
	FIELD(usage_reading, account, NAME),
	FIELD(usage_reading, user, NAME),
	FIELD(usage_reading, partition, NAME),
	FIELD(usage_reading, qos, NAME),
	FIELD(usage_reading, allowed_qos, NAME),
	FIELD(usage_reading, id, U32),
	FIELD(usage_reading, parent_id, U32),
	FIELD(usage_reading, priority, U32),
	FIELD(usage_reading, factor_permille, U32),
	FIELD(usage_reading, withheld, U32),
	FIELD(usage_reading, has_budget, FLAG),
	FIELD(usage_reading, budgets, AMOUNTS),
	FIELD(usage_reading, spent, AMOUNTS),
	FIELD(usage_reading, layered, FLAG),
	FIELD(usage_reading, used, AMOUNTS),
	FIELD(usage_reading, limits, AMOUNTS),
	FIELD(usage_reading, user_limits, AMOUNTS),
	FIELD(usage_reading, account_limits, AMOUNTS),
	FIELD(usage_reading, job_limits, AMOUNTS),
	FIELD(usage_reading, job_minimums, AMOUNTS),
	FIELD(usage_reading, limit_factor_permille, U32),
	FIELD(usage_reading, outranks_partition_qos, FLAG),
	FIELD(usage_reading, lifts_partition_time, FLAG),
	FIELD(usage_reading, lifts_partition_nodes, FLAG),
	FIELD(usage_reading, kind, ENUM, FIELD_NAMES(usage_kind_names), .empty = EMPTY_WRITTEN,
	      .required = true),
	{0},
};

bool usage_reading_is_named(const struct usage_reading *reading)
{
	switch (reading->kind) {
	case USAGE_LICENSE:
		return reading->license;
	case USAGE_ASSOCIATION:
		return reading->account;
	case USAGE_QOS_ACCOUNT:
		return reading->qos && reading->account;
	case USAGE_PARTITION:
		return reading->qos && reading->partition;
	default:
		return reading->qos;
	}
}

struct usage_reading usage_reading_copy(const struct usage_reading *reading)
{
	struct usage_reading copy = *reading;

	flat_fields_detach(&copy, FLAT_FIELDS(usage_reading_fields));
	return copy;
}

void usage_reading_clear(struct usage_reading *reading)
{
	flat_fields_clear(reading, FLAT_FIELDS(usage_reading_fields));
	*reading = (struct usage_reading){0};
}
