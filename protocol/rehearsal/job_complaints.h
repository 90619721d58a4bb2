/* What a starting slurmctld says as it gives up a job. */
#pragma once

#include <glib.h>

/* Job id -> the first such line, borrowed from `lines`, which have no times. */
GHashTable *job_complaints_find(const GPtrArray *lines);
