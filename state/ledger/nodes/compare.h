/* Sets one node's counters, as read at one moment, against the ledger.
 *
 * Jobs start and end while the node is read, so the ledger gives bounds: `low` is what jobs held
 * for certain, `high` adds those that may have. A counter under `low` is an undercount once the
 * holders have been read again. One over `high` is a leak only once all jobs have been. */
#pragma once

#include "state/ledger/nodes/ledger.h"

enum agreement {
	COUNTER_AGREES,
	COUNTER_BELOW,
	COUNTER_ABOVE,
	COUNTER_ON_OTHER_DEVICES,
	COUNTER_UNVERIFIED,
};

enum doubt {
	DOUBT_NONE,
	DOUBT_NOT_READ,
	DOUBT_JOBS_HIDDEN,
	DOUBT_NODE_HIDDEN,
	DOUBT_CLOUD_HIDDEN,
	DOUBT_LINEAR_GRES,
	DOUBT_UNREGISTERED,
	DOUBT_GRES_UNREADABLE,
	DOUBT_STALE_TEXT,
	DOUBT_CLOCK_STEPPED,
	DOUBT_SHARE_UNKNOWN,
	DOUBT_UNTYPED_USE,
	DOUBT_CORES_UNKNOWN,
	DOUBT_CORES_UNREAD,
	DOUBT_USAGE_HIDDEN,
	DOUBT_LAYERED,
	DOUBT_SEVERAL_QOS,
	DOUBT_JOBS_MOVING,
	DOUBT_UNEXPLAINED,
	DOUBT_CONFIRMING,
	DOUBT_COUNT,
};

extern const char *const doubt_names[DOUBT_COUNT];
extern const char *const doubt_explanations[DOUBT_COUNT];

/* Whether the next rounds will settle it by themselves. */
static inline bool doubt_is_passing(enum doubt doubt)
{
	return doubt == DOUBT_JOBS_MOVING || doubt == DOUBT_UNEXPLAINED ||
	       doubt == DOUBT_CONFIRMING;
}

struct balance {
	const char *resource;
	enum agreement agreement;
	enum doubt doubt;    /* why, if unverified */
	bool exact;          /* no job's presence or amount was in question */
	bool cached_text;    /* the controller may be showing this counter from a cache */
	bool by_device;      /* the counter is printed from a device bitmap */
	bool counts_devices; /* `controller`, `low` and `high` are GPUs, not shards or MPS units */
	bool capacity_known;
	uint64_t controller;
	uint64_t low;
	uint64_t high;
	uint64_t held; /* certain units; differs from `low` where the counter counts devices */
	uint64_t capacity;
	/* The configured units, if the capacity has dropped below that by itself; else 0. */
	uint64_t configured;
	bool configured_is_bound; /* it is only a floor: what the jobs hold */
	uint64_t device_capacity; /* of shards and MPS: the node's GPUs */
	uint64_t bare_devices;    /* of those, how many have no shards, by a mistake of Slurm */
	struct index_set controller_devices;
	struct index_set ledger_devices;
	struct index_set contested; /* devices or cores given out twice */
};

struct comparison {
	bool holders_reread; /* every job counted as certain was read again after the node */
	bool all_jobs_known; /* and no other job can have been there */
	bool needs_cores;    /* of all its holders, where they are not yet known */
	GArray *balances;    /* of struct balance */
};

struct comparison_input {
	const struct ledger *ledger;
	const struct subject_books *books;
	const struct node_reading *reading;
	const struct controller_facts *facts;
	struct read_stamp node_read;
	int64_t listing_time;      /* of the ledger's last complete read */
	bool report_frozen;        /* the memory and CPUs that were read may be old ones */
	bool cores_were_contested; /* the node has a double_booked finding for its CPUs */
};

enum presence {
	PRESENCE_NO,
	PRESENCE_MAYBE,
	PRESENCE_YES,
};

/* Whether the holding was on its node during a read, if its job is still as last read. */
enum presence holding_presence(const struct holding *holding, struct read_stamp read);

struct comparison compare_node(const struct comparison_input *input);
void comparison_clear(struct comparison *comparison);
const struct balance *comparison_find(const struct comparison *comparison, const char *resource);

/* Whether `amount` is the sum of some of `parts`, an array of uint64_t. With too many parts to try
 * every choice, only whether it is at most their total. */
bool is_sum_of_some(uint64_t amount, const GArray *parts);
