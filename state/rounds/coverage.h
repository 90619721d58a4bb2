/* How many of the nodes are verified. `check`, `status`, `show stats`, the metrics and the `blind`
 * finding all count by the one rule here. */
#pragma once

#include "state/findings/outcome.h"
#include "state/rounds/audit.h"

/* For a node, licence, association or QOS whose present doubt will pass by itself: how long its
 * last verification stands. */
enum {
	VERIFIED_WITHIN_SECONDS = 600
};

struct coverage {
	uint32_t audited;    /* every counter verified */
	uint32_t unverified; /* the others */
	uint32_t partly;     /* of those, with some counter verified */
	/* Fewer than half of the verifiable nodes are audited. An idle node that is down, drained
	 * or powered off is not verifiable, nor is one whose counters this Slurm never shows. One
	 * that merely does not respond is. */
	bool low;
	enum doubt commonest; /* among the verifiable ones */
};

/* The doubt as coverage counts it: DOUBT_NONE if the next rounds will settle it and the subject was
 * verified lately (`verified_at`; 0 if never). A busy subject thus does not lower the coverage. */
enum doubt coverage_doubt(enum doubt doubt, int64_t verified_at, int64_t now);
enum doubt coverage_doubt_of_node(const struct audit *audit, const struct node_audit *node);

struct coverage audit_coverage(const struct audit *audit);

/* Of `sledger check`: that of the gravest finding, but never OK if nothing could be verified. */
enum outcome audit_outcome(const struct audit *audit);
