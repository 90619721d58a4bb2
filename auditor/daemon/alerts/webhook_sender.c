#include "auditor/common/trust.h"
#include "auditor/daemon/alerts/http.h"
#include "protocol/export/alert.h"

struct sender {
	const struct config *config;
	struct http *http;
};

static bool is_configured(const struct sender_setup *setup)
{
	return setup->config->webhook_url || setup->config->webhook_url_file;
}

static void *create(struct sender_setup setup)
{
	struct sender *self = g_new(struct sender, 1);

	*self = (struct sender){setup.config, http_create(setup.config)};
	return self;
}

/* The secret is read each time, so that it can be changed without a reload. */
static void deliver(void *sender, const json_t *alert, struct delivery delivery)
{
	const struct sender *self = sender;
	g_autoptr(GError) error = NULL;
	g_autofree char *url = trust_webhook_url(self->config, &error);

	if (url)
		http_post(self->http, url, NULL, alert_for_webhook(alert), delivery);
	else
		delivery.finished(delivery.context, error->message);
}

static void destroy(void *sender)
{
	http_destroy(((struct sender *)sender)->http);
	g_free(sender);
}

const struct sender_kind webhook_sender = {"Webhook", 1,       0,      is_configured,
					   create,    deliver, destroy};
