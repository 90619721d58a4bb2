/* The drains that sledger has made, and whether each may be lifted (undrained) without an admin.
 * The "other sidecar" is the sledgerd beside the other controller of a primary and backup pair.
 *
 * Slurm does not drain a drained node, so a failed Epilog during our drain shows only in its log.
 * Lifting is safe only if that log was read without a break, from our own drain's line on. */
#pragma once

#include "state/rounds/audit.h"

struct drain {
	char *node;
	char *reason;
	int64_t reason_time; /* 0 until the controller is seen to have it */
	uint64_t finding;
	bool logged;    /* its own line was seen, so the log that we read is the live one */
	bool lifting;   /* the lift is journalled and may have been done */
	bool foreign;   /* made by the other controller's sidecar, which also announces it */
	uint32_t looks; /* node reads since its line was logged, while it has not shown */
	char *taint;    /* why only 'sledger undrain' or an admin may lift it, or NULL */
	char *told;     /* the last reason announced for leaving it */

	/* The last finding about the node's devices, and the time from which a rebuild counts as
	 * later than that finding. Both are 0 if there was none. */
	uint64_t device_finding;
	int64_t recount_from;
};

extern const struct field drain_fields[];

void drain_free(void *drain);

/* A table from node names to drains, which it owns. */
GHashTable *drains_create(void);
struct drain *drains_add(GHashTable *drains, const char *node, const char *reason,
			 uint64_t finding);

/* These keep the drains up to date with slurmctld's log. A failed Prolog or Epilog, or a gap in the
 * log that could hide one, sets `taint`. They return whether a drain has changed, and so must be
 * stored again. */
bool drains_take_log_event(GHashTable *drains, const struct ledger *ledger,
			   const struct log_event *event);
bool drains_take_log_gap(GHashTable *drains);

/* Besides the GPU devices that it prints, Slurm keeps totals that cannot be read. When a miscounted
 * job ends, the devices come right but the totals can stay wrong, so that no job gets the node's
 * last GPUs. Only a rebuild after the finding is sure to mend them. The first function notes such a
 * finding; the second tells whether that rebuild is still to come. `rebuilt_at` is the time of our
 * own last rebuild. */
void drain_note_device_findings(struct drain *drain, const struct audit *audit,
				const struct node_audit *node);
bool drain_awaits_recount(const struct drain *drain, const struct audit *audit, int64_t rebuilt_at);

/* Why the node is unverified, not counting unknown cores: those can stay unknown for as long as a
 * job runs, and say nothing against its memory and GRES. */
enum doubt node_doubt_beyond_cores(const struct audit *audit, const struct node_audit *node);

/* Why the node itself is not fit to be undrained, or NULL. */
const char *drain_node_objection(const struct audit *audit, const struct node_audit *node);

/* Whether the node still has a counter or an orphan step that can oversubscribe it. */
bool node_needs_containing(const struct node_audit *node);
bool finding_needs_containing(const struct finding *finding);
