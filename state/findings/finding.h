/* Something that sledger reports, and the register that numbers, opens and closes them. */
#pragma once

#include "state/base/job_ids.h"
#include "state/defects/cause.h"
#include "state/findings/kinds.h"
#include "state/observation/counter.h"
#include "state/observation/fields.h"

/* What a job named in an underflow line had to do with the incident. */
enum blame {
	BLAME_NONE,
	BLAME_CULPRIT,
	BLAME_CANDIDATE,
	BLAME_BYSTANDER,
	BLAME_DRY_RUN, /* the scheduler only tried out the release; the job goes on */
	BLAME_COUNT,
};

extern const char *const blame_names[BLAME_COUNT];

struct timeline_entry {
	int64_t time;
	char *text;
	uint32_t job;
	enum blame blame; /* set for log lines */
	uint64_t lines;
};

/* One step by which a counter went wrong. A node can suffer several. */
struct fault {
	int64_t time;
	enum cause cause;
	uint32_t culprit;   /* 0 if the evidence singles out no job */
	const char *defect; /* interned; NULL if none in the catalogue fits */
	int64_t struck;     /* when it happened, as `time` is when it showed; 0 if not known */
	bool by_rebuild;    /* `struck` then tells which */
};

/* The names are interned; the last two may be NULL. */
struct job_owner {
	uint32_t job;
	char *slurm_id; /* as squeue shows it */
	const char *user;
	const char *account;
	const char *partition;
};

/* The two amounts, each time that one of them has changed. */
struct sample {
	int64_t time;
	uint64_t controller;
	uint64_t ledger;
};

/* Of the kinds that finding_is_about_counter() names. */
struct counter_part {
	const char *scope;    /* interned */
	bool has_amounts;     /* an old log can tell of an overcommit without them */
	bool counts_devices;  /* the amounts are GPUs, not shards or MPS */
	bool ledger_is_bound; /* jobs hold at least that, or beside a leak at most */
	uint64_t controller;
	uint64_t ledger;
	uint64_t ledger_min;
	uint64_t ledger_max;
	uint64_t capacity;
	uint64_t contested; /* how many devices or cores are double booked */
	char *controller_devices;
	char *ledger_devices;
	GArray *samples; /* of struct sample */
};

/* Of a usage finding: where its subject stands, and whom it hurts. */
struct usage_part {
	/* The names are interned, and NULL where they do not apply. */
	const char *parent; /* the subject whose counters include this one's */
	const char *account;
	const char *user;
	const char *partition;
	const char *qos;
	const char *limit; /* that the counter is held against, "GrpTRES"; see `capacity` */
	GArray *waiting;   /* of uint32_t: the pending jobs that only this difference holds back */
	GPtrArray *waiting_users; /* their owners: interned names, or uids in digits */
};

enum hazard_effect {
	EFFECT_MISCOUNTS, /* as every hazard of the catalogue does */
	EFFECT_OVERCOMMITS,
	EFFECT_DRAINS_NODE,
	EFFECT_HURTS_JOBS, /* they go on, but are held, or without a node or a GRES */
	EFFECT_ENDS_JOBS,
	EFFECT_STOPS_CONTROLLER,
	EFFECT_REFUSED, /* Slurm answers the command with an error */
	HAZARD_EFFECTS,
};

extern const char *const hazard_effect_names[HAZARD_EFFECTS];

struct hazard_part {
	enum hazard_effect effect;
	char *releases;
	uint32_t triggers; /* a bit for each enum rebuild_kind */
	int64_t until;     /* its jobs' time limit; 0 if there is none */
};

struct flood_part {
	uint64_t lines_per_second;
	uint64_t bytes_per_second;
	int64_t seconds_until_disk_full; /* -1 if unknown */
};

struct false_record_part {
	uint64_t records;
};

/* What a stuck job or node keeps from other jobs. */
enum blockage {
	BLOCKS_NOTHING,
	BLOCKS_LICENSES, /* and no node */
	BLOCKS_SHARE,    /* what the job holds on the node */
	BLOCKS_NODE,     /* all that is free there, and the job's licences */
	BLOCKAGES,
};

struct lost_amount {
	const char *resource; /* interned: of a node, or "license/NAME" */
	uint64_t amount;
	uint64_t amount_seconds; /* in a finding: the amount, summed over each second so far */
};

struct stuck_part {
	enum blockage blocks;
	GArray *lost;          /* of struct lost_amount */
	char *pids;            /* of the job's processes that do not die; NULL if unknown */
	struct index_set gpus; /* that an orphan step had */
};

/* The alert about a finding that is being held back. */
enum alert_owed {
	OWES_NO_ALERT,
	OWES_OPENING,
	OWES_CLOSING,
	ALERTS_OWED,
};

extern const char *const alert_owed_names[ALERTS_OWED];

struct finding {
	uint64_t id;
	uint64_t incident; /* see grouping.h; 0 until it is in a register */
	enum finding_kind kind;
	bool open;
	bool confirmed; /* false if it is not proved, as for a hazard that is only possible */
	/* With the kind these identify an open finding. Each may be NULL. */
	char *node;
	char *resource;
	char *subject;

	char *detail;
	GArray *jobs;     /* of uint32_t */
	GArray *waiting;  /* of uint32_t: the pending jobs that it holds back */
	GArray *owners;   /* of struct job_owner, by job */
	GArray *timeline; /* of struct timeline_entry, by time */
	uint64_t lines;   /* of the log that it accounts for */

	enum cause cause;
	char *defect; /* its name in the catalogue, or NULL */
	uint32_t culprit;
	GArray *candidates; /* of uint32_t */
	GArray *faults;     /* of struct fault */

	char *repair; /* the last word on what is done about it, or why nothing is */

	int64_t first_seen;
	int64_t last_seen;
	int64_t closed_at;
	char *resolution;
	int64_t acknowledged_at;
	char *acknowledged_by;
	char *note;
	enum alert_owed alert_owed;
	enum alert_owed mail_owed; /* the same for MailTo, which goes by incident in any case */

	struct usage_part *usage; /* NULL unless finding_is_usage() */

	/* Only the part of its kind may be used. */
	union {
		struct counter_part counter;
		struct hazard_part hazard;
		struct flood_part flood;
		struct false_record_part false_record;
		struct stuck_part stuck;
	};
};

static inline const struct kind_traits *finding_traits(const struct finding *finding)
{
	return &finding_kinds[finding->kind];
}

extern const struct field finding_fields[];

/* Copies the names, each of which may be NULL. The finding has no id until findings_open() takes
 * it. */
struct finding *finding_create(enum finding_kind kind, const char *node, const char *resource,
			       const char *subject);
struct finding *finding_create_for_counter(enum finding_kind kind, struct counter_key key);
void finding_destroy(struct finding *finding);

/* For containers that own findings. */
void finding_free(void *finding);

/* Chooses between the mildest and the gravest severity of its kind, by the harm that it can do. */
enum severity finding_severity(const struct finding *finding);

static inline bool finding_is_critical(const struct finding *finding)
{
	return finding_severity(finding) == SEVERITY_CRITICAL;
}

/* Whether it reports a node's counter that differs from the ledger. */
bool finding_is_drift(const struct finding *finding);

/* The same for a licence, an association or a QOS. */
bool finding_is_usage(const struct finding *finding);

/* Whether it is about one counter: a drift, or jobs that do not fit what is counted. */
bool finding_is_about_counter(const struct finding *finding);

/* Whether the controller's state is wrong, in a counter or in a job's record. */
bool finding_is_damage(const struct finding *finding);

bool finding_has_amounts(const struct finding *finding);

static inline bool finding_is_stuck(const struct finding *finding)
{
	return finding_traits(finding)->is_stuck;
}

/* Whether a finding about a counter has a subject and a resource, which finding_counter_key()
 * needs. One that was read from a file may lack either. */
bool finding_names_its_counter(const struct finding *finding);
struct counter_key finding_counter_key(const struct finding *finding);

/* Copies what the controller counts, what the jobs hold and the limit, between two findings of one
 * kind. `to` keeps its own samples and waiting jobs. */
void finding_copy_amounts(struct finding *to, const struct finding *from);

/* Takes over `text`. Returns whether the field changed. */
bool finding_set_text(char **field, char *text);

/* Adds to the history of the two amounts, unless neither has changed. A full history loses its
 * middle sample, so that it still shows how the finding began and how it stands. */
void finding_add_sample(struct finding *finding, struct sample sample);

/* Takes over entry.text. An entry that is there already only adds its lines. */
void finding_add_to_timeline(struct finding *finding, struct timeline_entry entry);
/* Adds a sentence to the timeline. */
void finding_note(struct finding *finding, int64_t time, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

enum finding_change {
	FINDING_OPENED,
	FINDING_UPDATED,
	FINDING_CLOSED,
};

extern const char *const finding_change_names[FINDING_CLOSED + 1];

typedef void finding_listener(void *context, const struct finding *finding,
			      enum finding_change change);

struct findings {
	GHashTable *open; /* identity -> struct finding */
	GHashTable *by_id;
	GQueue closed; /* the most recent ones, oldest first */
	uint64_t next_id;
	struct grouping *grouping;
	finding_listener *listener;
	void *context;
};

struct findings *findings_create(uint64_t first_id, finding_listener *listener, void *context);
void findings_destroy(struct findings *findings);

/* NULL if there is none. It cannot find a usage finding; findings_find_like() can. */
struct finding *findings_find_open(const struct findings *findings, enum finding_kind kind,
				   const char *node, const char *resource, const char *subject);

/* The open finding that reports the same thing. */
struct finding *findings_find_like(const struct findings *findings, const struct finding *finding);
struct finding *findings_find_id(const struct findings *findings, uint64_t id);

/* By id. The caller frees the array only. */
GPtrArray *findings_list(const struct findings *findings, bool also_closed);

/* The oldest closed findings are dropped. Returns the time after which none that closed is missing,
 * or 0 while there is room for all. */
int64_t findings_complete_since(const struct findings *findings);

/* The findings of an incident, open and closed, by id; empty if there is no such incident. The
 * caller frees the array only. */
GPtrArray *findings_of_incident(const struct findings *findings, uint64_t incident);

/* These two take over the finding. Restoring is for one that was stored: it keeps its id, is
 * dropped if that id is taken, and the listener is not told. */
void findings_open(struct findings *findings, struct finding *finding, int64_t now);
void findings_restore(struct findings *findings, struct finding *finding);

/* Call it after changing a finding: its incident may change too, and the listener is told. */
void findings_updated(const struct findings *findings, const struct finding *finding);
void findings_close(struct findings *findings, struct finding *finding, const char *resolution,
		    int64_t now);
