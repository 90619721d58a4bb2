#include "state/observation/usage_reading.h"

const char *const usage_kind_names[] = {"license",  "association", "qos",
					"qos_user", "qos_account", "partition"};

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
	amounts_keep(reading->used);
	amounts_keep(reading->limits);
	amounts_keep(reading->user_limits);
	amounts_keep(reading->account_limits);
	return *reading;
}

void usage_reading_clear(struct usage_reading *reading)
{
	amounts_release(reading->used);
	amounts_release(reading->limits);
	amounts_release(reading->user_limits);
	amounts_release(reading->account_limits);
	*reading = (struct usage_reading){0};
}
