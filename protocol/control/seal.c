#include "protocol/control/seal.h"

#include <inttypes.h>
#include <munge.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>

#include "state/base/error.h"

enum {
	CREDENTIAL_SECONDS = 60
};

char *seal_random_token(void)
{
	uint64_t words[2];

	if (getrandom(words, sizeof words, 0) != sizeof words)
		g_error("the kernel gives no random bytes");
	return g_strdup_printf("%016" PRIx64 "%016" PRIx64, words[0], words[1]);
}

char *seal_request_claim(const char *challenge, const char *nonce, const char *body)
{
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, body, -1);

	return g_strdup_printf("sledger request %s %s %s", challenge, nonce, digest);
}

char *seal_reply_claim(const char *nonce, uint64_t sequence, const char *body)
{
	g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, body, -1);

	return g_strdup_printf("sledger reply %s %" PRIu64 " %s", nonce, sequence, digest);
}

/* Decoding overwrites a context's options, so each call has its own. */
static munge_ctx_t create_context(const char *socket)
{
	munge_ctx_t context = munge_ctx_create();

	if (!context)
		g_error("out of memory");
	if (socket)
		munge_ctx_set(context, MUNGE_OPT_SOCKET, socket);
	munge_ctx_set(context, MUNGE_OPT_TTL, CREDENTIAL_SECONDS);
	return context;
}

static void finish(munge_ctx_t context, munge_err_t status, GError **error)
{
	const char *reason = munge_ctx_strerror(context);

	if (status != EMUNGE_SUCCESS)
		fail(error, "%s", reason ? reason : munge_strerror(status));
	munge_ctx_destroy(context);
}

char *seal_sign(const char *socket, const char *claim, GError **error)
{
	munge_ctx_t context = create_context(socket);
	char *credential = NULL;

	finish(context, munge_encode(&credential, context, claim, (int)strlen(claim)), error);
	char *copy = g_strdup(credential);
	free(credential);
	return copy;
}

enum seal_status seal_verify(const char *socket, const char *credential, const char *claim,
			     struct identity *signer, GError **error)
{
	munge_ctx_t context = create_context(socket);
	void *payload = NULL;
	int length = 0;
	const munge_err_t status =
		munge_decode(credential, context, &payload, &length, &signer->uid, &signer->gid);
	const bool matches = payload && (size_t)length == strlen(claim) &&
			     memcmp(payload, claim, strlen(claim)) == 0;

	free(payload);
	finish(context, status, error);
	switch (status) {
	case EMUNGE_SUCCESS:
		if (!matches)
			fail(error, "the credential was made for another message");
		return matches ? SEAL_GOOD : SEAL_FORGED;
	case EMUNGE_SOCKET:
	case EMUNGE_TIMEOUT:
		return SEAL_NO_MUNGE;
	case EMUNGE_CRED_EXPIRED:
	case EMUNGE_CRED_REWOUND:
		return SEAL_EXPIRED;
	case EMUNGE_CRED_REPLAYED:
		return SEAL_REPLAYED;
	default:
		return SEAL_FORGED;
	}
}

struct munge_call *munge_call_create(const char *socket, const char *claim, const char *credential)
{
	struct munge_call *call = g_new(struct munge_call, 1);

	*call = (struct munge_call){.socket = g_strdup(socket),
				    .claim = g_strdup(claim),
				    .credential = g_strdup(credential)};
	return call;
}

void munge_call_run(void *data)
{
	struct munge_call *call = data;

	if (call->credential) {
		call->status = seal_verify(call->socket, call->credential, call->claim,
					   &call->signer, &call->error);
		return;
	}
	call->credential = seal_sign(call->socket, call->claim, &call->error);
	call->status = call->credential ? SEAL_GOOD : SEAL_NO_MUNGE;
}

void munge_call_free(void *data)
{
	struct munge_call *call = data;

	if (!call)
		return;
	g_clear_error(&call->error);
	g_free(call->socket);
	g_free(call->claim);
	g_free(call->credential);
	g_free(call);
}

char *seal_frame(const char *credential, const char *nonce, const char *body)
{
	g_autoptr(json_t) seal = json_object();

	json_set_number(seal, "version", CONTROL_VERSION);
	json_set_text(seal, "credential", credential);
	if (nonce)
		json_set_text(seal, "nonce", nonce);
	g_autofree char *line = json_line(seal);
	return g_strconcat(line, "\n", body, "\n", NULL);
}

bool seal_peer(int fd, struct identity *peer)
{
	struct ucred credentials;
	socklen_t size = sizeof credentials;

	/* On TCP the call succeeds and names nobody. */
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) != 0 ||
	    credentials.uid == (uid_t)-1)
		return false;
	*peer = (struct identity){credentials.uid, credentials.gid};
	return true;
}

json_t *control_error(const char *code, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	return json_pack("{s{ss so}}", "error", "code", code, "message", json_text(message));
}
