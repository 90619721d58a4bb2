#include "auditor/cli/frame/client.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "auditor/common/deadline.h"
#include "auditor/common/sockets.h"
#include "auditor/common/users.h"
#include "protocol/control/seal.h"
#include "protocol/text/line_buffer.h"
#include "state/base/error.h"

enum {
	GREETING_PATIENCE_MS = 10000
};

struct client {
	const struct config *config;
	char *request;
	bool lacked_credential;
	int fd;
	struct line_buffer input;
	char *nonce;
	uint64_t sequence;
};

/* NULL if munged is silent. */
static struct munge_call *call_munge(const struct client *client, const char *claim,
				     const char *credential)
{
	struct munge_call *call =
		munge_call_create(client->config->munge_socket, claim, credential);

	return run_within(MUNGE_PATIENCE_MS, munge_call_run, call, munge_call_free) ? call : NULL;
}

static const char *read_line(struct client *client, int patience_ms, GError **error)
{
	const char *line = NULL;
	bool cut = false;

	while (!(line = line_buffer_next(&client->input, &cut))) {
		const int ready = poll(&(struct pollfd){client->fd, POLLIN, 0}, 1, patience_ms);
		/* Only an endless wait gives way to a signal: a probe's SIGCHLD can come at any
		 * time. */
		if (ready < 0 && errno == EINTR && patience_ms >= 0)
			continue;
		if (ready < 0) {
			fail(error, "interrupted");
			return NULL;
		}
		if (!ready) {
			fail(error, "sledgerd did not answer within %d s", patience_ms / 1000);
			return NULL;
		}
		if (line_buffer_fill(&client->input, client->fd) <= 0) {
			fail(error, "sledgerd closed the connection");
			return NULL;
		}
	}
	return line;
}

static json_t *read_object(struct client *client, int patience_ms, GError **error)
{
	const char *line = read_line(client, patience_ms, error);
	json_t *object = line ? json_parse_object(line, NULL) : NULL;

	if (line && !object)
		fail(error, "what answers there is not sledgerd");
	return object;
}

static bool send_request(struct client *client, const json_t *greeting, GError **error)
{
	const char *body = client->request;
	const char *challenge = json_get_text(greeting, "challenge");
	struct identity peer;

	if (!challenge)
		return fail(error, "what answers there is not sledgerd");
	if (strlen(body) > CONTROL_REQUEST_LIMIT)
		return fail(error, "a request can have at most %d bytes", CONTROL_REQUEST_LIMIT);

	g_autofree char *claim = seal_request_claim(challenge, client->nonce, body);
	const bool sign = json_get_flag(greeting, "munge") || !seal_peer(client->fd, &peer);
	struct munge_call *call = sign ? call_munge(client, claim, NULL) : NULL;
	g_autofree char *frame = seal_frame(call ? call->credential : NULL, client->nonce, body);
	munge_call_free(call);

	for (const char *rest = frame; *rest;) {
		const ssize_t sent = send(client->fd, rest, strlen(rest), MSG_NOSIGNAL);
		if (sent < 0)
			return fail(error, "cannot write to sledgerd: %s", g_strerror(errno));
		rest += sent;
	}
	return true;
}

/* The local socket first. Elsewhere Listen names the host, or else it is one of Slurm's
 * controllers. */
static int reach_daemon(const struct config *config, GError **error)
{
	const GPtrArray *controllers = config->controller_addresses;
	g_autofree char *host = NULL;
	uint16_t port = 0;
	int fd = socket_connect_unix(config->socket, error);

	if (fd >= 0 || !config->listen || !socket_parse_address(config->listen, &host, &port, NULL))
		return fd;
	for (guint i = 0; fd < 0 && i < (host ? 1 : controllers->len); i++) {
		g_clear_error(error);
		fd = socket_connect_tcp(host ? host : controllers->pdata[i], port, error);
	}
	return fd;
}

static bool connect_and_send(struct client *client, GError **error)
{
	client->nonce = seal_random_token();
	line_buffer_init(&client->input, CONTROL_REPLY_LIMIT);
	client->fd = reach_daemon(client->config, error);
	if (client->fd < 0) {
		g_prefix_error(error, "sledgerd is not running, or not at ");
		return false;
	}
	g_autoptr(json_t) greeting = read_object(client, GREETING_PATIENCE_MS, error);
	return greeting && send_request(client, greeting, error);
}

static void hang_up(struct client *client)
{
	if (client->fd >= 0)
		close(client->fd);
	line_buffer_clear(&client->input);
	g_free(client->nonce);
}

struct client *client_open(const struct config *config, const json_t *request, GError **error)
{
	struct client *client = g_new0(struct client, 1);

	client->config = config;
	client->request = json_line(request);
	if (connect_and_send(client, error))
		return client;
	client_close(client);
	return NULL;
}

void client_close(struct client *client)
{
	if (!client)
		return;
	hang_up(client);
	g_free(client->request);
	g_free(client);
}

static bool authenticate(struct client *client, const char *credential, const char *body,
			 GError **error)
{
	g_autofree char *claim = seal_reply_claim(client->nonce, client->sequence++, body);
	struct munge_call *call = credential ? call_munge(client, claim, credential) : NULL;
	const enum seal_status status = call ? call->status : SEAL_NO_MUNGE;
	struct identity sender = call ? call->signer : (struct identity){0};

	if (status != SEAL_GOOD && status != SEAL_NO_MUNGE)
		fail(error, "MUNGE could not authenticate the answer: %s", call->error->message);
	munge_call_free(call);
	if (status != SEAL_GOOD && status != SEAL_NO_MUNGE)
		return false;
	if (status == SEAL_NO_MUNGE && !seal_peer(client->fd, &sender))
		return fail(error, "the answer cannot be authenticated without munged");
	if (sender.uid == 0 || sender.uid == geteuid() ||
	    user_has_id(client->config->slurm_user, sender.uid) ||
	    user_has_id(client->config->service_user, sender.uid))
		return true;
	return fail(error,
		    "the answer came from uid %u, which is not root, SlurmUser or ServiceUser",
		    sender.uid);
}

static GQuark refusal_domain(void)
{
	return g_quark_from_static_string("sledger-refusal");
}

bool client_was_refused(const GError *error, const char *code)
{
	return g_error_matches(error, refusal_domain(), (int)g_quark_from_string(code));
}

static json_t *receive(struct client *client, int patience_ms, GError **error)
{
	g_autoptr(json_t) seal = read_object(client, patience_ms, error);
	const char *line = seal ? read_line(client, CLIENT_PATIENCE_MS, error) : NULL;
	g_autoptr(json_t) body = line ? json_parse_object(line, error) : NULL;

	if (!body)
		return NULL;
	const json_t *refusal = json_object_get(body, "error");
	client->lacked_credential =
		g_strcmp0(json_get_text(refusal, "code"), "unauthenticated") == 0;
	/* A refusal needs no proof: all that a forged one can do is make the command fail. */
	if (refusal) {
		const char *message = json_get_text(refusal, "message");
		const char *code = json_get_text(refusal, "code");
		g_set_error_literal(error, refusal_domain(), (int)g_quark_from_string(code),
				    message ? message : "refused");
		return NULL;
	}
	return authenticate(client, json_get_text(seal, "credential"), line, error)
		       ? g_steal_pointer(&body)
		       : NULL;
}

json_t *client_receive(struct client *client, int patience_ms, GError **error)
{
	json_t *body = receive(client, patience_ms, error);

	if (!client->lacked_credential || client->sequence)
		return body;
	/* munged has come back since the greeting. Nothing was done, so it is safe to ask again. */
	g_clear_error(error);
	hang_up(client);
	return connect_and_send(client, error) ? receive(client, patience_ms, error) : NULL;
}

json_t *client_ask(const struct config *config, const json_t *request, GError **error)
{
	struct client *client = client_open(config, request, error);
	json_t *answer = client ? client_receive(client, CLIENT_PATIENCE_MS, error) : NULL;

	client_close(client);
	return answer;
}
