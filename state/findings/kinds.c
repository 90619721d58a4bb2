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
				.headline = "Slurm counts less than jobs hold"},
	[FINDING_LEAK] = {.name = "leak",
			  .mildest = SEVERITY_WARNING,
			  .gravest = SEVERITY_WARNING,
			  .counter = OF_NODE_COUNTER,
			  .side = SIDE_ABOVE,
			  .loss = LOSS_LOST,
			  .is_damage = true,
			  .headline = "Slurm counts more than jobs hold"},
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
		 .headline = "Jobs hold more than there is",
		 .risk = "These jobs can exhaust the node and fail.",
		 .advice =
			 "Requeue the job that came last, or restore the node's configured size."},
	[FINDING_JOB_INCONSISTENT] =
		{.name = "job_inconsistent",
		 .mildest = SEVERITY_WARNING,
		 .gravest = SEVERITY_WARNING,
		 .is_damage = true,
		 .headline = "A job's record contradicts itself",
		 .risk = "Slurm may miscount the job's nodes when it ends or at a rebuild.",
		 .advice =
			 "Let the job end or requeue it; a rebuild does not mend a job's record."},
	[FINDING_LOGGED_UNDERFLOW] =
		{.name = "logged_underflow",
		 .mildest = SEVERITY_WARNING,
		 .gravest = SEVERITY_WARNING,
		 .headline = "Slurm logs underflows",
		 .risk = "A counter was too low when Slurm wrote this. Unless another finding says "
			 "otherwise, the counters that can be read agree now; a total behind typed "
			 "GRES cannot be read.",
		 .advice = "Nothing is repaired on log lines alone. If they go on, run 'sledger "
			   "guard -- scontrol reconfigure'."},
	[FINDING_LOG_FLOOD] = {.name = "log_flood",
			       .mildest = SEVERITY_WARNING,
			       .gravest = SEVERITY_WARNING,
			       .headline = "Underflows flood Slurm's log",
			       .risk = "The log's disk can fill up, and slurmctld is slowed.",
			       .advice = "Deal with the findings of the nodes that the lines name, "
					 "and watch the disk."},
	[FINDING_HAZARD] = {.name = "hazard",
			    .mildest = SEVERITY_WARNING,
			    .gravest = SEVERITY_CRITICAL,
			    .danger_to_jobs = 1,
			    .headline = "A reconfigure or restart would do harm"},
	[FINDING_BLIND] = {.name = "blind",
			   .mildest = SEVERITY_CRITICAL,
			   .gravest = SEVERITY_CRITICAL,
			   .headline = "sledger cannot see, store or deliver",
			   .risk = "A fault can go unnoticed or unreported.",
			   .advice = "Mend what is named above. This finding closes by itself."},
	[FINDING_FALSE_RECORD] = {.name = "false_record",
				  .mildest = SEVERITY_WARNING,
				  .gravest = SEVERITY_WARNING,
				  .headline = "Accounting records are false",
				  .risk = "Reports and decisions that rest on these records.",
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
};

int finding_kind_find(const char *name)
{
	for (int kind = 0; kind < FINDING_KINDS; kind++)
		if (g_strcmp0(finding_kinds[kind].name, name) == 0)
			return kind;
	return -1;
}
