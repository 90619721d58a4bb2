/* Alertmanager wants to be told what is firing, again and again. So every post has all that is
 * open, and what has stopped in the last minutes. An alert from the outbox only makes a post go
 * now, and adds what the present state no longer shows. */
#include "auditor/common/clock.h"
#include "auditor/common/trust.h"
#include "auditor/daemon/alerts/http.h"
#include "protocol/export/alert.h"
#include "protocol/export/alertmanager.h"

enum {
	RESEND_MS = 30000
};

struct sender {
	struct sender_setup setup;
	struct http *http;
	struct alertmanager_memory memory;
	struct delivery delivery;
};

static bool is_configured(const struct sender_setup *setup)
{
	g_auto(GStrv) urls = config_alertmanagers(setup->config);

	return setup->slot < g_strv_length(urls);
}

static void *create(struct sender_setup setup)
{
	struct sender *self = g_new(struct sender, 1);

	*self = (struct sender){.setup = setup, .http = http_create(setup.config)};
	alertmanager_memory_init(&self->memory);
	return self;
}

static json_t *open_alerts(const struct sender_setup *setup)
{
	if (!setup->audit)
		return json_array();
	g_autoptr(GPtrArray) findings = findings_list(audit_findings(setup->audit), false);
	g_autoptr(json_t) alerts = json_array();

	for (guint i = 0; i < findings->len; i++) {
		json_t *alert = alert_create(
			findings->pdata[i], FINDING_OPENED,
			config_cluster(setup->config, audit_facts(setup->audit)->cluster));
		alert_add_runbook(alert, setup->config->runbook_url);
		json_array_append_new(alerts, alert);
	}
	return alerts_fold(alerts);
}

static void on_posted(void *context, const char *error)
{
	struct sender *self = context;

	if (!error)
		alertmanager_memory_confirm(&self->memory, clock_now());
	self->delivery.finished(self->delivery.context, error);
}

static void deliver(void *sender, const json_t *alert, struct delivery delivery)
{
	struct sender *self = sender;
	const struct config *config = self->setup.config;
	g_auto(GStrv) urls = config_alertmanagers(config);
	g_autofree char *url = alertmanager_endpoint(urls[self->setup.slot]);
	g_autoptr(GError) error = NULL;
	g_autofree char *secret =
		config->alertmanager_auth_file
			? trust_read_secret(config, config->alertmanager_auth_file, &error)
			: NULL;
	g_autoptr(json_t) open = open_alerts(&self->setup);

	self->delivery = delivery;
	if (error)
		delivery.finished(delivery.context, error->message);
	else
		http_post(self->http, url, secret,
			  alertmanager_post(&self->memory, open, alert, clock_now()),
			  (struct delivery){self, on_posted});
}

static void destroy(void *sender)
{
	struct sender *self = sender;

	http_destroy(self->http);
	alertmanager_memory_clear(&self->memory);
	g_free(self);
}

const struct sender_kind alertmanager_sender = {
	"Alertmanager", ALERTMANAGER_LIMIT, RESEND_MS, is_configured, create, deliver, destroy};
