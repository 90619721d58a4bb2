/* The fields of a finding and its parts, in the order of their JSON. */
#include "state/findings/finding.h"

/* This and the other tests here are callbacks for the tables: `.exists` says whether a struct has
 * that member at all, and `.written` whether it goes into the JSON. */
static bool is_of_log_lines(const void *owner)
{
	const struct timeline_entry *entry = owner;

	return entry->lines > 0;
}

static const struct field timeline_fields[] = {
	FIELD(timeline_entry, time, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(timeline_entry, text, TEXT, .required = true),
	FIELD(timeline_entry, lines, AMOUNT),
	FIELD(timeline_entry, job, U32, .empty = EMPTY_AS_NULL, .written = is_of_log_lines),
	FIELD(timeline_entry, blame, ENUM, FIELD_NAMES(blame_names), .empty = EMPTY_WRITTEN,
	      .written = is_of_log_lines),
	{0},
};

static const struct field fault_fields[] = {
	FIELD(fault, time, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(fault, cause, ENUM, FIELD_NAMES(cause_names), .empty = EMPTY_WRITTEN),
	FIELD(fault, culprit, U32, .empty = EMPTY_AS_NULL),
	FIELD(fault, defect, NAME, .empty = EMPTY_AS_NULL),
	FIELD(fault, struck, NUMBER, .empty = EMPTY_AS_NULL),
	FIELD(fault, by_rebuild, FLAG, .empty = EMPTY_WRITTEN),
	{0},
};

static const struct field job_owner_fields[] = {
	FIELD(job_owner, job, U32, .empty = EMPTY_WRITTEN),
	FIELD(job_owner, slurm_id, TEXT, .empty = EMPTY_AS_NULL, .required = true),
	FIELD(job_owner, user, NAME, .empty = EMPTY_AS_NULL, .required = true,
	      .names_people = true),
	FIELD(job_owner, account, NAME, .empty = EMPTY_AS_NULL, .names_people = true),
	FIELD(job_owner, partition, NAME, .empty = EMPTY_AS_NULL),
	{0},
};

static const struct field sample_fields[] = {
	FIELD(sample, time, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(sample, controller, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(sample, ledger, AMOUNT, .empty = EMPTY_WRITTEN),
	{0},
};

static const struct field counter_amount_fields[] = {
	FIELD(counter_part, has_amounts, BY_HAND),
	FIELD(counter_part, controller, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(counter_part, ledger, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(counter_part, ledger_min, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(counter_part, ledger_max, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(counter_part, ledger_is_bound, FLAG, .empty = EMPTY_WRITTEN),
	FIELD(counter_part, counts_devices, FLAG, .empty = EMPTY_WRITTEN),
	FIELD(counter_part, capacity, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(counter_part, contested, AMOUNT),
	FIELD(counter_part, controller_devices, TEXT),
	FIELD(counter_part, ledger_devices, TEXT),
	{0},
};

static const struct field usage_fields[] = {
	FIELD(usage_part, parent, NAME, .empty = EMPTY_AS_NULL, .names_people = true),
	FIELD(usage_part, account, NAME, .empty = EMPTY_AS_NULL, .names_people = true),
	FIELD(usage_part, user, NAME, .empty = EMPTY_AS_NULL, .names_people = true),
	FIELD(usage_part, partition, NAME, .empty = EMPTY_AS_NULL),
	FIELD(usage_part, qos, NAME, .empty = EMPTY_AS_NULL),
	FIELD(usage_part, limit, NAME, .empty = EMPTY_AS_NULL),
	FIELD(usage_part, waiting, JOB_IDS, .empty = EMPTY_WRITTEN),
	FIELD(usage_part, waiting_users, NAME_LIST, .empty = EMPTY_WRITTEN, .names_people = true),
	{0},
};

static const struct field hazard_fields[] = {
	FIELD(hazard_part, effect, ENUM, FIELD_NAMES(hazard_effect_names), .empty = EMPTY_WRITTEN),
	{.key = "certainty", .type = FIELD_COMPUTED},
	FIELD(hazard_part, releases, TEXT, .empty = EMPTY_AS_NULL),
	{.key = "triggers", .type = FIELD_COMPUTED},
	FIELD(hazard_part, until, NUMBER, .empty = EMPTY_AS_NULL),
	{0},
};

static const struct field flood_fields[] = {
	FIELD(flood_part, lines_per_second, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(flood_part, bytes_per_second, AMOUNT, .empty = EMPTY_WRITTEN),
	{.key = "seconds_until_disk_full", .type = FIELD_COMPUTED},
	{0},
};

static const struct field false_record_fields[] = {
	FIELD(false_record_part, records, AMOUNT),
	{0},
};

static const struct field lost_amount_fields[] = {
	FIELD(lost_amount, resource, NAME, .required = true),
	FIELD(lost_amount, amount, AMOUNT, .empty = EMPTY_WRITTEN),
	FIELD(lost_amount, amount_seconds, AMOUNT, .empty = EMPTY_WRITTEN),
	{0},
};

static const char *const blockage_names[BLOCKAGES] = {"nothing", "licenses", "share", "node"};

static const struct field stuck_fields[] = {
	FIELD(stuck_part, blocks, ENUM, FIELD_NAMES(blockage_names), .empty = EMPTY_WRITTEN),
	FIELD(stuck_part, lost, LIST, FIELD_ITEMS(lost_amount, lost_amount_fields),
	      .empty = EMPTY_WRITTEN),
	FIELD(stuck_part, pids, TEXT),
	FIELD(stuck_part, gpus, INDEXES),
	{0},
};

static void clear_timeline_entry(void *entry)
{
	fields_clear(entry, timeline_fields);
}

static void clear_job_owner(void *owner)
{
	fields_clear(owner, job_owner_fields);
}

static bool is_about_counter(const void *finding)
{
	return finding_is_about_counter(finding);
}

static bool has_amounts(const void *finding)
{
	return finding_has_amounts(finding);
}

static bool is_usage(const void *finding)
{
	return finding_is_usage(finding);
}

static bool is_not_usage(const void *finding)
{
	return !finding_is_usage(finding);
}

static bool is_hazard(const void *owner)
{
	const struct finding *finding = owner;

	return finding->kind == FINDING_HAZARD;
}

static bool is_log_flood(const void *owner)
{
	const struct finding *finding = owner;

	return finding->kind == FINDING_LOG_FLOOD;
}

static bool is_false_record(const void *owner)
{
	const struct finding *finding = owner;

	return finding->kind == FINDING_FALSE_RECORD;
}

static bool is_stuck(const void *finding)
{
	return finding_is_stuck(finding);
}

static bool is_closed(const void *owner)
{
	const struct finding *finding = owner;

	return !finding->open;
}

static bool is_acknowledged(const void *owner)
{
	const struct finding *finding = owner;

	return finding->acknowledged_at != 0;
}

const struct field finding_fields[] = {
	FIELD(finding, id, AMOUNT, .required = true),
	FIELD(finding, incident, AMOUNT, .empty = EMPTY_AS_NULL),
	{.key = "kind", .type = FIELD_COMPUTED},
	{.key = "severity", .type = FIELD_COMPUTED},
	{.key = "state", .type = FIELD_COMPUTED},
	FIELD(finding, open, BY_HAND),
	FIELD(finding, confirmed, FLAG, .empty = EMPTY_WRITTEN),
	FIELD(finding, node, TEXT, .empty = EMPTY_AS_NULL),
	FIELD(finding, resource, TEXT, .empty = EMPTY_AS_NULL),
	FIELD(finding, subject, TEXT),
	FIELD_AS("scope", finding, counter.scope, NAME, .exists = is_about_counter),
	/* Null, unless the next part has amounts. */
	{.key = "controller", .type = FIELD_COMPUTED},
	{.key = "ledger", .type = FIELD_COMPUTED},
	FIELD(finding, counter, PART, .table = counter_amount_fields, .exists = is_about_counter,
	      .written = has_amounts),
	FIELD(finding, jobs, JOB_IDS, .empty = EMPTY_WRITTEN),
	FIELD(finding, cause, ENUM, FIELD_NAMES(cause_names), .empty = EMPTY_WRITTEN),
	FIELD(finding, defect, TEXT, .empty = EMPTY_AS_NULL),
	FIELD(finding, culprit, U32, .empty = EMPTY_AS_NULL),
	FIELD(finding, candidates, JOB_IDS, .empty = EMPTY_WRITTEN),
	FIELD_AS("job_details", finding, owners, LIST, FIELD_ITEMS(job_owner, job_owner_fields),
		 .clear_item = clear_job_owner, .empty = EMPTY_WRITTEN),
	{.key = "at_risk", .type = FIELD_COMPUTED},
	{.key = "at_risk_users", .type = FIELD_COMPUTED, .names_people = true},
	FIELD(finding, waiting, JOB_IDS, .empty = EMPTY_WRITTEN, .written = is_not_usage),
	{.key = "waiting_users",
	 .type = FIELD_COMPUTED,
	 .names_people = true,
	 .written = is_not_usage},
	FIELD(finding, first_seen, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(finding, last_seen, NUMBER, .empty = EMPTY_WRITTEN),
	FIELD(finding, detail, TEXT, .empty = EMPTY_AS_NULL),
	FIELD(finding, repair, TEXT),
	FIELD(finding, usage, PART_POINTER, .table = usage_fields, .exists = is_usage),
	FIELD(finding, hazard, PART, .table = hazard_fields, .exists = is_hazard),
	FIELD(finding, false_record, PART, .table = false_record_fields, .exists = is_false_record),
	FIELD(finding, stuck, PART, .table = stuck_fields, .exists = is_stuck),
	FIELD(finding, lines, AMOUNT),
	FIELD(finding, flood, PART, .table = flood_fields, .exists = is_log_flood),
	FIELD(finding, closed_at, NUMBER, .empty = EMPTY_WRITTEN, .written = is_closed),
	FIELD(finding, resolution, TEXT, .empty = EMPTY_AS_NULL, .written = is_closed),
	FIELD_AS("alert_held", finding, alert_owed, ENUM, FIELD_NAMES(alert_owed_names)),
	FIELD_AS("mail_held", finding, mail_owed, ENUM, FIELD_NAMES(alert_owed_names)),
	{.key = "acknowledged", .type = FIELD_COMPUTED},
	FIELD(finding, acknowledged_at, NUMBER),
	FIELD(finding, acknowledged_by, TEXT, .empty = EMPTY_AS_NULL, .written = is_acknowledged),
	FIELD(finding, note, TEXT, .empty = EMPTY_AS_NULL, .written = is_acknowledged),
	FIELD_AS("samples", finding, counter.samples, LIST, FIELD_ITEMS(sample, sample_fields),
		 .exists = is_about_counter),
	FIELD(finding, faults, LIST, FIELD_ITEMS(fault, fault_fields)),
	FIELD(finding, timeline, LIST, FIELD_ITEMS(timeline_entry, timeline_fields),
	      .clear_item = clear_timeline_entry),
	{0},
};

void finding_copy_amounts(struct finding *to, const struct finding *from)
{
	/* Copying the struct shares its strings with `from`, so `to` then gets its own. */
	GArray *samples = to->counter.samples;

	g_assert(to->kind == from->kind);
	fields_clear(&to->counter, counter_amount_fields);
	to->counter = from->counter;
	to->counter.samples = samples;
	flat_fields_detach(&to->counter, FLAT_FIELDS(counter_amount_fields));
	if (!to->usage)
		return;
	const struct usage_part own = *to->usage;
	*to->usage = *from->usage;
	to->usage->waiting = own.waiting;
	to->usage->waiting_users = own.waiting_users;
}
