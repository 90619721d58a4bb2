#include "auditor/daemon/alerts/sender.h"

const struct sender_kind *const sender_kinds[] = {&syslog_sender, &program_sender, &webhook_sender,
						  &alertmanager_sender, NULL};

char *sender_name(const struct sender_kind *kind, uint32_t slot)
{
	return kind->slots > 1 ? g_strdup_printf("%s%u", kind->name, slot + 1)
			       : g_strdup(kind->name);
}
