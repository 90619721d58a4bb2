#include "auditor/common/config.h"

#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "auditor/common/sockets.h"
#include "protocol/conf/conf_set.h"
#include "protocol/conf/key_value.h"
#include "protocol/export/mail.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/path.h"
#include "protocol/text/url.h"
#include "state/base/error.h"
#include "state/base/loops.h"
#include "state/base/moment.h"
#include "state/base/names.h"
#include "state/repair/plan.h"

/* A configless slurmd keeps the controller's files in its spool folder, and links to them. */
#define CONFIGLESS_CACHE "/conf-cache"
#define CONFIGLESS_LINK "/run/slurm/conf"

enum value_type {
	VALUE_PATH,
	VALUE_LOG,
	VALUE_WORD,
	VALUE_ADDRESS,
	VALUE_URL,
	VALUE_URLS,
	VALUE_HOSTS,
	VALUE_REPAIR_MODE,
	VALUE_REHEARSE_MODE,
	VALUE_YES_NO,
	VALUE_ALERT_UNIT,
	VALUE_MAIL_ADDRESS,
	VALUE_MAIL_ADDRESSES,
	VALUE_SECONDS, /* kept as milliseconds */
	VALUE_COUNT,
};

struct key {
	const char *name;
	enum value_type type;
	size_t offset;
	const char *preset;
	double least;
	double most;
};

#define AT(member) offsetof(struct config, member)

static const struct key keys[] = {
	{"StateDir", VALUE_PATH, AT(state_dir), "/var/lib/sledger", 0, 0},
	{"Socket", VALUE_PATH, AT(socket), "/run/sledger/sledger.sock", 0, 0},
	{"Listen", VALUE_ADDRESS, AT(listen), NULL, 0, 0},
	{"Interval", VALUE_SECONDS, AT(interval_ms), "5", 0.2, 3600},
	{"BudgetPercent", VALUE_COUNT, AT(budget_percent), "1", 1, 100},
	{"AuditUsage", VALUE_YES_NO, AT(audit_usage), "yes", 0, 0},
	{"StuckSeconds", VALUE_COUNT, AT(stuck_seconds), "300", 2, 604800},
	{"AskNodes", VALUE_YES_NO, AT(ask_nodes), "yes", 0, 0},
	{"ControllerNumber", VALUE_COUNT, AT(controller_number), "0", 0, 100},
	{"LogFile", VALUE_LOG, AT(log_file), NULL, 0, 0},
	{"AlertProgram", VALUE_PATH, AT(alert_program), NULL, 0, 0},
	{"AlertTimeout", VALUE_SECONDS, AT(alert_timeout_ms), "10", 0.2, 3600},
	{"AlertPer", VALUE_ALERT_UNIT, AT(alert_per), "finding", 0, 0},
	{"AlertNames", VALUE_YES_NO, AT(alert_names), "no", 0, 0},
	{"ReminderInterval", VALUE_SECONDS, AT(reminder_interval_ms), "0", 0, 2592000},
	{"MailTo", VALUE_MAIL_ADDRESSES, AT(mail_to), NULL, 0, 0},
	{"MailFrom", VALUE_MAIL_ADDRESS, AT(mail_from), NULL, 0, 0},
	{"AlertmanagerURL", VALUE_URLS, AT(alertmanager_url), NULL, 0, 0},
	{"AlertmanagerAuthFile", VALUE_PATH, AT(alertmanager_auth_file), NULL, 0, 0},
	{"WebhookURL", VALUE_URL, AT(webhook_url), NULL, 0, 0},
	{"WebhookURLFile", VALUE_PATH, AT(webhook_url_file), NULL, 0, 0},
	{"TLSCAFile", VALUE_PATH, AT(tls_ca_file), NULL, 0, 0},
	{"RunbookURL", VALUE_WORD, AT(runbook_url), RUNBOOK_PATH, 0, 0},
	{"MetricsAddr", VALUE_ADDRESS, AT(metrics_addr), NULL, 0, 0},
	{"AllowGroup", VALUE_WORD, AT(allow_group), NULL, 0, 0},
	{"UsersMayExplain", VALUE_YES_NO, AT(users_may_explain), "yes", 0, 0},
	{"UserRateLimit", VALUE_COUNT, AT(user_rate_limit), "10", 1, 10000},
	{"ServiceUser", VALUE_WORD, AT(service_user), NULL, 0, 0},
	{"Repair", VALUE_REPAIR_MODE, AT(repair), "off", 0, 0},
	{"RepairInterval", VALUE_SECONDS, AT(repair_interval_ms), "600", 10, 604800},
	{"RepairExclude", VALUE_HOSTS, AT(repair_exclude), NULL, 0, 0},
	{"MaxDrainedNodes", VALUE_COUNT, AT(max_drained_nodes), "10", 0, 1000000},
	{"Rehearse", VALUE_REHEARSE_MODE, AT(rehearse), "auto", 0, 0},
	{"RehearsalDir", VALUE_PATH, AT(rehearsal_dir), "/var/tmp", 0, 0},
	{"RehearsalMemoryMB", VALUE_COUNT, AT(rehearsal_megabytes), "0", 0, 100000000},
	{"RehearsalTimeout", VALUE_SECONDS, AT(rehearsal_timeout_ms), "300", 1, 86400},
	{"SlurmctldPath", VALUE_PATH, AT(slurmctld_path), NULL, 0, 0},
	{"AccountingInterval", VALUE_SECONDS, AT(accounting_interval_ms), "300", 0, 86400},
	{"RetentionDays", VALUE_COUNT, AT(retention_days), "30", 1, 36500},
	{"JournalSizeMB", VALUE_COUNT, AT(journal_megabytes), "1024", 1, 1000000},
	{"RecordFile", VALUE_PATH, AT(record_file), NULL, 0, 0},
	{"RecordSizeMB", VALUE_COUNT, AT(record_megabytes), "1024", 1, 1000000},
};

struct loader {
	struct config *config;
	char *first_set[G_N_ELEMENTS(keys)]; /* "file:line" */
};

static bool is_number(const struct key *key)
{
	return key->type == VALUE_SECONDS || key->type == VALUE_COUNT;
}

static bool set_number(const struct key *key, const char *value, int64_t *member, GError **error)
{
	const bool seconds = key->type == VALUE_SECONDS;
	char *end = NULL;
	const double number = g_ascii_strtod(value, &end);

	if (strspn(value, seconds ? "0123456789." : "0123456789") != strlen(value) || *end ||
	    number < key->least || number > key->most)
		return fail(error, "'%.60s' is not %s from %g to %.0f", value,
			    seconds ? "a number of seconds" : "a whole number", key->least,
			    key->most);
	*member = (int64_t)(seconds ? number * (double)SECOND_MS : number);
	return true;
}

/* The value is left out of the message, since it can be a secret. */
static bool check_urls(const char *value, bool several, GError **error)
{
	g_auto(GStrv) urls = g_strsplit(value, ",", several ? -1 : 1);

	for (size_t i = 0; urls[i]; i++)
		if (!url_is_usable(g_strstrip(urls[i])))
			return fail(error, "not an http:// or https:// URL");
	return g_strv_length(urls) <= ALERTMANAGER_LIMIT ||
	       fail(error, "more than %d URLs", ALERTMANAGER_LIMIT);
}

static bool check_text(enum value_type type, const char *value, GError **error)
{
	g_autoptr(GPtrArray) hosts = NULL;
	g_autofree char *host = NULL;
	uint16_t port = 0;

	switch (type) {
	case VALUE_LOG:
		return g_path_is_absolute(value) || g_str_has_prefix(value, "journal:/") ||
		       fail(error,
			    "'%.60s' is not an absolute path, journal, journal:/FOLDER or none",
			    value);
	case VALUE_PATH:
		return g_path_is_absolute(value) ||
		       fail(error, "'%.60s' is not an absolute path", value);
	case VALUE_ADDRESS:
		return socket_parse_address(value, &host, &port, error);
	case VALUE_URL:
	case VALUE_URLS:
		return check_urls(value, type == VALUE_URLS, error);
	case VALUE_HOSTS:
		hosts = hostlist_expand(value, error);
		return hosts != NULL;
	case VALUE_REPAIR_MODE:
		return NAME_INDEX(repair_mode_names, value) >= 0 ||
		       fail(error, "'%.60s' is not off, dry-run, contain or auto", value);
	case VALUE_REHEARSE_MODE:
		return g_strv_contains((const char *const[]){"auto", "yes", "no", NULL}, value) ||
		       fail(error, "'%.60s' is not auto, yes or no", value);
	case VALUE_YES_NO:
		return strcmp(value, "yes") == 0 || strcmp(value, "no") == 0 ||
		       fail(error, "'%.60s' is not yes or no", value);
	case VALUE_ALERT_UNIT:
		return strcmp(value, "finding") == 0 || strcmp(value, "incident") == 0 ||
		       fail(error, "'%.60s' is not finding or incident", value);
	case VALUE_MAIL_ADDRESS:
		return (mail_addresses_are_usable(value) && !strchr(value, ',')) ||
		       fail(error, "'%.60s' is not one mail address, such as slurm@example.org",
			    value);
	case VALUE_MAIL_ADDRESSES:
		return mail_addresses_are_usable(value) ||
		       fail(error, "'%.60s' is not mail addresses between commas, without spaces",
			    value);
	default:
		return true;
	}
}

static bool set_value(struct config *config, const struct key *key, const char *value,
		      GError **error)
{
	const size_t socket_limit = sizeof((struct sockaddr_un *)NULL)->sun_path - 1;
	void *member = (char *)config + key->offset;
	const bool keyword = key->type == VALUE_LOG && (g_ascii_strcasecmp(value, "none") == 0 ||
							g_ascii_strcasecmp(value, "journal") == 0);
	const bool mode = key->type == VALUE_REPAIR_MODE || key->type == VALUE_REHEARSE_MODE ||
			  key->type == VALUE_YES_NO || key->type == VALUE_ALERT_UNIT;
	g_autofree char *text = keyword || mode ? g_ascii_strdown(value, -1) : g_strdup(value);

	if (!*text && key->preset)
		return fail(error, "needs a value; leave the line out for %s", key->preset);
	if (is_number(key))
		return set_number(key, text, member, error);
	if (*text && !keyword && !check_text(key->type, text, error))
		return false;
	if (member == &config->socket && strlen(text) > socket_limit)
		return fail(error, "a socket's path can have at most %zu bytes", socket_limit);
	g_free(*(char **)member);
	*(char **)member = *text ? g_steal_pointer(&text) : NULL;
	return true;
}

static bool take_pair(void *context, const struct key_value *pair, GError **error)
{
	struct loader *loader = context;

	if (!pair->key) {
		g_ptr_array_add(loader->config->files, g_strdup(pair->path));
		return true;
	}
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		if (g_ascii_strcasecmp(pair->key, keys[i].name) != 0)
			continue;
		/* As in slurm.conf the last one counts, but that is seldom what was meant. */
		if (loader->first_set[i])
			g_printerr("%s:%u: %s: overrides %s\n", pair->path, pair->line,
				   keys[i].name, loader->first_set[i]);
		else
			loader->first_set[i] = g_strdup_printf("%s:%u", pair->path, pair->line);
		return set_value(loader->config, &keys[i], pair->value, error);
	}

	g_autoptr(GString) known = g_string_new(NULL);
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		g_string_append_printf(known, "%s%s", i ? ", " : "", keys[i].name);
	return fail(error, "unknown key; the keys are %s", known->str);
}

/* AuthInfo is a list with "socket=PATH" in it, or in its old form just the path. */
static char *munge_socket_of(const char *auth_info)
{
	const char *path = strstr(auth_info, "socket=");

	if (path)
		path += strlen("socket=");
	else if (*auth_info == '/')
		path = auth_info;
	return path ? g_strndup(path, strcspn(path, ",")) : NULL;
}

static void take_slurm_pair(struct config *config, const struct conf_pair *pair)
{

	if (g_ascii_strcasecmp(pair->key, "ClusterName") == 0) {
		g_free(config->cluster_name);
		config->cluster_name = g_ascii_strdown(pair->value, -1);
	} else if (g_ascii_strcasecmp(pair->key, "AuthInfo") == 0) {
		g_free(config->munge_socket);
		config->munge_socket = munge_socket_of(pair->value);
	} else if (g_ascii_strcasecmp(pair->key, "SlurmUser") == 0) {
		g_free(config->slurm_user);
		config->slurm_user = g_strdup(pair->value);
	} else if (g_ascii_strcasecmp(pair->key, "SlurmctldHost") == 0 ||
		   g_ascii_strcasecmp(pair->key, "ControlMachine") == 0 ||
		   g_ascii_strcasecmp(pair->key, "BackupController") == 0) {
		const char *bracket = strchr(pair->value, '('); /* name(address) */
		g_ptr_array_add(config->controller_names,
				g_strndup(pair->value, strcspn(pair->value, "(")));
		const char *address = bracket ? bracket + 1 : pair->value;
		g_ptr_array_add(config->controller_addresses,
				g_strndup(address, strcspn(address, ")")));
	} else if (g_ascii_strcasecmp(pair->key, "AccountingStorageType") == 0) {
		config->slurm_uses_database = strstr(pair->value, "slurmdbd") != NULL;
	} else if (g_ascii_strcasecmp(pair->key, "AuthType") == 0) {
		config->slurm_uses_munge = strstr(pair->value, "munge") != NULL;
	}
}

static void read_slurm_conf(struct config *config)
{
	g_autoptr(conf_set) set = conf_set_load_settings(config->slurm_conf);

	FOR_EACH_STRUCT (const struct conf_setting, setting, set->settings)
		take_slurm_pair(config, setting->pair);
}

static const char *from_environment(const char *name)
{
	const char *value = g_getenv(name);

	return value && *value ? value : NULL;
}

static char *find_in(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);

	return g_file_test(path, G_FILE_TEST_EXISTS) ? g_steal_pointer(&path) : NULL;
}

static char *find_in_system(const char *name)
{
	static const char *const folders[] = {SLURM_CONFIG_DIR, "/etc/slurm", "/etc/slurm-llnl",
					      "/usr/local/etc"};
	char *path = NULL;

	for (size_t i = 0; !path && i < G_N_ELEMENTS(folders); i++)
		path = find_in(folders[i], name);
	return path;
}

static char *find_slurm_conf(void)
{
	if (from_environment("SLURM_CONF"))
		return path_absolute(from_environment("SLURM_CONF"), NULL);
	char *path = find_in_system("slurm.conf");
	return path ? path : find_in(CONFIGLESS_LINK, "slurm.conf");
}

static char *find_own_conf(const char *given, const char *slurm_conf)
{
	if (!given)
		given = from_environment("SLEDGER_CONF");
	if (given)
		return path_absolute(given, NULL);

	g_autofree char *folder = slurm_conf ? g_path_get_dirname(slurm_conf) : NULL;
	char *beside = folder ? find_in(folder, "sledger.conf") : NULL;
	/* Any other slurm.conf can be another cluster's, for which the system's file is wrong. */
	const bool configless = !folder || strcmp(folder, CONFIGLESS_LINK) == 0 ||
				g_str_has_suffix(folder, CONFIGLESS_CACHE);
	return !beside && configless ? find_in_system("sledger.conf") : beside;
}

static struct config *load(const char *path, bool may_be_closed, GError **error)
{
	struct config *config = g_new0(struct config, 1);
	struct loader loader = {.config = config};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (keys[i].preset)
			set_value(config, &keys[i], keys[i].preset, NULL);
	config->controller_addresses = g_ptr_array_new_with_free_func(g_free);
	config->controller_names = g_ptr_array_new_with_free_func(g_free);
	config->files = g_ptr_array_new_with_free_func(g_free);
	config->asked_path =
		path || from_environment("SLEDGER_CONF") ? find_own_conf(path, NULL) : NULL;
	config->slurm_uses_munge = true;
	config->slurm_conf = find_slurm_conf();
	/* Without a file, only the controller can tell. */
	config->slurm_uses_database = !config->slurm_conf;
	if (config->slurm_conf)
		read_slurm_conf(config);
	config->path = find_own_conf(path, config->slurm_conf);
	if (may_be_closed && config->path && euidaccess(config->path, R_OK) != 0 && errno == EACCES)
		g_clear_pointer(&config->path, g_free);

	const bool loaded =
		!config->path || key_value_read(config->path, take_pair, &loader, error);
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		g_free(loader.first_set[i]);
	if (loaded && config->webhook_url && config->webhook_url_file)
		fail(error, "%s: set either WebhookURL or WebhookURLFile", config->path);
	else if (loaded)
		return config;
	config_destroy(config);
	return NULL;
}

struct config *config_load(const char *path, GError **error)
{
	return load(path, false, error);
}

struct config *config_load_for_user(const char *path, GError **error)
{
	return load(path, !path, error);
}

void config_destroy(struct config *config)
{
	if (!config)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (!is_number(&keys[i]))
			g_free(*(char **)((char *)config + keys[i].offset));
	g_free(config->path);
	g_free(config->asked_path);
	g_free(config->cluster_name);
	g_ptr_array_unref(config->files);
	g_ptr_array_unref(config->controller_addresses);
	g_ptr_array_unref(config->controller_names);
	g_free(config->slurm_conf);
	g_free(config->munge_socket);
	g_free(config->slurm_user);
	g_free(config);
}

char *config_journal_path(const struct config *config)
{
	return g_build_filename(config->state_dir, "journal.db", NULL);
}

int64_t config_retained_since(const struct config *config, int64_t now)
{
	return now - config->retention_days * (G_TIME_SPAN_DAY / G_TIME_SPAN_SECOND);
}

GStrv config_alertmanagers(const struct config *config)
{
	GStrv urls = g_strsplit(config->alertmanager_url ? config->alertmanager_url : "", ",", -1);

	for (size_t i = 0; urls[i]; i++)
		g_strstrip(urls[i]);
	return urls;
}

bool config_alerts_per_incident(const struct config *config)
{
	return strcmp(config->alert_per, "incident") == 0;
}

bool config_alert_program_is_mail(const struct config *config)
{
	return config->alert_program && g_str_has_suffix(config->alert_program, "/" MAIL_PROGRAM);
}

bool config_sends_mail(const struct config *config)
{
	return config->mail_to && !config_alert_program_is_mail(config);
}

bool config_has_receiver(const struct config *config)
{
	return config->alert_program || config->mail_to || config->alertmanager_url ||
	       config->webhook_url || config->webhook_url_file;
}

bool config_alerts_have_names(const struct config *config)
{
	return strcmp(config->alert_names, "yes") == 0;
}

bool config_lets_users_explain(const struct config *config)
{
	return strcmp(config->users_may_explain, "yes") == 0;
}

const char *config_cluster(const struct config *config, const char *reported)
{
	return reported ? reported : config->cluster_name;
}

static json_t *origins_view(const char *value, bool several)
{
	g_auto(GStrv) urls = g_strsplit(value, ",", several ? -1 : 1);

	for (size_t i = 0; urls[i]; i++) {
		g_autofree char *url = urls[i];
		urls[i] = url_origin(g_strstrip(url));
	}
	g_autofree char *origins = g_strjoinv(",", urls);
	return json_text(origins);
}

static json_t *value_view(const struct config *config, const struct key *key)
{
	const void *member = (const char *)config + key->offset;

	if ((key->type == VALUE_URL || key->type == VALUE_URLS) && *(const char *const *)member)
		return origins_view(*(const char *const *)member, key->type == VALUE_URLS);
	if (!is_number(key))
		return json_text(*(const char *const *)member);
	const int64_t number = *(const int64_t *)member;
	if (key->type == VALUE_COUNT)
		return json_integer(number);
	return number % SECOND_MS ? json_real((double)number / (double)SECOND_MS)
				  : json_integer(number / SECOND_MS);
}

json_t *config_view(const struct config *config)
{
	json_t *view = json_object();

	json_set_text(view, "ConfigFile", config->path);
	json_set_text(view, "SlurmConf", config->slurm_conf);
	json_set_text(view, "MungeSocket", config->munge_socket);
	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		json_object_set_new(view, keys[i].name, value_view(config, &keys[i]));
	return view;
}
