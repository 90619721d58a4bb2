/* What a pending job needs of the nodes, and whether one node can give it. */
#pragma once

#include "state/proof/node_audit.h"

/* Slurm's reasons for waiting. A node's counter or a drain can be behind all but the last. */
enum wait_kind {
	WAIT_KIND_RESOURCES,
	WAIT_KIND_NODES, /* they are down, drained or reserved */
	WAIT_KIND_TURN,  /* other jobs go first, or the scheduler has yet to look */
	WAIT_KIND_OTHER, /* a hold, a limit, a dependency and so on */
	WAIT_KINDS,
};

struct job_request {
	enum wait_kind waits_for;
	uint32_t min_nodes;
	uint32_t max_nodes; /* 0 for any number */
	uint64_t cpus;
	uint64_t cpus_on_each_node;
	uint64_t memory_on_each_node_mb;
	uint64_t memory_per_cpu_mb;
	uint64_t memory_per_gpu_mb;
	uint32_t least_minutes; /* from --time-min, or 0 */
	bool memory_by_default; /* it named none, so Slurm applies the default of the day */
	bool all_memory;
	bool whole_nodes;
	bool has_reservation;
	bool has_other_needs; /* such as switches or sockets, which we do not work out */
	struct gres_list gres_on_each_node;
	struct gres_list gres_in_all;
	char *features;
	/* Sets of interned node names. */
	GHashTable *required;
	GHashTable *excluded;
};

/* Makes a request from a job profile's `needs`; NULL if that cannot be read. */
typedef struct job_request *job_request_reader(const char *needs);

struct job_request *job_request_create(void);
void job_request_destroy(struct job_request *request);

/* Whether the features are a plain chain of & and |. Otherwise every node is taken to have them. */
bool job_request_has_plain_features(const struct job_request *request);

/* Whether a node with that list of features has those that the job asks for. */
bool job_request_accepts_features(const struct job_request *request, const char *features);
/* Whether the node is in one of those `partitions`, and --nodelist and --exclude allow it. */
bool job_request_accepts_node(const struct job_request *request, const char *partitions,
			      const struct node_reading *node);
/* Both, by the node's active features. */
bool job_request_allows(const struct job_request *request, const char *partitions,
			const struct node_reading *node);

/* The least that it needs on each node, unless it asks for `all_memory`. */
uint64_t job_request_memory_mb(const struct job_request *request);
/* How much of that resource it needs on the node. */
uint64_t job_request_need(const struct job_request *request, const struct node_reading *node,
			  const char *resource);
/* The same for each node: "4 CPUs", "2 gpu:a100". For g_free(). */
char *job_request_word_need(const struct job_request *request, const char *resource);
/* Any amount, with the type that the job asks for. For g_free(). */
char *job_request_word_amount(const struct job_request *request, const char *resource,
			      uint64_t amount);

/* How to take a node's counters: as Slurm has them (all fields zero), corrected, or empty.
 * Comparing the answers shows whether a wrong counter is what keeps a job waiting. */
struct supposition {
	bool put_right;  /* correct what the node's open findings say is miscounted or lost */
	const char *but; /* except for this resource (interned); may be NULL */
	bool empty;      /* or else: no job runs there at all */
};

/* What the job could have on a node. */
struct offer {
	const char *lacks; /* a resource of which there is too little for it, or NULL */
	uint64_t cpus;
	uint64_t gres; /* free units of the first item in `gres_in_all` */
};

/* Fits the job to one node. With `shares_cores` (OverSubscribe or gang scheduling), CPUs in use
 * count as available. */
struct offer job_request_offer(const struct job_request *request, bool shares_cores,
			       const struct node_audit *node, struct supposition supposition);

/* What an open leak has taken from the node. Where Slurm counts shards by whole GPUs, this is an
 * upper bound: all the shards of the leaked GPUs. */
uint64_t node_leaked(const struct node_audit *node, const char *resource);

/* How much of the resource the node has for jobs. Of a GRES, only the type that the job asks for.
 */
uint64_t node_capacity(const struct job_request *request, const struct node_reading *node,
		       const char *resource);
/* How much of that a share takes. */
uint64_t share_takes(const struct job_request *request, const struct share *share,
		     const char *resource);

/* What the nodes offer of something that a job needs as a whole. */
struct supply {
	GArray *amounts; /* of uint64_t, one for each node until the first nodes give enough */
	uint64_t wanted;
	uint64_t of_first_nodes; /* as many of them as the job may use */
};

/* The nodes that have room for a job. */
struct room {
	const struct job_request *request;
	struct supply cpus;
	struct supply gres;
	uint32_t nodes;
	uint32_t required; /* how many of them the job asks for by name */
};

struct room room_create(const struct job_request *request);
/* Adds a node's offer, unless it lacks something. `required`: the job asks for that node by
 * name. */
void room_add(struct room *room, struct offer offer, bool required);

/* What the job needs as a whole, and the nodes together cannot give. */
struct shortfall {
	const char *resource; /* NULL if there is nothing */
	uint64_t wanted;
	uint64_t offered;
};

struct shortfall room_shortfall(const struct room *room);
/* Whether these nodes together can run the job. Frees the room. */
bool room_suffices(struct room room);
