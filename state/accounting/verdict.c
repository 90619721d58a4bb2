#include "state/accounting/verdict.h"

#include <inttypes.h>

#define KERNEL_LOG_COMMAND                                                                         \
	"on each of its nodes: journalctl -k -o short-iso > NODE.log; then add --kernel-log "      \
	"NODE=NODE.log"

const char sacct_command[] =
	"sacct -D -P -o "
	"JobID,JobIDRaw,JobName,User,State,Submit,Start,End,Elapsed,NodeList,NNodes,NTasks,"
	"AllocCPUS,ReqMem,AllocTRES,MaxRSS,TotalCPU,TRESUsageInMax,TRESUsageInMin";

const struct reason_text reason_texts[] = {
	[REASON_SUMMED_PROCESSES] =
		{"rss_above_charge", "summed_processes",
		 "MaxRSS is higher than the memory that the step can have used, most likely "
		 "because pages shared by forked processes were counted once for each.",
		 "Use JobAcctGatherType=jobacct_gather/cgroup, or else JobAcctGatherParams=UsePss. "
		 "NoShared does not help. Do not size --mem by this MaxRSS.",
		 NULL},
	[REASON_CHARGED_ELSEWHERE] =
		{"rss_above_charge", "charged_elsewhere",
		 "MaxRSS is higher than the memory that counted against the step's limit, most "
		 "likely because it mapped files whose pages the kernel counted for other "
		 "processes.",
		 "Use JobAcctGatherType=jobacct_gather/cgroup. Do not size --mem by this MaxRSS.",
		 NULL},
	[REASON_UNWAITED_CHILDREN] =
		{"cpu_lost", "unwaited_children",
		 "TotalCPU is lower than the CPU time that Slurm measured while the step ran. That "
		 "happens when child processes are killed or never waited for.",
		 "Use JobAcctGatherType=jobacct_gather/cgroup, or start the program with exec or "
		 "srun. Distrust efficiency reports for this job.",
		 NULL},
	[REASON_TOTAL_NOT_STORED] =
		{"cpu_lost", "total_not_stored",
		 "TotalCPU is exactly zero, although CPU time was sampled while the step ran.",
		 "Slurm 25.05 has this bug; on other releases use jobacct_gather/cgroup. Distrust "
		 "efficiency reports for this job.",
		 NULL},
	[REASON_MORE_THAN_ITS_NODES] = {"cpu_impossible", "more_than_its_nodes",
					"TotalCPU is more CPU time than the step's nodes could "
					"have provided while it ran.",
					"Leave this step out of usage and efficiency reports.",
					NULL},
	[REASON_NO_KILL] =
		{"oom_phantom", "no_kill",
		 "The step is marked OUT_OF_MEMORY, but the kernel killed nothing in this job.",
		 "Do not raise --mem. This is a bug of Slurm 20.02.6 and 20.11.0, fixed in 20.02.7 "
		 "and 20.11.1.",
		 NULL},
	[REASON_RELEASE_INVENTS_OOMS] =
		{"oom_likely_phantom", "release_defect",
		 "Only the extern step is marked OUT_OF_MEMORY, as Slurm 20.02.6 and 20.11.0 do "
		 "when nothing was killed. An ssh session that was killed would look the same.",
		 "Check the kernel's log before raising --mem. Upgrade to 20.02.7 or 20.11.1.",
		 KERNEL_LOG_COMMAND},
	[REASON_OTHER_STEP_KILLED] = {"oom_bystander", "other_step_killed",
				      "The step is marked OUT_OF_MEMORY, but the process that the "
				      "kernel killed was in another step of the job.",
				      "The job did run out of memory. Slurm 22.05.4 and later mark "
				      "only the step that lost a process.",
				      NULL},
	[REASON_KILL_NOT_RECORDED] = {"oom_hidden", "kill_not_recorded",
				      "The kernel killed a process of this step for lack of "
				      "memory, but the record does not say so.",
				      "Raise the job's memory, and distrust its result. Slurm "
				      "looks for kills only when a node's first task exits.",
				      NULL},
	[REASON_END_NEVER_STORED] = {"runaway", "end_never_stored",
				     "The database shows the job as not ended, but slurmctld no "
				     "longer knows it and has nothing left to send to slurmdbd.",
				     "Note the true end time, then run 'sacctmgr show "
				     "runawayjobs'. Its fix records a run time of zero.",
				     NULL},
	[REASON_SLURM_KILL_FALSE_SUM] =
		{"oom_slurm_kill", "false_sum",
		 "Slurm itself killed the step for memory (OverMemoryKill), based on a total that "
		 "is false: it is more than the step can have used. Pages shared by forked "
		 "processes were counted once for each.",
		 "Add JobAcctGatherParams=UsePss, or enforce limits with task/cgroup instead. Do "
		 "not size --mem by this total.",
		 NULL},
	[REASON_SLURM_KILL_BY_SUM] =
		{"oom_slurm_kill", "summed_rss",
		 "Slurm itself killed the step for memory (OverMemoryKill), which leaves no line "
		 "in the kernel's log. Without UsePss, Slurm counts a shared page once for each "
		 "process, so if the job forks the total is too high, and the job may have been "
		 "within its limit.",
		 "If the program is one process, raise --mem. If it forks workers, add "
		 "JobAcctGatherParams=UsePss, or enforce limits with task/cgroup instead.",
		 NULL},
	[REASON_SLURM_KILL] =
		{"oom_slurm_kill", "over_limit",
		 "Slurm itself killed the step for memory (OverMemoryKill), which leaves no line "
		 "in the kernel's log. Shared pages were counted once.",
		 "Raise the job's memory.", NULL},
	[REASON_SLURM_KILL_VIRTUAL] =
		{"oom_slurm_kill", "virtual_memory",
		 "Slurm itself killed the step for the size of its address space (VSizeFactor), "
		 "which says little of the memory that it used.",
		 "Raise the job's memory, or VSizeFactor.", NULL},
	[REASON_LOG_NOISE] = {"oom_log_noise", "log_noise",
			      "slurmd's log has a line about the memory limit, but nothing was "
			      "killed. The record is right.",
			      "Look for the cause of any failure elsewhere.", NULL},
	[REASON_NO_KERNEL_LOG] = {"oom_unverified", "no_kernel_log",
				  "The step is marked OUT_OF_MEMORY, and no kernel log covers its "
				  "nodes from before its start to after its end.",
				  "Take the OOM as real. A low MaxRSS does not disprove it.",
				  KERNEL_LOG_COMMAND},
	[REASON_DAMAGED_LOG] =
		{"oom_unverified", "damaged_log",
		 "The step is marked OUT_OF_MEMORY, and the kernel's log is wrapped, "
		 "cut, filtered or partly unread, so a kill can be missing from it.",
		 "Take the OOM as real. Give the whole log, as a file.", KERNEL_LOG_COMMAND},
	[REASON_UNATTRIBUTED_KILL] =
		{"oom_unverified", "unattributed_kill",
		 "The step is marked OUT_OF_MEMORY, and the kernel killed a process at about that "
		 "time, but its log does not say of which job.",
		 "Take the OOM as real. The kernel names the cgroup for only ten kills in five "
		 "seconds; from Slurm 26.05, add the SLUID column.",
		 NULL},
	[REASON_KILL_NOT_MATCHED] = {"oom_unverified", "kill_not_matched",
				     "The step is marked OUT_OF_MEMORY, and the kernel names its "
				     "job, but not at that time or on that node.",
				     "Take the OOM as real. Check the time zones, and the clock of "
				     "dmesg -T; raw dmesg needs --boot-time.",
				     sacct_command},
	[REASON_KILL_WITHOUT_TIME] =
		{"unverified", "kill_without_time",
		 "The kernel killed a process of a step with this id, but times are missing, so "
		 "that may have been in an earlier run of the job.",
		 "Give sacct's Start and End, and --boot-time for raw dmesg.", sacct_command},
	[REASON_LIMIT_TOUCHED] =
		{"unverified", "limit_touched",
		 "slurmd's log has a line about the memory limit. That is most often harmless, but "
		 "a kill that Slurm did not record looks the same.",
		 "Only the kernel's log can tell.", KERNEL_LOG_COMMAND},
	[REASON_SHORT_STEP] = {"unverified", "short_step",
			       "The step was shorter than the sampling interval, so its MaxRSS and "
			       "TotalCPU cannot be checked.",
			       "A lower JobAcctGatherFrequency would sample such steps.", NULL},
	[REASON_NO_STATISTICS] =
		{"unverified", "no_statistics",
		 "The step has no statistics, so its use of memory and CPU is unknown.",
		 "If it has only just ended, ask again in a minute. Otherwise this is usual after "
		 "a requeue or a node failure, and without JobAcctGatherType.",
		 NULL},
	[REASON_MISSING_COLUMNS] = {"unverified", "missing_columns",
				    "Columns that the checks need are missing or cut off.",
				    "Run sacct again with all of them.", sacct_command},
	[REASON_OPEN_ROW] = {"unverified", "open_row",
			     "The job has not ended in the database. Only slurmctld can tell "
			     "whether it is still running or is a runaway.",
			     "Run this again on the cluster, without --sacct.", "sledger acct"},
	[REASON_BACKLOG] = {"unverified", "backlog",
			    "The controller no longer knows the job, but still has messages for "
			    "slurmdbd, and its end may be among them.",
			    "Ask again when the DBD Agent queue is empty.", "sdiag"},
	[REASON_CONTROLLER_UNKNOWN] =
		{"unverified", "controller_unknown",
		 "The job has not ended in the database, and the controller cannot be read or "
		 "hides other users' jobs.",
		 "Ask again as root, SlurmUser or an operator while the controller is up.",
		 "scontrol ping"},
};

const char *const assumption_texts[] = {
	[ASSUMES_NOTHING] = NULL,
	[ASSUMES_PRESENT_SETTINGS] = "The node had the same cgroup.conf then as the controller's "
				     "configuration shows now.",
	[ASSUMES_ENFORCEMENT] = ("The limit was enforced: task/cgroup, ConstrainRAMSpace=yes, "
				 "AllowedRAMSpace at 100. To settle it, add "
				 "--slurm-config with the output of 'scontrol show config'."),
	[ASSUMES_LAST_SAMPLE] = "TRESUsageInTot or AveCPU is right. It can count a process twice; "
				"TRESUsageInMax and TRESUsageInMin cannot.",
	[ASSUMES_RELEASE] =
		("The node ran Slurm 20.02.6 or 20.11.0 with jobacct_gather/cgroup. On any other "
		 "release take the OOM as real. "
		 "To settle it, add --slurm-config with the output of 'scontrol show config'."),
	[ASSUMES_NO_KILL] = "No process in the extern step, such as an ssh session, was killed. "
			    "Only the kernel's log can tell.",
	[ASSUMES_SLURM_KILL] = "Nothing else ended the step. slurmd's log would name the kill.",
	[ASSUMES_NO_SLURM_KILL] = ("Slurm does not kill for memory itself (OverMemoryKill), which "
				   "leaves no line in the kernel's log. To settle it, add "
				   "--slurm-config with the output of 'scontrol show config'."),
	[ASSUMES_USUAL_NODES] = "This assumes that the job did not fill a node of more than 256 "
				"CPUs that it was not given.",
	[ASSUMES_SAME_RUN] = "slurmd's line is of this run of the job, not one before a requeue.",
};

const char *assumption_command(enum assumption assumption)
{
	switch (assumption) {
	case ASSUMES_NO_KILL:
		return KERNEL_LOG_COMMAND;
	case ASSUMES_SLURM_KILL:
		return "add --slurmd-log with the log of each of its nodes";
	case ASSUMES_NO_SLURM_KILL:
		return "scontrol show config";
	default:
		return assumption_is_guess(assumption) ? sacct_command : NULL;
	}
}

bool memory_exceeds(int64_t bytes, int64_t limit)
{
	return bytes > limit + MAX(limit / 10, INT64_C(32) << 20);
}

bool reason_is_slurm_kill(enum acct_reason reason)
{
	return reason == REASON_SLURM_KILL_FALSE_SUM || reason == REASON_SLURM_KILL_BY_SUM ||
	       reason == REASON_SLURM_KILL || reason == REASON_SLURM_KILL_VIRTUAL;
}

bool reason_is_about_memory(enum acct_reason reason)
{
	return reason == REASON_SUMMED_PROCESSES || reason == REASON_CHARGED_ELSEWHERE;
}

bool reason_is_lost_cpu(enum acct_reason reason)
{
	return reason == REASON_UNWAITED_CHILDREN || reason == REASON_TOTAL_NOT_STORED;
}

bool reason_is_false_record(enum acct_reason reason)
{
	switch (reason) {
	case REASON_NO_KILL:
	case REASON_RELEASE_INVENTS_OOMS:
	case REASON_OTHER_STEP_KILLED:
	case REASON_KILL_NOT_RECORDED:
	case REASON_END_NEVER_STORED:
	case REASON_SLURM_KILL_FALSE_SUM:
	case REASON_MORE_THAN_ITS_NODES:
		return true;
	default:
		return reason_is_about_memory(reason) || reason_is_lost_cpu(reason);
	}
}

bool reason_is_unverified(enum acct_reason reason)
{
	return !reason_is_false_record(reason) && reason != REASON_LOG_NOISE &&
	       !reason_is_slurm_kill(reason);
}

bool assumption_is_guess(enum assumption assumption)
{
	return assumption != ASSUMES_NOTHING && assumption != ASSUMES_PRESENT_SETTINGS;
}

enum assumption assumption_bolder(enum assumption a, enum assumption b)
{
	static const uint8_t doubt[ASSUMPTIONS] = {
		[ASSUMES_PRESENT_SETTINGS] = 1, [ASSUMES_ENFORCEMENT] = 2,
		[ASSUMES_LAST_SAMPLE] = 3,      [ASSUMES_USUAL_NODES] = 3,
		[ASSUMES_RELEASE] = 4,          [ASSUMES_NO_KILL] = 5,
		[ASSUMES_SAME_RUN] = 6,         [ASSUMES_NO_SLURM_KILL] = 7,
		[ASSUMES_SLURM_KILL] = 8};

	return doubt[b] > doubt[a] ? b : a;
}

bool verdict_is_confirmed(const struct acct_verdict *verdict)
{
	return !reason_is_unverified(verdict->reason) &&
	       verdict->reason != REASON_RELEASE_INVENTS_OOMS &&
	       !assumption_is_guess(verdict->assumption);
}

char *word_bytes(int64_t bytes)
{
	const double mebibytes = (double)bytes / (1 << 20);

	if (mebibytes >= 10240)
		return g_strdup_printf("%.1f GiB", mebibytes / 1024);
	return g_strdup_printf("%.*f MiB", mebibytes < 10, mebibytes);
}

char *word_cpu_time(int64_t milliseconds)
{
	const int64_t seconds = milliseconds / 1000;

	if (seconds < 60)
		return g_strdup_printf("%.2f s", (double)milliseconds / 1000);
	g_autofree char *days =
		seconds >= 86400 ? g_strdup_printf("%" PRId64 "-", seconds / 86400) : g_strdup("");
	return g_strdup_printf("%s%02d:%02d:%02d", days, (int)(seconds / 3600 % 24),
			       (int)(seconds / 60 % 60), (int)(seconds % 60));
}

static char *word_time(int64_t seconds)
{
	g_autoptr(GDateTime) time = g_date_time_new_from_unix_local(seconds);

	return time ? g_date_time_format(time, "%FT%T") : g_strdup("an unknown time");
}

/* The id of the step in which the process was killed, such as "1041.batch". */
static char *word_victim(const struct acct_verdict *verdict)
{
	struct acct_row victim = *verdict->row;

	victim.step = verdict->victim;
	return acct_row_id(&victim);
}

static char *kill_evidence(const struct acct_verdict *verdict)
{
	g_autofree char *victim = word_victim(verdict);
	g_autofree char *time = word_time(verdict->kill_time);

	return g_strdup_printf("The state is %s; the kernel killed a process of %s at %s.",
			       verdict->row->state_name ? verdict->row->state_name : "unknown",
			       victim, time);
}

/* The sum and limit by which Slurm killed: from slurmd's log, or from MaxRSS if the kill is only
 * assumed. NULL for an assumed kill without a sum. */
static char *slurm_kill_evidence(const struct acct_verdict *verdict)
{
	g_autofree char *sum = word_bytes(verdict->sum_bytes);
	g_autofree char *limit = word_bytes(verdict->bound);
	const bool logged = verdict->assumption != ASSUMES_SLURM_KILL;

	if (!verdict->sum_bytes)
		return logged ? g_strdup("slurmd logged that it exceeded its memory limit.") : NULL;
	return g_strdup_printf(
		logged ? "slurmd logged a total of %s under a limit of %s."
		       : "MaxRSS is %s under a limit of %s, and OverMemoryKill is set.",
		sum, limit);
}

char *verdict_evidence(const struct acct_verdict *verdict)
{
	const struct acct_row *row = verdict->row;
	g_autofree char *recorded = NULL;
	g_autofree char *bound = NULL;

	if (reason_is_slurm_kill(verdict->reason))
		return slurm_kill_evidence(verdict);
	switch (verdict->reason) {
	case REASON_MISSING_COLUMNS:
		recorded = hidden_columns_word(row->hidden);
		return recorded ? g_strconcat(recorded, ".", NULL) : NULL;
	case REASON_DAMAGED_LOG:
	case REASON_LIMIT_TOUCHED:
		return verdict->damage ? g_strconcat(verdict->damage, ".", NULL) : NULL;
	case REASON_SUMMED_PROCESSES:
	case REASON_CHARGED_ELSEWHERE:
		recorded = word_bytes(row->max_rss_bytes);
		bound = word_bytes(verdict->bound);
		return g_strdup_printf("MaxRSS is %s under a limit of %s.", recorded, bound);
	case REASON_UNWAITED_CHILDREN:
	case REASON_TOTAL_NOT_STORED:
		recorded = word_cpu_time(row->total_cpu_ms);
		bound = word_cpu_time(verdict->bound);
		return g_strdup_printf("TotalCPU is %s, but the samples of its tasks reached %s.",
				       recorded, bound);
	case REASON_MORE_THAN_ITS_NODES:
		recorded = word_cpu_time(row->total_cpu_ms);
		return g_strdup_printf("TotalCPU is %s, which would have kept %" G_GINT64_FORMAT
				       " CPUs busy for the step's whole run.",
				       recorded,
				       row->total_cpu_ms / MAX(acct_row_duration_ms(row), 1000));
	case REASON_NO_KILL:
		return g_strdup("The kernel logs of all its nodes cover its run, and show no kill "
				"in this job, nor any kill whose job is unknown.");
	case REASON_RELEASE_INVENTS_OOMS:
		return g_strdup(
			"The extern step is OUT_OF_MEMORY; the job and its other steps are not.");
	case REASON_OTHER_STEP_KILLED:
	case REASON_KILL_NOT_RECORDED:
		return kill_evidence(verdict);
	case REASON_END_NEVER_STORED:
		return g_strdup("In two checks, the record had no end time, slurmctld had no such "
				"job, and its queue to slurmdbd was empty.");
	case REASON_LOG_NOISE:
		return g_strdup(verdict->assumption
					? "Only the extern step logs an oom-kill event count, and "
					  "no step a 'Detected' line."
					: "There is no 'Detected' line, and the kernel's log "
					  "covers the run and has no kill in it.");
	default:
		return NULL;
	}
}

char *verdict_correction(const struct acct_verdict *verdict)
{
	g_autofree char *amount = NULL;

	switch (verdict->reason) {
	case REASON_SUMMED_PROCESSES:
	case REASON_CHARGED_ELSEWHERE:
		amount = word_bytes(verdict->kill_usage_bytes > 0 ? verdict->kill_usage_bytes
								  : verdict->bound);
		return g_strdup_printf(verdict->kill_usage_bytes > 0
					       ? "The memory counted against the limit was %s when "
						 "the kernel killed a process."
					       : "At most %s counted against the step's limit.",
				       amount);
	case REASON_UNWAITED_CHILDREN:
	case REASON_TOTAL_NOT_STORED:
		amount = word_cpu_time(verdict->bound);
		return g_strdup_printf("The step used at least %s of CPU.", amount);
	case REASON_NO_KILL:
		return g_strdup(verdict->assumption ? "The kernel killed nothing."
						    : "Nothing was killed.");
	case REASON_SLURM_KILL_FALSE_SUM:
		amount = word_bytes(verdict->possible_bytes);
		return g_strdup_printf("The step held at most %s.", amount);
	case REASON_OTHER_STEP_KILLED:
		amount = word_victim(verdict);
		return g_strdup_printf("The step that ran out of memory is %s.", amount);
	case REASON_KILL_NOT_RECORDED:
		return g_strdup("The step ran out of memory.");
	case REASON_END_NEVER_STORED:
		amount = word_time(verdict->bound);
		return verdict->bound > 0
			       ? g_strdup_printf("According to slurmctld's log, it ended at %s.",
						 amount)
			       : g_strdup("When it ended is unknown: slurmctld's log does not say, "
					  "or cannot be read here.");
	default:
		return NULL;
	}
}
