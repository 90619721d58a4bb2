/* What the daemon reports at the end of a guard, told and judged. */
#pragma once

#include "auditor/cli/frame/invocation.h"
#include "protocol/text/json_fields.h"

/* Results that are of that action. */
void guard_print_results(const json_t *report, const char *action);

void guard_print_audit(const json_t *report);
void guard_print_drains(const json_t *report);

/* What an admin has yet to look into, in a few words; NULL if all went as foretold. */
const char *guard_surprise(const json_t *report, bool expects_rebuild);
