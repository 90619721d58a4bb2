#include "state/observation/observation.h"

const char *const job_phase_names[] = {"pending", "running", "suspended", "completing", "ended"};
const char *const read_kind_names[] = {"controller", "nodes", "all_jobs", "jobs", "cores", "usage"};

static const char *const gres_form_names[] = {"count", "indexes", "shares"};

const struct field gres_fields[] = {
	FIELD(gres_item, name, NAME, .required = true),
	FIELD(gres_item, type, NAME),
	FIELD(gres_item, count, U64),
	FIELD(gres_item, has_devices, FLAG),
	FIELD(gres_item, type_unasked, FLAG),
	FIELD(gres_item, type_asked, FLAG),
	FIELD(gres_item, devices, INDEXES),
	FIELD(gres_item, spread, U64),
	FIELD(gres_item, bare_devices, U32),
	FIELD(gres_item, form, ENUM, FIELD_NAMES(gres_form_names)),
	{0},
};

const struct field share_fields[] = {
	FIELD(share, node, NAME, .required = true),
	FIELD(share, memory_mb, U64),
	FIELD(share, cpus, U32),
	FIELD(share, memory_known, FLAG),
	FIELD(share, gres_known, FLAG),
	FIELD(share, cores_known, FLAG),
	FIELD(share, cores, INDEXES),
	FIELD(share, gres, GRES),
	{0},
};

const struct field job_profile_fields[] = {
	FIELD(job_profile, user, NAME),
	FIELD(job_profile, account, NAME),
	FIELD(job_profile, qos, NAME),
	FIELD(job_profile, state, NAME),
	FIELD(job_profile, reason, NAME),
	FIELD(job_profile, batch_host, NAME),
	FIELD(job_profile, reason_text, SHARED_TEXT),
	FIELD(job_profile, completing_on, SHARED_TEXT),
	FIELD(job_profile, array_tasks, SHARED_TEXT),
	FIELD(job_profile, requested_tres, SHARED_TEXT),
	FIELD(job_profile, allocated_tres, SHARED_TEXT),
	FIELD(job_profile, requested_nodes, SHARED_TEXT),
	FIELD(job_profile, licenses, SHARED_TEXT),
	FIELD(job_profile, licenses_held, SHARED_TEXT),
	FIELD(job_profile, needs, SHARED_TEXT),
	FIELD(job_profile, details, SHARED_TEXT),
	FIELD(job_profile, submit_time, NUMBER),
	FIELD(job_profile, accrue_time, NUMBER),
	FIELD(job_profile, association, U32),
	FIELD(job_profile, array_job, U32),
	FIELD(job_profile, array_task, U32),
	FIELD(job_profile, waiting_tasks, U32),
	FIELD(job_profile, het_job, U32),
	FIELD(job_profile, het_offset, U32),
	FIELD(job_profile, time_limit, U32),
	FIELD(job_profile, exit_code, U32),
	FIELD(job_profile, completing, FLAG),
	FIELD(job_profile, configuring, FLAG),
	FIELD(job_profile, revoked, FLAG),
	FIELD(job_profile, ended_elsewhere, FLAG),
	FIELD(job_profile, requeues_itself, FLAG),
	FIELD(job_profile, requested, AMOUNTS, .unstored = true),
	FIELD(job_profile, allocated, AMOUNTS, .unstored = true),
	FIELD(job_profile, license_amounts, AMOUNTS, .unstored = true),
	{0},
};

const struct field job_record_fields[] = {
	FIELD(job_record, id, U32, .required = true),
	FIELD(job_record, user_id, U32),
	FIELD(job_record, restarts, U32),
	FIELD(job_record, has_priority, FLAG),
	FIELD(job_record, whole_node, FLAG),
	FIELD(job_record, has_siblings, FLAG),
	FIELD(job_record, resizing, FLAG),
	FIELD(job_record, nodes_missing, FLAG),
	FIELD(job_record, memory_on_each_node_mb, U64),
	FIELD(job_record, partition, NAME),
	FIELD(job_record, core_rows, U32),
	FIELD(job_record, forced_to_share, FLAG),
	FIELD(job_record, nodes_unchanged, FLAG),
	FIELD(job_record, start_time, NUMBER),
	FIELD(job_record, end_time, NUMBER),
	FIELD(job_record, suspend_time, NUMBER),
	FIELD(job_record, resize_time, NUMBER),
	FIELD(job_record, inconsistency, TEXT),
	FIELD(job_record, inconsistent_node, NAME),
	FIELD(job_record, phase, ENUM, FIELD_NAMES(job_phase_names), .empty = EMPTY_WRITTEN,
	      .required = true),
	FIELD(job_record, profile, BY_HAND),
	FIELD(job_record, share_count, BY_HAND),
	FIELD(job_record, shares, BY_HAND),
	{0},
};

const struct field node_reading_fields[] = {
	FIELD(node_reading, name, NAME, .required = true),
	FIELD(node_reading, partitions, NAME),
	FIELD(node_reading, features, NAME),
	FIELD(node_reading, memory_reserved_mb, U64),
	FIELD(node_reading, reserved, FLAG),
	FIELD(node_reading, memory_mb, U64),
	FIELD(node_reading, memory_used_mb, U64),
	FIELD(node_reading, cpus, U32),
	FIELD(node_reading, cpus_used, U32),
	FIELD(node_reading, cpus_per_core, U32),
	FIELD(node_reading, usable_cores, U32),
	FIELD(node_reading, hidden, FLAG),
	FIELD(node_reading, registered, FLAG),
	FIELD(node_reading, power_saving, FLAG),
	FIELD(node_reading, gres_readable, FLAG),
	FIELD(node_reading, drained, FLAG),
	FIELD(node_reading, down, FLAG),
	FIELD(node_reading, out_of_service, FLAG),
	FIELD(node_reading, allocated, FLAG),
	FIELD(node_reading, completing, FLAG),
	FIELD(node_reading, silent, FLAG),
	FIELD(node_reading, asleep, FLAG),
	FIELD(node_reading, booting, FLAG),
	FIELD(node_reading, powering_down, FLAG),
	FIELD(node_reading, reboot_requested, FLAG),
	FIELD(node_reading, power_down_requested, FLAG),
	FIELD(node_reading, cloud, FLAG),
	FIELD(node_reading, dynamic, FLAG),
	FIELD(node_reading, shards_meant_for_all_gpus, FLAG),
	FIELD(node_reading, sleeps_after, U32),
	FIELD(node_reading, old_release, U32),
	FIELD(node_reading, slurmd_start_time, NUMBER),
	FIELD(node_reading, last_busy, NUMBER),
	FIELD(node_reading, address, NAME),
	FIELD(node_reading, reason, TEXT),
	FIELD(node_reading, invalid, FLAG),
	FIELD(node_reading, reason_time, NUMBER),
	FIELD(node_reading, gres, GRES),
	FIELD(node_reading, gres_used, GRES),
	FIELD(node_reading, gres_configured, GRES),
	{0},
};

const struct field controller_facts_fields[] = {
	FIELD(controller_facts, cluster, TEXT),
	FIELD(controller_facts, version, TEXT),
	FIELD(controller_facts, log_file, TEXT),
	FIELD(controller_facts, state_dir, TEXT),
	FIELD(controller_facts, floating_address, TEXT),
	FIELD(controller_facts, settings, TEXT),
	FIELD(controller_facts, controller_count, U32),
	FIELD(controller_facts, controller_timeout, U32),
	FIELD(controller_facts, lists_job_states, FLAG),
	FIELD(controller_facts, release, U32),
	FIELD(controller_facts, min_job_age, U32),
	FIELD(controller_facts, message_timeout, U32),
	FIELD(controller_facts, time_slice, U32),
	FIELD(controller_facts, rate_limit.bucket, U32),
	FIELD(controller_facts, rate_limit.refill, U32),
	FIELD(controller_facts, rate_limit.period_seconds, U32),
	FIELD(controller_facts, boot_time, NUMBER),
	FIELD(controller_facts, config_time, NUMBER),
	FIELD(controller_facts, partition_time, NUMBER),
	FIELD(controller_facts, own_rebuild_time, NUMBER),
	FIELD(controller_facts, logs_rebuilds, FLAG),
	FIELD(controller_facts, debug_flags, U64),
	FIELD(controller_facts, counts_memory, FLAG),
	FIELD(controller_facts, linear, FLAG),
	FIELD(controller_facts, gang, FLAG),
	FIELD(controller_facts, jobs_hidden, FLAG),
	FIELD(controller_facts, may_have_licenses, FLAG),
	FIELD(controller_facts, limits_enforced, FLAG),
	FIELD(controller_facts, qos_enforced, FLAG),
	FIELD(controller_facts, budgets_are_safe, FLAG),
	FIELD(controller_facts, usage_hidden, FLAG),
	FIELD(controller_facts, accrues_always, FLAG),
	FIELD(controller_facts, basic_priority, FLAG),
	FIELD(controller_facts, requeues_on_exit, FLAG),
	FIELD(controller_facts, batch_start_timeout, U32),
	FIELD(controller_facts, has_prolog, FLAG),
	FIELD(controller_facts, has_epilog, FLAG),
	FIELD(controller_facts, has_controller_prolog, FLAG),
	FIELD(controller_facts, has_controller_epilog, FLAG),
	FIELD(controller_facts, defers_batch, FLAG),
	FIELD(controller_facts, runs_epilog_in_job, FLAG),
	FIELD(controller_facts, reboots_nodes, FLAG),
	FIELD(controller_facts, saves_power, FLAG),
	FIELD(controller_facts, private_data, U32),
	{0},
};

struct share share_copy(const struct share *share)
{
	struct share copy = *share;

	flat_fields_detach(&copy, FLAT_FIELDS(share_fields));
	return copy;
}

void share_clear(struct share *share)
{
	flat_fields_clear(share, FLAT_FIELDS(share_fields));
}

bool share_covers(const struct share *a, const struct share *b)
{
	return (!b->memory_known || (a->memory_known && a->memory_mb == b->memory_mb)) &&
	       (!b->gres_known || (a->gres_known && gres_list_agrees(&a->gres, &b->gres))) &&
	       (!b->cpus || a->cpus == b->cpus) &&
	       (!b->cores_known || (a->cores_known && index_set_equal(&a->cores, &b->cores)));
}

uint64_t share_amount(const struct share *share, const char *resource)
{
	const char *gres_name = resource_gres_name(resource);

	if (gres_name)
		return gres_list_total(&share->gres, gres_name).count;
	return resource == resource_memory() ? share->memory_mb : share->cpus;
}

void job_record_note_inconsistency(struct job_record *record, const char *node, const char *format,
				   ...)
{
	va_list arguments;

	if (record->inconsistency)
		return;
	va_start(arguments, format);
	record->inconsistency = g_strdup_vprintf(format, arguments);
	record->inconsistent_node = node;
	va_end(arguments);
}

char *job_record_slurm_id(const struct job_record *record)
{
	const struct job_profile *profile = &record->profile;

	if (profile->array_tasks)
		return g_strdup_printf("%u_[%s]", profile->array_job, profile->array_tasks);
	if (profile->array_job)
		return g_strdup_printf("%u_%u", profile->array_job, profile->array_task);
	if (profile->het_job)
		return g_strdup_printf("%u+%u", profile->het_job, profile->het_offset);
	return g_strdup_printf("%u", record->id);
}

struct job_profile job_profile_copy(const struct job_profile *profile)
{
	struct job_profile copy = *profile;

	flat_fields_detach(&copy, FLAT_FIELDS(job_profile_fields));
	return copy;
}

void job_profile_clear(struct job_profile *profile)
{
	flat_fields_clear(profile, FLAT_FIELDS(job_profile_fields));
	*profile = (struct job_profile){0};
}

void job_record_clear(struct job_record *record)
{
	job_profile_clear(&record->profile);
	for (uint32_t i = 0; i < record->share_count; i++)
		share_clear(&record->shares[i]);
	g_free(record->shares);
	flat_fields_clear(record, FLAT_FIELDS(job_record_fields));
	*record = (struct job_record){0};
}

struct node_reading node_reading_copy(const struct node_reading *reading)
{
	struct node_reading copy = *reading;

	flat_fields_detach(&copy, FLAT_FIELDS(node_reading_fields));
	return copy;
}

void node_reading_clear(struct node_reading *reading)
{
	flat_fields_clear(reading, FLAT_FIELDS(node_reading_fields));
	*reading = (struct node_reading){0};
}

struct controller_facts controller_facts_copy(const struct controller_facts *facts)
{
	struct controller_facts copy = *facts;

	flat_fields_detach(&copy, FLAT_FIELDS(controller_facts_fields));
	return copy;
}

void controller_facts_clear(struct controller_facts *facts)
{
	flat_fields_clear(facts, FLAT_FIELDS(controller_facts_fields));
	*facts = (struct controller_facts){0};
}

const char *node_passing_state(const struct node_reading *node)
{
	if (node->booting)
		return "booting";
	if (node->reboot_requested)
		return "waiting for its jobs to end, to be rebooted";
	if (node->powering_down || node->power_down_requested)
		return "being powered down";
	return NULL;
}
