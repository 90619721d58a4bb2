#include "state/rehearsal/keys.h"

#include <string.h>

#include "state/base/lists.h"

/* The keys are spelt as Slurm prints them. key_reach() has the rule for any other. */
static const char *const keys_by_reach[] = {
	[KEY_HARMLESS] = "DebugFlags,KillWait,LogTimeFormat,MailDomain,MailProg,MaxArraySize,"
			 "MaxStepCount,MinJobAge,PriorityWeightAge,PriorityWeightAssoc,"
			 "PriorityWeightFairShare,PriorityWeightJobSize,PriorityWeightPartition,"
			 "PriorityWeightQOS,SlurmSchedLogFile,SlurmSchedLogLevel,SlurmctldDebug,"
			 "SlurmctldLogFile,SlurmctldPidFile,SlurmctldSyslogDebug,SlurmdDebug,"
			 "SlurmdSyslogDebug",
	[KEY_DELAYED] = "ResumeTimeout,SuspendExcNodes,SuspendExcParts,SuspendExcStates,"
			"SuspendTime,VSizeFactor",
	[KEY_TIMEOUT] = "BatchStartTimeout,InactiveLimit,SlurmdTimeout",
	[KEY_FOR_JOBS] = "BcastExclude,CpuFreqDef,Epilog,GpuFreqDef,HealthCheckProgram,"
			 "JobAcctGatherParams,LaunchParameters,MpiDefault,MpiParams,"
			 "PlugStackConfig,Prolog,PrologFlags,SlurmdLogFile,SlurmdPidFile,"
			 "SrunEpilog,SrunProlog,TaskEpilog,TaskPluginParam,TaskProlog,TmpFS,"
			 "UnkillableStepProgram,UsePam",
	[KEY_PLUGIN_OF_SLURMD] =
		"AcctGatherEnergyType,AcctGatherFilesystemType,"
		"AcctGatherInterconnectType,AcctGatherProfileType,CoreSpecPlugin,"
		"JobAcctGatherType,JobContainerType,NamespaceType,NodeFeaturesPlugins,"
		"ProctrackType,SwitchType,TaskPlugin",
};

enum key_reach key_reach(const char *key)
{
	for (size_t reach = 0; reach < G_N_ELEMENTS(keys_by_reach); reach++)
		if (list_has(keys_by_reach[reach], key))
			return (enum key_reach)reach;
	/* A stand-in gets no such key, and each release brings new ones. */
	return g_str_has_prefix(key, "Slurmd") ? KEY_OF_SLURMD : KEY_TRIED;
}

bool key_names_plain_plugins(const char *value)
{
	return g_regex_match_simple("^(|(\\w+/)?none|(task/)?affinity|proctrack/(linuxproc|pgid)|"
				    "jobacct_gather/linux)$",
				    value, 0, 0);
}

bool change_is_harmless(const struct change *change)
{
	if (change->scope == CHANGE_OF_SETTING)
		return key_reach(change->key) == KEY_HARMLESS;
	/* No job is in a new partition yet. */
	if (change->scope == CHANGE_OF_PARTITION)
		return !change->before || list_has("Default,DefaultTime,Hidden", change->key);
	return change->scope == CHANGE_OF_NODE && strcmp(change->key, "Weight") == 0;
}
