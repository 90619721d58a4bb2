/* Which nodes would be drained when their slurmd reads the files and registers. None does with the
 * copy, so this goes by gres.conf where that tells, and names the other nodes that were edited. */
#pragma once

#include "state/rehearsal/rehearsed.h"

/* One line of gres.conf. Texts are interned and in lower case. */
struct gres_line {
	const char *name;
	const char *type; /* NULL if it has none */
	uint64_t count;
	bool has_files;
};

/* What gres.conf says of one node's GRES. */
struct declared_gres {
	GArray *lines;       /* of struct gres_line: those of gres.conf that apply to it */
	const char *mistake; /* in one of those, which slurmd refuses; or NULL */
	bool known;          /* it could be read, and nothing is left to AutoDetect */
};

enum gres_conf_state {
	GRES_CONF_UNCHANGED,
	GRES_CONF_EDITED,
	GRES_CONF_ABSENT,
	GRES_CONF_MAYBE_DELETED, /* it is absent, and its folder has changed */
};

struct registration_input {
	enum gres_conf_state gres_conf;
	bool configless; /* so every node has the controller's files */
	/* Appends to the lines. */
	void (*declare)(void *context, const char *node, struct declared_gres *declared);
	void *context;
};

/* Call it before judge_rehearsal(), since it finds out whether Gres was edited. */
void registration_judge(const struct rehearsed *rehearsed, const struct registration_input *input,
			struct forecast *forecast);

/* Why slurmd would be drained or would not start, or NULL. The caller frees it. */
char *registration_refusal(const struct gres_list *wanted, const struct declared_gres *declared);
