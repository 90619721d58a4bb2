/* What the controller lets this user see, and how often ask. */
#pragma once

#include "protocol/slurm/release.h"
#include "state/observation/rate_limit.h"

/* All that depends on the configuration alone. */
struct rights {
	uint16_t private_data; /* what is hidden from this user, unless an operator */
	bool has_operators;    /* which takes slurmdbd */
	struct rate_limit rate_limit;
};

struct rights rights_of(const slurm_conf_t *config);

/* Whether rights_hidden() makes a request. */
bool rights_rest_on_admin_level(const struct rights *rights);

/* The PrivateData that applies now. A failure leaves the reason in errno. */
bool rights_hidden(const struct rights *rights, uint16_t *hidden);
