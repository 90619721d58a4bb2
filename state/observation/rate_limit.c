#include "state/observation/rate_limit.h"

#include <glib.h>

#include "state/base/moment.h"

enum {
	/* The rest of the refill is for the accounting probe, and commands of the same user. */
	OUR_PERCENT = 75,
	SPENT_AT_START_DIVISOR = 4, /* a round may begin once at most 1/4 of the bucket is spent */
};

int64_t rate_limit_earned_ms(struct rate_limit limit, uint32_t requests)
{
	/* A refill cannot add more than the bucket holds. */
	const uint32_t refill = MIN(limit.refill, limit.bucket);

	if (!refill)
		return 0;
	const double seconds = (double)requests * limit.period_seconds / refill * 100 / OUR_PERCENT;
	return (int64_t)(MIN(seconds, INT32_MAX) * (double)SECOND_MS);
}

char *rate_limit_word(struct rate_limit limit)
{
	return limit.bucket ? g_strdup_printf("rl_enable allows this user %u requests at once, and "
					      "%u more every %u s",
					      limit.bucket, limit.refill, limit.period_seconds)
			    : NULL;
}

bool rate_meter_spend(struct rate_meter *meter, uint32_t requests, int64_t began_ms,
		      int64_t ended_ms)
{
	/* The meter keeps the time at which the bucket will be full again, and each request moves
	 * that on. If it lies further ahead than a whole refill takes, the bucket ran out. */
	const int64_t refill_all_ms = rate_limit_earned_ms(meter->limit, meter->limit.bucket);
	const int64_t full_at_ms =
		MAX(meter->full_at_ms, began_ms) + rate_limit_earned_ms(meter->limit, requests);

	/* At worst the bucket was empty when the requests ended. */
	meter->full_at_ms = MIN(full_at_ms, ended_ms + refill_all_ms);
	return meter->limit.bucket && full_at_ms > began_ms + refill_all_ms;
}

int64_t rate_meter_ready_ms(const struct rate_meter *meter)
{
	return meter->limit.bucket
		       ? meter->full_at_ms -
				 rate_limit_earned_ms(meter->limit,
						      meter->limit.bucket / SPENT_AT_START_DIVISOR)
		       : INT64_MIN;
}
