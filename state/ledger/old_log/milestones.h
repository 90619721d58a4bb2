/* Lists of what a log says has happened, each of a bounded length. */
#pragma once

#include <glib.h>

#include "state/ledger/old_log/log_place.h"
#include "state/observation/log_event.h"

/* Something that happened to a job or to the controller. */
struct milestone {
	struct log_place place;
	enum happening happening;
	uint32_t job;
	uint32_t version; /* of Slurm, at a restart */
	char *word;       /* the job's nodes, or the version; may be NULL */
};

/* A list that owns the words of its milestones. */
GArray *milestones_create(void);

/* Appends one, and returns it for the caller to fill in further. A list of `limit` milestones first
 * drops its older half, but keeps its very first. */
struct milestone *milestones_add(GArray *milestones, guint limit, struct log_place place,
				 enum happening happening, uint32_t job);

/* By time, as the functions below need it. */
void milestones_sort(GArray *milestones);

/* The i-th, how many precede a place, and the last of those.
 * NULL where there is none, also for an index of 0 - 1, which wraps around. */
const struct milestone *milestone_at(const GArray *milestones, guint i);
guint milestones_before(const GArray *milestones, struct log_place place);
const struct milestone *milestone_last_before(const GArray *milestones, struct log_place place);
