/* Reads the two lines of a request. Each function returns NULL, or else the body of a refusal. */
#pragma once

#include "protocol/text/json_fields.h"

enum {
	REQUEST_NODE_LIMIT = 200000
};

struct request {
	json_t *body;
	const char *command; /* may be NULL */
	GPtrArray *nodes;    /* its host list, or NULL */
};

/* The caller releases *seal, and clears the request, either way. */
json_t *request_read_seal(const char *line, json_t **seal);
json_t *request_read_body(const char *line, struct request *request);

/* The same without its host list, which can take long to expand. */
json_t *request_read_fields(const char *line, struct request *request);

void request_clear(struct request *request);
