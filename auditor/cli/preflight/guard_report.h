/* What the daemon reports at the end of a guard, printed and summed up. */
#pragma once

#include "auditor/cli/frame/invocation.h"
#include "protocol/text/json_fields.h"
#include "state/repair/guard.h"

/* Results that are of that action. */
void guard_print_results(const json_t *report, const char *action);

void guard_print_audit(const json_t *report);
void guard_print_drains(const json_t *report);

struct guard_aftermath guard_report_aftermath(const json_t *report);
