#include "protocol/export/metrics.h"

#include <string.h>

#include "state/findings/owners.h"
#include "state/repair/news.h"
#include "state/rounds/usage_view.h"
#include "state/stuck/stuck_finding.h"

struct page {
	GString *text;
	const char *cluster;
	const char *name; /* of the family being written */
};

struct shortfall {
	const char *resource;
	double undercounted;
	double leaked;
};

static void begin_family(struct page *page, const char *name, const char *help)
{
	page->name = name;
	g_string_append_printf(page->text, "# HELP sledger_%s %s\n# TYPE sledger_%s %s\n", name,
			       help, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

static void append_label(GString *text, const char *name, const char *value)
{
	g_autofree char *valid = g_utf8_make_valid(value ? value : "", -1);

	g_string_append_printf(text, "%s=\"", name);
	for (const char *at = valid; *at; at++) {
		if (strchr("\\\"\n", *at))
			g_string_append_c(text, '\\');
		g_string_append_c(text, *at == '\n' ? 'n' : *at);
	}
	g_string_append_c(text, '"');
}

/* `labels` are names and values in turn, up to a NULL name. */
static void add_sample(const struct page *page, double value, const char *const *labels)
{
	g_string_append_printf(page->text, "sledger_%s{", page->name);
	append_label(page->text, "cluster", page->cluster);
	for (size_t i = 0; labels && labels[i]; i += 2) {
		g_string_append_c(page->text, ',');
		append_label(page->text, labels[i], labels[i + 1]);
	}
	g_string_append_printf(page->text, "} %.15g\n", value);
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static double number_at(const json_t *stats, const char *path)
{
	const json_t *value = json_get_path(stats, path);

	return json_is_true(value) ? 1 : json_number_value(value);
}

static void add_findings(struct page *page, const GPtrArray *open)
{
	uint32_t counts[FINDING_KINDS][SEVERITIES] = {{0}};

	FOR_EACH_POINTER (const struct finding, finding, open)
		counts[finding->kind][finding_severity(finding)]++;
	begin_family(page, "findings", "Open findings.");
	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++)
		for (enum severity severity = SEVERITIES; severity-- > 0;)
			if (severity >= finding_kinds[kind].mildest &&
			    severity <= finding_kinds[kind].gravest)
				add_sample(page, counts[kind][severity],
					   LABELS("kind", finding_kinds[kind].name, "severity",
						  severity_names[severity]));
}

static void add_incidents(struct page *page, const GPtrArray *open)
{
	g_autoptr(GHashTable) counted = g_hash_table_new(g_int64_hash, g_int64_equal);

	begin_family(page, "incidents", "Open incidents: sets of findings that have one cause.");
	/* From the gravest down, so that an incident counts under its gravest finding. */
	for (enum severity severity = SEVERITIES; severity-- > 0;) {
		uint32_t count = 0;
		FOR_EACH_POINTER (struct finding, finding, open)
			count += finding_severity(finding) == severity &&
				 g_hash_table_add(counted, &finding->incident);
		add_sample(page, count, LABELS("severity", severity_names[severity]));
	}
}

static struct shortfall *shortfall_of(struct shortfall *all, size_t size, const char *resource)
{
	size_t i = 0;

	while (i + 1 < size && all[i].resource && strcmp(all[i].resource, resource) != 0)
		i++;
	all[i].resource = i + 1 < size ? resource : "gres/other";
	return &all[i];
}

static void add_drift(struct page *page, const GPtrArray *open)
{
	struct shortfall all[METRIC_GRES_LIMIT + 3] = {{.resource = "mem"}, {.resource = "cpu"}};

	FOR_EACH_POINTER (const struct finding, finding, open) {
		if (!finding_is_drift(finding))
			continue;
		const double difference =
			(double)finding->counter.ledger - (double)finding->counter.controller;
		if (finding->kind == FINDING_UNDERCOUNT)
			shortfall_of(all, G_N_ELEMENTS(all), finding->resource)->undercounted +=
				difference;
		else if (finding->kind == FINDING_LEAK)
			shortfall_of(all, G_N_ELEMENTS(all), finding->resource)->leaked -=
				difference;
	}
	begin_family(page, "undercounted",
		     "What jobs hold beyond the controller's counters: MB of mem, or units.");
	for (size_t i = 0; i < G_N_ELEMENTS(all) && all[i].resource; i++)
		add_sample(page, all[i].undercounted, LABELS("resource", all[i].resource));
	begin_family(page, "lost_capacity",
		     "What the controller counts and no job holds: MB of mem, or units.");
	for (size_t i = 0; i < G_N_ELEMENTS(all) && all[i].resource; i++)
		add_sample(page, all[i].leaked, LABELS("resource", all[i].resource));
}

/* Sites name their own TRES, so all but these are "other". */
static const char *const usage_resources[] = {"submitted", "jobs",     "accruing",    "cpu",  "mem",
					      "node",      "gres/gpu", "run_minutes", "other"};

static const char *usage_resource_of(const struct finding *finding)
{
	if (finding->counter.scope == scope_name_of_licenses())
		return "license";
	if (g_str_has_prefix(finding->resource, "run_minutes/"))
		return "run_minutes";
	for (size_t i = 0; i < G_N_ELEMENTS(usage_resources); i++)
		if (strcmp(finding->resource, usage_resources[i]) == 0)
			return usage_resources[i];
	return "other";
}

/* One drift shows in an association and all its ancestors, so those are not summed. */
static void add_usage_sample(const struct page *page, const GPtrArray *findings, const char *scope,
			     const char *resource)
{
	double drift = 0;

	FOR_EACH_POINTER (const struct finding, finding, findings) {
		const double size =
			ABS((double)finding->counter.controller - (double)finding->counter.ledger);
		if (finding->counter.scope == scope &&
		    strcmp(usage_resource_of(finding), resource) == 0)
			drift = scope == scope_name_of_licenses() ? drift + size : MAX(drift, size);
	}
	add_sample(page, drift, LABELS("scope", scope, "resource", resource));
}

static void add_usage_drift(const struct page *page, const GPtrArray *open, enum finding_kind kind)
{
	g_autoptr(GPtrArray) findings = g_ptr_array_new();

	FOR_EACH_POINTER (struct finding, finding, open)
		if (finding->kind == kind)
			g_ptr_array_add(findings, finding);
	add_usage_sample(page, findings, scope_name_of_licenses(), "license");
	for (size_t i = 0; i < G_N_ELEMENTS(usage_resources); i++) {
		add_usage_sample(page, findings, scope_name_of_associations(), usage_resources[i]);
		add_usage_sample(page, findings, scope_name_of_qos(), usage_resources[i]);
	}
}

static void add_usage(struct page *page, const GPtrArray *open)
{
	begin_family(
		page, "usage_leaked",
		"What the controller counts and no job uses: of all licences together, or of the "
		"association or QOS that is furthest off.");
	add_usage_drift(page, open, FINDING_USAGE_LEAK);
	begin_family(
		page, "usage_undercounted",
		"What jobs use beyond the controller's count: of all licences together, or of the "
		"association or QOS that is furthest off.");
	add_usage_drift(page, open, FINDING_USAGE_UNDERCOUNT);
}

static void add_waiting(struct page *page, const GPtrArray *open)
{
	static const char stuck[] = "stuck";
	const char *const scopes[] = {scope_name_of_nodes(), scope_name_of_licenses(),
				      scope_name_of_associations(), scope_name_of_qos(), stuck};

	begin_family(page, "jobs_kept_waiting",
		     "Pending jobs that only a wrong counter, or something stuck, holds back.");
	for (size_t k = 0; k < G_N_ELEMENTS(scopes); k++) {
		g_autoptr(GHashTable) jobs = g_hash_table_new(NULL, NULL);
		FOR_EACH_POINTER (const struct finding, finding, open) {
			const GArray *waiting = finding_waiting_jobs(finding);
			const char *scope = finding_is_about_counter(finding)
						    ? finding->counter.scope
					    : finding_is_stuck(finding) ? stuck
									: NULL;

			if (scope != scopes[k])
				continue;
			FOR_EACH_JOB_ID (job, waiting)
				g_hash_table_add(jobs, GUINT_TO_POINTER(job));
		}
		add_sample(page, g_hash_table_size(jobs), LABELS("scope", scopes[k]));
	}
}

static void add_stuck(struct page *page, const GPtrArray *open, const json_t *stats)
{
	g_autoptr(GArray) losses = g_array_new(FALSE, FALSE, sizeof(struct lost_amount));
	struct shortfall all[METRIC_GRES_LIMIT + 3] = {{.resource = "mem"}, {.resource = "cpu"}};

	stuck_losses_add(losses, open, NULL);
	FOR_EACH_STRUCT (const struct lost_amount, loss, losses)
		shortfall_of(all, G_N_ELEMENTS(all),
			     g_str_has_prefix(loss->resource, "license/") ? "license"
									  : loss->resource)
			->leaked += (double)loss->amount;
	begin_family(page, "stuck_capacity",
		     "What stuck jobs, ghost jobs and stuck nodes keep from other jobs: MB of mem, "
		     "or units.");
	for (size_t i = 0; i < G_N_ELEMENTS(all) && all[i].resource; i++)
		add_sample(page, all[i].leaked, LABELS("resource", all[i].resource));
	begin_family(page, "slurmds",
		     "Nodes, by whether their slurmd has reported which jobs it runs.");
	for (enum witness_state state = 0; state < WITNESS_STATES; state++)
		add_sample(page,
			   number_at(json_object_get(stats, "slurmds"), witness_state_names[state]),
			   LABELS("state", witness_state_names[state]));
}

static void add_coverage(struct page *page, const json_t *stats)
{
	const json_t *reasons = json_object_get(stats, "unverified");

	begin_family(page, "nodes",
		     "Nodes, by whether every counter was verified in the last round.");
	add_sample(page, number_at(stats, "nodes.audited"), LABELS("state", "verified"));
	add_sample(page, number_at(stats, "nodes.unverified"), LABELS("state", "unverified"));
	begin_family(page, "unverified_nodes", "Unverified nodes, by reason.");
	for (enum doubt doubt = DOUBT_NOT_READ; doubt < DOUBT_COUNT; doubt++) {
		double count = 0;
		FOR_EACH_JSON (reason, reasons)
			if (g_strcmp0(json_get_text(reason, "reason"), doubt_names[doubt]) == 0)
				count = number_at(reason, "count");
		add_sample(page, count, LABELS("reason", doubt_names[doubt]));
	}
}

static void add_usage_coverage(struct page *page, const struct audit *audit)
{
	begin_family(
		page, "usage_subjects",
		"Licences, associations and QOS, by whether they were verified in ten minutes.");
	for (size_t i = 0; i < USAGE_SCOPES; i++) {
		const struct usage_coverage coverage = usage_view_coverage(
			audit_usage(audit), usage_scope_names[i], moment_seconds(audit_now(audit)));
		add_sample(page, coverage.audited,
			   LABELS("scope", usage_scope_names[i], "state", "verified"));
		add_sample(page, coverage.unverified,
			   LABELS("scope", usage_scope_names[i], "state", "unverified"));
	}
}

static void add_repairs(struct page *page, const json_t *stats)
{
	begin_family(page, "repairs_total", "Repair events since the daemon started.");
	for (enum repair_action action = 0; action < ACTION_COUNT; action++) {
		const json_t *counts = json_object_get(json_object_get(stats, "repairs"),
						       repair_action_names[action]);
		for (enum repair_outcome outcome = 0; outcome < REPAIR_OUTCOMES; outcome++)
			if (outcome != REPAIR_INTENDED)
				add_sample(page, number_at(counts, repair_outcome_names[outcome]),
					   LABELS("action", repair_action_names[action], "event",
						  repair_outcome_names[outcome]));
	}
}

static void add_reads(struct page *page, const json_t *stats)
{
	static const char *const kinds[] = {"controller", "nodes", "all_jobs", "single_jobs",
					    "failed"};

	begin_family(page, "reads_total", "Reads of the controller.");
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		add_sample(page, number_at(json_object_get(stats, "reads"), kinds[i]),
			   LABELS("kind", kinds[i]));
}

char *metrics_render(const struct audit *audit, const json_t *stats, const char *cluster)
{
	static const struct {
		const char *name;
		const char *path;
		double scale;
		const char *help;
	} plain[] = {
		{"start_time_seconds", "started", 1, "When the daemon started."},
		{"last_round_timestamp_seconds", "last_round", 1,
		 "When the nodes were last read; 0 if never."},
		{"interval_seconds", "interval_seconds", 1, "The configured Interval."},
		{"rounds_total", "rounds", 1, "Completed audits of all nodes."},
		{"oldest_verification_age_seconds", "nodes.oldest_verification_seconds", 1,
		 "Age of the oldest of the nodes' last verifications."},
		{"never_verified_nodes", "nodes.never_verified", 1,
		 "Nodes that have not been fully verified since the start."},
		{"jobs", "jobs", 1, "Jobs in the ledger."},
		{"controller_wait_seconds_total", "reads.waited_ms", 0.001,
		 "Time that the audit's reads of the controller have taken, in part estimated."},
		{"undercount_delay_seconds", "cost.undercount_delay_seconds", 1,
		 "Longest time to find an undercount at the present costs."},
		{"leak_delay_seconds", "cost.leak_delay_seconds", 1,
		 "Longest time to find a leak at the present costs."},
		{"drained_nodes", "drained_nodes", 1, "Nodes that sledger has drained."},
		{"undelivered_alerts", "undelivered_alerts", 1, "Alerts that wait for a receiver."},
		{"silences", "silences", 1, "Silences that hold alerts back."},
		{"log_followed", "log.followed", 1, "Whether slurmctld's log is being followed."},
		{"last_reload_successful", "reloaded", 1,
		 "Whether the configuration in use is the one last asked for."},
		{"accounting_steps_total", "accounting.steps", 1,
		 "Job steps whose records were checked."},
	};
	g_autoptr(GPtrArray) open = findings_list(audit_findings(audit), false);
	struct page page = {.text = g_string_new(NULL), .cluster = cluster};

	begin_family(&page, "info", "The versions of sledger and Slurm.");
	add_sample(
		&page, 1,
		LABELS("version", SLEDGER_VERSION, "slurm_version", audit_facts(audit)->version));
	add_findings(&page, open);
	add_incidents(&page, open);
	add_drift(&page, open);
	add_usage(&page, open);
	add_waiting(&page, open);
	add_stuck(&page, open, stats);
	add_coverage(&page, stats);
	add_usage_coverage(&page, audit);
	add_repairs(&page, stats);
	add_reads(&page, stats);
	for (size_t i = 0; i < G_N_ELEMENTS(plain); i++) {
		begin_family(&page, plain[i].name, plain[i].help);
		add_sample(&page, number_at(stats, plain[i].path) * plain[i].scale, NULL);
	}
	return g_string_free(page.text, FALSE);
}
