/* Alertmanager wants to be told what is firing, again and again. So every post has all that is
 * open and announced, and what has stopped in the last minutes. An alert from the outbox only makes
 * a post go now, and adds what the present state no longer shows. */
#include "auditor/common/clock.h"
#include "auditor/daemon/alerts/http.h"
#include "auditor/daemon/alerts/receiver_file.h"
#include "protocol/export/alertmanager.h"
#include "protocol/export/incident_alert.h"

enum {
	RESEND_MS = 30000
};

struct sender {
	struct sender_setup setup;
	struct http *http;
	struct alertmanager_memory memory;
	struct errands *errands;
	struct delivery delivery;
	const json_t *alert;
	char *url; /* of this delivery; the configuration may change meanwhile */
};

static bool is_configured(const struct sender_setup *setup)
{
	g_auto(GStrv) urls = config_alertmanagers(setup->config);

	return setup->slot < g_strv_length(urls);
}

static void *create(struct sender_setup setup)
{
	struct sender *self = g_new(struct sender, 1);

	*self = (struct sender){
		.setup = setup, .http = http_create(setup.config), .errands = errands_create(1)};
	alertmanager_memory_init(&self->memory);
	return self;
}

static json_t *open_alerts(const struct sender_setup *setup)
{
	if (!setup->audit)
		return json_array();
	g_autoptr(json_t) alerts = alerts_firing(
		audit_findings(setup->audit), config_alerts_per_incident(setup->config),
		config_cluster(setup->config, audit_facts(setup->audit)->cluster));

	for (size_t i = 0; i < json_array_size(alerts); i++)
		sender_dress_alert(json_array_get(alerts, i), setup->config);
	return alerts_fold(alerts);
}

static void on_posted(void *context, const char *error)
{
	struct sender *self = context;

	if (!error)
		alertmanager_memory_confirm(&self->memory, clock_now());
	self->delivery.finished(self->delivery.context, error);
}

static void post(void *context, const char *secret, const char *error)
{
	struct sender *self = context;

	if (error) {
		self->delivery.finished(self->delivery.context, error);
		return;
	}
	g_autoptr(json_t) open = open_alerts(&self->setup);
	http_post(self->http, self->url, secret,
		  alertmanager_post(&self->memory, open, self->alert, clock_now()),
		  (struct delivery){self, on_posted});
}

static void deliver(void *sender, const json_t *alert, struct delivery delivery)
{
	struct sender *self = sender;
	const struct config *config = self->setup.config;
	g_auto(GStrv) urls = config_alertmanagers(config);

	self->delivery = delivery;
	self->alert = alert;
	finding_set_text(&self->url, alertmanager_endpoint(urls[self->setup.slot]));
	if (config->alertmanager_auth_file)
		receiver_file_check(self->errands, config, FILE_OF_SECRET,
				    config->alertmanager_auth_file, post, self);
	else
		post(self, NULL, NULL);
}

static void destroy(void *sender)
{
	struct sender *self = sender;

	errands_destroy(self->errands);
	g_free(self->url);
	http_destroy(self->http);
	alertmanager_memory_clear(&self->memory);
	g_free(self);
}

const struct sender_kind alertmanager_sender = {
	"Alertmanager", ALERTMANAGER_LIMIT, RESEND_MS, is_configured, create, deliver,
	destroy,        AUDIENCE_RECEIVERS};
