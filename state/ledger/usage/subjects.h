/* Every licence, association and QOS, with its counters as last read beside what the jobs add up
 * to.
 *
 * Subjects are named "foo"; "a1", "a1/alice" and "a1/alice/PARTITION"; "normal",
 * "normal/user=alice" and "normal/account=a1". The last two are *rows*: a QOS's counters for one
 * user or account. Like nodes, subjects are never forgotten. */
#pragma once

#include "state/ledger/nodes/compare.h"
#include "state/observation/counter.h"

/* The jobs behind a counter that differs or is *tracked*, which means that it has a suspicion or a
 * finding. Arrays of ids. */
struct usage_jobs {
	GArray *charged; /* at most USAGE_JOBS_LISTED of them */
	GArray *waiting; /* pending, and held back by the difference alone */
};

enum {
	USAGE_JOBS_LISTED = 100
};

/* Run minutes are in seconds here; usage_shown() converts. */
struct usage_counter {
	const char *resource;
	uint64_t controller;
	uint64_t low; /* what the jobs added up to while it was read */
	uint64_t high;
	uint32_t let_pass;       /* of `low`, the tolerated excess of its children's run minutes */
	struct usage_jobs *jobs; /* NULL unless it differs or is tracked */

	/* Of a QOS and its rows, beside jobs that may have several QOS. */
	uint64_t as_recorded; /* the sum if each job counts in the QOS that its record names */
	bool looks_misplaced; /* there is a sign that one does not, or a race hides any such sign */

	/* The audit's part, which outlasts a tally. */
	int64_t known_difference; /* of its suspicion or finding; 0 without one */
	uint64_t accounted_read;  /* the last that showed just that difference; 0 if none has */
	int64_t accounted_time;
	bool known_is_bound;
	bool confirmed;       /* the difference is a finding's, not only a suspicion's */
	uint8_t silent_reads; /* since its suspicion, that have neither shown it nor ruled it out */
	bool unexplained;     /* it differed in the last read, and no listing followed */

	uint16_t moving;     /* jobs whose part in it was in question, up to a limit */
	bool of_run_minutes; /* of which only an upper bound is known */
	bool unjudged;       /* only added to its parent's */
	bool widened;        /* jobs with several QOS leave it in doubt */
	bool loose;          /* it includes a difference that is not known exactly */
};

struct usage_subject {
	const char *scope; /* interned, as the name is */
	const char *name;
	struct usage_reading reading; /* its `user` and `account` are set where they apply */
	bool listed;           /* the controller had it in the last read; for a row, had its QOS */
	uint64_t listed_read;  /* the last read in which Slurm sent this very subject, or 0 */
	uint64_t changed_read; /* the last in which it came, went, moved or got another UsageFactor
				*/
	GHashTable *
		moved_partitions; /* of a QOS: name -> the last read in which one took or left it */
	struct usage_subject *parent; /* whose counters include its own; a row's is its QOS */
	uint32_t depth;
	GArray *counters;  /* of struct usage_counter; NULL or lacking where all is 0 */
	GHashTable *users; /* of a QOS: uid -> its row */
	GHashTable *accounts;
	const char *last_node; /* for the tally */

	enum doubt doubt;            /* DOUBT_NONE if every counter was verified in the last read */
	int64_t verified_at;         /* wall seconds; 0 if never */
	struct subject_audit *audit; /* NULL while it has no suspicion or finding */
};

struct usage_subjects {
	GPtrArray *all;       /* children before their parents, after usage_subjects_link() */
	GHashTable *licenses; /* these three by interned name */
	GHashTable *associations;
	GHashTable *qos;        /* with the rows */
	GHashTable *by_id;      /* the listed associations */
	GHashTable *partitions; /* name -> struct partition_qos */
	GHashTable *lists;      /* this and the next cache usage_subjects_qos_*() */
	GHashTable *partition_lists;
	bool unlinked;
	uint64_t tree_changed_read; /* the last in which an association came, went or moved */
	uint64_t qos_changed_read;  /* a QOS came or went */
};

void usage_subjects_init(struct usage_subjects *subjects);
void usage_subjects_clear(struct usage_subjects *subjects);

/* Stores one reading of the read with that number, and notes what has come or moved. */
void usage_subjects_take(struct usage_subjects *subjects, const struct usage_reading *reading,
			 uint64_t read);
/* Ends that read. Unless it had `changes_only`, the subjects that it left out are no longer listed,
 * and their counters read as 0. */
void usage_subjects_finish_read(struct usage_subjects *subjects, bool changes_only, uint64_t read);

/* Puts the tree in order after subjects have come or gone. */
void usage_subjects_link(struct usage_subjects *subjects);

/* NULL if there is none, or no such scope. */
struct usage_subject *usage_subjects_find(const struct usage_subjects *subjects, const char *scope,
					  const char *name);

/* Finds the subject, or adds it as not listed by the controller, as for a restored finding. A new
 * one gets a copy of `names` as its reading. NULL if there is no such scope. */
struct usage_subject *usage_subjects_recall(struct usage_subjects *subjects, const char *scope,
					    const char *name, const struct usage_reading *names);

/* By Slurm's id. NULL if the controller does not list it, as after it was deleted. */
struct usage_subject *usage_subjects_association(const struct usage_subjects *subjects,
						 uint32_t id);

/* The listed QOS that are named in such a list, or are those of such partitions, each once and the
 * one with the highest priority first. The arrays hold until the next read. */
const GPtrArray *usage_subjects_qos_named(const struct usage_subjects *subjects, const char *list);
const GPtrArray *usage_subjects_qos_of_partitions(const struct usage_subjects *subjects,
						  const char *list);
const GPtrArray *usage_subjects_qos_of_all_partitions(const struct usage_subjects *subjects);

/* A row that the controller lacks counts nothing, and is made here. `user` may be NULL. */
struct usage_subject *usage_subjects_user_row(struct usage_subjects *subjects,
					      struct usage_subject *qos, uint32_t uid,
					      const char *user);
struct usage_subject *usage_subjects_account_row(struct usage_subjects *subjects,
						 struct usage_subject *qos, const char *account);

static inline bool usage_subject_is_row(const struct usage_subject *subject)
{
	return subject->reading.kind == USAGE_QOS_USER ||
	       subject->reading.kind == USAGE_QOS_ACCOUNT;
}

/* Whether it is `ancestor`, or below it. */
bool usage_subject_is_within(const struct usage_subject *subject,
			     const struct usage_subject *ancestor);

static inline guint usage_counter_count(const struct usage_subject *subject)
{
	return subject->counters ? subject->counters->len : 0;
}

static inline struct usage_counter *usage_counter_at(const struct usage_subject *subject, guint i)
{
	return &g_array_index(subject->counters, struct usage_counter, i);
}

/* By interned resource. Adding one moves the others. */
struct usage_counter *usage_counter_find(const struct usage_subject *subject, const char *resource);
struct usage_counter *usage_counter_add(struct usage_subject *subject, const char *resource);

/* By how much the controller is above the bounds (positive) or below them (negative). Run minutes
 * are never too low, and where they are judged may be over by 10 minutes or 1% of their limit. */
int64_t usage_difference(const struct usage_subject *subject, const struct usage_counter *counter);

/* The bounds on the sum of its jobs, in the unit for messages. The lower leaves out `let_pass`,
 * which no job accounts for. The upper is UINT64_MAX if there is no bound. */
uint64_t usage_shown_low(const struct usage_counter *counter);
uint64_t usage_shown_high(const struct usage_counter *counter);

/* An amount in the unit for messages: run minutes are kept in seconds and shown in minutes. */
uint64_t usage_shown(const char *resource, uint64_t amount);

/* The TRES of which the resource is the run minutes, or NULL. Not interned. */
const char *usage_run_minutes_of(const char *resource);

enum limit_family {
	OF_GROUP,
	OF_ASSOCIATIONS_USER,
	OF_QOS_USER,
	OF_QOS_ACCOUNT,
};

/* As sacctmgr has it: "MaxJobsPerUser". */
const char *usage_limit_name(enum limit_family family, const char *resource);

struct usage_limit {
	const char *name; /* as sacctmgr has it, "GrpTRES"; NULL if there is no limit */
	uint64_t value;   /* in the counter's unit */
};

/* The lowest limit that applies to the subject's counter. */
struct usage_limit usage_limit_of(const struct usage_subject *subject, const char *resource);

#define USAGE_BUDGET_LIMIT "GrpTRESMins"

/* As usage_limit_of(). Run minutes without a limit of their own still count against a GrpTRESMins
 * budget, if there is one; that is returned with a value of 0. */
struct usage_limit usage_limit_depending_on(const struct usage_subject *subject,
					    const char *resource);
