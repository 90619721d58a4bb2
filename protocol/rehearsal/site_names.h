/* The hosts, users, groups and partitions that a configuration names. */
#pragma once

#include "protocol/conf/conf_set.h"

/* Each adds to a set of strings that owns them. Numeric addresses are left out, and so are nodes
 * that need not exist yet. */
void site_names_of_hosts(const struct conf_set *set, GHashTable *names);

/* Users and groups alike, by name or number. */
void site_names_of_people(const struct conf_set *set, GHashTable *names);

void site_names_of_partitions(const struct conf_set *set, GHashTable *names);
/* The values in an scontrol command, any of which may be such a name. `words` may be NULL. */
void site_names_of_command(const char *const *words, GHashTable *names);
