/* Looks for runaway jobs now and then, through a probe of its own. */
#pragma once

#include "auditor/common/config.h"
#include "state/findings/finding.h"

struct runaway_watch;

struct runaway_watch *runaway_watch_create(const struct config *config, struct findings *findings);
void runaway_watch_destroy(struct runaway_watch *watch);

/* When a search last gave a result, and why the latest did not. */
json_t *runaway_watch_view(const struct runaway_watch *watch);
