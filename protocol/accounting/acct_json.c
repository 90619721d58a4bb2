#include "protocol/accounting/acct_json.h"

#include <stddef.h>

#define NUMBER(member)                                                                             \
	{                                                                                          \
#member, offsetof(struct acct_row, member)                                         \
	}

static const struct {
	const char *key;
	size_t offset;
} numbers[] = {NUMBER(submit),
	       NUMBER(start),
	       NUMBER(end),
	       NUMBER(elapsed_ms),
	       NUMBER(node_count),
	       NUMBER(tasks),
	       NUMBER(cpus),
	       NUMBER(request_bytes),
	       NUMBER(allocated_bytes),
	       NUMBER(max_rss_bytes),
	       NUMBER(total_cpu_ms),
	       NUMBER(busiest_task_ms),
	       NUMBER(idlest_task_ms),
	       NUMBER(sluid),
	       NUMBER(exit_status),
	       NUMBER(cancelled_by),
	       NUMBER(time_limit_minutes)};

json_t *acct_row_to_json(const struct acct_row *row)
{
	json_t *object = json_pack(
		"{so so so so so sI si si si}", "label", json_text(row->label), "name",
		json_text(row->name), "user", json_text(row->user), "nodes", json_text(row->nodes),
		"state_name", json_text(row->state_name), "job", (json_int_t)row->job, "step",
		row->step, "state", (int)row->state, "request_basis", (int)row->request_basis);

	json_set_text(object, "account", row->account);
	json_set_text(object, "partition", row->partition);
	if (row->failed_node)
		json_set_text(object, "failed_node", row->failed_node);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		json_set_number(object, numbers[i].key,
				*(const int64_t *)((const char *)row + numbers[i].offset));
	return object;
}

struct acct_row acct_row_from_json(const json_t *object)
{
	struct acct_row row = acct_row_blank();

	row.label = json_get_text(object, "label");
	row.name = json_get_text(object, "name");
	row.user = json_get_text(object, "user");
	row.account = json_get_text(object, "account");
	row.partition = json_get_text(object, "partition");
	row.nodes = json_get_text(object, "nodes");
	row.failed_node = json_get_text(object, "failed_node");
	row.state_name = json_get_text(object, "state_name");
	row.job = json_get_u32(object, "job");
	row.step = (int32_t)CLAMP(json_get_number(object, "step"), STEP_UNREADABLE, INT32_MAX);
	row.state = (enum row_state)MIN(json_get_u32(object, "state"), ROW_STATE_UNKNOWN);
	row.request_basis =
		(enum memory_basis)MIN(json_get_u32(object, "request_basis"), MEMORY_PER_CPU);
	for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++)
		*(int64_t *)((char *)&row + numbers[i].offset) =
			json_get_number(object, numbers[i].key);
	return row;
}

void acct_row_set_owner(json_t *object, const struct acct_row *row)
{
	json_set_text(object, "slurm_id", row->label);
	json_set_text(object, "user", row->user);
	json_set_text(object, "account", row->account);
	json_set_text(object, "partition", row->partition);
}

void acct_settings_from_json(json_t *pairs, struct acct_settings *settings)
{
	const char *key = NULL;
	json_t *value = NULL;

	json_object_foreach (pairs, key, value)
		acct_settings_take(settings, key, json_string_value(value));
}

json_t *acct_reason_to_json(enum acct_reason reason)
{
	const struct reason_text *text = &reason_texts[reason];

	return json_pack("{ss ss sb ss ss so}", "verdict", text->verdict, "cause", text->cause,
			 "false_record", reason_is_false_record(reason), "meaning", text->meaning,
			 "advice", text->advice, "command", json_text(text->command));
}

static void set_amounts(json_t *object, const struct acct_verdict *verdict)
{
	const struct acct_row *row = verdict->row;
	struct acct_row victim = *row;

	victim.step = verdict->victim;
	if (reason_is_about_memory(verdict->reason)) {
		json_set_number(object, "max_rss_bytes", row->max_rss_bytes);
		json_set_number(object, "limit_bytes", verdict->bound);
		json_set_nonzero(object, "charged_bytes", verdict->kill_usage_bytes);
	} else if (reason_is_lost_cpu(verdict->reason)) {
		json_object_set_new(object, "total_cpu_seconds",
				    json_real((double)row->total_cpu_ms / 1000));
		json_object_set_new(object, "least_cpu_seconds",
				    json_real((double)verdict->bound / 1000));
	} else if (verdict->reason == REASON_MORE_THAN_ITS_NODES) {
		json_object_set_new(object, "total_cpu_seconds",
				    json_real((double)row->total_cpu_ms / 1000));
	} else if (reason_is_slurm_kill(verdict->reason)) {
		json_set_nonzero(object, "sum_bytes", verdict->sum_bytes);
		json_set_nonzero(object, "limit_bytes", verdict->bound);
		json_set_nonzero(object, "killed_at", verdict->kill_time);
	} else if (verdict->kill_time) {
		g_autofree char *id = acct_row_id(&victim);
		json_set_text(object, "victim", id);
		json_set_number(object, "killed_at", verdict->kill_time);
	} else if (verdict->reason == REASON_END_NEVER_STORED) {
		json_set_nonzero(object, "ended_at", verdict->bound);
	}
}

json_t *acct_verdict_to_json(const struct acct_verdict *verdict)
{
	g_autofree char *step = acct_row_id(verdict->row);
	g_autofree char *evidence = verdict_evidence(verdict);
	g_autofree char *correction = verdict_correction(verdict);
	g_autoptr(json_t) shared = acct_reason_to_json(verdict->reason);
	json_t *object = json_pack("{so}", "step", json_text(step));

	json_object_update(object, shared);
	json_set_nonzero(object, "job", verdict->row->job);
	acct_row_set_owner(object, verdict->row);
	json_set_nonzero(object, "start", verdict->row->start);
	json_set_flag(object, "confirmed", verdict_is_confirmed(verdict));
	json_set_text(object, "evidence", evidence);
	json_set_text(object, "corrected", correction);
	json_set_text(object, "assumption", assumption_texts[verdict->assumption]);
	if (!reason_texts[verdict->reason].command)
		json_set_text(object, "command", assumption_command(verdict->assumption));
	set_amounts(object, verdict);
	return object;
}
