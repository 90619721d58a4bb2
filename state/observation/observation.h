/* What a source can tell the core. Node names are interned. Times without a unit in their name
 * are seconds on the controller's clock. */
#pragma once

#include "state/base/moment.h"
#include "state/observation/gres.h"
#include "state/observation/log_event.h"
#include "state/observation/rate_limit.h"
#include "state/observation/usage_reading.h"

/* What one job holds on one node. */
struct share {
	const char *node;
	uint64_t memory_mb;
	uint32_t cpus; /* 0 if unknown */
	bool memory_known;
	bool gres_known;
	bool cores_known;
	struct index_set cores;
	struct gres_list gres;
};

enum job_phase {
	JOB_PHASE_PENDING,
	JOB_PHASE_RUNNING,
	JOB_PHASE_SUSPENDED,
	JOB_PHASE_COMPLETING,
	JOB_PHASE_ENDED,
};

/* Whose a job is, what it asked for, and what Slurm says of it. Saved output and older journals
 * and recordings lack all this; `state` is then NULL. Any text may be NULL. */
struct job_profile {
	/* Interned. */
	const char *user;
	const char *account;
	const char *qos;        /* of a pending job, all that it asked for, parted by commas */
	const char *state;      /* as squeue prints it: "PENDING", "OUT_OF_MEMORY" */
	const char *reason;     /* the same: "Resources", "AssocGrpCpuLimit"; NULL for "None" */
	const char *batch_host; /* where its script runs; NULL if it has none of its own */

	/* Each from shared_text(). */
	const char *reason_text;     /* where Slurm has a sentence for the reason */
	const char *array_tasks;     /* that still wait in this record, "4-9%2"; may be cut off */
	const char *requested_tres;  /* "cpu=8,mem=16G,node=1" */
	const char *allocated_tres;  /* the same */
	const char *requested_nodes; /* a hostlist, from --nodelist */
	const char *licenses;        /* as asked for: "foo:2,bar" */
	const char *needs;           /* of a pending job; see state/people/job_request.h */
	const char *details;         /* only for `explain job`; see job_details.h */
	const char *licenses_held;   /* from 25.05, where a request can have alternatives */

	const char *completing_on; /* the nodes that have not finished with it: "n1,n2" */
	/* Those texts as numbers. The probe leaves them to whoever reads its answer. */
	const struct amounts *requested;
	const struct amounts *allocated;
	const struct amounts *license_amounts; /* by name: those that it holds, or else asks for */

	int64_t submit_time; /* a requeue moves it */
	int64_t accrue_time; /* since when it gains age priority, or 0 */
	uint32_t association;
	uint32_t array_job; /* 0 outside an array */
	uint32_t array_task;
	uint32_t waiting_tasks; /* for which the record stands; `array_task` is then void */
	uint32_t het_job;       /* 0 outside a heterogeneous job */
	uint32_t het_offset;
	uint32_t time_limit;  /* minutes; 0 if there is none, or the partition's will apply */
	uint32_t exit_code;   /* as from wait() */
	bool completing;      /* an Epilog still runs, also after a requeue */
	bool configuring;     /* it waits for its nodes to boot, or for PrologSlurmctld */
	bool revoked;         /* a federation's job that runs on another cluster */
	bool ended_elsewhere; /* and has ended there */
	bool requeues_itself; /* a scrontab entry, or one whose last exit code is in RequeueExit or
				 RequeueExitHold */
};

struct job_record {
	uint32_t id;
	uint32_t user_id;
	uint32_t restarts;
	enum job_phase phase;
	bool has_priority;  /* a hold or an admin's suspend takes it away */
	bool whole_node;    /* may be charged cores beyond its own */
	bool has_siblings;  /* in an array or a heterogeneous job, for which the log has one line */
	bool resizing;      /* the record may be ahead of the counters */
	bool nodes_missing; /* it has ended, and `shares` no longer names all its nodes */
	uint64_t memory_on_each_node_mb; /* if it asked in that way, else 0 */
	const char *partition;           /* interned; of a pending job, all that it asked for */
	uint32_t core_rows;   /* how many of its partition's jobs fit on a core; 0 if unknown */
	bool forced_to_share; /* its partition has OverSubscribe=FORCE, with any count */
	bool nodes_unchanged; /* proved to be those that it started on, despite a resize */
	int64_t start_time;
	int64_t end_time; /* of a job that still holds: its time limit; 0 if none */
	int64_t suspend_time;
	int64_t resize_time;
	struct job_profile profile;
	char *inconsistency; /* how the record contradicts itself, or NULL */
	const char *inconsistent_node;
	uint32_t share_count;
	struct share *shares; /* in the controller's node order; of an ended job, what it held */
};

struct node_reading {
	const char *name;
	uint64_t memory_mb;
	uint64_t memory_used_mb;
	uint64_t memory_reserved_mb; /* for the system */
	uint32_t cpus;
	uint32_t cpus_used;
	uint32_t cpus_per_core;
	uint32_t usable_cores;
	bool hidden; /* it exists, but Slurm shows nothing of it while it is powered down */
	bool registered;
	bool power_saving; /* powered down, or on its way up or down */
	bool gres_readable;
	bool drained;
	bool down;
	bool reserved;
	bool invalid;        /* it has registered with less than is configured */
	bool out_of_service; /* down, failing, silent, rebooting or powering down */
			     /* Its state as Slurm shows it, which need not agree with its jobs. */
	bool allocated;
	bool completing;
	bool silent;
	bool asleep;
	bool booting;
	bool powering_down;
	bool reboot_requested;
	bool power_down_requested;
	bool cloud;
	bool dynamic;
	bool shards_meant_for_all_gpus; /* by gres.conf; set only where some GPU has none */
	uint32_t sleeps_after;          /* seconds idle; 0 if Slurm may leave it awake */
	uint32_t old_release; /* of its slurmd, if that is before the controller's; else 0 */
	int64_t slurmd_start_time;
	int64_t last_busy;      /* 0 if unknown, or if that is 0 */
	const char *address;    /* interned; NULL if that is its name */
	const char *partitions; /* these two are interned, parted by commas, and may be NULL */
	const char *features;
	char *reason;
	int64_t reason_time;
	struct gres_list gres;
	struct gres_list gres_used;
	struct gres_list gres_configured; /* only where `gres` lists a 0, or more than this */
};

/* The words of PrivateData, as bits. Recordings store them. */
enum private_data {
	PRIVATE_JOBS = 1 << 0,
	PRIVATE_NODES = 1 << 1,
	PRIVATE_PARTITIONS = 1 << 2,
	PRIVATE_USAGE = 1 << 3,
	PRIVATE_USERS = 1 << 4,
	PRIVATE_ACCOUNTS = 1 << 5,
	PRIVATE_RESERVATIONS = 1 << 6,
	PRIVATE_EVENTS = 1 << 7,
};

struct controller_facts {
	char *cluster;
	char *version;
	char *log_file;
	char *state_dir;
	char *floating_address; /* where one SlurmctldHost lists several hosts; else NULL */
	char *settings; /* those that bear on the counters, as Key=Value words for a report */
	uint32_t controller_count;
	uint32_t controller_timeout;
	uint32_t release; /* 2205 for 22.05 */
	uint32_t min_job_age;
	uint32_t message_timeout;
	uint32_t time_slice;
	uint32_t batch_start_timeout;
	uint32_t private_data;        /* what is hidden from ordinary users */
	struct rate_limit rate_limit; /* on the user that reads */
	int64_t boot_time;
	int64_t config_time;
	int64_t partition_time;
	int64_t own_rebuild_time; /* when the controller last accepted a rebuild of ours, or 0 */
	uint64_t debug_flags;
	bool counts_memory;
	bool linear; /* SelectType is select/linear */
	bool gang;
	bool jobs_hidden;   /* from the user that reads, by PrivateData */
	bool logs_rebuilds; /* its log file has a line for each */
	bool may_have_licenses;
	bool limits_enforced; /* otherwise associations and QOS count nothing */
	bool qos_enforced;
	bool budgets_are_safe; /* a job starts only if GrpTRESMins covers it and those that run */
	bool usage_hidden;
	bool accrues_always; /* and counts no job as accruing */
	bool basic_priority;
	bool requeues_on_exit; /* RequeueExit or RequeueExitHold is set */
	bool has_prolog;
	bool has_epilog;
	bool has_controller_prolog;
	bool has_controller_epilog;
	bool defers_batch;       /* PrologFlags=DeferBatch */
	bool runs_epilog_in_job; /* PrologFlags=RunInJob */
	bool reboots_nodes;      /* RebootProgram is set */
	bool saves_power;
	bool lists_job_states; /* so changed jobs are known without the log */
};

enum read_kind {
	READ_CONTROLLER,
	READ_NODES,
	READ_ALL_JOBS,
	READ_JOBS,  /* each named job on its own */
	READ_CORES, /* the same with its cores, which from 24.11 takes a run of scontrol */
	READ_USAGE, /* licences, associations and QOS */
	READ_KINDS,
};

enum {
	READ_BATCH_LIMIT = 64
};

struct read_request {
	enum read_kind kind;
	bool fresh;       /* "no change" will not do as an answer */
	bool skips_usage; /* of the facts: this round does not audit it */
	uint32_t job_count;
	uint32_t job_ids[READ_BATCH_LIMIT];
};

/* Ends a read, after its records. */
struct read_result {
	const char *error; /* NULL on success; borrowed for the call */
	bool changes_only; /* whatever was not listed is as it was in the last read of this kind */
	bool omits_unchanged; /* the same, though the controller did send all jobs */
	bool cores_postponed; /* scontrol hangs, so they are to be asked for again */
	uint32_t records;     /* in the controller's reply, listed or not */
	int64_t controller_time;
	int64_t cost_us;   /* spent waiting for the controller */
	uint32_t requests; /* that this time went into */
	/* Made on the side and not timed: lookups of allocations, and what scontrol has read. */
	uint32_t extra_reads;
	uint32_t extra_listings;
};

extern const struct field gres_fields[];
extern const struct field share_fields[];
extern const struct field job_profile_fields[];
extern const struct field job_record_fields[];
extern const struct field node_reading_fields[];
extern const struct field controller_facts_fields[];

extern const char *const job_phase_names[JOB_PHASE_ENDED + 1];
extern const char *const read_kind_names[READ_KINDS];

static inline bool job_phase_holds(enum job_phase phase)
{
	return phase == JOB_PHASE_RUNNING || phase == JOB_PHASE_SUSPENDED;
}

static inline bool job_phase_is_over(enum job_phase phase)
{
	return phase == JOB_PHASE_COMPLETING || phase == JOB_PHASE_ENDED;
}

struct share share_copy(const struct share *share);
void share_clear(struct share *share);

/* Whether each amount that is known in `b` is known in `a` too, and is the same there. */
bool share_covers(const struct share *a, const struct share *b);

/* Memory in MB, CPUs, or GRES units. */
uint64_t share_amount(const struct share *share, const char *resource);

/* Whether this run of the job has lost or gained nodes, or from 26.05 given up memory. */
static inline bool job_record_resized(const struct job_record *record)
{
	return record->resize_time && record->resize_time >= record->start_time;
}

/* Whether the job surely had its present phase during a read at `read_time`: its last suspend or
 * resume came more than a second earlier. Comparing two records cannot tell, since a suspend and a
 * resume within one second leave the record as it was. */
static inline bool job_phase_is_certain(const struct job_record *record, int64_t read_time)
{
	return record->suspend_time + 1 < read_time;
}

/* Notes how the record contradicts itself, unless it has such a note already. */
void job_record_note_inconsistency(struct job_record *record, const char *node, const char *format,
				   ...) G_GNUC_PRINTF(3, 4);

static inline bool job_record_may_have_changed_nodes(const struct job_record *record)
{
	return job_record_resized(record) && !record->nodes_unchanged;
}

/* When this run was last resumed, or 0. Slurm sets `suspend_time` at a resume too. */
static inline int64_t job_record_resume_time(const struct job_record *record)
{
	return record->phase == JOB_PHASE_RUNNING && record->suspend_time >= record->start_time
		       ? record->suspend_time
		       : 0;
}

/* Whether it has its nodes, and waits for their Prolog. That shows only with PrologFlags=Alloc. */
static inline bool job_record_is_in_prolog(const struct job_record *record)
{
	return job_phase_holds(record->phase) && g_strcmp0(record->profile.reason, "Prolog") == 0;
}

/* Whether it is powered down, and marked as not responding although nobody has woken it. */
static inline bool node_sleeps_as_silent(const struct node_reading *node)
{
	return node->asleep && node->silent && !node->booting && !node->powering_down &&
	       !node->power_down_requested && !node->down && !node->drained;
}

/* How the reason of each drain that sledger makes begins. */
#define DRAIN_REASON_PREFIX "sledger: finding "

static inline bool node_has_our_drain(const struct node_reading *reading)
{
	return reading->drained && reading->reason &&
	       g_str_has_prefix(reading->reason, DRAIN_REASON_PREFIX);
}

/* What the node is going through that ends by itself, as in "is booting"; NULL if nothing. */
const char *node_passing_state(const struct node_reading *node);

/* The id that squeue shows: "12", "5_4", "5_[6-9]" or "7+1". The caller frees it. */
char *job_record_slurm_id(const struct job_record *record);

struct job_profile job_profile_copy(const struct job_profile *profile);
void job_profile_clear(struct job_profile *profile);

void job_record_clear(struct job_record *record);
struct node_reading node_reading_copy(const struct node_reading *reading);
void node_reading_clear(struct node_reading *reading);
struct controller_facts controller_facts_copy(const struct controller_facts *facts);
void controller_facts_clear(struct controller_facts *facts);
