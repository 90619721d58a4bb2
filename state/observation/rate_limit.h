/* Slurm's limit on one user's requests (rl_enable): a bucket that is refilled at a steady rate.
 * Past it, libslurm sleeps and tries again, and tells nobody. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* All zeros where there is none, or the user is exempt. */
struct rate_limit {
	uint32_t bucket;
	uint32_t refill;
	uint32_t period_seconds;
};

/* An estimate of the bucket, which errs low. */
struct rate_meter {
	struct rate_limit limit;
	int64_t full_at_ms; /* on the steady clock */
};

/* How long our part of the refill takes to make up for that many requests; 0 without a limit. */
int64_t rate_limit_earned_ms(struct rate_limit limit, uint32_t requests);

/* The limit as a sentence, for g_free(); NULL without a limit. */
char *rate_limit_word(struct rate_limit limit);

/* Counts requests that were made. Returns whether they may have emptied the bucket, so that
 * libslurm slept. */
bool rate_meter_spend(struct rate_meter *meter, uint32_t requests, int64_t began_ms,
		      int64_t ended_ms);

/* When the bucket holds enough for a round. */
int64_t rate_meter_ready_ms(const struct rate_meter *meter);
