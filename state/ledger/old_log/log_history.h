/* What old logs say, kept in bounded memory: the lines about wrong counters, the lives of the jobs
 * that they name, and the rebuilds, suspensions and shrinks that could be behind them. */
#pragma once

#include <glib.h>

#include "state/ledger/old_log/log_place.h"
#include "state/ledger/old_log/milestones.h"
#include "state/observation/log_event.h"

enum {
	SYMPTOM_LIMIT = 50000,
	QUOTED_SYMPTOM_LIMIT = 5000,
	OVERALLOCATION_LIMIT = 1000,
	MILESTONE_LIMIT = 10000, /* of each list; the oldest half goes */
	LOGGED_VERSION_LIMIT =
		200, /* different versions of Slurm; any further one counts as unknown */
	JOB_MILESTONE_LIMIT = 12,
	/* A release prints a line for each device at most. Many more, and fast, are a flood. */
	LINES_OF_ONE_RELEASE = 20,
	SCAN_FLOOD_WINDOW_MS = 10000,
	SCAN_FLOOD_LINES = 100,
};

struct log_origin {
	int64_t time_ms; /* 0 if unreadable */
	uint64_t line;
	uint32_t repeats; /* that syslog folded into this line, or 0 */
	bool echo;        /* the journal's copy from standard error */
};

/* A line that tells of a job's start or end. */
struct job_line {
	int64_t time_ms; /* 0 if unreadable */
	uint64_t number;
	uint32_t job;
	enum happening happening;
	const char *nodes; /* of a start: `nodes_length` bytes, which may be none */
	size_t nodes_length;
};

/* All lines of one kind about one node, resource and job. */
struct symptom {
	const char *node; /* NULL if not named */
	const char *resource;
	uint32_t job;
	bool overallocated;
	bool of_step;
	bool of_device;
	bool refused; /* the job is a victim */
	bool has_amounts;
	bool has_total_amounts; /* they are the node's, not one device's */
	uint64_t counter;
	uint64_t amount;
	struct log_place amounts_place;
	struct log_place first;
	struct log_place last;
	uint64_t lines;
	uint64_t messages[2]; /* written directly; echoed on standard error */
	uint32_t occasions;   /* bursts that are seconds apart */
	char *quote;          /* its first line; NULL past the limit */
};

/* A job that a symptom names. */
struct logged_job {
	GArray *milestones;
	int64_t window_start_ms;
	uint64_t window_lines;
	uint64_t peak_lines; /* in one window, beyond those of one release */
};

/* A job that the log shows to have been completing for long. */
struct slow_ending {
	uint32_t job;
	char *nodes;      /* as the last repeated kill request named them; may be NULL */
	int64_t since_ms; /* 0 if unreadable, as are the next two */
	int64_t first_repeat_ms;
	int64_t last_ms;
	uint64_t lines; /* with a repeated kill request */
	bool is_over;   /* `last_ms` is then its end, as far as the log tells */
};

struct logged_version {
	char *text; /* in `names` */
	size_t length;
	uint32_t number;
};

struct log_source {
	char *name;
	uint64_t first_order;
};

/* The fields are for reading. */
struct log_history {
	int64_t since_ms; /* symptoms outside these are left out; 0 for no bound */
	int64_t until_ms;
	GPtrArray *symptoms_as_read;
	GPtrArray *symptoms;        /* the same, by time once finished */
	GPtrArray *overallocations; /* the first of those that are about too much of a GRES */
	GHashTable *jobs;           /* id -> struct logged_job */
	GArray *rebuilds;           /* of struct milestone, as are the next four */
	GArray *disturbances;       /* suspensions, resumptions, shrinks and hung health checks */
	GArray *disturbed_ends;     /* of the jobs of those */
	GArray *gaps;               /* where lines are missing or unread */
	GArray *time_limits;        /* those shortly before a symptom */
	GPtrArray *slow_endings;    /* of struct slow_ending; at most SYMPTOM_LIMIT */
	GArray *sources;            /* of struct log_source */
	uint64_t dropped_lines;     /* past SYMPTOM_LIMIT */
	bool shows_jobs; /* some start or end, which a log that is filtered for errors lacks */

	GHashTable *symptom_index;
	GHashTable *last_slow_endings; /* by job id, since a requeued job can have several */
	GStringChunk *names;
	struct logged_version versions[LOGGED_VERSION_LIMIT];
	size_t version_count;
	struct recent_jobs *recent;
	struct milestone last_time_limit;
	uint32_t awaited;     /* a bit for each happening that is still part of the last rebuild */
	uint64_t first_order; /* of the file that is being read */
	uint64_t order;
};

struct log_history *log_history_create(int64_t since_ms, int64_t until_ms);
void log_history_destroy(struct log_history *history);

/* Call before the first line of each file, so that log_history_locate() can name it. */
void log_history_begin_file(struct log_history *history, const char *name);
/* Takes the event of one line, in the order of the file. `origin` gives its time and line
 * number. */
void log_history_take(struct log_history *history, const struct log_event *event,
		      const struct log_origin *origin);

/* The same for several lines that each tell of a job's start or end. */
void log_history_take_jobs(struct log_history *history, const struct job_line *lines, size_t count);

/* Lines are missing, or could not be read, just before this one. */
void log_history_take_gap(struct log_history *history, const struct log_origin *origin);

/* Whether no lines are missing between two places, so that an event not logged did not happen. */
bool log_history_is_whole(const struct log_history *history, struct log_place from,
			  struct log_place until);

/* Puts the lists in the order of time. Call it after the last line. */
void log_history_finish(struct log_history *history);

/* The last start or end of the job before a place; NULL if none. A symptom must have named the
 * job. */
const struct milestone *job_milestone_before(const struct log_history *history, uint32_t job,
					     struct log_place place);

/* Looks for a rebuild that was logged within a second of `time`, and returns the earlier of the two
 * in seconds, or 0 if there is none. The caller gives the controller's timestamp of its partitions,
 * which only hints at a rebuild. Such a line proves it, and that both clocks agree. */
int64_t log_history_rebuild_at(const struct log_history *history, int64_t time);

/* The file of a place, and in *line the line there. */
const char *log_history_locate(const struct log_history *history, struct log_place place,
			       uint64_t *line);

/* How many messages slurmctld wrote. systemd's journal has each twice if slurmctld also writes to
 * standard error, so the larger count is taken and not the sum. */
static inline uint64_t symptom_events(const struct symptom *symptom)
{
	return MAX(symptom->messages[0], symptom->messages[1]);
}
