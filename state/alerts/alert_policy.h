/* Decides which alerts go out, and when: for each finding or each incident, held back by silences,
 * and repeated as reminders. Events in, effects out; no I/O and no clock.
 *
 * An alert that waits races with a crash:
 *
 *   audit    opens a finding under a silence, or while its incident is still growing
 *   policy   notes in the finding that it owes an alert, and the journal stores both together
 *   daemon   crashes, and starts again
 *   policy   finds that note in the restored finding, and sends the alert when the wait is over
 *
 * So what receivers have been told is kept in the findings alone. */
#pragma once

#include "state/alerts/silences.h"
#include "state/base/moment.h"
#include "state/findings/incident_view.h"
#include "state/repair/news.h"

enum {
	/* An incident's alert waits until it has not changed for this long, */
	INCIDENT_QUIET_MS = 3000,
	/* and until its cause has been looked for, but no longer than this. */
	INCIDENT_LONGEST_WAIT_MS = 15000,
	/* One step of repair is announced once for an incident, however many nodes it takes. */
	REPAIR_RETOLD_AFTER_MS = 600000,
};

enum alert_event {
	ALERT_OPENED,
	ALERT_ESCALATED, /* an incident that was announced as a warning has become critical */
	ALERT_CLOSED,
	ALERT_REMINDER,
	ALERT_EVENTS,
};

extern const char *const alert_event_names[ALERT_EVENTS];

/* Each has a policy of its own, and its own note in a finding of what it is still owed. */
enum audience {
	AUDIENCE_RECEIVERS, /* those that follow AlertPer */
	AUDIENCE_MAIL,
	AUDIENCES,
};

struct alert_settings {
	bool per_incident;
	int64_t reminder_seconds; /* 0 for never */
};

/* Arguments are borrowed. An effect must not open, change or close findings. */
struct alert_effects {
	void *context;
	void (*tell_finding)(void *context, const struct finding *finding, enum alert_event event);
	void (*tell_incident)(void *context, const struct incident_view *view,
			      enum alert_event event);
	void (*recall_drains)(void *context, const GPtrArray *drains); /* of struct drain */
	void (*store)(void *context, const struct finding *finding);   /* `alert_owed` changed */
};

struct alert_policy;

/* It reads the silences as they are at each event. */
struct alert_policy *alert_policy_create(enum audience audience, struct findings *findings,
					 const GPtrArray *silences, struct alert_effects effects);
void alert_policy_destroy(struct alert_policy *policy);

void alert_policy_take_settings(struct alert_policy *policy, struct alert_settings settings);

/* Call after findings are restored from the journal, or mail is turned on, to take up the alerts
 * that they still owe. */
void alert_policy_take_restored(struct alert_policy *policy, struct moment now);

/* Sends the alert for a finding that has opened or closed, or notes in it that one is owed. Call
 * before the finding is stored, so that the note is stored with it. */
void alert_policy_take_change(struct alert_policy *policy, uint64_t id, enum finding_change change,
			      struct moment now);

/* Returns whether the caller is to send an alert for this step of a repair. With `per_incident` it
 * first sends any opening alert that the incident still owes. */
bool alert_policy_take_repair(struct alert_policy *policy, const struct repair_news *news,
			      struct moment now);

/* Sends held alerts and reminders that are due. Call about once a second, with repair's drains. */
void alert_policy_take_time(struct alert_policy *policy, GHashTable *drains, struct moment now);

/* Whether receivers have been told that it is open, and not yet that it has closed. */
bool finding_is_announced(const struct finding *finding, enum audience audience);
bool incident_is_announced(const struct incident_view *view, enum audience audience);

/* An incident as receivers are to know it. */
struct incident_view incident_view_for_alerts(const struct findings *findings, uint64_t incident,
					      enum audience audience);

/* Whether the finding is announced in its incident's alerts, and has none of its own. */
bool finding_alerts_as_incident(const struct finding *finding, bool per_incident);
