/* One POST at a time through libcurl, on the event loop. TLS is always verified, no redirect is
 * followed, and an error names only the scheme and host, since the rest of a URL can be a secret.
 */
#pragma once

#include "auditor/daemon/alerts/sender.h"

struct http;

struct http *http_create(const struct config *config);

/* Abandons a post under way. */
void http_destroy(struct http *http);

/* Takes over the body. `credential` is NULL, "USER:PASSWORD" or a bearer token. */
void http_post(struct http *http, const char *url, const char *credential, json_t *body,
	       struct delivery delivery);
