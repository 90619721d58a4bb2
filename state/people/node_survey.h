/* A waiting job is fitted to the nodes as they are, and again with the reservations gone, with
 * every node in service, and with no job running. Whatever makes it fit is why it waits. */
#pragma once

#include "state/people/telling.h"

enum supposed {
	AS_IT_IS,
	WITHOUT_RESERVATIONS,
	ALL_IN_SERVICE,
	WITHOUT_JOBS,
	WITHOUT_JOBS_AND_RESERVATIONS,
	WITHOUT_JOBS_ALL_IN_SERVICE,
	SUPPOSITIONS,
};

struct shortage {
	const struct node_audit *node;
	const char *lacks;
};

/* The nodes that could run the job if they were empty, by what keeps it off them. */
struct survey {
	bool fits[SUPPOSITIONS];
	GPtrArray *closed;   /* of struct node_audit */
	GPtrArray *reserved; /* of names, as the next is */
	GPtrArray *free;
	GArray *busy; /* of struct shortage; with `lacks` NULL if some of the job would fit there */
	uint64_t free_cpus;
	uint64_t free_gres;
	uint32_t capable;
	uint32_t open;                   /* neither closed nor reserved */
	struct shortage closed_and_busy; /* the first such node, if any */
	bool all_verified;               /* of the free ones */
};

bool shares_cores(const struct telling *telling);

/* The nodes of each reservation that the job would run into if it started now, for that many
 * minutes (0 for ever). The caller frees `reserved`. */
struct node_access access_of(const struct telling *telling, int64_t minutes);

struct survey survey_of(const struct telling *telling, struct node_access access);
void survey_clear(struct survey *survey);

/* Tells of the reservations that have the survey's nodes. */
void tell_reserved(struct telling *telling, const struct survey *survey, struct node_access access);
/* Tells of the jobs that have them. */
void tell_busy(struct telling *telling, const struct survey *survey);
void tell_closed_and_busy(struct telling *telling, struct shortage shortage);
