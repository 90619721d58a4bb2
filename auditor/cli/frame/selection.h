/* What the words and options of a command select, and how the daemon is asked for that. */
#pragma once

#include "auditor/cli/frame/invocation.h"

/* "node n1" and, as scontrol allows, "node=n1". */
struct selection {
	char *entity;     /* for g_free(), also after a failure */
	const char *name; /* NULL if none */
};

bool select_entity(const struct invocation *invocation, struct selection *selection,
		   GError **error);
bool names_nodes(const char *entity);
bool names_jobs(const char *entity);

/* By "job", or by "slurm_id" for an id such as 5_4. */
bool request_job(json_t *request, const char *word, GError **error);

/* From --severity, --kind, --user, --since and --until. */
bool request_filters(json_t *request, const struct options *options, GError **error);
bool options_have_filters(const struct options *options);
