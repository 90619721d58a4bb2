/* Lists of names between commas, as Slurm writes them. NULL is the empty list. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>

bool list_has(const char *list, const char *word);
/* The same for the first `length` characters of `word`. */
bool list_has_part(const char *list, const char *word, size_t length);
bool lists_share_a_word(const char *a, const char *b);

/* Whether `nodes`, a host list, names a node in the set. It keeps the core free of that syntax. */
typedef bool hostlist_query(const char *nodes, GHashTable *names);
