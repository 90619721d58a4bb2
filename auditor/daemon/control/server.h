/* The control socket: one request on each connection, answered once or, for `watch`, for ever.
 *
 * No client can hold up another: all I/O is non-blocking, a request and a reply have deadlines
 * and size limits, and when connections run out, whoever has most unauthenticated ones loses the
 * oldest. Ordinary users are counted apart, and take no room from others. */
#pragma once

#include "auditor/daemon/control/gate.h"
#include "protocol/control/request.h"

struct server;
struct caller;

/* Must lead to one caller_reply() or caller_subscribe(), now or later. */
typedef void server_handler(void *context, struct caller *caller, const struct request *request);

struct server *server_create(struct gate *gate, server_handler *handler, void *context);

/* Closes everything. Callers whose answer is still being worked on are freed when it comes. */
void server_destroy(struct server *server);

/* Takes over a listening, non-blocking socket. */
void server_adopt(struct server *server, int fd);

void server_drop_last_listener(struct server *server);

bool server_has_subscribers(const struct server *server);
void server_broadcast(struct server *server, const json_t *entry);

const char *caller_user(const struct caller *caller);
uint32_t caller_user_id(const struct caller *caller);
enum access caller_access(const struct caller *caller);

/* Takes over the body. */
void caller_reply(struct caller *caller, json_t *body);
void caller_subscribe(struct caller *caller);
