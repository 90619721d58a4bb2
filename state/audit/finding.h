/* Something that sledger reports, and the register that numbers, opens and closes them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum finding_kind {
	FINDING_UNDERCOUNT,
	FINDING_LEAK,
	FINDING_WRONG_DEVICES,
	FINDING_DOUBLE_BOOKED,
	FINDING_OVERCOMMIT,
	FINDING_JOB_INCONSISTENT,
	FINDING_LOGGED_UNDERFLOW,
	FINDING_LOG_FLOOD,
	FINDING_HAZARD,
	FINDING_BLIND,
	FINDING_FALSE_RECORD,
	FINDING_KINDS,
};

enum cause {
	CAUSE_UNKNOWN,
	CAUSE_DOUBLE_RELEASE,
	CAUSE_LOST_ON_REBUILD,
	CAUSE_MISSED_RELEASE,
	CAUSE_COUNT,
};

/* What a job named in an underflow line had to do with the incident. */
enum blame {
	BLAME_NONE,
	BLAME_CULPRIT,
	BLAME_CANDIDATE,
	BLAME_BYSTANDER,
	BLAME_DRY_RUN, /* the scheduler only tried out the release; the job goes on */
	BLAME_COUNT,
};

extern const char *const finding_kind_names[FINDING_KINDS];
extern const char *const cause_names[CAUSE_COUNT];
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
	uint32_t culprit; /* 0 if the evidence singles out no job */
};

/* The two amounts, each time that one of them has changed. */
struct sample {
	int64_t time;
	uint64_t controller;
	uint64_t ledger;
};

struct finding {
	uint64_t id;
	enum finding_kind kind;
	bool open;
	bool confirmed;
	/* With the kind these identify an open finding. Each may be NULL. */
	char *node;
	char *resource;
	char *subject;

	bool has_amounts;
	uint64_t controller;
	uint64_t ledger;
	uint64_t ledger_min;
	uint64_t ledger_max;
	uint64_t capacity;
	char *controller_devices;
	char *ledger_devices;
	GArray *samples; /* of struct sample */
	GArray *jobs;    /* of uint32_t */
	char *detail;

	enum cause cause;
	uint32_t culprit;
	GArray *candidates; /* of uint32_t */
	GArray *faults;     /* of struct fault */
	GArray *timeline;   /* of struct timeline_entry, by time */

	char *repair; /* the last word on what is done about it, or why nothing is */

	/* Of a hazard */
	char *releases;
	uint32_t triggers; /* a bit for each enum rebuild_kind */
	int64_t until;     /* its jobs' time limit; 0 if there is none */

	uint64_t records; /* false ones, of accounting */
	uint64_t lines;
	uint64_t lines_per_second;
	uint64_t bytes_per_second;
	int64_t seconds_until_disk_full; /* -1 if unknown */

	int64_t first_seen;
	int64_t last_seen;
	int64_t closed_at;
	char *resolution;
	int64_t acknowledged_at;
	char *acknowledged_by;
	char *note;
};

struct finding *finding_create(enum finding_kind kind, const char *node, const char *resource,
			       const char *subject);
void finding_destroy(struct finding *finding);
bool finding_is_critical(const struct finding *finding);

/* Whether it reports a controller counter that differs from the ledger. */
bool finding_is_drift(const struct finding *finding);

/* Takes over `text`. Returns whether the field changed. */
bool finding_set_text(char **field, char *text);

void finding_add_sample(struct finding *finding, struct sample sample);

/* Takes over entry.text. An entry that is there already only adds its lines. */
void finding_add_to_timeline(struct finding *finding, struct timeline_entry entry);
void finding_note(struct finding *finding, int64_t time, const char *format, ...)
	G_GNUC_PRINTF(3, 4);

/* Job id lists are kept sorted and free of repeats. */
void job_ids_add(GArray *ids, uint32_t id);
bool job_ids_have(const GArray *ids, uint32_t id);
bool job_ids_equal(const GArray *a, const GArray *b);
char *job_ids_format(const GArray *ids);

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
	finding_listener *listener;
	void *context;
};

struct findings *findings_create(uint64_t first_id, finding_listener *listener, void *context);
void findings_destroy(struct findings *findings);

struct finding *findings_find_open(const struct findings *findings, enum finding_kind kind,
				   const char *node, const char *resource, const char *subject);
struct finding *findings_find_id(const struct findings *findings, uint64_t id);

/* By id. The caller frees the array only. */
GPtrArray *findings_list(const struct findings *findings, bool also_closed);

/* These two take over the finding. Restoring announces nothing. */
void findings_open(struct findings *findings, struct finding *finding, int64_t now);
void findings_restore(struct findings *findings, struct finding *finding);

void findings_updated(const struct findings *findings, const struct finding *finding);
void findings_close(struct findings *findings, struct finding *finding, const char *resolution,
		    int64_t now);
