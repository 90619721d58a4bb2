/* Writes a page where --output says. */
#pragma once

#include "auditor/cli/frame/invocation.h"

/* `report` is as protocol/report/report.h describes. A failure is reported here. */
enum outcome page_write(const struct invocation *invocation, const json_t *report);
