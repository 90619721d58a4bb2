/* Preflight's forecast as a value, for the commands that act on it. */
#pragma once

#include "auditor/cli/frame/invocation.h"
#include "auditor/cli/preflight/preflight_request.h"
#include "state/rehearsal/forecast.h"

/* Blocks. NULL if nothing can be told: the controller cannot be read, or hides its jobs. */
struct forecast *preflight_run(const struct preflight_request *request, GError **error);

/* What `sledger preflight` prints: with --json, and without. The second heeds --quiet. */
json_t *preflight_to_json(const struct forecast *forecast);
void preflight_print(const struct invocation *invocation, const struct forecast *forecast);

/* The same for what a guard's command has really done. */
json_t *aftermath_to_json(const struct forecast *aftermath);
void aftermath_print(const struct invocation *invocation, const struct forecast *aftermath);

/* Tells sledgerd, if it runs, what was found of the installed edits, for `status` to show. */
void preflight_leave_verdict(const struct config *config, const struct forecast *forecast);
