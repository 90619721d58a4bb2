#include "auditor/daemon/alerts/alerter.h"

#include <inttypes.h>
#include <string.h>

#include "auditor/common/clock.h"
#include "auditor/common/timer.h"
#include "protocol/control/seal.h"
#include "protocol/export/incident_alert.h"
#include "protocol/json/silence_json.h"

enum {
	NOTE_LIMIT = 1000,
	DAY_SECONDS = 86400,
};

/* An audience with its policy. */
struct channel {
	const struct alerter *alerter;
	enum audience audience;
	struct alert_policy *policy;
};

struct alerter {
	const struct config *config;
	const struct audit *audit;
	struct outbox *outbox;
	struct alerter_listener listener;
	GPtrArray *silences;
	struct channel channels[AUDIENCES];
	bool mails;
	struct timer tick;
};

static const char *cluster_of(const struct alerter *alerter)
{
	return config_cluster(alerter->config, audit_facts(alerter->audit)->cluster);
}

static void post(const struct channel *channel, json_t *alert)
{
	outbox_post(channel->alerter->outbox, channel->audience, alert);
}

static void tell_finding(void *context, const struct finding *finding, enum alert_event event)
{
	const struct channel *channel = context;

	post(channel,
	     alert_create(finding, alert_event_names[event], cluster_of(channel->alerter)));
}

static void tell_incident(void *context, const struct incident_view *view, enum alert_event event)
{
	const struct channel *channel = context;

	post(channel, alert_for_incident(view, event, cluster_of(channel->alerter)));
}

static void recall_drains(void *context, const GPtrArray *drains)
{
	const struct channel *channel = context;

	post(channel,
	     alert_for_drains(drains, cluster_of(channel->alerter), moment_seconds(clock_now())));
}

static void store(void *context, const struct finding *finding)
{
	const struct alerter *alerter = ((const struct channel *)context)->alerter;

	alerter->listener.store_finding(alerter->listener.context, finding);
}

static void record(const struct alerter *alerter, const GPtrArray *silences, const char *event,
		   const char *user)
{
	FOR_EACH_POINTER (const struct silence, silence, silences)
		alerter->listener.record(
			alerter->listener.context,
			silence_entry(silence, event, user, moment_seconds(clock_now())));
	if (silences->len)
		alerter->listener.store_silences(alerter->listener.context);
}

static void on_tick(void *context)
{
	const struct alerter *alerter = context;
	const struct moment now = clock_now();
	g_autoptr(GPtrArray) ended = silences_expire(alerter->silences, moment_seconds(now));

	record(alerter, ended, "ended", NULL);
	for (enum audience audience = 0; audience < AUDIENCES; audience++)
		alert_policy_take_time(alerter->channels[audience].policy,
				       alerter->listener.drains(alerter->listener.context), now);
}

struct alerter *alerter_create(const struct config *config, const struct audit *audit,
			       struct outbox *outbox, struct alerter_listener listener)
{
	struct alerter *alerter = g_new(struct alerter, 1);

	*alerter = (struct alerter){.config = config,
				    .audit = audit,
				    .outbox = outbox,
				    .listener = listener,
				    .silences = silences_create()};
	for (enum audience audience = 0; audience < AUDIENCES; audience++) {
		struct channel *channel = &alerter->channels[audience];
		const struct alert_effects effects = {channel, tell_finding, tell_incident,
						      recall_drains, store};
		*channel = (struct channel){alerter, audience,
					    alert_policy_create(audience, audit_findings(audit),
								alerter->silences, effects)};
	}
	alerter_take_config(alerter);
	timer_init(&alerter->tick, on_tick, alerter);
	timer_repeat(&alerter->tick, SECOND_MS, SECOND_MS);
	return alerter;
}

void alerter_destroy(struct alerter *alerter)
{
	timer_stop(&alerter->tick);
	for (enum audience audience = 0; audience < AUDIENCES; audience++)
		alert_policy_destroy(alerter->channels[audience].policy);
	g_ptr_array_unref(alerter->silences);
	g_free(alerter);
}

void alerter_take_config(struct alerter *alerter)
{
	const struct config *config = alerter->config;
	const int64_t reminder_seconds = config->reminder_interval_ms / SECOND_MS;
	struct alert_policy *mail = alerter->channels[AUDIENCE_MAIL].policy;

	alert_policy_take_settings(
		alerter->channels[AUDIENCE_RECEIVERS].policy,
		(struct alert_settings){config_alerts_per_incident(config), reminder_seconds});
	alert_policy_take_settings(
		mail,
		(struct alert_settings){true, config_sends_mail(config) ? reminder_seconds : 0});
	if (config_sends_mail(config) && !alerter->mails)
		alert_policy_take_restored(mail, clock_now());
	alerter->mails = config_sends_mail(config);
}

void alerter_restore_silences(struct alerter *alerter, const json_t *stored)
{
	silences_from_json(stored, alerter->silences);
}

void alerter_take_loaded(struct alerter *alerter)
{
	alert_policy_take_restored(alerter->channels[AUDIENCE_RECEIVERS].policy, clock_now());
	if (alerter->mails)
		alert_policy_take_restored(alerter->channels[AUDIENCE_MAIL].policy, clock_now());
}

void alerter_take_change(struct alerter *alerter, const struct finding *finding,
			 enum finding_change change)
{
	const struct moment now = clock_now();

	if (change == FINDING_UPDATED)
		return;
	alert_policy_take_change(alerter->channels[AUDIENCE_RECEIVERS].policy, finding->id, change,
				 now);
	if (alerter->mails || finding->mail_owed)
		alert_policy_take_change(alerter->channels[AUDIENCE_MAIL].policy, finding->id,
					 change, now);
}

void alerter_take_repair(struct alerter *alerter, const struct repair_news *news, json_t *alert)
{
	for (enum audience audience = 0; audience < AUDIENCES; audience++) {
		const struct channel *channel = &alerter->channels[audience];
		if ((audience != AUDIENCE_MAIL || alerter->mails) &&
		    alert_policy_take_repair(channel->policy, news, clock_now()))
			post(channel, json_deep_copy(alert));
	}
	json_decref(alert);
}

json_t *alerter_silences(const struct alerter *alerter)
{
	return silences_to_json(alerter->silences);
}

static json_t *refuse_shape(const json_t *request, const GPtrArray *nodes)
{
	return !json_get_amount(request, "id") == !(nodes && nodes->len)
		       ? control_error("bad_request", "give either an id or nodes to silence")
		       : NULL;
}

/* A silence that can never apply would leave the admin in a false belief. */
static json_t *refuse_target(const struct alerter *alerter, uint64_t id, const GPtrArray *nodes)
{
	const struct findings *findings = audit_findings(alerter->audit);
	const struct finding *finding = findings_find_id(findings, id);
	g_autoptr(GPtrArray) members = findings_of_incident(findings, id);

	if (id && !finding && !members->len)
		return control_error("not_found", "there is no incident or finding %" PRIu64, id);
	if (finding && finding->kind == FINDING_BLIND)
		return control_error("bad_request",
				     "finding %" PRIu64
				     " says that sledger itself is not fully working, which cannot "
				     "be silenced; 'sledger ack %" PRIu64 "' ends its reminders",
				     id, id);
	for (guint i = 0; nodes && audit_stats(alerter->audit)->rounds && i < nodes->len; i++)
		if (!audit_find_node(alerter->audit, nodes->pdata[i]))
			return control_error("not_found", "node %s not found",
					     (const char *)nodes->pdata[i]);
	return NULL;
}

static json_t *refuse_terms(const struct alerter *alerter, const json_t *request)
{
	const int64_t seconds = json_get_number(request, "seconds");
	const char *note = json_get_text(request, "note");

	if (seconds < 1 || seconds > (int64_t)SILENCE_LONGEST_DAYS * DAY_SECONDS)
		return control_error("bad_request", "a silence lasts from one second to %d days",
				     SILENCE_LONGEST_DAYS);
	if (note && strlen(note) > NOTE_LIMIT)
		return control_error("too_large", "a note can have at most %d bytes", NOTE_LIMIT);
	if (alerter->silences->len >= SILENCE_LIMIT)
		return control_error(
			"too_large",
			"there are %d silences already; end some with 'sledger unsilence'",
			SILENCE_LIMIT);
	return NULL;
}

json_t *alerter_silence(struct alerter *alerter, const json_t *request, const GPtrArray *nodes,
			const char *user)
{
	const uint64_t id = json_get_amount(request, "id");
	json_t *refusal = NULL;

	if ((refusal = refuse_shape(request, nodes)) ||
	    (refusal = refuse_terms(alerter, request)) ||
	    (refusal = refuse_target(alerter, id, nodes)))
		return refusal;

	g_autoptr(GPtrArray) set = g_ptr_array_new();
	struct silence *silence = silence_create(id, nodes);
	silence->since = moment_seconds(clock_now());
	silence->until = silence->since + json_get_number(request, "seconds");
	silence->user = g_strdup(user);
	silence->note = g_strdup(json_get_text(request, "note"));
	silences_add(alerter->silences, silence);
	g_ptr_array_add(set, silence);
	record(alerter, set, "set", user);
	return json_pack("{so}", "silences", silences_to_json(set));
}

json_t *alerter_unsilence(struct alerter *alerter, const json_t *request, const GPtrArray *nodes,
			  const char *user)
{
	json_t *refusal = refuse_shape(request, nodes);

	if (refusal)
		return refusal;
	struct silence *target = silence_create(json_get_amount(request, "id"), nodes);
	g_autoptr(GPtrArray) lifted = silences_lift(alerter->silences, target);
	silence_free(target);
	if (!lifted->len)
		return control_error("not_found",
				     "there is no such silence; 'sledger silence' lists them");
	record(alerter, lifted, "lifted", user);
	return json_pack("{so}", "silences", silences_to_json(lifted));
}
