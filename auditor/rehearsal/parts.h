/* The parts of one rehearsal, for the modules that work with several of them. */
#pragma once

#include "auditor/common/config.h"
#include "auditor/rehearsal/copy_log.h"
#include "auditor/rehearsal/sandbox.h"
#include "auditor/rehearsal/site_copy.h"

struct rehearsal_parts {
	struct obstacle obstacle;
	struct conf_set *set;
	struct conf_set *installed;    /* `set` itself, unless that is a candidate */
	struct conf_set *loaded;       /* on which the copy starts, if not on `set`; else NULL */
	const struct conf_set *in_use; /* by the copy now */
	bool on_controller;
	bool has_old_cache;
	char *state_dir;
	char *host_name;
	struct unix_user account;
	struct programs programs;
	struct workspace *workspace;
	GHashTable *hosts; /* all that have been looked up */
	GPtrArray *secrets;
	struct sandbox_plan plan;
	struct sandbox *sandbox;
	struct copy_log *log;
	guint lines_seen;
	struct config copy; /* borrows all that it has */
	const char *probe_command[4];
};
