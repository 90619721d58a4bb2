#include "auditor/cli/frame/records.h"

#include <inttypes.h>

#include "auditor/cli/frame/output.h"
#include "protocol/text/time_text.h"
#include "state/base/names.h"
#include "state/rounds/usage_view.h"

#define OWNER_LAYOUT "SlurmId=?slurm_id User=?user Account=?account Partition=?partition"

static void record_lines(struct record *record, const json_t *array, const char *layout)
{
	FOR_EACH_JSON (item, array)
		record_line(record, item, layout);
}

static const char *ledger_label(const json_t *finding)
{
	const int kind = finding_kind_find(json_get_text(finding, "kind"));

	if (!json_get_flag(finding, "ledger_is_bound"))
		return "Ledger";
	return kind >= 0 && finding_kind_is_leak((enum finding_kind)kind) ? "LedgerAtMost"
									  : "LedgerAtLeast";
}

static void print_finding(const struct invocation *invocation, const json_t *finding)
{
	struct record record = record_begin(invocation);
	const bool bounded =
		json_get_amount(finding, "ledger_min") != json_get_amount(finding, "ledger_max");
	g_autofree char *amounts = g_strdup_printf(
		"NodeName=?node Resource=?resource Subject=?subject Limit=?limit "
		"Controller=?controller "
		"%s=?ledger Capacity=?capacity %sJobs=?jobs",
		ledger_label(finding),
		json_get_flag(finding, "counts_devices") ? "CountsGPUs=counts_devices " : "");

	record_line(&record, finding, "FindingId=id Kind=kind Severity=severity State=state");
	if (!json_get_flag(finding, "confirmed") && !json_get_text(finding, "certainty"))
		record_line(&record, finding, "Confirmed=confirmed");
	record_line(&record, finding, amounts);
	if (bounded)
		record_line(&record, finding, "LedgerMin=ledger_min LedgerMax=ledger_max");
	record_line(&record, finding,
		    "ControllerDevices=?controller_devices LedgerDevices=?ledger_devices");
	if (json_get_u32(finding, "culprit"))
		record_line(&record, finding, "Cause=cause Culprit=culprit Defect=?defect");
	else if (json_is_integer(json_object_get(finding, "controller")) ||
		 json_get_text(finding, "blocks"))
		record_line(&record, finding, "Cause=cause Candidates=?candidates Defect=?defect");
	record_line(&record, finding, "Blocks=?blocks Pids=?pids");
	record_line(&record, finding,
		    "DaemonFindingId=?daemon_id Incident=?incident UsersAtRisk=?at_risk_users "
		    "Waiting=?waiting "
		    "UsersWaiting=?waiting_users");
	record_line(&record, finding,
		    "Records=?records LogLines=?lines LinesPerSecond=?lines_per_second "
		    "BytesPerSecond=?bytes_per_second "
		    "SecondsUntilDiskFull=?seconds_until_disk_full");
	record_line(&record, finding,
		    "Certainty=?certainty Until=?@until Triggers=?triggers Releases=?releases");
	record_line(&record, finding,
		    "FirstSeen=@first_seen LastSeen=@last_seen ClosedAt=?@closed_at");
	record_line(&record, finding,
		    "AcknowledgedBy=?acknowledged_by AcknowledgedAt=?@acknowledged_at Note=?note");
	record_line(&record, finding, "Detail=detail");
	record_line(&record, finding, "Repair=?repair");
	record_line(&record, finding, "Resolution=?resolution");
	if (invocation->options.details)
		record_lines(&record, json_object_get(finding, "job_details"),
			     "JobId=job " OWNER_LAYOUT);
	if (invocation->options.details)
		record_lines(&record, json_object_get(finding, "timeline"),
			     "Time=@time Lines=?lines Blame=?blame Event=text");
	record_end(&record);
}

void print_findings(const struct invocation *invocation, const json_t *answer)
{
	const json_t *findings = json_object_get(answer, "findings");

	FOR_EACH_JSON (finding, findings)
		print_finding(invocation, finding);
	if (json_get_number(answer, "trimmed_before")) {
		g_autofree char *time = time_text_format(json_get_number(answer, "trimmed_before"));
		print_warning("findings that closed before %s may be missing from this list", time);
	}
}

enum outcome outcome_of_finding(const json_t *finding)
{
	const int severity = NAME_INDEX(severity_names, json_get_text(finding, "severity"));

	return outcome_of_severity(severity < 0 ? SEVERITY_WARNING : (enum severity)severity);
}

static int gravity(const json_t *finding)
{
	if (g_strcmp0(json_get_text(finding, "kind"), "hazard") == 0)
		return 0;
	return 1 + NAME_INDEX(severity_names, json_get_text(finding, "severity"));
}

void print_finding_lines(const json_t *findings)
{
	const json_t *gravest = json_array_get(findings, 0);

	FOR_EACH_JSON (finding, findings) {
		g_autofree char *line = g_strdup_printf(
			"%" PRId64 ", %s %s: %s", json_get_number(finding, "id"),
			json_get_text(finding, "severity"), json_get_text(finding, "kind"),
			json_get_text(finding, "detail"));
		print_labelled("Finding:", line);
		if (gravity(finding) > gravity(gravest))
			gravest = finding;
	}
	if (gravest)
		print_line("%-10s sledger explain %" PRId64,
			   "See:", json_get_number(gravest, "incident"));
}

static void record_resources(struct record *record, const json_t *resources)
{
	FOR_EACH_JSON (resource, resources) {
		const bool bounded = json_get_amount(resource, "ledger_min") !=
				     json_get_amount(resource, "ledger_max");
		g_autofree char *layout = g_strconcat(
			"Resource=resource Controller=controller ",
			bounded ? "LedgerMin=ledger_min LedgerMax=ledger_max" : "Ledger=ledger",
			json_get_flag(resource, "counts_devices") ? " CountsGPUs=counts_devices"
								  : "",
			" Limit=?limit Capacity=?capacity ControllerDevices=?controller_devices "
			"LedgerDevices=?ledger_devices"
			" Verdict=verdict",
			NULL);
		record_line(record, resource, layout);
	}
}

static void print_node(const struct invocation *invocation, const json_t *node)
{
	struct record record = record_begin(invocation);
	const json_t *holders = json_object_get(node, "holders");

	record_line(&record, node,
		    "NodeName=node State=state LastVerified=@verified_at Contained=contained "
		    "Findings=?findings");
	record_resources(&record, json_object_get(node, "resources"));
	FOR_EACH_JSON (holder, holders) {
		record_line(&record, holder, "JobId=job Phase=phase Mem=mem CPUs=cpus GRES=gres");
		record_line(&record, holder, OWNER_LAYOUT);
	}
	record_line(&record, node, "Unverified=?explanation");
	record_end(&record);
}

void print_nodes(const struct invocation *invocation, const json_t *answer)
{
	const json_t *nodes = json_object_get(answer, "nodes");

	FOR_EACH_JSON (node, nodes)
		print_node(invocation, node);
}

void print_usage_subjects(const struct invocation *invocation, const json_t *answer)
{
	static const char *const titles[][2] = {
		{"licenses", "LicenseName=subject"},
		{"associations", "Association=subject Parent=?parent"},
		{"qos", "QOS=subject"}};

	for (size_t k = 0; k < G_N_ELEMENTS(titles); k++) {
		const json_t *subjects = json_object_get(answer, titles[k][0]);
		g_autofree char *layout = g_strconcat(
			titles[k][1], " State=state LastVerified=@verified_at Findings=?findings",
			NULL);
		FOR_EACH_JSON (subject, subjects) {
			struct record record = record_begin(invocation);
			record_line(&record, subject, layout);
			record_resources(&record, json_object_get(subject, "resources"));
			record_line(&record, subject, "Unverified=?explanation");
			record_end(&record);
		}
	}
	if (json_get_text(answer, "note") && !invocation->options.quiet)
		print_line("None: %s", json_get_text(answer, "note"));
}

void print_jobs(const struct invocation *invocation, const json_t *answer)
{
	const json_t *jobs = json_object_get(answer, "jobs");

	FOR_EACH_JSON (job, jobs) {
		struct record record = record_begin(invocation);
		record_line(&record, job, "JobId=job Phase=phase UserId=user_id Restarts=restarts");
		record_line(&record, job, OWNER_LAYOUT);
		record_line(&record, job,
			    "StartTime=@start_time SuspendTime=?@suspend_time "
			    "ResizeTime=?@resize_time EndTime=?@end_time");
		record_lines(&record, json_object_get(job, "shares"),
			     "NodeName=node Mem=mem CPUs=cpus GRES=gres");
		record_line(&record, job, "Inconsistency=?inconsistency");
		record_end(&record);
	}
	if (!json_array_size(jobs) && !invocation->options.quiet)
		print_line("sledgerd is tracking no jobs");
}

void print_config(const struct invocation *invocation G_GNUC_UNUSED, const json_t *answer)
{
	json_t *config = json_object_get(answer, "config");

	for (void *at = json_object_iter(config); at; at = json_object_iter_next(config, at)) {
		const char *key = json_object_iter_key(at);
		g_autofree char *layout = g_strdup_printf("=?%s", key);
		g_autofree char *value = format_fields(config, layout);
		print_line("%-22s = %s", key, *value ? value + 1 : "(null)");
	}
}

void print_unverified(const json_t *answer)
{
	const json_t *reasons = json_object_get(answer, "unverified");

	FOR_EACH_JSON (reason, reasons)
		print_line("Unverified: %s: %s", json_get_text(reason, "nodes"),
			   json_get_text(reason, "explanation"));
}

void print_slurmd_coverage(const char *label, const json_t *slurmds)
{
	const int64_t answered = json_get_number(slurmds, "answered");
	const int64_t unasked = json_get_number(slurmds, "not_asked_yet");
	const int64_t up = answered + unasked + json_get_number(slurmds, "failed") +
			   json_get_number(slurmds, "left_alone");
	const int indent = (int)strlen(label);
	g_autofree char *to_come =
		unasked ? g_strdup_printf("; %" PRId64 " not asked yet", unasked) : g_strdup("");

	if (!json_get_flag(slurmds, "asked")) {
		print_line("%sThe nodes were not asked what they run (%s), so sledger cannot see a "
			   "job that has died on its node, or that runs there unknown to slurmctld",
			   label,
			   json_get_text(slurmds, "why_not") ? json_get_text(slurmds, "why_not")
							     : "AskNodes=no");
		return;
	}
	print_line("%s%" PRId64 " of %" PRId64
		   " nodes that are up have reported which jobs they run%s",
		   label, answered, up, to_come);
	if (json_get_text(slurmds, "failed_nodes"))
		print_line("%*sNo answer from %s: %s", indent, "",
			   json_get_text(slurmds, "failed_nodes"),
			   json_get_text(slurmds, "first_error"));
	if (json_get_text(slurmds, "left_alone_nodes"))
		print_line("%*sNot asked again after a timeout, since asking again could hang "
			   "slurmd: %s",
			   indent, "", json_get_text(slurmds, "left_alone_nodes"));
}

static void print_usage_reason(const char *plural, const json_t *reason)
{
	const json_t *subjects = json_object_get(reason, "subjects");
	g_autoptr(GString) names = g_string_new(plural);

	for (size_t i = 0; i < json_array_size(subjects); i++)
		g_string_append_printf(names, "%s%s", i ? ", " : " ",
				       json_string_value(json_array_get(subjects, i)));
	if (json_get_amount(reason, "count") > json_array_size(subjects))
		g_string_append(names, " and more");
	print_line("Unverified: %s: %s", names->str, json_get_text(reason, "explanation"));
}

void print_usage_coverage(const json_t *usage)
{
	static const char *const plurals[USAGE_SCOPES] = {
		"licences", "associations", "QOS counts (in total, per user and per account)"};
	g_autoptr(GString) verified = g_string_new(NULL);

	for (size_t i = 0; i < USAGE_SCOPES; i++) {
		const json_t *scope = json_object_get(usage, usage_scope_names[i]);
		const uint64_t audited = json_get_amount(scope, "audited");
		const uint64_t all = audited + json_get_amount(scope, "unverified");
		if (all)
			g_string_append_printf(verified, "%s%" PRIu64 " of %" PRIu64 " %s",
					       verified->len ? ", " : "", audited, all, plurals[i]);
	}
	if (verified->len)
		print_line("Also verified: %s", verified->str);
	for (size_t i = 0; i < USAGE_SCOPES; i++) {
		const json_t *reasons =
			json_object_get(json_object_get(usage, usage_scope_names[i]), "reasons");
		FOR_EACH_JSON (reason, reasons)
			print_usage_reason(plurals[i], reason);
	}
}

void print_stats(const struct invocation *invocation, const json_t *answer)
{
	static const char *const layouts[] = {
		"Cluster=cluster SlurmVersion=slurm_version Started=@started LastRound=@last_round",
		"NodesAudited=nodes.audited NodesUnverified=nodes.unverified "
		"NeverVerified=nodes.never_verified "
		"OldestVerificationSeconds=nodes.oldest_verification_seconds",
		"Jobs=jobs OpenFindings=open_findings UndeliveredAlerts=undelivered_alerts "
		"Munge=munge",
		"Rounds=rounds Comparisons=comparisons Allocations=allocations "
		"LogEvents=log_events",
		"NodeReads=reads.nodes AllJobReads=reads.all_jobs SingleJobReads=reads.single_jobs "
		"FailedReads=reads.failed WaitedMs=reads.waited_ms",
		"ControllerPercent=cost.controller_percent NodeReadMs=cost.node_read_ms "
		"AllJobsReadMs=cost.all_jobs_read_ms",
		"UndercountDelaySeconds=cost.undercount_delay_seconds "
		"LeakDelaySeconds=cost.leak_delay_seconds "
		"SafetyNetSeconds=cost.safety_net_seconds "
		"RoundsHeldBack=?cost.rounds_held_back RateLimit=?cost.rate_limit",
		"AccountingChecked=accounting.active AccountingSteps=accounting.steps "
		"AccountingUntil=?@accounting.checked_until "
		"RunawaysChecked=?@runaways.checked_at RunawaysProblem=?runaways.problem",
		"LogFollowed=log.followed LogFile=?log.path LogProblem=?log.problem",
	};
	const json_t *stats = json_object_get(answer, "stats");
	struct record record = record_begin(invocation);

	for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
		record_line(&record, stats, layouts[i]);
	record_end(&record);
	print_unverified(stats);
	print_slurmd_coverage("", json_object_get(stats, "slurmds"));
	print_usage_coverage(json_object_get(stats, "usage"));
}

void print_history(const struct invocation *invocation G_GNUC_UNUSED, const json_t *answer)
{
	const json_t *entries = json_object_get(answer, "history");

	FOR_EACH_JSON (entry, entries) {
		g_autofree char *line =
			format_fields(entry, "Time=@time Type=type Action=?action Event=?event "
					     "Findings=?findings FindingId=?id Kind=?kind "
					     "JobId=?job NodeName=?node "
					     "Resource=?resource Mem=?mem CPUs=?cpus GRES=?gres "
					     "Subject=?subject " OWNER_LAYOUT " Detail=?detail");
		print_line("%s", line);
	}
}
