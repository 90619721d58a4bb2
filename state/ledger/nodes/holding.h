/* The entries of the ledger: who holds what, by job and by subject. */
#pragma once

#include "state/observation/observation.h"

enum departure {
	DEPARTURE_END,
	DEPARTURE_REQUEUE,
	DEPARTURE_RESIZE, /* the job went on without the node, or with other amounts there */
};

/* The occasion on which a job found no room in the core map. */
enum overflow {
	OVERFLOW_NONE,
	OVERFLOW_AT_REBUILD,
	OVERFLOW_AT_RESUME,
	OVERFLOW_OTHER,
};

/* The numbers of the last log lines about a job; 0 for none. */
struct job_lines {
	uint64_t start;
	uint64_t suspend; /* these two by an admin */
	uint64_t resume;
	uint64_t end;
	uint64_t overflow;
	int64_t suspend_time; /* when that line was read */
	enum overflow overflow_kind;
};

/* One job's stay on one node with unchanged amounts. */
struct holding {
	uint32_t job_id;
	struct ledger_job *job; /* NULL once released */
	struct subject_books *node;
	struct share share;
	/* What a rebuild would charge. These differ from the share's only after an expansion. */
	struct index_set recorded_cores;
	bool recorded_cores_known;
	int64_t absorbed_at; /* when its job gave it to another, until it is known to which */
	uint64_t opened_read;
	uint64_t closed_read;
	uint64_t end_line; /* of the log, if one told of its job's end before a read did */
	/* Controller seconds. Slurm's end times can be early, so a release has bounds. */
	int64_t began;
	int64_t ended_earliest;
	int64_t ended_latest;
	int64_t completed;     /* when its Epilog was last seen unfinished, else ended_latest */
	int64_t suspended;     /* when it was suspended, if it was released in that phase */
	int64_t nodes_changed; /* once released: when its job may last have lost or gained a node */
	enum departure departure;
	const char *partition; /* these three are its job's */
	uint32_t core_rows;
	bool may_have_been_resumed; /* by an admin */
	bool inconsistent;          /* its job's record was, when it was booked */
	bool completing;
};

struct ledger_job {
	struct job_record record; /* without shares: the holdings have them */
	GPtrArray *holdings;      /* of struct holding, in the controller's node order */
	char *contradiction;      /* how the record differs from the job's past, or NULL */
	const char *contradicted_node;
	/* Its shares before it first lost a node; empty if that was not seen. */
	GArray *shares_before_resize;
	const char *qos_at_start;    /* of this run, which its record can come to deny */
	bool expanded;               /* this run has absorbed another job */
	int64_t expanded_by;         /* its resize time when that was last seen; 0 if unknown */
	struct expansion *expansion; /* NULL unless that job has yet to be found */
	uint64_t last_read;
	uint64_t changed_read; /* the last read that showed other shares or another phase */
	int64_t last_seen;
	struct job_lines lines;
	int64_t seen_held_from; /* start of the last suspension seen without a priority */
	int64_t freed_at;       /* start of the last suspension proved to have freed its cores */
	int64_t kept_at;        /* when the scheduler suspended it, if an admin then did too */
	/* Start of its last suspension, if it was last seen in that without a priority (held) and
	 * has been resumed since; else 0. */
	int64_t held_from;
	int64_t released_from; /* start of the last suspension seen with a priority */
	bool already_posted;   /* it had ended, and was journalled, before it was restored */
};

/* Who is charged to one subject of a scope, such as a node. */
struct subject_books {
	const char *name;
	GPtrArray *holders;      /* of struct holding */
	GPtrArray *departed;     /* released holdings, oldest first */
	int64_t forgotten_until; /* releases up to this time are no longer in `departed` */
	uint64_t revision;       /* moves whenever the holdings or a holder's phase change */
};
