/* What SchedMD asks for in a ticket: the configuration, and how to bring the fault about.
 *
 * Only listed keys are shown, since any other can hold a password, an address or a person's name.
 */
#include <string.h>

#include "protocol/report/report.h"
#include "protocol/text/hostlist.h"
#include "state/defects/catalogue.h"

static const char *const cluster_keys[] = {"AccountingStorageEnforce",
					   "AccountingStorageTRES",
					   "AccountingStorageType",
					   "CompleteWait",
					   "DebugFlags",
					   "DefMemPerCPU",
					   "DefMemPerGPU",
					   "DefMemPerNode",
					   "GresTypes",
					   "HealthCheckInterval",
					   "HealthCheckNodeState",
					   "JobAcctGatherParams",
					   "JobAcctGatherType",
					   "JobRequeue",
					   "KillWait",
					   "MaxMemPerCPU",
					   "MaxMemPerNode",
					   "MessageTimeout",
					   "MinJobAge",
					   "PreemptMode",
					   "PreemptParameters",
					   "PreemptType",
					   "PriorityCalcPeriod",
					   "PriorityFlags",
					   "PriorityType",
					   "ProctrackType",
					   "PrologEpilogTimeout",
					   "PrologFlags",
					   "ReconfigFlags",
					   "ReturnToService",
					   "SchedulerParameters",
					   "SchedulerTimeSlice",
					   "SchedulerType",
					   "SelectType",
					   "SelectTypeParameters",
					   "SlurmdTimeout",
					   "TaskPlugin",
					   "TopologyPlugin",
					   "UnkillableStepTimeout",
					   NULL};
static const char *const node_keys[] = {
	"AutoDetect",     "Boards", "CPUs",        "CoreSpecCount", "Cores",
	"CoresPerSocket", "Count",  "CpuSpecList", "Flags",         "Gres",
	"MemSpecLimit",   "Name",   "RealMemory",  "Sockets",       "SocketsPerBoard",
	"ThreadsPerCore", "Type",   NULL};
static const char *const partition_keys[] = {
	"DefMemPerCPU",  "DefMemPerGPU", "DefMemPerNode", "ExclusiveUser",        "GraceTime",
	"OverSubscribe", "PreemptMode",  "PriorityTier",  "SelectTypeParameters", NULL};

static bool is_listed(const char *const *keys, const char *key)
{
	for (size_t i = 0; keys[i]; i++)
		if (g_ascii_strcasecmp(keys[i], key) == 0)
			return true;
	return false;
}

static bool covers_node(const char *hostlist, const char *node)
{
	g_autoptr(GPtrArray) names = node ? hostlist_expand(hostlist, NULL) : NULL;

	return names && (g_ascii_strcasecmp(hostlist, "DEFAULT") == 0 ||
			 g_ptr_array_find_with_equal_func(names, node, g_str_equal, NULL));
}

static bool has_job_in(const struct finding *finding, const char *partition)
{
	FOR_EACH_STRUCT (const struct job_owner, owner, finding->owners)
		if (g_strcmp0(owner->partition, partition) == 0)
			return true;
	return g_ascii_strcasecmp(partition, "DEFAULT") == 0;
}

/* One line of a file, as far as it is shown. */
struct excerpt {
	json_t *rows;
	const char *const *keys; /* NULL while the line concerns something else */
	json_t *row;
};

static void begin_line(struct excerpt *excerpt, const struct conf_file *file,
		       const struct conf_pair *first, const struct finding *finding)
{
	const bool of_gres = g_str_has_suffix(file->path, "/gres.conf");
	const bool of_node = conf_pair_is(first, "NodeName", "NodeName");
	const bool of_partition = conf_pair_is(first, "PartitionName", "PartitionName");
	const bool is_default = g_ascii_strcasecmp(first->value, "DEFAULT") == 0;

	excerpt->keys = NULL;
	if (of_node ? covers_node(first->value, finding->node) : of_gres && finding->node)
		excerpt->keys = node_keys;
	else if (of_partition && has_job_in(finding, first->value))
		excerpt->keys = partition_keys;
	if (!excerpt->keys)
		return;
	excerpt->row = json_pack("[sos]",
				 of_gres   ? "gres.conf"
				 : of_node ? "NodeName"
					   : "PartitionName",
				 is_default     ? json_string("DEFAULT")
				 : of_partition ? report_name_cell("partition", first->value)
						: json_text(finding->node),
				 "");
	json_array_append_new(excerpt->rows, excerpt->row);
}

static void add_to_line(const struct excerpt *excerpt, const struct conf_pair *pair)
{
	json_t *cell = json_array_get(excerpt->row, 2);
	g_autofree char *text =
		g_strconcat(json_string_value(cell), json_string_length(cell) ? " " : "", pair->key,
			    "=", pair->value, NULL);

	json_array_set_new(excerpt->row, 2, json_text(text));
}

static bool begins_line(const struct conf_file *file, guint i)
{
	const struct conf_pair *pair = file->pairs->pdata[i];
	const size_t after = i ? ((const struct conf_pair *)file->pairs->pdata[i - 1])->end : 0;
	const size_t gap = pair->start - after;

	return !i || (memchr(file->text->str + after, '\n', gap) &&
		      !memchr(file->text->str + after, '\\', gap));
}

static void add_lines(json_t *rows, const struct conf_file *file, const struct finding *finding)
{
	struct excerpt excerpt = {.rows = rows};

	for (guint i = 0; file->text && i < file->pairs->len; i++) {
		const struct conf_pair *pair = file->pairs->pdata[i];
		if (begins_line(file, i))
			begin_line(&excerpt, file, pair, finding);
		if (excerpt.keys && is_listed(excerpt.keys, pair->key))
			add_to_line(&excerpt, pair);
	}
}

void report_add_configuration(json_t *report, const struct conf_set *files,
			      const struct finding *finding)
{
	if (!files->settings->len)
		return;
	json_t *rows = report_add_section(report, "Settings in slurm.conf, as it is now", NULL);
	for (size_t i = 0; cluster_keys[i]; i++)
		report_add_fact(rows, cluster_keys[i], conf_set_value(files, cluster_keys[i]));

	rows = report_add_section(report, "The node and the jobs' partitions, as configured now",
				  (const char *const[]){"Line", "For", "Settings", NULL});
	FOR_EACH_POINTER (const struct conf_file, file, files->files)
		add_lines(rows, file, finding);
	for (size_t i = json_array_size(rows); i > 0; i--)
		if (!json_string_length(json_array_get(json_array_get(rows, i - 1), 2)))
			json_array_remove(rows, i - 1);
}

void report_add_reproduction(json_t *report, const char *defect_name)
{
	const struct defect *defect = catalogue_find(defect_name);

	if (!defect)
		return;
	g_autofree char *releases = defect_releases(defect);
	json_t *rows = report_add_section(report, "How to reproduce it", NULL);

	report_add_fact(rows, "Known defect", defect->name);
	report_add_fact(rows, "Slurm releases affected", releases);
	report_add_fact(rows, "What happens", defect->description);
	report_add_fact(rows, "Steps", defect->steps);
	report_add_fact(rows, "Workaround", defect->advice);
}
