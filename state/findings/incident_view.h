/* An incident at a glance. */
#pragma once

#include "state/findings/finding.h"

/* While any finding is open, `leading`, `severity` and `nodes` are of the open ones alone. */
struct incident_view {
	uint64_t id;
	GPtrArray *findings;           /* all, by id */
	const struct finding *leading; /* the one that tells most */
	const struct finding *worst;   /* the one that did or could do most harm, also if closed */
	uint32_t open;
	enum severity severity; /* the gravest */
	int64_t first_seen;
	int64_t closed_at; /* 0 while any is open */
	GPtrArray *nodes;  /* of names, each once, in no order */
	uint32_t culprit;  /* 0 unless all that name one name the same */
	int64_t rebuild;   /* the time of the one that caused it, or 0 */
};

/* The incident must exist. The view lasts until the register changes. */
struct incident_view incident_view_of(const struct findings *findings, uint64_t incident);
/* The same of some of its findings. Takes over the array, which is by id and not empty. */
struct incident_view incident_view_of_some(GPtrArray *findings);
void incident_view_clear(struct incident_view *view);

typedef struct incident_view incident_view;
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(incident_view, incident_view_clear)

/* The higher, the better a finding stands for its incident. */
uint32_t finding_weight(const struct finding *finding);

/* The ids of the incidents of these findings, each once, in their order: an array of uint64_t. */
GArray *incident_ids_of(const GPtrArray *findings);
