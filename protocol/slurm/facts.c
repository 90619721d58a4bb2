/* The controller's settings, and when they and its partitions last changed.
 *
 * No reply carries those times. But the controller answers "no change" exactly when the last
 * change was before the time asked about, so they can be found by bisection. */
#include <errno.h>
#include <string.h>

#include "protocol/slurm/reader.h"
#include "state/base/version.h"

enum {
	DEBUG_LEVEL_INFO = 3,
	/* Bits of AccountingStorageEnforce, which the public header does not name. */
	ENFORCE_LIMITS = 1 << 1,
	ENFORCE_QOS = 1 << 3,
	ENFORCE_SAFE = 1 << 4,
};

enum answer {
	ANSWER_UNCHANGED,
	ANSWER_CHANGED,
	ANSWER_FAILED,
};

/* Whether something changed at or after `since`. If so, tells the controller's clock. */
typedef enum answer change_query(struct slurm_reader *reader, time_t since, time_t *clock);

static enum answer refusal(void)
{
	return errno == SLURM_NO_CHANGE_IN_DATA ? ANSWER_UNCHANGED : ANSWER_FAILED;
}

/* Paths can name people and sites, so only their presence is told. */
static char *describe_settings(const slurm_conf_t *config)
{
	const char *const texts[][2] = {
		{"SelectType", config->select_type},
		{"ConsumableMemory",
		 release_counts_memory(config->select_type_param) ? "yes" : "no"},
		{"GresTypes", config->gres_plugins},
		{"SchedulerType", config->schedtype},
		{"SchedulerParameters", config->sched_params},
		{"PreemptType", config->preempt_type},
		{"Gang", config->preempt_mode & PREEMPT_MODE_GANG ? "yes" : "no"},
		{"Epilog", config->epilog ? "set" : NULL},
		{"EpilogSlurmctld", config->epilog_slurmctld ? "set" : NULL},
		{"HealthCheckProgram", config->health_check_program ? "set" : NULL},
	};
	GString *words = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		g_string_append_printf(words, "%s=%s ", texts[i][0],
				       texts[i][1] ? texts[i][1] : "none");
	g_string_append_printf(words, "MinJobAge=%u", config->min_job_age);
	return g_string_free(words, FALSE);
}

/* With "ctl1,ctl2(address)", a program such as Pacemaker moves slurmctld and its address. */
static const char *floating_address(const slurm_conf_t *config)
{
	if (config->control_cnt != 1 || !config->control_machine[0] ||
	    !strchr(config->control_machine[0], ','))
		return NULL;
	/* Where the line has no address, Slurm takes the list of hosts for one. */
	return config->slurmctld_addr && strchr(config->control_addr[0], ',')
		       ? config->slurmctld_addr
		       : config->control_addr[0];
}

static uint32_t private_data_of(const slurm_conf_t *config)
{
	static const uint32_t theirs_and_ours[][2] = {
		{PRIVATE_DATA_JOBS, PRIVATE_JOBS},
		{PRIVATE_DATA_NODES, PRIVATE_NODES},
		{PRIVATE_DATA_PARTITIONS, PRIVATE_PARTITIONS},
		{PRIVATE_DATA_USAGE, PRIVATE_USAGE},
		{PRIVATE_DATA_USERS, PRIVATE_USERS},
		{PRIVATE_DATA_ACCOUNTS, PRIVATE_ACCOUNTS},
		{PRIVATE_DATA_RESERVATIONS, PRIVATE_RESERVATIONS},
		{PRIVATE_DATA_EVENTS, PRIVATE_EVENTS},
	};
	uint32_t bits = 0;

	for (size_t i = 0; i < G_N_ELEMENTS(theirs_and_ours); i++)
		if (config->private_data & theirs_and_ours[i][0])
			bits |= theirs_and_ours[i][1];
	return bits;
}

static void take_config(struct controller_facts *facts, const slurm_conf_t *config)
{
	const struct controller_facts taken = {
		.cluster = g_strdup(config->cluster_name),
		.version = g_strdup(config->version),
		.log_file = g_strdup(config->slurmctld_logfile),
		.state_dir = g_strdup(config->state_save_location),
		.floating_address = g_strdup(floating_address(config)),
		.settings = describe_settings(config),
		.controller_count = config->control_cnt,
		.controller_timeout = config->slurmctld_timeout,
		.release = version_number(config->version) / 100,
		.min_job_age = config->min_job_age,
		.message_timeout = config->msg_timeout,
		.time_slice = config->sched_time_slice,
		.batch_start_timeout = config->batch_start_timeout,
		.private_data = private_data_of(config),
		.reboots_nodes = config->reboot_program != NULL,
		.saves_power = config->suspend_program && config->resume_program,
		.boot_time = config->boot_time,
		.config_time = facts->config_time,
		.partition_time = facts->partition_time,
		.own_rebuild_time = facts->own_rebuild_time,
		.logs_rebuilds = config->slurmctld_logfile &&
				 config->slurmctld_debug >= DEBUG_LEVEL_INFO &&
				 config->select_type && strstr(config->select_type, "cons_"),
		.debug_flags = config->debug_flags,
		.counts_memory = release_counts_memory(config->select_type_param),
		.linear = config->select_type && strstr(config->select_type, "linear"),
		.gang = config->preempt_mode & PREEMPT_MODE_GANG,
		.may_have_licenses = release_may_have_licenses(config),
		.limits_enforced = config->accounting_storage_enforce & ENFORCE_LIMITS &&
				   release_has_slurmdbd(config),
		.qos_enforced = config->accounting_storage_enforce & ENFORCE_QOS,
		.budgets_are_safe = config->accounting_storage_enforce & ENFORCE_SAFE,
		.accrues_always = config->priority_flags & PRIORITY_FLAGS_ACCRUE_ALWAYS,
		.basic_priority = config->priority_type && strstr(config->priority_type, "basic"),
	};

	controller_facts_clear(facts);
	*facts = taken;
	release_take_scripts(config, facts);
}

/* Each is a list such as "1-9,18". */
static struct index_set requeue_exit_codes(const slurm_conf_t *config)
{
	const char *const lists[] = {config->requeue_exit, config->requeue_exit_hold};
	struct index_set all = {0};

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		struct index_set codes = {0};
		if (lists[i] && index_set_parse(lists[i], &codes))
			index_set_merge(&all, &codes);
	}
	return all;
}

static enum answer config_changed(struct slurm_reader *reader, time_t since, time_t *clock)
{
	const int64_t began = g_get_monotonic_time();
	slurm_conf_t *config = NULL;
	const int status = slurm_load_ctl_conf(since, &config);

	slurm_reader_charge(reader, began);
	if (status != SLURM_SUCCESS)
		return refusal();
	*clock = config->last_update;
	take_config(&reader->facts, config);
	reader->rights = rights_of(config);
	reader->facts.rate_limit = reader->rights.rate_limit;
	reader->preempts_by_qos = config->preempt_type && strstr(config->preempt_type, "qos");
	reader->requeue_exit_codes = requeue_exit_codes(config);
	reader->facts.requeues_on_exit = !index_set_is_empty(&reader->requeue_exit_codes);
	reader->hides_cloud_nodes = release_hides_cloud_nodes(config);
	sleep_rules_take_config(&reader->sleep_rules, config);
	configured_gres_destroy(reader->configured_gres);
	reader->configured_gres = configured_gres_create(config->slurm_conf);
	g_clear_pointer(&reader->config, release_free_config);
	reader->config = config;
	reader->has_new_rules = true;
	return ANSWER_CHANGED;
}

static enum answer partitions_changed(struct slurm_reader *reader, time_t since, time_t *clock)
{
	const int64_t began = g_get_monotonic_time();
	partition_info_msg_t *partitions = NULL;
	const int status = slurm_load_partitions(since, &partitions, SHOW_ALL | SHOW_LOCAL);

	slurm_reader_charge(reader, began);
	if (status != SLURM_SUCCESS)
		return refusal();
	*clock = partitions->last_update;
	g_hash_table_remove_all(reader->partitions_by_name);
	for (uint32_t i = 0; i < partitions->record_count; i++)
		if (partitions->partition_array[i].name)
			g_hash_table_insert(reader->partitions_by_name,
					    partitions->partition_array[i].name,
					    &partitions->partition_array[i]);
	slurm_free_partition_info_msg(reader->partitions);
	reader->partitions = partitions;
	reader->has_new_rules = true;
	return ANSWER_CHANGED;
}

/* Narrows down a change known to lie at or after `earliest`. `latest` is the controller's clock. */
static bool find_change(struct slurm_reader *reader, change_query *query, time_t earliest,
			time_t latest, int64_t *found)
{
	enum answer answer = ANSWER_CHANGED;
	time_t clock = 0;

	/* After a step back of the clock, the change lies in the future. */
	for (time_t leap = 1; (answer = query(reader, latest + 1, &clock)) == ANSWER_CHANGED;
	     leap *= 2)
		latest += leap;

	/* Most often the change is the start itself or has just happened: try those first. */
	const time_t guesses[] = {reader->facts.boot_time + 2, latest - 8};
	earliest = MIN(earliest, latest);
	for (size_t step = 0; answer != ANSWER_FAILED && earliest < latest; step++) {
		const time_t middle =
			step < G_N_ELEMENTS(guesses) ? guesses[step] : (earliest + latest + 1) / 2;
		if (middle <= earliest || middle > latest)
			continue;
		answer = query(reader, middle, &clock);
		if (answer == ANSWER_CHANGED)
			earliest = middle;
		else
			latest = middle - 1;
	}
	if (answer == ANSWER_FAILED)
		return false;
	*found = earliest;
	reader->slots_stale = true;
	return true;
}

/* Moves *known to the last change, if there has been one since. */
static bool follow_changes(struct slurm_reader *reader, change_query *query, int64_t *known)
{
	time_t clock = 0;

	/* While the known change lies in the future, a new one gets an earlier time. */
	if (*known > time(NULL) && query(reader, *known, &clock) == ANSWER_UNCHANGED)
		*known = 0;
	const enum answer answer = query(reader, *known ? *known + 1 : 0, &clock);
	if (answer != ANSWER_CHANGED)
		return answer == ANSWER_UNCHANGED;
	return find_change(reader, query, MAX(*known + 1, MIN(reader->facts.boot_time, clock - 8)),
			   clock, known);
}

/* A second change within the second of the first does not show as one. So partitions that were read
 * in that very second are read once more. */
static bool settle_partitions(struct slurm_reader *reader)
{
	const bool may_be_outdated = reader->partitions && reader->partitions->last_update ==
								   reader->facts.partition_time;
	time_t clock = 0;

	return !may_be_outdated || partitions_changed(reader, 0, &clock) != ANSWER_FAILED;
}

static bool refresh(struct slurm_reader *reader)
{
	struct controller_facts *facts = &reader->facts;
	const int64_t booted = facts->boot_time;
	int64_t config_time = facts->config_time;

	if (!follow_changes(reader, config_changed, &config_time))
		return false;
	facts->config_time = config_time;
	if (facts->boot_time != booted) {
		facts->partition_time = 0;
		reader->listed_at = 0;
	}
	if (follow_changes(reader, partitions_changed, &facts->partition_time))
		return settle_partitions(reader);
	/* PrivateData=partitions: only the log then shows a partition update. */
	facts->partition_time = MAX(facts->partition_time, facts->config_time);
	return errno == ESLURM_ACCESS_DENIED;
}

static bool read_hidden(struct slurm_reader *reader, uint16_t *hidden)
{
	const int64_t began = g_get_monotonic_time();
	const bool done = rights_hidden(&reader->rights, hidden);

	if (rights_rest_on_admin_level(&reader->rights))
		slurm_reader_charge(reader, began);
	return done;
}

/* An operator can cease to be one at any time, and then gets success and fewer records:
 *
 *   we         read the facts, and are an operator
 *   sacctmgr   takes that away
 *   we         read the jobs, and would take those of others for ended
 *
 * So this is asked after each read in which an absence counts. */
bool slurm_keeps_rights(struct slurm_reader *reader)
{
	uint16_t hidden = 0;

	if (reader->sees_as_operator && !read_hidden(reader, &hidden))
		return false;
	if (hidden)
		errno = ESLURM_ACCESS_DENIED;
	return !hidden;
}

bool slurm_read_facts(struct slurm_reader *reader)
{
	uint16_t hidden = 0;

	if (!refresh(reader) || !read_hidden(reader, &hidden))
		return false;
	reader->sees_as_operator = reader->rights.private_data && !hidden;
	reader->facts.jobs_hidden = hidden & PRIVATE_DATA_JOBS;
	reader->facts.usage_hidden =
		hidden & (PRIVATE_DATA_USAGE | PRIVATE_DATA_USERS | PRIVATE_DATA_PARTITIONS);
	slurm_survey_job_states(reader);
	reader->sink.facts(&reader->facts);
	return true;
}
