/* The names of jobs' owners, which newer releases leave out of a record.
 *
 * The user directory can hang, and a read of the controller must not hang with it. So a thread
 * asks, and a read waits for it only briefly. A name that comes late goes out with a later read. */
#pragma once

#include <stdint.h>

struct user_names *user_names_create(void);

/* Leaves it to its thread if that still waits for the directory, which may never answer. */
void user_names_destroy(struct user_names *names);

void user_names_begin_read(struct user_names *names);

/* Interned. NULL if the directory has not answered, or does not know the user. */
const char *user_names_find(struct user_names *names, uint32_t uid);
