/* A pending job's `needs`: one line of JSON, which jobs of the same shape share.
 *
 * "waits_for" is "resources", "nodes" or "turn". The other keys are those of struct job_request,
 * with GRES as in a request's TRES and nodes as host lists. */
#pragma once

#include "state/observation/job_details.h"
#include "state/people/job_request.h"

job_request_reader job_request_from_text;

/* From a job profile's `details`, which may be NULL. Free them with job_details_clear(). */
struct job_details job_details_from_text(const char *text);
