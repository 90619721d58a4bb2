/* The ids of the users that the configuration names. Any thread may ask.
 *
 * An id that was found once is kept for the life of the process, so that alerts and admins still
 * get through while the user directory is down. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* `name` may be NULL or a number. Both can block on the directory. */
bool user_find(const char *name, uid_t *uid);
bool user_has_id(const char *name, uid_t uid);

/* Goes by earlier lookups alone, and never blocks. */
bool user_is_known_to_have_id(const char *name, uid_t uid);
