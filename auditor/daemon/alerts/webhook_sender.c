#include "auditor/daemon/alerts/http.h"
#include "auditor/daemon/alerts/receiver_file.h"
#include "protocol/export/alert.h"

struct sender {
	const struct config *config;
	struct http *http;
	struct errands *errands;
	struct delivery delivery;
	const json_t *alert;
};

static bool is_configured(const struct sender_setup *setup)
{
	return setup->config->webhook_url || setup->config->webhook_url_file;
}

static void *create(struct sender_setup setup)
{
	struct sender *self = g_new(struct sender, 1);

	*self = (struct sender){.config = setup.config,
				.http = http_create(setup.config),
				.errands = errands_create(1)};
	return self;
}

static void post(void *context, const char *url, const char *error)
{
	const struct sender *self = context;

	if (error)
		self->delivery.finished(self->delivery.context, error);
	else
		http_post(self->http, url, NULL, alert_for_webhook(self->alert), self->delivery);
}

static void deliver(void *sender, const json_t *alert, struct delivery delivery)
{
	struct sender *self = sender;
	const struct config *config = self->config;

	self->delivery = delivery;
	self->alert = alert;
	if (config->webhook_url_file)
		receiver_file_check(self->errands, config, FILE_OF_URL, config->webhook_url_file,
				    post, self);
	else
		post(self, config->webhook_url, NULL);
}

static void destroy(void *sender)
{
	struct sender *self = sender;

	errands_destroy(self->errands);
	http_destroy(self->http);
	g_free(self);
}

const struct sender_kind webhook_sender = {"Webhook", 1,       0,       is_configured,
					   create,    deliver, destroy, AUDIENCE_RECEIVERS};
