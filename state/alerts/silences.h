/* What an admin wants no alerts about for a while. Times are wall seconds. */
#pragma once

#include "state/findings/finding.h"

enum {
	SILENCE_LIMIT = 1000,
	SILENCE_LONGEST_DAYS = 90,
};

struct silence {
	uint64_t id;       /* of an incident or a finding; 0 if it is of nodes */
	GHashTable *nodes; /* a set of names; empty if it has an id */
	int64_t since;
	int64_t until;
	char *user;
	char *note; /* may be NULL */
};

extern const struct field silence_fields[];

/* `nodes` is an array of names, or NULL. */
struct silence *silence_create(uint64_t id, const GPtrArray *nodes);
void silence_free(void *data);

/* An array of struct silence that owns them. */
GPtrArray *silences_create(void);

/* Takes over the silence, which replaces what there was for its id or its nodes. */
void silences_add(GPtrArray *silences, struct silence *silence);

/* The same for one from the journal, which gives way to those that have been set since. */
void silences_restore(GPtrArray *silences, struct silence *silence);

/* Ends the silence of the id or the nodes that `target` names; other nodes of the same silence stay
 * silenced. Returns what it removed, in an array that owns it. */
GPtrArray *silences_lift(GPtrArray *silences, const struct silence *target);

/* Removes the silences whose time is up, and returns them in the same way. */
GPtrArray *silences_expire(GPtrArray *silences, int64_t now);

/* By its id, its incident or its node. Never a `blind` finding: sledger must not fail unnoticed. */
bool silences_cover(const GPtrArray *silences, const struct finding *finding);
bool silences_cover_node(const GPtrArray *silences, const char *node);
