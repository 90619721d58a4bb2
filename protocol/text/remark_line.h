/* The lines of slurmctld's log that tell why a job was held, requeued or ended. */
#pragma once

#include "state/observation/remarks.h"

/* Whether the event's line is such a one. The remark then has all but its time. */
bool remark_from_log_event(const struct log_event *event, struct remark *remark);
