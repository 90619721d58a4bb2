/* The framing and authentication of the control protocol (docs/internals/protocol.md).
 *
 * A message is two lines: a seal and a body. The seal's MUNGE credential covers a digest of the
 * body, since a reply can exceed what MUNGE carries, and a value that the other side chose, so
 * that no credential is good twice even after munged has lost its replay cache. */
#pragma once

#include <sys/types.h>

#include "protocol/text/json_fields.h"

enum {
	CONTROL_VERSION = 1,
	CONTROL_REQUEST_LIMIT = 65536, /* bytes in each line */
	CONTROL_REPLY_LIMIT = 1 << 30,
	CONTROL_NONCE_LIMIT = 64,
	/* libmunge retries a silent munged for ten seconds; nobody waits that long for it. */
	MUNGE_PATIENCE_MS = 1500,
};

enum seal_status {
	SEAL_GOOD,
	SEAL_NO_MUNGE, /* munged does not answer */
	SEAL_FORGED,
	SEAL_EXPIRED,
	SEAL_REPLAYED,
};

struct identity {
	uid_t uid;
	gid_t gid;
};

char *seal_random_token(void);

/* What a credential must say. */
char *seal_request_claim(const char *challenge, const char *nonce, const char *body);
char *seal_reply_claim(const char *nonce, uint64_t sequence, const char *body);

/* These block on munged. `socket` is NULL for munged's default. */
char *seal_sign(const char *socket, const char *claim, GError **error);
enum seal_status seal_verify(const char *socket, const char *credential, const char *claim,
			     struct identity *signer, GError **error);

/* One of those two, with all that it needs, for a thread that can outlive its caller. It verifies
 * the credential, or signs the claim if there is none. */
struct munge_call {
	char *socket;
	char *claim;
	char *credential;
	enum seal_status status;
	struct identity signer;
	GError *error;
};

struct munge_call *munge_call_create(const char *socket, const char *claim, const char *credential);
void munge_call_run(void *data);
void munge_call_free(void *data);

/* Both lines with their ends. The credential and the nonce may be NULL. */
char *seal_frame(const char *credential, const char *nonce, const char *body);

/* The kernel's word on the other end of a Unix socket. */
bool seal_peer(int fd, struct identity *peer);

/* The body of a refusal. */
json_t *control_error(const char *code, const char *format, ...) G_GNUC_PRINTF(2, 3);
