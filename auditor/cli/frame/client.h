/* The client's side of the control protocol. */
#pragma once

#include "auditor/common/config.h"

enum {
	CLIENT_PATIENCE_MS = 60000
};

struct client;

/* Connects and sends the request. */
struct client *client_open(const struct config *config, const json_t *request, GError **error);
void client_close(struct client *client);

/* The next message, authenticated. A refusal is a failure. A negative patience waits for ever. */
json_t *client_receive(struct client *client, int patience_ms, GError **error);

/* A request with one answer. */
json_t *client_ask(const struct config *config, const json_t *request, GError **error);

/* Whether the failure is the daemon's refusal with that code of the control protocol. */
bool client_was_refused(const GError *error, const char *code);
