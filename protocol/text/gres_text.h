/* Slurm's GRES strings: a node's Gres and GresUsed, and a job's GRES on one node. */
#pragma once

#include "state/observation/gres.h"

enum {
	GRES_TEXT_LIMIT = 65536
};

/* NULL, "", "(null)" and "N/A" are the empty list. On failure the list is empty too. */
bool gres_text_parse(const char *text, struct gres_list *list);

/* For a job on 20.11, where "gpu:0(IDX:0-1)" means two. From 21.08 it means no_consume. */
bool gres_text_parse_old_job(const char *text, struct gres_list *list);

/* In the style of GresUsed; the caller frees it. */
char *gres_text_format(const struct gres_list *list);
