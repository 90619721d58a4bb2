/* What looks stuck in one round, and why. A case is no finding yet: stuck_audit.c decides when it
 * has lasted long enough and is proved. */
#pragma once

#include "state/base/lists.h"
#include "state/diagnosis/judgement.h"
#include "state/stuck/witnesses.h"

/* For how long the cluster can be watched. */
enum stuck_view {
	VIEW_OF_DAEMON,
	VIEW_OF_CHECK, /* a few seconds */
	VIEW_OF_FILES, /* one instant */
};

struct stuck_rules {
	int64_t seconds; /* StuckSeconds; with 0 nothing is looked for */
	bool asks_nodes;
	enum stuck_view view;
	hostlist_query *names_any;
};

/* Times are seconds on the controller's clock. */
struct stuck_case {
	enum finding_kind kind;
	struct node_audit *node; /* NULL for a job that has none left */
	uint32_t job;            /* 0 for a stuck node */
	uint64_t episode; /* differs if it is another run of the job, or the node has been used */
	enum cause cause;
	enum blockage blocks;
	int64_t since;       /* by the records; 0 if they do not tell */
	int64_t patience;    /* from then, or else from when we first saw it */
	int64_t watch;       /* for how long we must have seen it ourselves */
	int64_t seen_at;     /* the time of its evidence */
	bool awaits_answer;  /* the node is yet to tell the cause */
	bool is_possible;    /* the records allow it, and do not prove it */
	bool holds_licenses; /* set in only one case of a job */
};

/* What is remembered of a job that is completing, or has not begun yet. */
struct transit {
	int64_t completing_since; /* as far as we have seen; 0 while it starts */
	bool was_in_prolog;       /* when it last ran */
};

/* All that the rules look at. */
struct stuck_scene {
	const struct judgement *judgement;
	struct stuck_rules rules;
	const GPtrArray *nodes; /* of struct node_audit */
	GHashTable *nodes_by_name;
	struct witnesses *witnesses;
	GHashTable *jobs_in_transit; /* id -> struct transit */
	GHashTable *disputed;        /* a set of nodes whose last answer differed from the ledger */
	GHashTable *silent_sleepers; /* node -> when it was first seen so; see node_cases.c */
};

/* Each appends to an array of struct stuck_case. */
void job_cases_find(const struct stuck_scene *scene, GArray *cases);
void step_cases_find(const struct stuck_scene *scene, struct node_audit *node, GArray *cases);
/* After job_cases_find(), whose cases tell which nodes are rightly completing. */
void node_cases_find(const struct stuck_scene *scene, GArray *cases);

bool job_is_in_transit(const struct job_record *record);

/* The job's present holding on the node, or else its last one there; NULL if none is known. */
const struct holding *holding_on_node(const struct node_audit *node, uint32_t job);

/* Tells one run of a job, in one of its phases, from another. `job` may be NULL. */
uint64_t episode_of_job(const struct ledger_job *job);
