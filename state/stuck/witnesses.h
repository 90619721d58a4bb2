/* Which slurmd to ask what it runs, and what each has last said.
 *
 * Every node that is up is asked in a slow sweep, and a node in doubt at once. Asking can do harm:
 * while one slurmstepd is stuck, each question times out and keeps a thread of slurmd for good, and
 * at 256 threads slurmd answers nobody. So a timeout puts a restraint on the node. */
#pragma once

#include "state/base/moment.h"
#include "state/ledger/nodes/ledger.h"
#include "state/observation/testimony.h"
#include "state/proof/node_audit.h"

/* The node is not asked until its slurmd has restarted. After the first timeout it is asked once
 * more when these jobs have left, since one of them had the stuck step. */
struct restraint {
	const char *node; /* interned */
	int64_t since;
	int64_t slurmd_start_time; /* 0 until it is known */
	uint32_t timeouts;         /* in a row */
	GArray *jobs;
};

extern const struct field restraint_fields[];

/* Times without a unit are seconds on the controller's clock. */
struct witness {
	const struct node_audit *node; /* NULL until the controller has listed it */
	struct testimony *answer;      /* the last that it gave, or NULL */
	int64_t answer_time;           /* when that was asked for */
	int64_t asked_at;              /* 0 if never */
	int64_t asked_ms;              /* on the steady clock */
	bool is_being_asked;
	bool is_in_doubt;
	uint32_t traced_job;         /* for the next question */
	char *error;                 /* of the last question, if that failed */
	struct restraint *restraint; /* NULL unless the last answer that came was a timeout */
};

struct witnesses;

/* `nodes` has every struct node_audit. Both arguments must outlive the result. */
struct witnesses *witnesses_create(const GPtrArray *nodes, const struct ledger *ledger);
void witnesses_destroy(struct witnesses *witnesses);

/* Makes one if the node has none yet. */
struct witness *witness_of(struct witnesses *witnesses, const struct node_audit *node);

/* Has the node asked ahead of the sweep. `job` may be 0; otherwise it is stuck there, and its
 * processes are wanted. */
void witness_doubt(struct witnesses *witnesses, struct witness *witness, uint32_t job);

/* The next few questions, as an array of struct node_question. Each must be answered by
 * witnesses_take(). `sweep_seconds` is the longest that a node is to go unasked. */
GArray *witnesses_choose(struct witnesses *witnesses, int64_t sweep_seconds, struct moment now,
			 int64_t time);

/* Takes over the testimony. Its node was asked at `asked_at`. */
void witnesses_take(struct witnesses *witnesses, struct witness *witness,
		    struct testimony *testimony, int64_t asked_at);

/* The restraints, for the journal, in an array of pointers that owns them. A node whose answer is
 * overdue has one too, since the daemon may stop before the timeout. */
GPtrArray *witnesses_restraints(const struct witnesses *witnesses, struct moment now);
/* Whether that list may have changed since this was last called. */
bool witnesses_restraints_changed(struct witnesses *witnesses);

/* An empty one. */
struct restraint *restraint_create(void);
void restraint_free(void *restraint);
/* Takes over one that an earlier run stored. */
void witnesses_restore(struct witnesses *witnesses, struct restraint *restraint);

enum witness_state {
	WITNESS_ANSWERED,
	WITNESS_NOT_ASKED_YET,
	WITNESS_FAILED,
	WITNESS_LEFT_ALONE,
	WITNESS_NOT_UP, /* down, not responding or asleep */
	WITNESS_STATES,
};

extern const char *const witness_state_names[WITNESS_STATES];

/* `error` gets the reason for WITNESS_FAILED. */
enum witness_state witnesses_state_of(const struct witnesses *witnesses,
				      const struct node_audit *node, const char **error);

struct witness_stats {
	uint64_t questions;
	uint32_t under_way;
	int64_t longest_gap_ms; /* between two questions to a node that could be asked all along */
};

const struct witness_stats *witnesses_stats(const struct witnesses *witnesses);
