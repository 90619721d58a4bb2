/* Slurm's host lists, "n[01-03,7],gpu1". Order is kept both ways. */
#pragma once

#include <glib.h>

enum {
	HOSTLIST_LIMIT = 1000000,
	HOSTLIST_OF_JOB_LIMIT = 20000, /* for one that is only context, in a log */
	HOST_NAME_LIMIT = 255,
};

/* An array of names that owns them, or NULL with the reason. */
GPtrArray *hostlist_expand(const char *text, GError **error);

GPtrArray *hostlist_expand_at_most(const char *text, guint limit, GError **error);

char *hostlist_compress(const GPtrArray *names);

/* Sorts as people count: n2 before n10. For g_ptr_array_sort(). */
int hostlist_compare_names(const void *a, const void *b);
