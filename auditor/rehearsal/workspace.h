/* The private folder that a sandbox is built in. Holding it is what makes a second caller wait. */
#pragma once

#include <stdint.h>

#include "auditor/rehearsal/unix_user.h"

struct workspace {
	char *path;
	const struct unix_user *owner;
	int lock;
	GPid sweeper;
	int lifeline; /* the sweeper acts once this closes, however that comes about */
};

/* Empty, whatever an earlier run left. A caller that needs several takes them by rising `number`,
 * from 0. `waiting` may be NULL. */
struct workspace *workspace_acquire(const char *parent, uint32_t number,
				    const struct unix_user *owner, int64_t patience_ms,
				    void (*waiting)(void), struct obstacle *obstacle);

/* Removes it. */
void workspace_release(struct workspace *workspace);

/* Removes the state, and what else one sandbox must not find of the last. */
bool workspace_reset(const struct workspace *workspace, struct obstacle *obstacle);

/* Where a path of the sandbox lies outside. For g_free(). */
char *workspace_path(const struct workspace *workspace, const char *inside);

/* Each makes something of the owner's at a path of the sandbox, with the folders above it. */
bool workspace_add_folder(const struct workspace *workspace, const char *inside,
			  struct obstacle *obstacle);
bool workspace_add_link(const struct workspace *workspace, const char *inside, const char *target,
			struct obstacle *obstacle);
bool workspace_add_file(const struct workspace *workspace, const char *inside, const void *bytes,
			size_t size, mode_t mode, struct obstacle *obstacle);
bool workspace_add_text(const struct workspace *workspace, const char *inside, const char *text,
			struct obstacle *obstacle);
/* A file or a link, if it is there. */
void workspace_remove(const struct workspace *workspace, const char *inside);
