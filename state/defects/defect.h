/* One known bug of Slurm, and the evidence that its functions are given. The file of a defect can
 * have three kinds of function: `foresee` predicts the harm of the next rebuild, `recognise` says
 * how well the defect explains a counter that is wrong now, and `fits_log` whether it explains
 * errors in an old log.
 *
 * To add one: a file beside this that defines it, a line in catalogue.c, and a test. */
#pragma once

#include "state/defects/cause.h"
#include "state/defects/log_case.h"
#include "state/ledger/nodes/compare.h"
#include "state/ledger/nodes/rebuilds.h"
#include "state/ledger/usage/recount.h"
#include "state/ledger/usage/usage_case.h"

/* One subject, as last compared. */
struct live_case {
	const struct controller_facts *facts;
	const struct ledger *ledger;
	const struct rebuilds *rebuilds;
	const struct subject_books *books;
	const struct comparison *comparison;
	const struct node_reading *node; /* NULL if the subject is no node */
	bool verified;                   /* every counter of it could be verified */
};

/* What a rebuild would do to one counter. */
struct harm {
	const char *node;
	const char *resource;         /* NULL if it cannot be told */
	const struct ledger_job *job; /* that causes it; NULL for all that hold the resource */
	bool certain;
	char *detail;
	const struct defect *defect; /* the catalogue fills this in */
};

/* A counter that has gone wrong, or further wrong, between two reads. The time from `from` to
 * `until` is called the window. */
struct drift_case {
	const struct live_case *live;
	const struct balance *balance;
	struct read_stamp from; /* number 0 if it was never seen right */
	struct read_stamp until;
};

/* How sure it is that a defect has caused a drift through a given job. */
enum match {
	MATCH_NO,
	MATCH_WEAK, /* only of usage: the job was there for it, but shows no sign of it */
	MATCH_POSSIBLE,
	MATCH_CERTAIN,
};

enum defect_trigger {
	TRIGGER_NO_REBUILD,
	TRIGGER_ANY_REBUILD,
	TRIGGER_NEW_PROCESS, /* a restart, and from 23.11 a reconfigure */
	TRIGGER_RECOUNT,     /* a restart or a reconfigure, which alone recount usage */
	TRIGGER_RECONFIGURE,
};

struct defect {
	const char *name;
	const char *scan_name; /* where `scan` has another */
	const char *description;
	const char *steps;  /* that bring it about */
	const char *advice; /* how to avoid it, and what cures it */
	enum cause cause;
	enum defect_trigger trigger;
	/* As version_number() gives them. */
	uint32_t first_version; /* 0 if it is as old as is known */
	uint32_t fixed_version; /* 0 if nobody has fixed it */
	bool of_capacity;       /* it lowers what the node has, not what is counted as used */
	bool of_state;          /* it leaves the counters right, and a job or a node stuck */
	bool of_jobs_together;  /* its hazard is that jobs do not fit beside each other */
	bool of_steps;          /* it is in a step's counter, not a node's */
	bool of_linear;         /* of select/linear, which keeps other books than cons_tres */
	bool of_foreign_qos;    /* it strikes a QOS that the job's record does not name */
	bool recurs; /* no rebuild keeps the counter right for as long as the job lives */
	bool passes; /* its hazard ends within moments, with a Prolog or an Epilog */
	/* Ordinary jobs bring its hazard about all day, so only preflight tells of it. */
	bool is_everyday;

	/* Of an edit that a reconfigure cannot take: the key of a node's line, or "NodeName" for
	 * nodes that come or go. The harm is to those nodes unless it `ends_controller`. */
	const char *edited_key;
	bool ends_controller;

	/* Each of these may be NULL. */
	/* Appends to an array of struct harm. */
	void (*foresee)(const struct live_case *live, GArray *harms);
	/* The same for one job, with an array of struct usage_harm. */
	void (*foresee_usage)(const struct recount_case *recount, const struct recount_job *job,
			      GArray *harms);
	/* Whether it has miscounted that holding, which is a present one or one that left lately.
	 */
	enum match (*recognise)(const struct drift_case *drift, const struct holding *holding);
	/* The same for a licence, an association or a QOS. It is asked about each suspect that
	 * belongs to the subject, and with NULL whether it has struck without a job. */
	enum match (*recognise_usage)(const struct usage_case *drift,
				      const struct usage_suspect *suspect);
	/* Whether it has got the node or that holding's job stuck, where `cause` is the reason. It
	 * is asked about the stuck job, or else about each job that has left lately, and then with
	 * NULL. */
	bool (*recognise_stuck)(const struct live_case *live, const struct holding *holding);

	/* Whether it explains an incident in an old log. Adds any jobs to blame to `suspects`. */
	bool (*fits_log)(const struct log_case *log);
};

/* What the defects' files share. */

/* Appends a struct harm with these fields. `format` makes its `detail`, the sentence for the
 * admin. */
void harms_add(GArray *harms, const char *node, const char *resource, const struct ledger_job *job,
	       bool certain, const char *format, ...) G_GNUC_PRINTF(6, 7);

/* The present holdings, lowest job id first, which is the order in which a rebuild charges them.
 * The caller frees the array only. */
GPtrArray *live_holders_by_age(const struct live_case *live);

/* What starts a new slurmctld: "restart", or from 23.11 "reconfigure or restart". */
const char *live_word_for_restart(const struct live_case *live);

/* Whether a reconfigure came while the holding, which has left, was on its node. */
bool live_met_reconfigure(const struct live_case *live, const struct holding *holding);

/* For the defects that strike as a new slurmctld starts: whether the holding was there when this
 * one started, and that start was not before the window. */
enum match drift_match_new_process(const struct drift_case *drift, const struct holding *holding);

static inline const struct holding *live_holder(const struct live_case *live, guint i)
{
	return live->books->holders->pdata[i];
}

/* Whether CPUAlloc should count the holding. Only gang scheduling keeps a suspended job's cores. An
 * admin's suspend frees them, and is told apart because it takes away the job's priority. */
static inline bool live_keeps_cores(const struct live_case *live, const struct holding *holding)
{
	return holding->job && (holding->job->record.phase == JOB_PHASE_RUNNING ||
				(live->facts->gang && holding->job->record.has_priority));
}

/* Whether a rebuild can have come in the window, at or after that time. */
static inline bool drift_met_rebuild(const struct drift_case *drift, int64_t since)
{
	return rebuilds_between(drift->live->rebuilds, MAX(since, drift->from.time),
				drift->until.time, drift->from.number);
}

/* Whether the holding can have left its node in the window. Its end must have been read after the
 * window began. It must also have been in the books at that point, or have ended no earlier than a
 * second before it: Slurm takes the time a little before it acts. */
static inline bool drift_met_departure(const struct drift_case *drift,
				       const struct holding *holding)
{
	return !holding->job && holding->closed_read > drift->from.number &&
	       (holding->opened_read < drift->from.number ||
		holding->ended_latest + 1 >= drift->from.time) &&
	       holding->ended_earliest <= drift->until.time;
}

/* What the holding has of the counter's GRES; nothing if the counter is of memory or CPUs. */
static inline struct gres_total drift_gres_of(const struct drift_case *drift,
					      const struct holding *holding)
{
	return gres_list_total(&holding->share.gres, resource_gres_name(drift->balance->resource));
}

static inline bool drift_is_of_shared_gres(const struct drift_case *drift)
{
	const char *name = resource_gres_name(drift->balance->resource);

	return name && gres_is_shared(name);
}
