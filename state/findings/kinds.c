#include "state/findings/kinds.h"

#include <glib.h>

const char *const severity_names[] = {"info", "warning", "critical"};

const struct kind_traits finding_kinds[] = {
	[FINDING_UNDERCOUNT] = {.name = "undercount",
				.mildest = SEVERITY_WARNING,
				.gravest = SEVERITY_CRITICAL,
				.counter = OF_NODE_COUNTER,
				.side = SIDE_BELOW,
				.loss = LOSS_UNDERCOUNTED,
				.is_damage = true,
				.danger_to_jobs = 3,
				.headline = "Slurm counts less in use than jobs really hold"},
	[FINDING_LEAK] = {.name = "leak",
			  .mildest = SEVERITY_WARNING,
			  .gravest = SEVERITY_WARNING,
			  .counter = OF_NODE_COUNTER,
			  .side = SIDE_ABOVE,
			  .loss = LOSS_LOST,
			  .is_damage = true,
			  .headline = "Slurm counts more in use than jobs really hold"},
	[FINDING_WRONG_DEVICES] =
		{.name = "wrong_devices",
		 .mildest = SEVERITY_CRITICAL,
		 .gravest = SEVERITY_CRITICAL,
		 .counter = OF_NODE_COUNTER,
		 .side = SIDE_OTHER_DEVICES,
		 .is_damage = true,
		 .danger_to_jobs = 3,
		 .headline = "Slurm counts the wrong devices as in use",
		 .risk = "Slurm can give a device that is in use to a second job."},
	[FINDING_DOUBLE_BOOKED] = {.name = "double_booked",
				   .mildest = SEVERITY_WARNING,
				   .gravest = SEVERITY_CRITICAL,
				   .counter = OF_NODE_COUNTER,
				   .loss = LOSS_OVERSUBSCRIBED,
				   .is_damage = true,
				   .danger_to_jobs = 5,
				   .headline = "Slurm has given out a device or core twice",
				   .risk = "These jobs are using the same device or core now.",
				   .advice = "Tell the jobs' owners, and requeue the job that came "
					     "last. sledger never ends a job."},
	[FINDING_OVERCOMMIT] =
		{.name = "overcommit",
		 .mildest = SEVERITY_CRITICAL,
		 .gravest = SEVERITY_CRITICAL,
		 .counter = OF_NODE_COUNTER,
		 .loss = LOSS_OVERSUBSCRIBED,
		 .is_damage = true,
		 .danger_to_jobs = 4,
		 .headline = "Jobs hold more than their node has",
		 .risk = "These jobs can exhaust the node and fail.",
		 .advice =
			 "Requeue the job that came last, or restore the node's configured size."},
	[FINDING_JOB_INCONSISTENT] =
		{.name = "job_inconsistent",
		 .mildest = SEVERITY_WARNING,
		 .gravest = SEVERITY_WARNING,
		 .is_damage = true,
		 .headline = "A job's record contradicts itself",
		 .risk = "Slurm may miscount what is in use on the job's nodes when the job ends, "
			 "or at the next reconfigure, restart or partition update.",
		 .advice = "Let the job end, or requeue it. Neither a reconfigure nor 'sledger "
			   "repair' corrects a job's record."},
	[FINDING_LOGGED_UNDERFLOW] =
		{.name = "logged_underflow",
		 .mildest = SEVERITY_WARNING,
		 .gravest = SEVERITY_WARNING,
		 .headline = "Slurm logs underflow errors",
		 .risk = "One of Slurm's counters was too low when it logged this. Unless another "
			 "finding says otherwise, every counter that sledger can read is right "
			 "now. For a GRES with types, Slurm also keeps a total that sledger cannot "
			 "read.",
		 .advice = "sledger does not repair anything because of log lines alone. If the "
			   "errors continue, run 'sledger guard -- scontrol reconfigure'."},
	[FINDING_LOG_FLOOD] = {.name = "log_flood",
			       .mildest = SEVERITY_WARNING,
			       .gravest = SEVERITY_WARNING,
			       .headline = "Underflow errors are flooding slurmctld's log",
			       .risk = "The log's disk can fill up, and slurmctld is slowed.",
			       .advice =
				       "Run 'sledger explain node NAME' for the nodes that the "
				       "errors name, and watch the free space on the log's disk."},
	[FINDING_HAZARD] = {.name = "hazard",
			    .mildest = SEVERITY_WARNING,
			    .gravest = SEVERITY_CRITICAL,
			    .danger_to_jobs = 1,
			    .headline = "A reconfigure or restart would do harm"},
	[FINDING_BLIND] = {.name = "blind",
			   .mildest = SEVERITY_CRITICAL,
			   .gravest = SEVERITY_CRITICAL,
			   .headline = "sledger itself is not fully working",
			   .risk = "While this lasts, sledger can miss a problem in Slurm, or fail "
				   "to report or repair it.",
			   .advice = "Fix the problem named above; 'sledger doctor' may show how. "
				     "This finding then closes by itself."},
	[FINDING_FALSE_RECORD] = {.name = "false_record",
				  .mildest = SEVERITY_WARNING,
				  .gravest = SEVERITY_WARNING,
				  .headline = "Accounting records are false",
				  .risk = "Any report or decision that is based on these jobs' "
					  "records in sacct may be wrong.",
				  .advice = "See 'sledger acct' for all such jobs, and 'sledger "
					    "acct -j JOB' for one."},
	[FINDING_LOST_CAPACITY] = {.name = "lost_capacity",
				   .mildest = SEVERITY_WARNING,
				   .gravest = SEVERITY_WARNING,
				   .counter = OF_NODE_COUNTER,
				   .loss = LOSS_LOST,
				   .is_damage = true,
				   .headline = "Slurm offers less than is configured",
				   .advice = "Run 'sledger guard -- systemctl restart slurmctld'; "
					     "'sledger repair' cannot cure this."},
	[FINDING_USAGE_UNDERCOUNT] = {.name = "usage_undercount",
				      .mildest = SEVERITY_INFO,
				      .gravest = SEVERITY_CRITICAL,
				      .counter = OF_USAGE_COUNTER,
				      .side = SIDE_BELOW,
				      .loss = LOSS_UNDERCOUNTED,
				      .is_damage = true,
				      .danger_to_jobs = 2,
				      .headline = "Slurm counts less against a limit than jobs use",
				      .license_headline =
					      "Slurm counts fewer licences than jobs hold"},
	[FINDING_USAGE_LEAK] = {.name = "usage_leak",
				.mildest = SEVERITY_INFO,
				.gravest = SEVERITY_WARNING,
				.counter = OF_USAGE_COUNTER,
				.side = SIDE_ABOVE,
				.loss = LOSS_LOST,
				.is_damage = true,
				.headline = "Slurm counts more against a limit than jobs use",
				.license_headline = "Slurm counts more licences than jobs hold"},
	[FINDING_STUCK_JOB] = {.name = "stuck_job",
			       .mildest = SEVERITY_WARNING,
			       .gravest = SEVERITY_WARNING,
			       .loss = LOSS_LOST,
			       .is_stuck = true,
			       .headline = "A job is stuck"},
	[FINDING_GHOST_JOB] = {.name = "ghost_job",
			       .mildest = SEVERITY_WARNING,
			       .gravest = SEVERITY_WARNING,
			       .loss = LOSS_LOST,
			       .is_stuck = true,
			       .headline = "A job that Slurm calls running is not on its node"},
	[FINDING_ORPHAN_STEP] = {.name = "orphan_step",
				 .mildest = SEVERITY_CRITICAL,
				 .gravest = SEVERITY_CRITICAL,
				 .is_stuck = true,
				 .danger_to_jobs = 4,
				 .headline = "A node still runs a job that Slurm has taken off it"},
	[FINDING_STUCK_NODE] = {.name = "stuck_node",
				.mildest = SEVERITY_WARNING,
				.gravest = SEVERITY_WARNING,
				.loss = LOSS_LOST,
				.is_damage = true,
				.is_stuck = true,
				.headline = "A node is stuck in a state that no job explains"},
};

int finding_kind_find(const char *name)
{
	for (int kind = 0; kind < FINDING_KINDS; kind++)
		if (g_strcmp0(finding_kinds[kind].name, name) == 0)
			return kind;
	return -1;
}
