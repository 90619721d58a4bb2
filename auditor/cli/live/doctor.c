/* sledger doctor: can this user reach all that sledgerd needs, and if not, what would mend it? */
#include <errno.h>
#include <grp.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "auditor/cli/acct/acct_database.h"
#include "auditor/cli/frame/client.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/live/live_audit.h"
#include "auditor/common/logger.h"
#include "auditor/common/trust.h"
#include "auditor/rehearsal/obstacle.h"
#include "auditor/rehearsal/rehearsal.h"
#include "protocol/control/seal.h"
#include "protocol/export/mail.h"
#include "protocol/views/view_json.h"
#include "state/base/names.h"
#include "state/journal/journal.h"

enum {
	NFS_MAGIC = 0x6969,
	LEAST_FREE_MB = 64,
};

struct visit {
	const struct config *config;
	json_t *checks;
	enum outcome outcome;
};

static void G_GNUC_PRINTF(5, 6) record(struct visit *visit, const char *name, enum outcome outcome,
				       const char *fix, const char *format, ...)
{
	g_autofree char *status = g_ascii_strdown(outcome_word(outcome), -1);
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *detail = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	visit->outcome = outcome_worse(visit->outcome, outcome);
	json_array_append_new(visit->checks,
			      json_pack("{ss ss so so}", "check", name, "status", status, "detail",
					json_text(detail), "fix", json_text(fix)));
}

/* For what the audit does without, and whose lack leaves the exit status as it is. */
static void note(const struct visit *visit, const char *name, const char *fix, const char *what,
		 const char *why)
{
	g_autofree char *detail = g_strconcat(what, ": ", why, NULL);

	json_array_append_new(visit->checks,
			      json_pack("{ss ss so so}", "check", name, "status", "note", "detail",
					json_text(detail), "fix", json_text(fix)));
}

static void check_config(struct visit *visit)
{
	const struct config *config = visit->config;
	g_autoptr(GError) error = NULL;
	struct stat status;

	if (!trust_config(config, &error))
		record(visit, "config", OUTCOME_CRITICAL,
		       "sledgerd will not start until that is fixed.", "%s", error->message);
	else if (!trust_receivers(config, &error))
		record(visit, "config", OUTCOME_CRITICAL,
		       "Correct the path, or let sledgerd's user read it.", "%s", error->message);
	else if (config->webhook_url && stat(config->path, &status) == 0 &&
		 (status.st_mode & S_IROTH))
		record(visit, "config", OUTCOME_WARNING,
		       "Put the URL in a file of mode 0640, and name it with WebhookURLFile.",
		       "everyone can read the WebhookURL in %s", config->path);
	else if (config->allow_group && !getgrnam(config->allow_group))
		record(visit, "config", OUTCOME_WARNING,
		       "Name a group of this host, or leave AllowGroup out.",
		       "AllowGroup is %s, but there is no such group", config->allow_group);
	else
		record(visit, "config", OUTCOME_OK, NULL, "%s",
		       config->path ? config->path : "no sledger.conf; the defaults apply");
}

static void check_munge(struct visit *visit)
{
	const char *socket = visit->config->munge_socket;
	g_autoptr(GError) error = NULL;
	g_autofree char *credential = visit->config->slurm_uses_munge
					      ? seal_sign(socket, "sledger doctor", &error)
					      : NULL;

	if (error)
		record(visit, "munge", OUTCOME_CRITICAL,
		       "Start munged, and check that AuthInfo in slurm.conf names its socket.",
		       "%s", error->message);
	else
		record(visit, "munge", OUTCOME_OK, NULL, "%s",
		       credential ? "munged answers"
				  : "Slurm does not use MUNGE; the kernel tells sledgerd who is "
				    "asking");
}

static void ignore_line(void *context G_GNUC_UNUSED, json_t *line G_GNUC_UNUSED)
{
}

/* Returns the end of the controller's answer. */
static json_t *check_controller(struct visit *visit)
{
	struct acct_database link = {.config = visit->config,
				     .link = acct_link_create(visit->config)};
	json_t *site =
		acct_database_ask(&link, json_pack("{ss}", "acct", "settings"), ignore_line, NULL);

	acct_database_close(&link);
	const char *error = json_get_text(site, "error");
	if (error && strstr(error, "libslurm.so"))
		record(visit, "controller", OUTCOME_CRITICAL,
		       "Install the package of that library, or build sledger against the "
		       "installed Slurm.",
		       "%s", error);
	else if (error)
		record(visit, "controller", OUTCOME_CRITICAL,
		       "Try 'scontrol ping'. If that works, set SLURM_CONF, or build sledger "
		       "against the installed Slurm.",
		       "%s", error);
	else if (json_get_flag(site, "hidden"))
		record(visit, "controller", OUTCOME_CRITICAL,
		       "Run as root, SlurmUser or an operator.",
		       "PrivateData hides other users' jobs");
	else
		record(visit, "controller", OUTCOME_OK, NULL,
		       "cluster %s answers, and shows all jobs", json_get_text(site, "cluster"));
	return site;
}

#define RATE_LIMIT_FIX                                                                             \
	"Run sledgerd as SlurmUser, who is exempt, or raise rl_refill_rate and rl_bucket_size."

static void check_rate_limit(struct visit *visit, const json_t *site)
{
	if (json_get_text(site, "rate_limit"))
		record(visit, "rate_limit", OUTCOME_WARNING, RATE_LIMIT_FIX,
		       "%s, so sledger may be slower to find problems",
		       json_get_text(site, "rate_limit"));
	else if (!json_get_text(site, "error"))
		record(visit, "rate_limit", OUTCOME_OK, NULL,
		       "rl_enable is not set, or this user is exempt");
}

/* What a setting keeps sledger from verifying, as one audit shows. */
static void check_coverage(struct visit *visit, const json_t *site)
{
	static const char *const fixes[DOUBT_COUNT] = {
		[DOUBT_CLOUD_HIDDEN] = ("Add 'cloud' to PrivateData in slurm.conf. Despite the "
					"key's name, that makes them visible."),
		[DOUBT_CORES_UNREAD] = ("Check that 'scontrol --json=latest show job' works. It "
					"needs Slurm's data_parser and serializer/json plugins."),
		[DOUBT_USAGE_HIDDEN] = "Run as root, SlurmUser or an operator.",
	};

	if (json_get_text(site, "error") || json_get_flag(site, "hidden"))
		return;
	struct audit *audit = live_audit_run(visit->config, NULL);
	if (!audit)
		return;
	g_autoptr(json_t) coverage = json_object();
	const size_t before = json_array_size(visit->checks);
	const struct coverage counts = coverage_add_to(coverage, audit);
	const json_t *reasons = json_object_get(coverage, "unverified");

	FOR_EACH_JSON (reason, reasons) {
		const char *fix = fixes[NAME_INDEX(doubt_names, json_get_text(reason, "reason"))];
		if (fix)
			record(visit, "coverage", OUTCOME_WARNING, fix, "%s cannot be verified: %s",
			       json_get_text(reason, "nodes"),
			       json_get_text(reason, "explanation"));
	}
	if (usage_audit_scope_doubt(audit_usage(audit), scope_name_of_qos()) == DOUBT_USAGE_HIDDEN)
		record(visit, "coverage", OUTCOME_WARNING, fixes[DOUBT_USAGE_HIDDEN],
		       "PrivateData hides what associations and QOS count");
	if (json_array_size(visit->checks) == before)
		record(visit, "coverage", OUTCOME_OK, NULL,
		       "no Slurm setting hides a counter from sledger; %u of %u nodes are verified",
		       counts.audited, counts.audited + counts.unverified);
	audit_destroy(audit);
}

static void check_log(struct visit *visit, const json_t *site)
{
	const char *path =
		visit->config->log_file ? visit->config->log_file : json_get_text(site, "log_file");

	if (!path && json_get_text(site, "error"))
		record(visit, "log", OUTCOME_WARNING,
		       "Fix access to the controller first, or set LogFile in sledger.conf.",
		       "the path of slurmctld's log is unknown while the controller cannot be "
		       "read");
	else if (g_strcmp0(path, "none") == 0)
		record(visit, "log", OUTCOME_OK, NULL,
		       "LogFile=none, so sledgerd checks the cluster only on its timer (Interval)");
	else if (!path || *path != '/')
		record(visit, "log", geteuid() ? OUTCOME_WARNING : OUTCOME_OK,
		       geteuid() ? "sledgerd's user must be in the group systemd-journal; "
				   "sledgerd.service sets that up."
				 : NULL,
		       "there is no log file, so the systemd journal is followed");
	else if (access(path, R_OK) != 0)
		record(visit, "log", OUTCOME_WARNING,
		       "Run as SlurmUser, or allow reading with setfacl, also in logrotate's "
		       "postrotate. Without the log, sledger is slower to find problems.",
		       "%s: %s", path, g_strerror(errno));
	else if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
		record(visit, "log", OUTCOME_WARNING,
		       "Set LogFile to a regular file, to journal or to none.",
		       "%s is not a regular file", path);
	else
		record(visit, "log", OUTCOME_OK, NULL, "%s can be read", path);
}

static void check_alerts(struct visit *visit)
{
	g_autofree char *sendmail = mail_find_sendmail();

	if (visit->config->mail_to && !sendmail)
		record(visit, "alerts", OUTCOME_WARNING,
		       "Install a mail server, or msmtp-mta. Then run 'sledger alert test'.",
		       "MailTo is set, but there is no sendmail program");
	else if (config_has_receiver(visit->config))
		record(visit, "alerts", OUTCOME_OK, NULL,
		       "a receiver is set; 'sledger alert test' tries it");
	else if (logger_listens())
		record(visit, "alerts", OUTCOME_OK, NULL,
		       "they go to syslog only; MailTo in sledger.conf adds mail");
	else
		note(visit, "alerts",
		     "Start a logger, or set MailTo or another receiver in sledger.conf.",
		     "nobody would get an alert", NO_LOGGER ", and no other receiver is set");
}

static void check_journal(struct visit *visit, uint64_t free_mb)
{
	g_autofree char *path = config_journal_path(visit->config);
	g_autoptr(GError) error = NULL;
	struct journal *journal =
		g_file_test(path, G_FILE_TEST_EXISTS) ? journal_open_to_read(path, &error) : NULL;

	journal_close(journal);
	if (error)
		record(visit, "state", OUTCOME_CRITICAL,
		       "Make sledgerd's user the owner of this file. If it is damaged, sledgerd "
		       "renames it and starts a new one. If a later sledger wrote it, use that "
		       "release.",
		       "%s: %s", path, error->message);
	else
		record(visit, "state", OUTCOME_OK, NULL,
		       "%s can be written, with %" G_GUINT64_FORMAT " MB free",
		       visit->config->state_dir, free_mb);
}

static void check_state(struct visit *visit)
{
	const char *folder = visit->config->state_dir;
	g_autofree char *nearest = g_strdup(folder);
	struct statfs disk;

	while (!g_file_test(nearest, G_FILE_TEST_EXISTS)) {
		g_autofree char *missing = nearest;
		nearest = g_path_get_dirname(missing);
	}
	if (access(nearest, W_OK | X_OK) != 0 || statfs(nearest, &disk) != 0) {
		record(visit, "state", OUTCOME_CRITICAL,
		       "Create StateDir with mode 0700 for sledgerd's user, on a disk that can be "
		       "written; sledgerd.service does that.",
		       "%s: %s", nearest, g_strerror(errno));
		return;
	}
	const uint64_t free_mb = disk.f_bavail * (uint64_t)disk.f_bsize >> 20;
	if (disk.f_type == NFS_MAGIC)
		record(visit, "state", OUTCOME_CRITICAL, "Move StateDir to a local disk.",
		       "%s is on NFS, where SQLite is not safe", folder);
	else if (free_mb < LEAST_FREE_MB)
		record(visit, "state", OUTCOME_WARNING, "Free some space, or lower JournalSizeMB.",
		       "%s has only %" G_GUINT64_FORMAT " MB free", folder, free_mb);
	else
		check_journal(visit, free_mb);
}

/* The daemon may run as another user and in a sandbox, so its own word counts too. */
static void check_daemon(struct visit *visit)
{
	g_autoptr(json_t) stats_request = json_pack("{ss}", "command", "stats");
	g_autoptr(json_t) findings_request = json_pack("{ss}", "command", "findings");
	g_autoptr(GError) error = NULL;
	g_autoptr(json_t) stats = client_ask(visit->config, stats_request, &error);
	g_autoptr(json_t) answer =
		stats ? client_ask(visit->config, findings_request, &error) : NULL;
	const json_t *findings = json_object_get(answer, "findings");
	const size_t before = json_array_size(visit->checks);

	if (error)
		record(visit, "daemon", OUTCOME_WARNING,
		       "Start it with 'systemctl enable --now sledgerd', or without systemd with "
		       "'sledgerd'. To query it, you must be "
		       "root, SlurmUser or in AllowGroup.",
		       "%s", error->message);
	FOR_EACH_JSON (finding, findings)
		if (g_strcmp0(json_get_text(finding, "kind"), "blind") == 0)
			record(visit, "daemon", OUTCOME_CRITICAL, "See 'blind' in the runbook.",
			       "%s", json_get_text(finding, "detail"));
	const json_t *log = json_get_path(stats, "stats.log");
	if (json_get_text(log, "problem"))
		record(visit, "daemon", OUTCOME_WARNING,
		       "Let its user read the log, or set LogFile.", "it cannot follow %s: %s",
		       json_get_text(log, "path"), json_get_text(log, "problem"));
	const json_t *cost = json_get_path(stats, "stats.cost");
	if (json_get_text(cost, "rate_limit") && json_get_number(cost, "rounds_held_back"))
		record(visit, "daemon", OUTCOME_WARNING, RATE_LIMIT_FIX,
		       "it has had to delay its checks: %s", json_get_text(cost, "rate_limit"));
	const json_t *runaways = json_get_path(stats, "stats.runaways");
	if (json_get_text(runaways, "problem"))
		note(visit, "daemon",
		     "Try 'sledger acct' as its user, who must be SlurmUser or an operator.",
		     "its last search for runaway jobs could not be completed",
		     json_get_text(runaways, "problem"));
	if (json_is_false(json_get_path(stats, "stats.reloaded")))
		record(visit, "daemon", OUTCOME_WARNING,
		       "See its log, fix sledger.conf and reload again.",
		       "it refused its last reload, and still uses the previous configuration");
	if (json_array_size(visit->checks) == before)
		record(visit, "daemon", OUTCOME_OK, NULL,
		       "sledgerd answers, and reports no problem of its own");
}

static void note_no_rehearsal(const struct visit *visit, const char *fix, const char *why)
{
	note(visit, "rehearsal", fix, "edits cannot be rehearsed", why);
}

static void check_rehearsal(struct visit *visit)
{
	if (strcmp(visit->config->rehearse, "no") == 0) {
		record(visit, "rehearsal", OUTCOME_OK, NULL, "Rehearse=no; edits are not checked");
		return;
	}
	g_autoptr(rehearsal) copy =
		rehearsal_launch(&(struct rehearsal_request){.config = visit->config});
	g_autoptr(GError) error = NULL;

	rehearsal_await_start(copy);
	g_autofree char *version = copy->copy ? live_version(copy->copy, &error) : NULL;

	if (rehearsal_still_runs(copy) && version)
		record(visit, "rehearsal", OUTCOME_OK, NULL,
		       "an isolated test copy of %s (%s) starts, and can be read", copy->slurmctld,
		       version);
	else if (copy->outcome == REHEARSAL_RUNNING)
		note_no_rehearsal(visit, "Build sledger against the installed Slurm.",
				  error ? error->message : "the test copy gives no version");
	else if (copy->outcome == REHEARSAL_IMPOSSIBLE)
		note_no_rehearsal(visit, copy->remedy, copy->reason);
	else
		record(visit, "rehearsal", OUTCOME_OK,
		       "Do not restart or reconfigure it; see 'sledger preflight'.",
		       "the sandbox works, but slurmctld would not start now: %s", copy->reason);
	if (copy->version && !copy->has_slurmd)
		note(visit, "stand_ins", REMEDY_SLURMD,
		     "edits of nodes and GRES cannot be rehearsed",
		     "this host has no slurmd of that release");
}

enum outcome command_doctor(const struct invocation *invocation)
{
	g_autoptr(json_t) result =
		json_pack("{so s[]}", "user", json_text(g_get_user_name()), "checks");
	struct visit visit = {.config = invocation->config,
			      .checks = json_object_get(result, "checks")};

	check_config(&visit);
	check_munge(&visit);
	g_autoptr(json_t) site = check_controller(&visit);
	check_rate_limit(&visit, site);
	check_coverage(&visit, site);
	check_log(&visit, site);
	check_state(&visit);
	check_alerts(&visit);
	check_daemon(&visit);
	check_rehearsal(&visit);
	if (invocation->options.json) {
		print_json(invocation, result);
		return visit.outcome;
	}
	if (!invocation->options.quiet)
		print_line("Checked as %s. Run this as the user that sledgerd runs as.",
			   g_get_user_name());
	FOR_EACH_JSON (check, visit.checks) {
		print_line("%-9s %-11s %s", json_get_text(check, "status"),
			   json_get_text(check, "check"), json_get_text(check, "detail"));
		if (json_get_text(check, "fix"))
			print_line("%-21s %s", "", json_get_text(check, "fix"));
	}
	return visit.outcome;
}
