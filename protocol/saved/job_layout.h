/* The cores and memory of jobs on each of their nodes, from `scontrol --json show job`. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "state/base/index_set.h"

struct node_layout {
	uint64_t memory_mb;
	uint32_t cpus;
	bool cores_known; /* false if an index is past the limit */
	struct index_set cores;
};

struct job_layout {
	int64_t start_time;
	int64_t resize_time;
	uint32_t node_count;
	struct node_layout nodes[]; /* in the controller's order */
};

/* Of one job, for g_free(); NULL if it has no nodes, or another form. */
struct job_layout *job_layout_from_json(const json_t *job);

/* Job id -> struct job_layout, without the jobs whose form is not the one of 24.11 and later. NULL
 * if the output is no list of jobs, as when Slurm was built without its JSON plugin. */
GHashTable *job_layouts_parse(const char *output);
