/* Groups what a log says into incidents, and judges each no further than the evidence goes. */
#pragma once

#include "state/base/lists.h"
#include "state/defects/catalogue.h"
#include "state/findings/finding.h"

/* What lines about a wrong counter show; scan_verdict_meanings explains each. A release takes a
 * job's share off the counters. The scheduler also tries releases out on a copy of them: a trial,
 * or dry run. Both log the same underflow if the counter is too low. */
enum scan_verdict {
	SCAN_UNDETERMINED,
	SCAN_STEP_COUNTER,
	SCAN_DRY_RUN_RELEASE,
	SCAN_FINISHED_JOB_RELEASE,
	SCAN_FLOOD,
	SCAN_OVERCOMMIT,
	SCAN_VERDICTS,
};

extern const char *const scan_verdict_names[SCAN_VERDICTS];
extern const char *const scan_verdict_meanings[SCAN_VERDICTS];
extern const char *const happening_names[HAPPENINGS];

/* It points into the history. */
struct scan_incident {
	uint32_t id;
	enum scan_verdict verdict;
	GPtrArray *symptoms;
	GArray *jobs;    /* that the lines name, without victims */
	GArray *victims; /* that were refused for it */
	struct log_place first;
	struct log_place last;
	uint64_t lines;
	uint64_t events;
	uint64_t peak_lines; /* in SCAN_FLOOD_WINDOW_MS */

	/* Each of these may be NULL. */
	const struct milestone *rebuild_before;
	const struct milestone *rebuild_after; /* after which no more lines came */
	const struct milestone *time_limit;
	const char *version;
	const struct defect *defect;

	GPtrArray *disturbances; /* of struct milestone: on its nodes, before it */
	GArray *suspects;        /* jobs that fit a known defect's pattern */
};

/* An array of struct scan_incident, by time. `version` stands in where the log gives none. */
GPtrArray *scan_incidents_find(const struct log_history *history, const char *version,
			       hostlist_query *names_any);

/* What the lines of one symptom were: a trial, a real release, or it cannot be told. */
enum scan_verdict symptom_verdict(const struct log_history *history, const struct symptom *symptom);

/* One finding for each of its nodes and resources, in an array that owns them. */
GPtrArray *scan_incident_findings(const struct scan_incident *incident, uint64_t first_id);
