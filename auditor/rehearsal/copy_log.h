/* Follows what a sandbox writes to its standard error. */
#pragma once

#include "auditor/rehearsal/workspace.h"

struct copy_log;

/* `conf_folder` is where the site's Lua scripts really lie. */
struct copy_log *copy_log_open(const struct workspace *workspace, const char *conf_folder,
			       const char *state_dir);
void copy_log_close(struct copy_log *log);
/* All whole lines so far, as start_log_message() gives them and with the site's paths. Borrowed. */
const GPtrArray *copy_log_read(struct copy_log *log);
