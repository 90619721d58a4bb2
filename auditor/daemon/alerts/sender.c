#include "auditor/daemon/alerts/sender.h"

#include "protocol/export/alert.h"
#include "protocol/export/alert_names.h"

const struct sender_kind *const sender_kinds[] = {
	&syslog_sender, &program_sender, &mail_sender, &webhook_sender, &alertmanager_sender, NULL};

char *sender_name(const struct sender_kind *kind, uint32_t slot)
{
	return kind->slots > 1 ? g_strdup_printf("%s%u", kind->name, slot + 1)
			       : g_strdup(kind->name);
}

void sender_dress_alert(json_t *alert, const struct config *config)
{
	json_object_del(alert, "mail_held");
	alert_add_runbook(alert, config->runbook_url);
	if (!config_alerts_have_names(config))
		alert_hide_names(alert);
}
