/* The report on a finding of the daemon. */
#include <inttypes.h>
#include <string.h>

#include "protocol/json/finding_json.h"
#include "protocol/report/report.h"
#include "protocol/text/gres_text.h"
#include "state/findings/owners.h"
#include "state/findings/wording.h"

enum {
	POSTINGS_BEFORE = 12,
	JOB_LIMIT = 200,
};

static bool has_value(const json_t *object, const char *key, const char *value)
{
	return g_strcmp0(json_get_text(object, key), value) == 0;
}

/* What a history entry added to the ledger's amount of a resource. */
static int64_t posted_amount(const json_t *entry, const char *resource)
{
	const bool release = has_value(entry, "event", "release");
	const char *name = resource_gres_name(g_intern_string(resource));
	uint64_t amount = strcmp(resource, "mem") == 0 ? json_get_amount(entry, "mem") : 0;
	struct gres_list gres;

	if (!has_value(entry, "type", "posting") ||
	    !(release || has_value(entry, "event", "allocate")))
		return 0;
	if (name && gres_text_parse(json_get_text(entry, "gres"), &gres)) {
		amount = gres_list_total(&gres, name).count;
		gres_list_clear(&gres);
	}
	return release ? -(int64_t)amount : (int64_t)amount;
}

/* Before the fault the two agreed, so the postings give both, back from the first sample. */
static void add_past(json_t *plot, const struct finding *finding, const json_t *history)
{
	const struct sample *first = &g_array_index(finding->counter.samples, struct sample, 0);
	const struct fault fault = finding->faults->len
					   ? g_array_index(finding->faults, struct fault, 0)
					   : (struct fault){.time = first->time};
	const int64_t fault_time = fault.struck ? fault.struck : fault.time;
	int64_t amount = (int64_t)first->ledger;
	int64_t earliest = first->time;
	uint32_t shown = 0;

	for (size_t i = json_array_size(history); i-- > 0 && shown < POSTINGS_BEFORE;) {
		const json_t *entry = json_array_get(history, i);
		const int64_t time = json_get_number(entry, "time");
		const int64_t change = posted_amount(entry, finding->resource);
		if (!change || time > earliest || amount < change)
			continue;
		json_array_insert_new(json_object_get(plot, "ledger"), 0,
				      json_pack("[II]", (json_int_t)time, (json_int_t)amount));
		/* A release in the second of the fault may be the fault. */
		if (time < fault_time || (time == fault_time && change > 0))
			json_array_insert_new(
				json_object_get(plot, "controller"), 0,
				json_pack("[II]", (json_int_t)time, (json_int_t)amount));

		amount -= change;
		earliest = time;
		shown++;
	}
}

static void add_plot(json_t *report, const struct finding *finding, const json_t *history)
{
	if (!finding_is_about_counter(finding) || !finding->counter.samples->len)
		return;
	g_autofree char *title = g_strdup_printf(
		"%s on %s%s", finding->resource, finding->node ? finding->node : finding->subject,
		strcmp(finding->resource, "mem") == 0 ? ", in MB" : "");
	json_t *plot = json_pack("{so sI ss s[] s[] sb ss}", "title", json_text(title), "capacity",
				 (json_int_t)finding->counter.capacity, "ledger_label",
				 "Held by jobs", "ledger", "controller", "joined", true, "note",
				 "Once sledger has seen the difference, both lines show what it "
				 "read. Before that they are drawn from the recorded starts and "
				 "ends of jobs, and the counter's only up to the fault.");
	const struct sample *last = &g_array_index(finding->counter.samples, struct sample,
						   finding->counter.samples->len - 1);

	add_past(plot, finding, history);
	for (guint i = 0; i <= finding->counter.samples->len; i++) {
		const struct sample *sample =
			i < finding->counter.samples->len
				? &g_array_index(finding->counter.samples, struct sample, i)
				: last;
		const int64_t time = i < finding->counter.samples->len
					     ? sample->time
					     : MAX(last->time, finding->last_seen);
		report_add_point(json_object_get(plot, "ledger"), time, sample->ledger);
		report_add_point(json_object_get(plot, "controller"), time, sample->controller);
	}
	json_array_append_new(json_object_get(report, "plots"), plot);
}

static const char *role_of(const struct finding *finding, uint32_t job)
{
	if (job == finding->culprit && finding->kind == FINDING_STUCK_JOB)
		return "stuck";
	if (job == finding->culprit && finding->kind == FINDING_GHOST_JOB)
		return "not really running";
	if (job == finding->culprit)
		return finding->kind == FINDING_ORPHAN_STEP ? "left a step running" : "culprit";
	if (job_ids_have(finding->candidates, job))
		return "possible culprit";
	if (job_ids_have(finding_waiting_jobs(finding), job))
		return "kept waiting";
	if (!job_ids_have(finding->jobs, job))
		return "named in the log";
	return finding->kind == FINDING_ORPHAN_STEP ? "at risk from that step" : "holds some of it";
}

static json_t *job_row(json_t *report, const struct finding *finding, uint32_t job,
		       const json_t *history)
{
	const json_t *allocation = NULL;
	int64_t ended = 0;

	FOR_EACH_JSON (entry, history) {
		if (json_get_u32(entry, "job") != job)
			continue;
		if (has_value(entry, "event", "allocate")) {
			allocation = entry;
			ended = 0;
		} else if (has_value(entry, "event", "release")) {
			ended = json_get_number(entry, "time");
		}
	}
	g_autofree char *start = g_strdup_printf("job %u starts", job);
	if (allocation && finding->jobs->len <= POSTINGS_BEFORE)
		report_add_event(report, json_get_number(allocation, "time"), start);
	const struct job_owner *known = finding_owner(finding, job);
	const struct job_owner owner = known ? *known : (struct job_owner){0};
	const bool has_other_id = owner.slurm_id && strpbrk(owner.slurm_id, "_+");
	g_autofree char *id = has_other_id ? g_strdup_printf("%u (%s)", job, owner.slurm_id)
					   : g_strdup_printf("%u", job);
	g_autofree char *memory = json_is_integer(json_object_get(allocation, "mem"))
					  ? word_amount("mem", json_get_amount(allocation, "mem"))
					  : NULL;
	return json_pack(
		"[osooooooo]", json_text(id), role_of(finding, job),
		report_name_cell("user", owner.user), report_name_cell("account", owner.account),
		report_name_cell("partition", owner.partition), json_text(memory),
		json_text(json_get_text(allocation, "gres")),
		report_time_cell(json_get_number(allocation, "time")), report_time_cell(ended));
}

static void add_jobs(json_t *report, const struct finding *finding, const json_t *history)
{
	g_autoptr(GArray) ids = finding_named_jobs(finding);
	json_t *rows = report_add_section(
		report, "Jobs and devices",
		(const char *const[]){"Job", "Role", "User", "Account", "Partition", "Memory",
				      "GRES and devices", "Start", "End", NULL});

	for (guint i = 0; i < MIN(ids->len, JOB_LIMIT); i++)
		json_array_append_new(
			rows, job_row(report, finding, g_array_index(ids, uint32_t, i), history));
}

/* While it is open, its risk says this. */
static void add_past_losses(json_t *rows, const struct finding *finding)
{
	const uint64_t seconds = (uint64_t)MAX(finding->last_seen - finding->first_seen, 1);
	g_autoptr(GString) text = g_string_new(NULL);

	FOR_EACH_STRUCT (const struct lost_amount, loss, finding->stuck.lost) {
		const uint64_t mean = (loss->amount_seconds + seconds / 2) / seconds;
		g_autofree char *amount = word_amount(loss->resource, mean);

		if (mean)
			g_string_append_printf(text, "%s%s", text->len ? ", " : "On average ",
					       amount);
	}
	report_add_fact(rows, "Kept from other jobs", text->str);
}

static void add_summary(json_t *report, const struct finding *finding, const json_t *explanation,
			uint64_t worst)
{
	static const char *const parts[][2] = {{"Cause", "cause"},
					       {"Not to blame", "cleared"},
					       {"At risk", "risk"},
					       {"What happens next", "forecast"},
					       {"What to do", "advice"}};
	g_autofree char *identity =
		g_strdup_printf("%" PRIu64 ", %s, %s", finding->id, finding_traits(finding)->name,
				finding->open ? "open" : "closed");
	json_t *rows = report_add_section(report, "Summary", NULL);

	if (worst != finding->id) {
		g_autofree char *note = g_strdup_printf("The title is finding %" PRIu64
							", the worst of this incident. The rest of "
							"this page is about finding %" PRIu64 ".",
							worst, finding->id);

		report_add_fact(rows, "Incident", note);
	}
	report_add_fact(rows, "Finding", identity);
	if (worst != finding->id)
		report_add_fact(rows, "What", finding->detail);
	json_array_append_new(
		rows, json_pack("[so]", "First seen", report_time_cell(finding->first_seen)));
	if (!finding->open)
		json_array_append_new(
			rows, json_pack("[so]", "Closed", report_time_cell(finding->closed_at)));
	if (!finding->open && finding_is_stuck(finding))
		add_past_losses(rows, finding);
	for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
		report_add_fact(rows, parts[i][0], json_get_text(explanation, parts[i][1]));
	if (finding_is_about_counter(finding)) {
		report_add_fact(rows, "Devices that slurmctld counts as in use",
				finding->counter.controller_devices);
		report_add_fact(rows, "Devices that jobs hold", finding->counter.ledger_devices);
	}
	report_add_fact(rows, "How it ended", finding->resolution);
	if (finding->note)
		json_array_append_new(
			rows, json_pack("[s{so}]", "Note", "private", json_text(finding->note)));
}

static void add_evidence(json_t *report, const struct finding *finding)
{
	json_t *rows = report_add_section(
		report, "Evidence in slurmctld's log",
		(const char *const[]){"Time", "Lines", "Role of its job", "First line", NULL});

	FOR_EACH_STRUCT (const struct timeline_entry, entry, finding->timeline) {
		g_autofree char *lines = g_strdup_printf("%" PRIu64, entry->lines);
		if (entry->lines)
			json_array_append_new(rows,
					      json_pack("[oss{so}]", report_time_cell(entry->time),
							lines, blame_names[entry->blame], "code",
							json_text(entry->text)));
	}
}

static void add_settings(json_t *report, const json_t *facts)
{
	const char *settings = json_get_text(facts, "settings");
	g_auto(GStrv) words = g_strsplit(settings ? settings : "", " ", -1);
	json_t *rows = report_add_section(report, "Slurm, as last read", NULL);

	report_add_fact(rows, "Version", json_get_text(facts, "version"));
	report_add_fact(rows, "ClusterName", json_get_text(facts, "cluster"));
	report_add_name(report, "cluster", json_get_text(facts, "cluster"));
	for (size_t i = 0; words[i]; i++) {
		g_auto(GStrv) pair = g_strsplit(words[i], "=", 2);
		if (pair[0])
			report_add_fact(rows, pair[0], pair[1]);
	}
}

static void add_names(json_t *report, const json_t *finding)
{
	static const char *const classes[][2] = {
		{"host", "node"},           {"user", "user"}, {"account", "account"},
		{"partition", "partition"}, {"qos", "qos"},   {"user", "acknowledged_by"}};

	for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
		report_add_name(report, classes[i][0], json_get_text(finding, classes[i][1]));
}

static void add_incident(json_t *report, const json_t *incident)
{
	const json_t *members = json_object_get(incident, "findings");

	if (json_get_number(incident, "count") < 2)
		return;
	g_autofree char *heading =
		g_strdup_printf("Findings of incident %" PRId64 " (%zu of %" PRId64 " shown)",
				json_get_number(incident, "id"), json_array_size(members),
				json_get_number(incident, "count"));
	json_t *rows = report_add_section(
		report, heading, (const char *const[]){"Finding", "Kind", "State", "What", NULL});

	FOR_EACH_JSON (member, members) {
		add_names(report, member);
		json_array_append_new(
			rows,
			json_pack("[oOOO]", json_sprintf("%" PRId64, json_get_number(member, "id")),
				  json_object_get(member, "kind"), json_object_get(member, "state"),
				  json_object_get(member, "detail")));
	}
}

/* The plot and the jobs' rows are made from the history, so its removal is part of the story. */
static void add_trims(json_t *report, const json_t *history)
{
	FOR_EACH_JSON (entry, history)
		if (has_value(entry, "type", "trimmed"))
			report_add_event(report, json_get_number(entry, "time"),
					 "sledger no longer has the starts and ends of jobs from "
					 "before this time");
}

json_t *report_of_finding(const json_t *explained, const json_t *history, const json_t *facts,
			  const struct conf_set *files)
{
	const json_t *document = json_array_get(json_object_get(explained, "findings"), 0);
	const json_t *explanation = json_object_get(explained, "explanation");
	const json_t *timeline = json_object_get(explanation, "timeline");
	struct finding *finding = finding_from_json(document);

	if (!finding)
		return NULL;
	const json_t *worst = json_get_path(explained, "incident.worst");
	const json_t *titling = worst ? worst : document;
	json_t *report =
		report_create(json_get_text(titling, "detail"), json_get_text(titling, "severity"));
	add_names(report, document);
	add_names(report, titling);
	FOR_EACH_JSON (item, history)
		if (!has_value(item, "type", "posting"))
			report_add_name(report, "user", json_get_text(item, "user"));
	add_summary(report, finding, explanation, json_get_amount(titling, "id"));
	add_plot(report, finding, history);
	if (finding_is_stuck(finding)) /* no counter is wrong, so no plot is missing */
		json_object_del(report, "plots");
	add_trims(report, history);
	FOR_EACH_JSON (item, timeline)
		report_add_event(report, json_get_number(item, "time"),
				 json_get_text(item, "text"));
	add_incident(report, json_object_get(explained, "incident"));
	add_jobs(report, finding, history);
	if (!finding_is_stuck(finding))
		add_evidence(report, finding);
	report_add_reproduction(report, finding->defect);
	add_settings(report, facts);
	if (files)
		report_add_configuration(report, files, finding);
	finding_destroy(finding);
	return report;
}
