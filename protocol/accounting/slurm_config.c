#include "protocol/accounting/evidence_files.h"
#include "protocol/text/cursor.h"
#include "protocol/text/tidy.h"
#include "state/base/error.h"

bool slurm_config_read(struct text_file *file, struct acct_settings *settings, GError **error)
{
	bool known = false;

	for (char *line = NULL; (line = text_file_next(file));) {
		char *key = text_tidy(line);
		key += strspn(key, "> \t");
		key[strcspn(key, "#")] = '\0';
		char *equals = strchr(key, '=');
		if (!equals)
			continue;
		*equals = '\0';
		known |= acct_settings_take(settings, g_strstrip(key),
					    g_strstrip(g_strdelimit(equals + 1, "\"", ' ')));
	}
	return text_file_check(file, error) &&
	       (known || fail(error,
			      "%s: it has none of Slurm's accounting settings; save it with: "
			      "scontrol show config",
			      text_file_name(file)));
}
