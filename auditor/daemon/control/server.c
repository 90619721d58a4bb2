/* A caller can leave while the gate or a handler works for it:
 *
 *   caller   sends its request, and the server takes a hold on it for the call that will come back
 *   caller   hangs up, or meets its deadline; it is closed, but stays in memory
 *   gate     comes back, finds it closed, and ends the hold, which frees it
 */
#include "auditor/daemon/control/server.h"

#include <errno.h>
#include <ev.h>
#include <netdb.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "auditor/common/timer.h"
#include "protocol/text/line_buffer.h"

enum {
	STRANGER_LIMIT = 600, /* connections not yet authenticated, on each listener */
	MEMBER_LIMIT = 128,
	USER_LIMIT = 1000, /* connections of ordinary users */
	CHECK_LIMIT = 128, /* requests of one local user that the gate works on */
	STAFF_SHARE = 32,  /* so many connections of staff weigh as much as one of another's */
	REQUEST_DEADLINE_MS = 5000,
	REPLY_DEADLINE_MS = 30000, /* without progress */
	ACCEPTS_AT_ONCE = 64,
	ACCEPT_PAUSE_MS = 100,
	BACKLOG_LIMIT = 8 << 20, /* bytes of events that a subscriber has not taken */
	BROADCAST_DELAY_MS = 50,
};

enum stage {
	STAGE_SEAL,
	STAGE_BODY,
	STAGE_WORKING,
	STAGE_SUBSCRIBED,
	STAGE_ANSWERED,
};

/* Where connections come from before they are authenticated: a local user, or another host. */
struct origin {
	char *name;
	bool is_local;
	bool is_staff;
	uint32_t callers; /* in memory */
	uint32_t strangers;
	uint32_t being_checked;
};

struct listener {
	ev_io watcher;
	struct timer pause;
	struct server *server;
	GQueue strangers; /* oldest first */
};

struct server {
	struct gate *gate;
	server_handler *handler;
	void *context;
	GPtrArray *listeners;
	GQueue members;
	GQueue users;
	GHashTable *origins; /* by name; callers that outlive the server keep it */
	uint32_t subscribers;
	struct timer broadcast;
};

struct caller {
	struct server *server;
	GHashTable *origins;
	struct origin *origin;
	GQueue *queue; /* that it is in; NULL once it is closed */
	GList link;
	uint32_t holds; /* calls that will come back to it */
	enum stage stage;
	ev_io reader;
	ev_io writer;
	struct timer deadline;
	int64_t write_patience_ms;
	struct line_buffer input;
	GString *output;
	size_t sent;
	char *challenge;
	json_t *seal;
	char *body; /* the request's, then that of the reply being sealed */
	uint64_t sequence;
	bool sealing;
	GString *events; /* not yet in a message */
	char *user;
	uint32_t user_id;
	enum access access;
};

static void free_if_unused(struct caller *caller)
{
	if (caller->queue || caller->holds)
		return;
	if (!--caller->origin->callers)
		g_hash_table_remove(caller->origins, caller->origin->name);
	g_hash_table_unref(caller->origins);
	line_buffer_clear(&caller->input);
	g_string_free(caller->output, TRUE);
	g_string_free(caller->events, TRUE);
	json_decref(caller->seal);
	g_free(caller->challenge);
	g_free(caller->body);
	g_free(caller->user);
	g_free(caller);
}

static void hang_up(struct caller *caller)
{
	ev_io_stop(EV_DEFAULT, &caller->reader);
	ev_io_stop(EV_DEFAULT, &caller->writer);
	timer_stop(&caller->deadline);
	close(caller->reader.fd);
	caller->server->subscribers -= caller->stage == STAGE_SUBSCRIBED;
	caller->origin->strangers -= caller->access == ACCESS_NONE;
	g_queue_unlink(caller->queue, &caller->link);
	caller->queue = NULL;
	free_if_unused(caller);
}

/* Ends a hold. Returns whether the caller is still there. */
static bool come_back(struct caller *caller)
{
	const bool connected = caller->queue != NULL;

	caller->holds--;
	free_if_unused(caller);
	return connected;
}

static bool is_receiving(const struct caller *caller)
{
	return caller->stage == STAGE_SEAL || caller->stage == STAGE_BODY;
}

static void queue_message(struct caller *caller, const char *credential, const char *body,
			  int64_t patience_ms)
{
	g_autofree char *frame = seal_frame(credential, NULL, body);

	g_string_append(caller->output, frame);
	ev_io_start(EV_DEFAULT, &caller->writer);
	caller->write_patience_ms = patience_ms;
	timer_start(&caller->deadline, patience_ms);
}

/* Takes over the refusal, which goes unsealed: a stranger must not be able to keep munged busy. */
static void refuse(struct caller *caller, json_t *refusal)
{
	g_autofree char *body = json_line(refusal);

	json_decref(refusal);
	caller->stage = STAGE_ANSWERED;
	ev_io_stop(EV_DEFAULT, &caller->reader);
	queue_message(caller, NULL, body, REQUEST_DEADLINE_MS);
}

static void on_sealed(void *context, const char *credential)
{
	struct caller *caller = context;

	if (!come_back(caller))
		return;
	caller->sealing = false;
	queue_message(caller, credential, caller->body, REPLY_DEADLINE_MS);
	g_clear_pointer(&caller->body, g_free);
}

/* Takes over the body. */
static void send_sealed(struct caller *caller, char *body)
{
	const uint64_t sequence = caller->sequence++;

	g_free(caller->body);
	caller->body = body;
	caller->holds++;
	if (!json_get_text(caller->seal, "credential") || !gate_has_munge(caller->server->gate)) {
		on_sealed(caller, NULL);
		return;
	}
	g_autofree char *claim =
		seal_reply_claim(json_get_text(caller->seal, "nonce"), sequence, body);
	caller->sealing = true;
	gate_sign(caller->server->gate, claim, on_sealed, caller);
}

void caller_reply(struct caller *caller, json_t *body)
{
	if (!come_back(caller)) {
		json_decref(body);
	} else if (caller->access == ACCESS_OWN_JOBS && json_object_get(body, "error")) {
		refuse(caller, body);
	} else {
		caller->stage = STAGE_ANSWERED;
		send_sealed(caller, json_line(body));
		json_decref(body);
	}
}

static void send_events(struct caller *caller)
{
	char *body = g_strconcat("{\"history\":[", caller->events->str, "]}", NULL);

	g_string_truncate(caller->events, 0);
	send_sealed(caller, body);
}

void caller_subscribe(struct caller *caller)
{
	if (!come_back(caller))
		return;
	caller->stage = STAGE_SUBSCRIBED;
	caller->server->subscribers++;
	ev_io_start(EV_DEFAULT, &caller->reader); /* to notice when it leaves */
	send_events(caller);
}

static void on_broadcast(void *context)
{
	struct server *server = context;
	bool waiting = false;

	for (GList *link = server->members.head; link; link = link->next) {
		struct caller *caller = link->data;
		if (caller->events->len && !caller->sealing)
			send_events(caller);
		waiting |= caller->events->len > 0;
	}
	if (waiting)
		timer_start(&server->broadcast, BROADCAST_DELAY_MS);
}

bool server_has_subscribers(const struct server *server)
{
	return server->subscribers > 0;
}

void server_broadcast(struct server *server, const json_t *entry)
{
	if (!server->subscribers)
		return;
	g_autofree char *line = json_line(entry);
	for (GList *link = server->members.head, *next = NULL; link; link = next) {
		struct caller *caller = link->data;
		next = link->next;
		if (caller->stage != STAGE_SUBSCRIBED)
			continue;
		g_string_append_printf(caller->events, "%s%s", caller->events->len ? "," : "",
				       line);
		if (caller->events->len + caller->output->len > BACKLOG_LIMIT)
			hang_up(caller);
	}
	if (!timer_is_running(&server->broadcast))
		timer_start(&server->broadcast, BROADCAST_DELAY_MS);
}

static bool has_room(const struct server *server, enum access access)
{
	if (access == ACCESS_OWN_JOBS)
		return server->users.length < USER_LIMIT;
	/* Room beyond the limit is kept for those who may have to act. */
	return server->members.length < (access == ACCESS_ADMIN ? 2U : 1U) * MEMBER_LIMIT;
}

static void on_decided(void *context, const struct admission *admission)
{
	struct caller *caller = context;

	caller->origin->being_checked--;
	if (!come_back(caller))
		return;
	struct server *server = caller->server;
	const bool is_user = admission->access == ACCESS_OWN_JOBS;
	if (admission->refusal) {
		refuse(caller, json_incref(admission->refusal));
		return;
	}
	if (!has_room(server, admission->access)) {
		refuse(caller, control_error("busy", "too many requests are under way"));
		return;
	}
	g_queue_unlink(caller->queue, &caller->link);
	caller->origin->strangers--;
	caller->queue = is_user ? &server->users : &server->members;
	g_queue_push_tail_link(caller->queue, &caller->link);
	timer_stop(&caller->deadline);
	caller->user = g_strdup(admission->user);
	caller->user_id = admission->user_id;
	caller->access = admission->access;
	caller->holds++;

	struct request request;
	json_t *refusal =
		(is_user ? request_read_fields : request_read_body)(caller->body, &request);
	if (refusal)
		caller_reply(caller, refusal);
	else
		server->handler(server->context, caller, &request);
	request_clear(&request);
}

static void take_seal(struct caller *caller, const char *line)
{
	json_t *refusal = request_read_seal(line, &caller->seal);

	caller->stage = STAGE_BODY;
	if (refusal)
		refuse(caller, refusal);
}

static void take_body(struct caller *caller, const char *line)
{
	const char *nonce = json_get_text(caller->seal, "nonce");
	g_autofree char *claim = seal_request_claim(caller->challenge, nonce ? nonce : "", line);
	struct identity peer;
	const struct credentials credentials = {json_get_text(caller->seal, "credential"), claim,
						seal_peer(caller->reader.fd, &peer) ? &peer : NULL};
	struct origin *origin = caller->origin;

	if (origin->is_local && !origin->is_staff && origin->being_checked >= CHECK_LIMIT) {
		refuse(caller, control_error("busy", "too many of your requests are under way"));
		return;
	}
	origin->being_checked++;
	caller->body = g_strdup(line);
	caller->stage = STAGE_WORKING;
	caller->holds++;
	ev_io_stop(EV_DEFAULT, &caller->reader);
	timer_start(&caller->deadline, REPLY_DEADLINE_MS);
	gate_admit(caller->server->gate, &credentials, on_decided, caller);
}

static void on_readable(struct ev_loop *loop G_GNUC_UNUSED, ev_io *reader, int events G_GNUC_UNUSED)
{
	struct caller *caller = reader->data;
	const ssize_t got = line_buffer_fill(&caller->input, reader->fd);
	const char *line = NULL;
	bool cut = false;

	if (got < 0 && errno == EAGAIN)
		return;
	if (got <= 0 || caller->stage == STAGE_SUBSCRIBED) {
		hang_up(caller);
		return;
	}
	while (is_receiving(caller) && (line = line_buffer_next(&caller->input, &cut))) {
		if (cut)
			refuse(caller,
			       control_error("too_large",
					     "a line of a request can have at most %d bytes",
					     CONTROL_REQUEST_LIMIT));
		else if (caller->stage == STAGE_SEAL)
			take_seal(caller, line);
		else
			take_body(caller, line);
	}
}

static void on_writable(struct ev_loop *loop, ev_io *writer, int events G_GNUC_UNUSED)
{
	struct caller *caller = writer->data;
	GString *output = caller->output;
	const ssize_t sent = send(writer->fd, output->str + caller->sent,
				  output->len - caller->sent, MSG_NOSIGNAL);

	if (sent < 0) {
		if (errno != EAGAIN && errno != EINTR)
			hang_up(caller);
		return;
	}
	caller->sent += (size_t)sent;
	if (caller->sent < output->len) {
		timer_start(&caller->deadline, caller->write_patience_ms);
		return;
	}
	g_string_truncate(output, caller->sent = 0);
	ev_io_stop(loop, writer);
	if (caller->stage == STAGE_SUBSCRIBED)
		timer_stop(&caller->deadline);
	else if (caller->stage == STAGE_ANSWERED && !caller->sealing)
		hang_up(caller);
}

static void on_deadline(void *context)
{
	struct caller *caller = context;

	if (is_receiving(caller))
		refuse(caller, control_error("timeout", "the request did not arrive within %d s",
					     REQUEST_DEADLINE_MS / 1000));
	else
		hang_up(caller);
}

static char *host_of(int fd)
{
	struct sockaddr_storage address;
	socklen_t size = sizeof address;
	char host[NI_MAXHOST] = "";

	if (getpeername(fd, (struct sockaddr *)&address, &size) == 0)
		getnameinfo((struct sockaddr *)&address, size, host, sizeof host, NULL, 0,
			    NI_NUMERICHOST);
	return g_strdup(host);
}

static void origin_free(void *origin)
{
	g_free(((struct origin *)origin)->name);
	g_free(origin);
}

static struct origin *origin_of(const struct server *server, int fd)
{
	struct identity peer;
	const bool is_local = seal_peer(fd, &peer);
	g_autofree char *name = is_local ? g_strdup_printf("uid %u", peer.uid) : host_of(fd);
	struct origin *origin = g_hash_table_lookup(server->origins, name);

	if (!origin) {
		origin = g_new(struct origin, 1);
		*origin = (struct origin){.name = g_steal_pointer(&name), .is_local = is_local};
		g_hash_table_insert(server->origins, origin->name, origin);
	}
	origin->is_staff = is_local && gate_knows_as_staff(server->gate, peer.uid);
	return origin;
}

static uint32_t weight_of(const struct caller *stranger)
{
	return stranger->origin->strangers / (stranger->origin->is_staff ? STAFF_SHARE : 1);
}

/* Drops the oldest stranger of the origin that has most. */
static void make_room(const struct listener *listener)
{
	struct caller *victim = listener->strangers.head->data;

	for (const GList *link = listener->strangers.head; link; link = link->next)
		if (weight_of(link->data) > weight_of(victim))
			victim = link->data;
	hang_up(victim);
}

static void greet(struct listener *listener, int fd)
{
	struct caller *caller = g_new0(struct caller, 1);

	if (listener->strangers.length == STRANGER_LIMIT)
		make_room(listener);
	caller->origins = g_hash_table_ref(listener->server->origins);
	caller->origin = origin_of(listener->server, fd);
	caller->origin->callers++;
	caller->origin->strangers++;
	caller->server = listener->server;
	caller->queue = &listener->strangers;
	caller->link.data = caller;
	g_queue_push_tail_link(caller->queue, &caller->link);
	line_buffer_init(&caller->input, CONTROL_REQUEST_LIMIT);
	caller->write_patience_ms = REQUEST_DEADLINE_MS;
	caller->challenge = seal_random_token();
	caller->events = g_string_new(NULL);
	caller->output = g_string_new(NULL);
	g_string_printf(
		caller->output,
		"{\"protocol\":\"sledger\",\"versions\":[%d],\"challenge\":\"%s\",\"munge\":%s}\n",
		CONTROL_VERSION, caller->challenge,
		gate_has_munge(caller->server->gate) ? "true" : "false");
	ev_io_init(&caller->reader, on_readable, fd, EV_READ);
	ev_io_init(&caller->writer, on_writable, fd, EV_WRITE);
	timer_init(&caller->deadline, on_deadline, caller);
	caller->reader.data = caller->writer.data = caller;
	ev_io_start(EV_DEFAULT, &caller->reader);
	ev_io_start(EV_DEFAULT, &caller->writer);
	timer_start(&caller->deadline, REQUEST_DEADLINE_MS);
}

static void on_pause_over(void *context)
{
	ev_io_start(EV_DEFAULT, &((struct listener *)context)->watcher);
}

static void on_connection(struct ev_loop *loop, ev_io *watcher, int events G_GNUC_UNUSED)
{
	struct listener *listener = watcher->data;
	int fd = 0;

	for (int i = 0; i < ACCEPTS_AT_ONCE && fd >= 0; i++)
		if ((fd = accept4(watcher->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0)
			greet(listener, fd);
	if (fd >= 0 || (errno != EMFILE && errno != ENFILE))
		return;
	if (listener->strangers.length) {
		make_room(listener);
		return;
	}
	/* The connection stays pending, and would wake us again at once. */
	ev_io_stop(loop, watcher);
	timer_start(&listener->pause, ACCEPT_PAUSE_MS);
}

void server_adopt(struct server *server, int fd)
{
	struct listener *listener = g_new0(struct listener, 1);

	listener->server = server;
	ev_io_init(&listener->watcher, on_connection, fd, EV_READ);
	timer_init(&listener->pause, on_pause_over, listener);
	listener->watcher.data = listener;
	ev_io_start(EV_DEFAULT, &listener->watcher);
	g_ptr_array_add(server->listeners, listener);
}

static void listener_free(void *data)
{
	struct listener *listener = data;

	while (listener->strangers.length)
		hang_up(g_queue_peek_head(&listener->strangers));
	ev_io_stop(EV_DEFAULT, &listener->watcher);
	timer_stop(&listener->pause);
	close(listener->watcher.fd);
	g_free(listener);
}

void server_drop_last_listener(struct server *server)
{
	g_ptr_array_remove_index(server->listeners, server->listeners->len - 1);
}

struct server *server_create(struct gate *gate, server_handler *handler, void *context)
{
	struct server *server = g_new0(struct server, 1);

	server->gate = gate;
	server->handler = handler;
	server->context = context;
	server->listeners = g_ptr_array_new_with_free_func(listener_free);
	server->origins = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, origin_free);
	timer_init(&server->broadcast, on_broadcast, server);
	return server;
}

void server_destroy(struct server *server)
{
	if (!server)
		return;
	timer_stop(&server->broadcast);
	g_ptr_array_unref(server->listeners);
	while (server->members.length)
		hang_up(g_queue_peek_head(&server->members));
	while (server->users.length)
		hang_up(g_queue_peek_head(&server->users));
	g_hash_table_unref(server->origins);
	g_free(server);
}

const char *caller_user(const struct caller *caller)
{
	return caller->user;
}

uint32_t caller_user_id(const struct caller *caller)
{
	return caller->user_id;
}

enum access caller_access(const struct caller *caller)
{
	return caller->access;
}
