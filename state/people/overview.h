/* All that is open, gathered so that it fits one screen. It lasts until the audit moves on. */
#pragma once

#include "state/findings/incident_view.h"
#include "state/rounds/audit.h"

enum overall {
	OVERALL_OK,
	OVERALL_WARNING,
	OVERALL_CRITICAL,
	OVERALL_UNKNOWN, /* nothing is known to be wrong, but too little is known to be right */
};

/* The name of the hazard's defect, or its subject if only a rehearsal has shown it. */
const char *hazard_name(const struct finding *hazard);

/* The hazards of one name. */
struct hazard_group {
	GPtrArray *findings;
	GPtrArray *nodes; /* of names */
	bool certain;
	int64_t until; /* the last of them ends by then; 0 if one has no limit */
};

struct overview {
	enum overall verdict;
	GArray *incidents;  /* of struct incident_view: the gravest first, then the newest */
	GArray *hazards;    /* of struct hazard_group */
	GPtrArray *blind;   /* of findings */
	GPtrArray *drained; /* names of the nodes that have our drain */
	GArray *losses; /* of struct lost_amount: by leaks, lost capacity, our drains and what is
			   stuck */
	/* Nodes that are out of service by somebody else's doing. Each counts once. */
	uint32_t down;
	uint32_t invalid;
	uint32_t drained_by_others;
	uint32_t silent;
};

/* `drains` are those that repair remembers, or NULL. The verdict is OK only if the controller and
 * its jobs can be seen and enough is verified. Free it with overview_clear(). */
struct overview overview_of(const struct audit *audit, GHashTable *drains);
void overview_clear(struct overview *overview);

/* Each job and user counts once, however many of the open findings name it. */
struct hurt {
	uint32_t jobs_at_risk;
	uint32_t jobs_waiting;
	GPtrArray *users_at_risk; /* interned, and sorted */
	GPtrArray *users_waiting;
};

struct hurt hurt_by(const GPtrArray *findings);
void hurt_clear(struct hurt *hurt);
