/* The commands of the control protocol. */
#pragma once

#include "auditor/daemon/wiring/parts.h"

/* A server_handler; the context is the daemon. */
void requests_handle(void *context, struct caller *caller, const struct request *request);

/* What `show stats` prints. */
json_t *requests_stats(const struct daemon *daemon);

/* Answers a request that is still being worked on here. */
void requests_stop(struct daemon *daemon);

job_explainer requests_explain_job;
