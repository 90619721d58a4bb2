/* Who is asking, and whether they may; and the seal on the answer. Nothing here blocks the loop.
 *
 * MUNGE decides while munged answers. When it does not, the kernel's word on a Unix socket's peer
 * serves, so that an admin can still see the `blind` finding that says so. While the user
 * directory hangs, those who are known without it still get in. Those who are known
 * from the start to be no ordinary users have threads of their own, and wait behind no crowd. */
#pragma once

#include "auditor/common/config.h"
#include "protocol/control/seal.h"

enum access {
	ACCESS_NONE,
	ACCESS_OWN_JOBS, /* an ordinary user; each level includes those before it */
	ACCESS_READ,
	ACCESS_ADMIN, /* root and SlurmUser */
};

static inline bool access_allows(enum access held, enum access needed)
{
	return held >= needed;
}

struct admission {
	enum access access;
	const char *user;
	json_t *refusal; /* NULL if admitted */
	uint32_t user_id;
};

/* What a request brings to prove who sent it. */
struct credentials {
	const char *credential; /* may be NULL */
	const char *claim;
	const struct identity *peer; /* NULL unless the kernel vouches for it */
};

/* Each is called exactly once, later, on the loop. Their arguments are borrowed. */
typedef void gate_decided(void *context, const struct admission *admission);
typedef void gate_signed(void *context, const char *credential); /* NULL without munged */

/* `reason` is NULL when munged answers. */
typedef void gate_trouble(void *context, const char *reason);

struct gate;

struct gate *gate_create(const struct config *config, gate_trouble *trouble, void *context);
void gate_destroy(struct gate *gate);

/* Whether it is root, SlurmUser or the daemon's own user, as far as is known without waiting. */
bool gate_knows_as_staff(const struct gate *gate, uid_t uid);

bool gate_has_munge(const struct gate *gate);
void gate_admit(struct gate *gate, const struct credentials *credentials, gate_decided *decided,
		void *context);
void gate_sign(struct gate *gate, const char *claim, gate_signed *sealed, void *context);
