/* sledger.conf, and the few settings of slurm.conf that are needed without libslurm. */
#pragma once

#include "protocol/text/json_fields.h"

#define MAIL_PROGRAM "sledger-mail"

enum {
	ALERTMANAGER_LIMIT = 8
};

struct config {
	char *asked_path; /* with -f, or NULL */
	GPtrArray *files; /* that were read: `path` and what it includes */
	char *path;       /* NULL if there is no file */
	char *state_dir;
	char *socket;
	char *log_file; /* NULL: the controller's own; "none"; "journal[:FOLDER]" */
	char *record_file;
	char *alert_program;
	char *audit_usage;
	char *ask_nodes;
	char *alert_per;
	char *alert_names;
	char *mail_to; /* several, between commas; may be NULL */
	char *mail_from;
	char *alertmanager_url; /* several, between commas */
	char *alertmanager_auth_file;
	char *webhook_url;
	char *webhook_url_file;
	char *tls_ca_file;
	char *runbook_url;
	char *metrics_addr;
	char *allow_group;
	char *users_may_explain;
	char *service_user;
	char *listen;
	char *repair; /* one of repair_mode_names */
	char *repair_exclude;
	char *rehearse; /* "auto", "yes" or "no" */
	char *rehearsal_dir;
	char *slurmctld_path;        /* NULL to search for it */
	int64_t rehearsal_megabytes; /* 0 to go by the memory that is free */
	int64_t rehearsal_timeout_ms;
	int64_t repair_interval_ms;
	int64_t max_drained_nodes;
	int64_t user_rate_limit; /* questions in a minute */
	int64_t budget_percent;
	int64_t controller_number; /* from 1; 0 to go by the host name */
	int64_t interval_ms;
	int64_t stuck_seconds;
	int64_t alert_timeout_ms;
	int64_t reminder_interval_ms;   /* 0 for never */
	int64_t accounting_interval_ms; /* 0 for never */
	int64_t retention_days;
	int64_t journal_megabytes;
	int64_t record_megabytes;

	/* From slurm.conf */
	char *slurm_conf; /* NULL if none was found */
	char *cluster_name;
	char *munge_socket;
	char *slurm_user;
	GPtrArray *controller_addresses; /* the primary first */
	GPtrArray *controller_names;
	bool slurm_uses_munge;
	bool slurm_uses_database;

	/* Only in a rehearsal's: what to run in place of an installed probe. Borrowed. */
	const char *const *probe_command;
};

/* `path` is from -f, or NULL. */
struct config *config_load(const char *path, GError **error);

/* For a command that ordinary users run. A site may have closed sledger.conf to them, for a secret
 * in it; the defaults then apply, unless the file was named with -f. */
struct config *config_load_for_user(const char *path, GError **error);
void config_destroy(struct config *config);

char *config_journal_path(const struct config *config);

/* The time before which RetentionDays removes records. */
int64_t config_retained_since(const struct config *config, int64_t now);

/* An empty list if there are none. */
GStrv config_alertmanagers(const struct config *config);

bool config_lets_users_explain(const struct config *config);
bool config_alerts_per_incident(const struct config *config);
bool config_alerts_have_names(const struct config *config);

/* MailTo gets one mail for each incident, unless AlertProgram is sledger-mail and mails it already.
 */
bool config_alert_program_is_mail(const struct config *config);
bool config_sends_mail(const struct config *config);
/* Whether alerts go anywhere besides syslog. */
bool config_has_receiver(const struct config *config);

/* The name that the controller gave, or else slurm.conf's, so that labels stay the same while the
 * controller is down. */
const char *config_cluster(const struct config *config, const char *reported);

/* Every key with its value in effect. Of a URL that can hold a secret, only the host is shown. */
json_t *config_view(const struct config *config);
