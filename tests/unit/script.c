#include "tests/unit/script.h"

#include "protocol/text/gres_text.h"
#include "protocol/text/log_line.h"
#include "protocol/text/remark_line.h"

enum {
	BOOT_TIME = 1900000000,
	EVENT_SECONDS = 2,
	ROUNDS_TO_DIAGNOSE = 4,
};

static struct script_node *node_at(struct script *script, size_t i)
{
	return (struct script_node *[SCRIPT_NODES]){&script->n1, &script->n2, &script->n3}[i];
}

int script_create(void **state)
{
	struct script *script = *state = g_new0(struct script, 1);

	script->audit = audit_create((struct planner_settings){0}, 1, (struct audit_listener){0});
	script->facts = (struct controller_facts){.version = g_strdup("22.05.8"),
						  .counts_memory = true,
						  .boot_time = BOOT_TIME,
						  .config_time = BOOT_TIME,
						  .partition_time = BOOT_TIME};
	script->now = BOOT_TIME + 100;
	for (size_t i = 0; i < SCRIPT_NODES; i++)
		node_at(script, i)->reading = (struct node_reading){
			.name = g_intern_string((const char[]){'n', (char)('1' + i), '\0'}),
			.memory_mb = 64000,
			.cpus = 8,
			.cpus_per_core = 1,
			.usable_cores = 8,
			.registered = true,
			.gres_readable = true};
	return 0;
}

int script_destroy(void **state)
{
	struct script *script = *state;

	audit_destroy(script->audit);
	controller_facts_clear(&script->facts);
	for (size_t i = 0; i < SCRIPT_NODES; i++)
		node_reading_clear(&node_at(script, i)->reading);
	for (size_t i = 0; i < SCRIPT_JOBS; i++)
		job_record_clear(&script->jobs[i]);
	g_free(script);
	return 0;
}

void script_set_gres(struct gres_list *list, const char *text)
{
	gres_list_clear(list);
	assert_true(gres_text_parse(text, list));
}

void script_use(struct script_node *node, const char *gres_used)
{
	script_set_gres(&node->reading.gres_used, gres_used);
}

struct script *script_begin(void **state, const char *version, const char *gres, const char *idle)
{
	script_destroy(state);
	script_create(state);
	struct script *script = *state;

	g_free(script->facts.version);
	script->facts.version = g_strdup(version);
	for (size_t i = 0; i < SCRIPT_NODES; i++) {
		script_set_gres(&node_at(script, i)->reading.gres, gres);
		script_use(node_at(script, i), idle);
	}
	script_audit(script);
	return script;
}

static int64_t pass_time(struct script *script)
{
	return script->now += EVENT_SECONDS;
}

static struct share parse_share(char *text)
{
	g_auto(GStrv) words = g_strsplit(g_strstrip(text), " ", -1);
	struct share share = {.node = g_intern_string(words[0])};

	if (!words[1])
		return share;
	share.memory_known = share.gres_known = share.cores_known = true;
	assert_true(index_set_parse(words[1], &share.cores));
	share.cpus = index_set_count(&share.cores);
	share.memory_mb = g_ascii_strtoull(words[2], NULL, 10);
	script_set_gres(&share.gres, words[3]);
	return share;
}

static void set_shares(struct job_record *record, const char *text)
{
	g_auto(GStrv) shares = g_strsplit(text, ";", -1);

	for (uint32_t i = 0; i < record->share_count; i++)
		share_clear(&record->shares[i]);
	record->share_count = g_strv_length(shares);
	record->shares = g_renew(struct share, record->shares, record->share_count);
	for (uint32_t i = 0; i < record->share_count; i++)
		record->shares[i] = parse_share(shares[i]);
}

struct job_record *script_start(struct script *script, uint32_t job, const char *shares)
{
	struct job_record *record = &script->jobs[job];

	record->id = job;
	record->phase = JOB_PHASE_RUNNING;
	record->has_priority = true;
	record->partition = g_intern_static_string("main");
	record->core_rows = 1;
	record->start_time = pass_time(script);
	set_shares(record, shares);
	return record;
}

void script_resize(struct script *script, uint32_t job, const char *shares)
{
	script->jobs[job].resize_time = pass_time(script);
	set_shares(&script->jobs[job], shares);
}

void script_suspend(struct script *script, uint32_t job)
{
	script->jobs[job].phase = JOB_PHASE_SUSPENDED;
	script->jobs[job].has_priority = false;
	script->jobs[job].suspend_time = pass_time(script);
}

void script_resume(struct script *script, uint32_t job)
{
	script->jobs[job].phase = JOB_PHASE_RUNNING;
	script->jobs[job].has_priority = true;
	script->jobs[job].suspend_time = pass_time(script);
}

void script_requeue(struct script *script, uint32_t job)
{
	pass_time(script);
	script->jobs[job].phase = JOB_PHASE_PENDING;
	script->jobs[job].restarts++;
	set_shares(&script->jobs[job], "");
}

void script_end(struct script *script, uint32_t job)
{
	script->jobs[job].phase = JOB_PHASE_ENDED;
	script->jobs[job].end_time = pass_time(script);
}

void script_restart(struct script *script)
{
	script_hint_at_rebuild(script);
	script->facts.boot_time = script->facts.config_time = script->now;
}

void script_hint_at_rebuild(struct script *script)
{
	script->facts.partition_time = pass_time(script);
}

void script_rebuild(struct script *script)
{
	script_hint_at_rebuild(script);
	script->facts.own_rebuild_time = script->now;
}

void script_remark(const struct script *script, const char *message)
{
	struct log_event event;
	struct remark remark;

	assert_true(log_message_parse(message, &event));
	assert_true(remark_from_log_event(&event, &remark));
	audit_take_remark(script->audit, &event, &remark, 0, script_moment(script));
}

struct moment script_moment(const struct script *script)
{
	return (struct moment){script->now * SECOND_MS, script->now * SECOND_MS};
}

static void show_node(const struct script *script, struct script_node *node)
{
	struct index_set cores = {0};
	int64_t memory = node->memory_error;

	for (size_t i = 0; i < SCRIPT_JOBS; i++) {
		const struct job_record *record = &script->jobs[i];
		for (uint32_t k = 0; job_phase_holds(record->phase) && k < record->share_count;
		     k++) {
			if (record->shares[k].node != node->reading.name)
				continue;
			memory += (int64_t)record->shares[k].memory_mb;
			if (record->phase == JOB_PHASE_RUNNING)
				index_set_merge(&cores, &record->shares[k].cores);
		}
	}
	node->reading.memory_used_mb = (uint64_t)MAX(memory, 0);
	node->reading.cpus_used =
		(uint32_t)MAX((int32_t)index_set_count(&cores) + node->cpu_error, 0);
	audit_take_node(script->audit, &node->reading);
}

static void answer(struct script *script, enum read_kind kind)
{
	const struct moment now = script_moment(script);

	audit_begin_read(script->audit, &(struct read_request){.kind = kind}, now);
	if (kind == READ_CONTROLLER)
		audit_take_facts(script->audit, &script->facts);
	for (size_t i = 0; kind == READ_NODES && i < SCRIPT_NODES; i++)
		if (!node_at(script, i)->unlisted)
			show_node(script, node_at(script, i));
	for (size_t i = 0; kind == READ_ALL_JOBS && i < SCRIPT_JOBS; i++)
		if (script->jobs[i].id)
			audit_take_job(script->audit, &script->jobs[i], now);
	audit_finish_read(script->audit, &(struct read_result){.controller_time = script->now},
			  now);
}

void script_round(struct script *script)
{
	pass_time(script);
	answer(script, READ_CONTROLLER);
	answer(script, READ_ALL_JOBS);
	answer(script, READ_NODES);
	answer(script, READ_ALL_JOBS);
	audit_judge_round(script->audit, script_moment(script));
	hazards_follow(script->audit);
}

void script_audit(struct script *script)
{
	for (int round = 0; round < ROUNDS_TO_DIAGNOSE; round++)
		script_round(script);
}

struct finding *script_finding(const struct script *script, enum finding_kind kind,
			       const char *node, const char *resource)
{
	g_autoptr(GPtrArray) all = findings_list(audit_findings(script->audit), true);

	for (guint i = all->len; i-- > 0;) {
		struct finding *finding = all->pdata[i];
		if (finding->kind == kind && g_strcmp0(finding->node, node) == 0 &&
		    g_strcmp0(finding->resource, resource) == 0)
			return finding;
	}
	return NULL;
}

static const char *or_dash(const char *text)
{
	return text ? text : "-";
}

static char *list_open(const struct script *script, bool hazards)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(script->audit), false);
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < open->len; i++) {
		const struct finding *finding = open->pdata[i];
		if ((finding->kind == FINDING_HAZARD) == hazards)
			g_string_append_printf(text, "%s%s %s %s%s", text->len ? "; " : "",
					       hazards ? finding->subject
						       : finding_traits(finding)->name,
					       or_dash(finding->node), or_dash(finding->resource),
					       finding->confirmed ? "" : "?");
	}
	return g_string_free(text, FALSE);
}

char *script_findings(const struct script *script)
{
	return list_open(script, false);
}

char *script_hazards(const struct script *script)
{
	return list_open(script, true);
}

char *script_blame(const struct finding *finding)
{
	if (!finding)
		return g_strdup("no such finding");
	g_autofree char *culprit =
		finding->culprit ? g_strdup_printf("%u", finding->culprit) : NULL;

	return g_strjoin(" ", cause_names[finding->cause], or_dash(culprit),
			 or_dash(finding->defect), NULL);
}
