#include "state/people/pending_reason.h"

#include <glib.h>
#include <string.h>

#define WAIT "Nothing needs to be done: it goes on by itself."
#define ASK_AN_ADMIN "If that lasts, an admin should look for the job's id in slurmctld's log."
#define RELEASE_IT "Release it with 'scontrol release'."
#define ASK_FOR_LESS "Wait for other jobs to end, ask for less, or have an admin raise the limit."
#define GO_ELSEWHERE "Move it to another partition, or have an admin change this one."
#define ASK_FOR_OTHER                                                                              \
	"Compare its request with 'sinfo -Nl', and submit it again asking for what the nodes "     \
	"have."

static const struct {
	const char *reason;
	const char *meaning;
	const char *advice;
} reasons[] = {
	{"Resources", "it waits for enough nodes, CPUs, memory or GRES to be free",
	 "Wait, or ask for less."},
	{"Priority", "jobs of a higher priority go first",
	 "Wait. With a shorter time limit Slurm may fit it in earlier."},
	{"Dependency", "it waits for another job", WAIT},
	{"DependencyNeverSatisfied", "the job that it waits for can no longer end as asked",
	 "Cancel it, or remove its dependency."},
	{"BeginTime", "its earliest start has not come", WAIT},
	{"JobHeldUser", "it is held, and its owner may release it", RELEASE_IT},
	{"JobHeldAdmin", "it is held, and only an admin may release it", RELEASE_IT},
	{"JobHoldMaxRequeue", "it is held because its launch failed too often (MaxBatchRequeue)",
	 RELEASE_IT},
	{"JobArrayTaskLimit", "its array runs as many tasks at once as it may", WAIT},
	{"Licenses", "too few of its licences are free", "Wait, or ask for fewer."},
	{"Reservation",
	 "its reservation has not begun or is full, or another reservation has its nodes", WAIT},
	{"ReservationDeleted", "it is held because its reservation was deleted",
	 "Give it another reservation or none, and release it."},
	{"ReservationInvalid", "it may no longer use its reservation",
	 "Give it another reservation or none, and release it."},
	{"ReqNodeNotAvail", "nodes that it needs are down, drained or reserved",
	 "Wait for those nodes, or let it run on others."},
	{"NodeDown", "a node that it needs is down",
	 "Wait for that node, or let it run on others."},
	{"PartitionDown", "its partition is down, and starts no job", GO_ELSEWHERE},
	{"PartitionInactive", "its partition is inactive, and starts no job", GO_ELSEWHERE},
	{"PartitionTimeLimit", "it asks for more time than its partition allows",
	 "Lower its time limit, or move it to another partition."},
	{"PartitionNodeLimit",
	 "it asks for a number of nodes that its partition does not allow or have in service",
	 GO_ELSEWHERE},
	{"PartitionConfig",
	 "its partition does not have what it asks for, or does not admit its user's group",
	 GO_ELSEWHERE},
	{"AccountNotAllowed", "its partition does not admit its account", GO_ELSEWHERE},
	{"QOSNotAllowed", "its partition or its account does not admit its QOS",
	 "Give it another QOS or partition."},
	{"InvalidAccount", "Slurm does not find its user in its account",
	 "Give it another account, or have an admin add the user to this one with sacctmgr."},
	{"InvalidQOS", "its QOS no longer exists, or its account may not use it",
	 "Give it another QOS, or have an admin allow this one with sacctmgr."},
	{"BadConstraints", "no set of nodes can give the features and the layout that it asks for",
	 ASK_FOR_OTHER},
	{"Constraints", "no node that is in service has the features that it asks for",
	 ASK_FOR_OTHER},
	{"MaxMemPerLimit", "it asks for more memory than MaxMemPerCPU or MaxMemPerNode allows",
	 "Submit it again asking for less memory, or in another partition."},
	{"QOSUsageThreshold",
	 "its account has used more of its fair share than its QOS allows (UsageThreshold)",
	 "Wait until that use has decayed, or give it another QOS."},
	{"AccountingPolicy",
	 "a limit of its account or QOS refuses it, and Slurm does not say which", ASK_FOR_LESS},
	{"AssociationJobLimit", "its user or account runs as many jobs as it may", ASK_FOR_LESS},
	{"AssociationResourceLimit", "it would exceed a limit of its user or account on resources",
	 ASK_FOR_LESS},
	{"AssociationTimeLimit", "it would exceed a limit of its user or account on time",
	 ASK_FOR_LESS},
	{"QOSJobLimit", "its QOS runs as many jobs as it may", ASK_FOR_LESS},
	{"QOSResourceLimit", "it would exceed a limit of its QOS on resources", ASK_FOR_LESS},
	{"QOSTimeLimit", "it would exceed a limit of its QOS on time", ASK_FOR_LESS},
	{"Cleaning", "it was requeued, and its last run is still being cleaned up", WAIT},
	{"Prolog", "the Prolog is still running on its nodes", WAIT},
	{"SchedDefer",
	 "the scheduler looks at new jobs only at intervals (SchedulerParameters=defer)", WAIT},
	{"FedJobLock", "another cluster of the federation is trying to start it", WAIT},
	{"BurstBufferResources", "too little of the burst buffer is free",
	 "Wait, or ask for less of it."},
	{"BurstBufferStageIn", "its files are being copied into the burst buffer", WAIT},
	{"BurstBufferOperation", "an operation on its burst buffer has failed",
	 "See 'scontrol show job' for the error, mend that, and release the job."},
	{"MaxPoweredUpNodes", "it needs more nodes to be powered up than the site allows at once",
	 "Wait, or ask for fewer nodes."},
	{"PowerNotAvail", "it would exceed the cluster's power cap", WAIT},
	{"PowerReserved", "the power that it needs is reserved", WAIT},
	{"MpiPortsBusy", "too few of the ports that are reserved for MPI are free", WAIT},
	{"NvidiaImexChannels", "no NVIDIA IMEX channel is free", WAIT},
	{"FrontEndDown", "no front-end node is in service to run its script", ASK_AN_ADMIN},
	{"BlockMaxError", "its block of nodes has too many errors", ASK_AN_ADMIN},
	{"BlockFreeAction", "its block of nodes is being freed", WAIT},
	{"SystemFailure", "Slurm, a file system or the network failed as it was to start",
	 ASK_AN_ADMIN},
	{"JobLaunchFailure", "its last run could not be launched", ASK_AN_ADMIN},
	{"NonZeroExitCode", "its last run failed, and it was requeued", WAIT},
	{"RaisedSignal", "its last run was ended by a signal, and it was requeued", WAIT},
	{"OutOfMemory", "its last run ran out of memory, and it was requeued",
	 "Ask for more memory."},
	{"TimeLimit", "its last run reached its time limit, and it was requeued",
	 "Ask for more time."},
	{"InactiveLimit", "its last run lost its srun or salloc, and it was requeued", WAIT},
	{"DeadLine", "it cannot end before its deadline",
	 "Move the deadline, or lower its time limit."},
};

static bool has(const char *reason, const char *part)
{
	return strstr(reason, part) != NULL;
}

static void find_tres(const char *reason, struct limit_reason *limit)
{
	/* "Node" comes last, since it is also in "PerNode". */
	static const char *const kinds[][3] = {
		{"Cpu", "cpu", "CPUs"},
		{"CPU", "cpu", "CPUs"},
		{"Mem", "mem", "memory"},
		{"GRES", "gres/", "GPUs or other GRES"},
		{"License", "license/", "licences"},
		{"Billing", "billing", "billing units"},
		{"BB", "bb/", "burst buffer space"},
		{"Energy", "energy", "energy"},
		{"Unknown", "", "a resource"},
		{"Node", "node", "nodes"},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(kinds) && !limit->tres; i++) {
		if (has(reason, kinds[i][0])) {
			limit->tres = kinds[i][1];
			limit->what = kinds[i][2];
		}
	}
}

/* The name of a limit depends on whether it is for a group, for each user or for each account. */
static const char *by_family(const char *reason, const char *const names[4])
{
	return names[has(reason, "Grp")          ? 0
		     : has(reason, "PerUser")    ? 1
		     : has(reason, "PerAccount") ? 2
						 : 3];
}

static const char *name_of_tres_limit(const char *reason)
{
	static const char *const at_once[] = {"GrpTRES", "MaxTRESPerUser", "MaxTRESPerAccount",
					      "MaxTRES"};
	static const char *const run_minutes[] = {"GrpTRESRunMins", "MaxTRESRunMinsPerUser",
						  "MaxTRESRunMinsPerAccount", NULL};

	if (has(reason, "RunMin"))
		return by_family(reason, run_minutes);
	if (has(reason, "Minutes"))
		return has(reason, "Grp") ? "GrpTRESMins" : "MaxTRESMins";
	if (g_str_has_prefix(reason, "QOSMin"))
		return "MinTRES";
	return has(reason, "PerNode") ? "MaxTRESPerNode" : by_family(reason, at_once);
}

/* Slurm has some 170 such reasons, all made of the same few parts. */
struct limit_reason limit_reason_of(const char *reason)
{
	static const char *const jobs[] = {"GrpJobs", "MaxJobsPerUser", "MaxJobsPerAccount",
					   "MaxJobs"};
	static const char *const submitted[] = {"GrpSubmitJobs", "MaxSubmitJobsPerUser",
						"MaxSubmitJobsPerAccount", "MaxSubmitJobs"};
	struct limit_reason limit = {0};

	if (!reason || !g_regex_match_simple("^((Assoc|QOS)(Grp|Max|Min)|Max.*Per(User|Account)$)",
					     reason, 0, 0))
		return limit;
	limit.of_qos = !g_str_has_prefix(reason, "Assoc");
	if (has(reason, "Submit"))
		return (struct limit_reason){by_family(reason, submitted), "", "submitted jobs",
					     limit.of_qos};
	if (has(reason, "Jobs"))
		return (struct limit_reason){by_family(reason, jobs), "", "running jobs",
					     limit.of_qos};
	if (has(reason, "Wall"))
		return (struct limit_reason){has(reason, "Grp") ? "GrpWall" : "MaxWall", "",
					     "run time", limit.of_qos};
	find_tres(reason, &limit);
	limit.name = limit.tres ? name_of_tres_limit(reason) : NULL;
	return limit;
}

bool limit_is_named_by(const struct job_limit *limit, struct limit_reason reason)
{
	const char *tres = limit->resource;

	if (g_str_has_prefix(tres, RESOURCE_RUN_MINUTES) ||
	    g_str_has_prefix(tres, RESOURCE_PER_NODE))
		tres = strchr(tres, '/') + 1;
	return g_strcmp0(limit->name, reason.name) == 0 && g_str_has_prefix(tres, reason.tres) &&
	       (limit->owner->reading.kind == USAGE_QOS) == reason.of_qos;
}

char *pending_reason_meaning(const char *reason)
{
	if (!reason)
		return g_strdup("the scheduler has not looked at it yet");
	for (size_t i = 0; i < G_N_ELEMENTS(reasons); i++)
		if (strcmp(reason, reasons[i].reason) == 0)
			return g_strdup(reasons[i].meaning);

	const struct limit_reason limit = limit_reason_of(reason);

	if (!limit.name)
		return NULL;
	if (strcmp(limit.name, "MinTRES") == 0)
		return g_strdup_printf("it is below its QOS's minimum of %s (MinTRES)", limit.what);
	return g_strdup_printf("it would exceed a limit of its %s on %s%s (%s)",
			       limit.of_qos ? "QOS" : "user or account", limit.what,
			       has(limit.name, "Mins") ? " times minutes" : "", limit.name);
}

const char *pending_reason_advice(const char *reason)
{
	for (size_t i = 0; reason && i < G_N_ELEMENTS(reasons); i++)
		if (strcmp(reason, reasons[i].reason) == 0)
			return reasons[i].advice;
	return !reason ? WAIT : limit_reason_of(reason).name ? ASK_FOR_LESS : ASK_AN_ADMIN;
}
