/* Checks the records of newly finished jobs, a short stretch of end times at a time. */
#pragma once

#include "auditor/common/config.h"
#include "state/findings/finding.h"

struct accountant_listener {
	void *context;
	void (*advanced)(void *context);                    /* its position is worth storing */
	void (*trouble)(void *context, const char *reason); /* NULL when it is over */
};

struct accountant;

struct accountant *accountant_create(const struct config *config, struct findings *findings,
				     struct accountant_listener listener);
void accountant_destroy(struct accountant *accountant);

/* Without a position it begins with the jobs that end from now on. */
void accountant_restore(struct accountant *accountant, const json_t *position);

/* NULL before it has begun. */
json_t *accountant_position(const struct accountant *accountant);
json_t *accountant_view(const struct accountant *accountant);
