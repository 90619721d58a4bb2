/* What the readers of text and of JSON both do with a node or a job. */
#pragma once

#include "protocol/saved/dump.h"

struct node_shape {
	uint64_t cores;
	uint32_t threads;
	uint32_t specialized_cores;
	const char *gres;
	const char *gres_used; /* NULL if it was not saved */
};

/* Completes the reading from the shape. */
bool dump_add_node(struct dump *dump, struct node_reading reading, struct node_shape shape,
		   GError **error);

bool dump_count_job(struct dump *dump, uint32_t id, GError **error);

/* These return the interned name, or an array of them; NULL past a limit. */
const char *dump_count_share(struct dump *dump, const char *node, GError **error);
GPtrArray *dump_count_shares(struct dump *dump, const char *hosts, GError **error);

/* Takes no_consume GRES out of the share. What the job asked for and the share lacks is added if
 * the release does not show it, and otherwise leaves the share's GRES unknown. */
void dump_settle_gres(const struct dump *dump, struct share *share, const struct gres_list *request,
		      bool release_omits);

/* Marks the job as completing on the nodes of its shares. Either time may be 0. */
void dump_note_completing(struct job_record *record, int64_t end_time, int64_t suspend_time);
