/* How often each user may ask: so many times in a minute, and that many at once. */
#pragma once

#include <stdint.h>

struct allowances;

struct allowances *allowances_create(void);
void allowances_destroy(struct allowances *allowances);

/* Counts a question and returns 0, or else returns how many ms the user has to wait. A question
 * that is refused costs nothing. `now_ms` is on the steady clock. */
int64_t allowances_spend(struct allowances *allowances, uint32_t user_id, uint32_t per_minute,
			 int64_t now_ms);
