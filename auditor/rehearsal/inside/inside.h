/* sledger-sandbox: the parts of a rehearsal that must be processes of their own. */
#pragma once

#include "protocol/text/json_fields.h"

/* The sandbox's first process. Returns its exit status. */
int keeper_run(void);

/* Before the keeper drops its privileges: that it is in namespaces of its own, and was given no
 * more than it asked for. Until this holds, it may change nothing. */
bool walls_check_entry(const json_t *plan, GError **error);

/* Afterwards: everything else. */
bool walls_check(const json_t *plan, GError **error);

/* Sets the network up, and gives up for good all that the copy must not have. */
bool confine(const json_t *plan, GError **error);

enum attached {
	ATTACHED_NOTHING,
	ATTACHED_PROBE,
	ATTACHED_PING,    /* scontrol ping */
	ATTACHED_COMMAND, /* the scontrol command of the plan */
};

/* Outside: has the keeper of that workspace start a program on this process's standard streams,
 * and returns when that has ended. */
int attach_run(const char *workspace, enum attached program);

/* Inside, in a child of the keeper: takes the streams that attach_run() sends. */
enum attached attach_take_streams(int connection);
