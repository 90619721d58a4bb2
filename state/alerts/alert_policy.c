#include "state/alerts/alert_policy.h"

#include <inttypes.h>

#include "state/repair/drains.h"

const char *const alert_event_names[] = {"opened", "escalated", "closed", "reminder"};

/* A finding whose alert is held back, and since when. The finding's `alert_owed` says which
 * alert. */
struct debt {
	uint64_t id;
	int64_t since_ms;
};

struct alert_policy {
	enum audience audience;
	struct findings *findings;
	const GPtrArray *silences;
	struct alert_effects effects;
	struct alert_settings settings;
	GHashTable *debts;        /* finding id -> struct debt */
	GHashTable *repairs_told; /* "incident action outcome" -> when, in steady ms */
	int64_t recalled_until;   /* last check for reminders, in wall seconds; 0 if none */
};

struct alert_policy *alert_policy_create(enum audience audience, struct findings *findings,
					 const GPtrArray *silences, struct alert_effects effects)
{
	struct alert_policy *policy = g_new(struct alert_policy, 1);

	*policy = (struct alert_policy){
		.audience = audience,
		.findings = findings,
		.silences = silences,
		.effects = effects,
		.debts = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free),
		.repairs_told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
	};
	return policy;
}

void alert_policy_destroy(struct alert_policy *policy)
{
	g_hash_table_unref(policy->debts);
	g_hash_table_unref(policy->repairs_told);
	g_free(policy);
}

void alert_policy_take_settings(struct alert_policy *policy, struct alert_settings settings)
{
	policy->settings = settings;
}

static enum alert_owed owed_to(enum audience audience, const struct finding *finding)
{
	return audience == AUDIENCE_MAIL ? finding->mail_owed : finding->alert_owed;
}

static void note_owed(const struct alert_policy *policy, struct finding *finding,
		      enum alert_owed owed)
{
	*(policy->audience == AUDIENCE_MAIL ? &finding->mail_owed : &finding->alert_owed) = owed;
}

/* An open finding is announced once it owes no alert, and a closed one until its closing is
 * sent. */
bool finding_is_announced(const struct finding *finding, enum audience audience)
{
	return owed_to(audience, finding) == (finding->open ? OWES_NO_ALERT : OWES_CLOSING);
}

bool incident_is_announced(const struct incident_view *view, enum audience audience)
{
	FOR_EACH_POINTER (const struct finding, finding, view->findings)
		if (finding_is_announced(finding, audience))
			return true;
	return false;
}

/* A `blind` finding shares its incident with no other, so it alerts at once and by itself. */
bool finding_alerts_as_incident(const struct finding *finding, bool per_incident)
{
	return per_incident && finding->kind != FINDING_BLIND;
}

/* Whether it is an info finding whose opening was never announced. That alert is held back as if by
 * a silence, until the finding becomes a warning. A finding that was announced as a warning and is
 * now info does not count, so its closing alert still goes out. */
static bool is_unheard_info(const struct finding *finding, enum audience audience)
{
	return finding_severity(finding) == SEVERITY_INFO &&
	       owed_to(audience, finding) == OWES_OPENING;
}

static bool is_silenced(const struct alert_policy *policy, const struct finding *finding)
{
	return is_unheard_info(finding, policy->audience) ||
	       silences_cover(policy->silences, finding);
}

/* Leaves out info findings that were never announced, or they would hold up the closing alert. */
struct incident_view incident_view_for_alerts(const struct findings *findings, uint64_t incident,
					      enum audience audience)
{
	GPtrArray *members = findings_of_incident(findings, incident);

	for (guint i = members->len; i-- > 0 && members->len > 1;)
		if (is_unheard_info(members->pdata[i], audience))
			g_ptr_array_remove_index(members, i);
	return incident_view_of_some(members);
}

/* Puts the finding among those that send_held_alerts() looks at, and starts its wait now. */
static void note_debt(struct alert_policy *policy, const struct finding *finding, struct moment now)
{
	struct debt *debt = g_new(struct debt, 1);

	*debt = (struct debt){finding->id, now.steady_ms};
	g_hash_table_replace(policy->debts, &debt->id, debt);
}

/* Changes which alert the finding owes and has it stored, so that a restart knows what was sent. */
static void set_alert_owed(struct alert_policy *policy, struct finding *finding,
			   enum alert_owed owed)
{
	if (owed_to(policy->audience, finding) == owed)
		return;
	note_owed(policy, finding, owed);
	if (owed == OWES_NO_ALERT)
		g_hash_table_remove(policy->debts, &finding->id);
	policy->effects.store(policy->effects.context, finding);
}

/* Sends the alert that was held back. A finding that opened and closed meanwhile gets both. */
static void send_owed_alerts(struct alert_policy *policy, struct finding *finding)
{
	const enum alert_owed owed = owed_to(policy->audience, finding);

	set_alert_owed(policy, finding, OWES_NO_ALERT);
	if (owed == OWES_OPENING)
		policy->effects.tell_finding(policy->effects.context, finding, ALERT_OPENED);
	if (!finding->open)
		policy->effects.tell_finding(policy->effects.context, finding, ALERT_CLOSED);
}

void alert_policy_take_change(struct alert_policy *policy, uint64_t id, enum finding_change change,
			      struct moment now)
{
	struct finding *finding = findings_find_id(policy->findings, id);
	const bool silenced = is_silenced(policy, finding);
	const bool opens_as_info = finding->open && finding_severity(finding) == SEVERITY_INFO;

	if (change == FINDING_UPDATED)
		return;
	/* Alert at once unless something holds it back: an earlier alert that is still owed, a
	 * silence, the severity info, or the wait for the rest of its incident. */
	if (!owed_to(policy->audience, finding) && !silenced && !opens_as_info &&
	    !finding_alerts_as_incident(finding, policy->settings.per_incident)) {
		policy->effects.tell_finding(policy->effects.context, finding,
					     finding->open ? ALERT_OPENED : ALERT_CLOSED);
	} else if (owed_to(policy->audience, finding) == OWES_OPENING && silenced) {
		set_alert_owed(policy, finding,
			       OWES_NO_ALERT); /* it closed before it was announced */
	} else if (!owed_to(policy->audience, finding)) {
		note_owed(policy, finding, finding->open ? OWES_OPENING : OWES_CLOSING);
		note_debt(policy, finding, now);
	}
}

void alert_policy_take_restored(struct alert_policy *policy, struct moment now)
{
	g_autoptr(GPtrArray) all = findings_list(policy->findings, true);

	FOR_EACH_POINTER (struct finding, finding, all) {
		/* Mail is never ahead of the other receivers. What they have yet to hear of has not
		 * been mailed either, even if it opened while mail was off. */
		if (finding->open && finding->alert_owed == OWES_OPENING)
			set_alert_owed(policy, finding, OWES_OPENING);
		if (owed_to(policy->audience, finding))
			note_debt(policy, finding, now);
	}
}

/* Whether the finding owes that alert, and no silence holds it back. */
static bool is_due(const struct alert_policy *policy, const struct finding *finding,
		   enum alert_owed owed)
{
	return owed_to(policy->audience, finding) == owed && !is_silenced(policy, finding);
}

/* Whether it is about a wrong counter for which no fault, and so no cause, is recorded yet. */
static bool awaits_diagnosis(const struct finding *finding)
{
	return finding->open && finding->faults->len == 0 &&
	       (finding_is_drift(finding) || finding_is_usage(finding));
}

/* Waits for more findings and for their cause, so that one alert can tell the whole incident. */
static bool incident_is_ready_to_announce(const struct alert_policy *policy,
					  const struct incident_view *view, struct moment now)
{
	int64_t oldest_ms = now.steady_ms;
	bool worth_waiting = false;

	FOR_EACH_POINTER (const struct finding, finding, view->findings) {
		const struct debt *debt = g_hash_table_lookup(policy->debts, &finding->id);
		if (!debt || is_silenced(policy, finding))
			continue;
		oldest_ms = MIN(oldest_ms, debt->since_ms);
		worth_waiting |= now.steady_ms - debt->since_ms < INCIDENT_QUIET_MS ||
				 awaits_diagnosis(finding);
	}
	return !worth_waiting || now.steady_ms - oldest_ms >= INCIDENT_LONGEST_WAIT_MS;
}

/* Settles the opening alerts that the incident's findings owe. The first opens the incident; later
 * ones send nothing unless they make it critical. */
static void announce_new_members(struct alert_policy *policy, const struct incident_view *view)
{
	const bool known = incident_is_announced(view, policy->audience);
	bool known_as_critical = false;
	bool news = false;
	bool critical_news = false;

	FOR_EACH_POINTER (struct finding, finding, view->findings) {
		known_as_critical |= finding_is_announced(finding, policy->audience) &&
				     finding_is_critical(finding);
		if (!is_due(policy, finding, OWES_OPENING))
			continue;
		news = true;
		critical_news |= finding->open && finding_is_critical(finding);
		set_alert_owed(policy, finding, finding->open ? OWES_NO_ALERT : OWES_CLOSING);
	}
	if (known ? critical_news && !known_as_critical : news)
		policy->effects.tell_incident(policy->effects.context, view,
					      known ? ALERT_ESCALATED : ALERT_OPENED);
}

/* Sends one closing alert, once the last finding has closed. One that closes earlier needs none
 * while another announced finding is open; otherwise it keeps its debt, so that the end is told. */
static void announce_end(struct alert_policy *policy, const struct incident_view *view)
{
	bool goes_on = false; /* as far as receivers know */
	bool due = false;

	FOR_EACH_POINTER (const struct finding, finding, view->findings) {
		goes_on |= finding->open && finding_is_announced(finding, policy->audience);
		due |= is_due(policy, finding, OWES_CLOSING);
	}
	const bool ended = due && !view->open;
	for (guint i = 0; (goes_on || ended) && i < view->findings->len; i++) {
		struct finding *finding = view->findings->pdata[i];
		if (owed_to(policy->audience, finding) == OWES_CLOSING)
			set_alert_owed(policy, finding, OWES_NO_ALERT);
	}
	if (ended)
		policy->effects.tell_incident(policy->effects.context, view, ALERT_CLOSED);
}

static int compare_ids(const void *a, const void *b)
{
	const uint64_t left = (*(const struct finding *const *)a)->id;
	const uint64_t right = (*(const struct finding *const *)b)->id;

	return (left > right) - (left < right);
}

/* The findings that owe an alert and are not silenced, by id. It also forgets the debts of findings
 * that no longer exist. */
static GPtrArray *findings_owing_alerts(struct alert_policy *policy)
{
	GPtrArray *found = g_ptr_array_new();
	GHashTableIter each;
	void *id = NULL;

	for (g_hash_table_iter_init(&each, policy->debts);
	     g_hash_table_iter_next(&each, &id, NULL);) {
		struct finding *finding = findings_find_id(policy->findings, *(const uint64_t *)id);
		if (!finding)
			g_hash_table_iter_remove(&each);
		else if (!is_silenced(policy, finding))
			g_ptr_array_add(found, finding);
	}
	g_ptr_array_sort(found, compare_ids);
	return found;
}

/* Sends the held alerts whose wait is over: for each finding, or with `per_incident` one for each
 * incident that is ready. */
static void send_held_alerts(struct alert_policy *policy, struct moment now)
{
	g_autoptr(GPtrArray) owing = findings_owing_alerts(policy);

	if (!policy->settings.per_incident) {
		FOR_EACH_POINTER (struct finding, finding, owing)
			send_owed_alerts(policy, finding);
		return;
	}
	g_autoptr(GArray) incidents = incident_ids_of(owing);
	FOR_EACH_FINDING_ID (id, incidents) {
		g_auto(incident_view) view =
			incident_view_for_alerts(policy->findings, id, policy->audience);
		if (!incident_is_ready_to_announce(policy, &view, now))
			continue;
		announce_new_members(policy, &view);
		announce_end(policy, &view);
	}
}

/* Notes that this action and outcome are being announced for the incident. Returns false if they
 * already were within REPAIR_RETOLD_AFTER_MS, so that no second alert goes out. */
static bool note_repair_told(struct alert_policy *policy, const struct repair_news *news,
			     uint64_t incident, struct moment now)
{
	g_autofree char *key =
		g_strdup_printf("%" PRIu64 " %u %u", incident, news->action, news->outcome);

	if (g_hash_table_contains(policy->repairs_told, key))
		return false;
	int64_t *told_ms = g_new(int64_t, 1);
	*told_ms = now.steady_ms;
	g_hash_table_insert(policy->repairs_told, g_steal_pointer(&key), told_ms);
	return true;
}

/* Whether the news needs no alert of its own. The incident's opening alert says what is not done,
 * and its closing alert what cured it. `still_open`: some finding of the repair is open. */
static bool is_routine(const struct repair_news *news, bool still_open)
{
	switch (news->outcome) {
	case REPAIR_DONE:
		return news->action != ACTION_DRAIN;
	case REPAIR_WITHHELD:
		/* With no finding open, it is about a drain that outlasts its finding. */
		return still_open;
	case REPAIR_CURED:
		return true;
	default:
		return false;
	}
}

bool alert_policy_take_repair(struct alert_policy *policy, const struct repair_news *news,
			      struct moment now)
{
	g_autoptr(GPtrArray) unsilenced = g_ptr_array_new();
	bool goes_out = false;
	bool still_open = false;

	if (silences_cover_node(policy->silences, news->node))
		return false;
	FOR_EACH_FINDING_ID (id, news->findings) {
		struct finding *finding = findings_find_id(policy->findings, id);
		goes_out |= !finding;
		still_open |= finding && finding->open;
		if (finding && !is_silenced(policy, finding))
			g_ptr_array_add(unsilenced, finding);
	}
	if (!policy->settings.per_incident)
		return goes_out || unsilenced->len;
	if (is_routine(news, still_open))
		return false;
	g_autoptr(GArray) incidents = incident_ids_of(unsilenced);
	FOR_EACH_FINDING_ID (id, incidents) {
		g_auto(incident_view) view =
			incident_view_for_alerts(policy->findings, id, policy->audience);
		/* Nobody should hear of the cure before the fault. */
		announce_new_members(policy, &view);
		goes_out |= note_repair_told(policy, news, view.id, now);
	}
	return goes_out;
}

/* Whether another whole interval since `began` has ended since the last check. Counting from
 * `began` needs no stored state, so a restart repeats no reminder. */
static bool reminder_is_due(const struct alert_policy *policy, int64_t began, int64_t now)
{
	const int64_t interval = policy->settings.reminder_seconds;

	return now > began &&
	       (now - began) / interval > MAX(policy->recalled_until - began, 0) / interval;
}

/* Reminds of each incident with an announced critical finding that nobody has acknowledged. */
static void remind_of_incidents(const struct alert_policy *policy, int64_t now)
{
	g_autoptr(GPtrArray) open = findings_list(policy->findings, false);
	g_autoptr(GPtrArray) neglected = g_ptr_array_new();

	FOR_EACH_POINTER (struct finding, finding, open)
		if (finding_is_critical(finding) && !finding->acknowledged_at &&
		    finding_is_announced(finding, policy->audience) &&
		    !is_silenced(policy, finding))
			g_ptr_array_add(neglected, finding);
	g_autoptr(GArray) incidents = incident_ids_of(neglected);
	FOR_EACH_FINDING_ID (id, incidents) {
		g_auto(incident_view) view =
			incident_view_for_alerts(policy->findings, id, policy->audience);
		if (reminder_is_due(policy, view.first_seen, now))
			policy->effects.tell_incident(policy->effects.context, &view,
						      ALERT_REMINDER);
	}
}

/* Sends one reminder for all nodes that sledger keeps drained, timed from the oldest drain. */
static void remind_of_drains(const struct alert_policy *policy, GHashTable *drains, int64_t now)
{
	g_autoptr(GPtrArray) standing = g_ptr_array_new();
	int64_t oldest = now;
	GHashTableIter each;
	void *value = NULL;

	for (g_hash_table_iter_init(&each, drains); g_hash_table_iter_next(&each, NULL, &value);) {
		const struct drain *drain = value;
		const struct finding *finding = findings_find_id(policy->findings, drain->finding);
		/* A foreign drain was made by another sledgerd, which reminds of it. One without a
		 * time has not been seen in the controller. */
		const bool needs_reminder = !drain->foreign && drain->reason_time != 0;
		if (!needs_reminder || silences_cover_node(policy->silences, drain->node) ||
		    (finding && is_silenced(policy, finding)))
			continue;
		g_ptr_array_add(standing, value);
		oldest = MIN(oldest, drain->reason_time);
	}
	if (reminder_is_due(policy, oldest, now))
		policy->effects.recall_drains(policy->effects.context, standing);
}

static gboolean was_told_long_ago(void *key G_GNUC_UNUSED, void *told_ms, void *now_ms)
{
	return *(const int64_t *)now_ms - *(const int64_t *)told_ms >= REPAIR_RETOLD_AFTER_MS;
}

void alert_policy_take_time(struct alert_policy *policy, GHashTable *drains, struct moment now)
{
	const int64_t seconds = moment_seconds(now);
	const int64_t interval = policy->settings.reminder_seconds;

	send_held_alerts(policy, now);
	g_hash_table_foreach_remove(policy->repairs_told, was_told_long_ago, &now.steady_ms);
	/* Going through all open findings is not worth doing every second, so look for reminders 60
	 * times in an interval, or at once if the clock has stepped back. */
	if (seconds >= policy->recalled_until && seconds - policy->recalled_until < interval / 60)
		return;
	/* The first check only notes the time, or each start would repeat the reminders. */
	if (interval && policy->recalled_until) {
		remind_of_incidents(policy, seconds);
		remind_of_drains(policy, drains, seconds);
	}
	policy->recalled_until = seconds;
}
