/* Loops over GLib's containers that name and type the element:
 *
 *   FOR_EACH_POINTER (const struct finding, finding, findings)
 *           count += finding->open;
 *
 * `break` and `continue` work as in any loop. An array's length is read anew at each step, so what
 * is appended meanwhile is visited too. An array that is NULL has no elements. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

// NOLINTBEGIN(bugprone-macro-parentheses): a type or a declared name cannot be in parentheses

/* A GPtrArray of pointers to `type`. */
#define FOR_EACH_POINTER(type, name, array)                                                        \
	FOR_EACH_INDEX(type *, name, pointer_count(array), (array)->pdata[name##_index_])

/* A GArray of `type`; `name` points into it. */
#define FOR_EACH_STRUCT(type, name, array)                                                         \
	FOR_EACH_INDEX(type *, name, struct_count(array),                                          \
		       &g_array_index(array, type, name##_index_))

/* A GArray of job ids. */
#define FOR_EACH_JOB_ID(name, ids)                                                                 \
	FOR_EACH_INDEX(const uint32_t, name, struct_count(ids),                                    \
		       g_array_index(ids, uint32_t, name##_index_))

/* A GArray of the ids of findings or incidents. */
#define FOR_EACH_FINDING_ID(name, ids)                                                             \
	FOR_EACH_INDEX(const uint64_t, name, struct_count(ids),                                    \
		       g_array_index(ids, uint64_t, name##_index_))

/* The values of a GHashTable, which must not change meanwhile. */
#define FOR_EACH_VALUE(type, name, table)                                                          \
	for (struct table_walk name##_walk_ = table_walk_begin(table);                             \
	     table_walk_next(&name##_walk_);)                                                      \
		for (type *name = name##_walk_.value; name##_walk_.in_body;                        \
		     name##_walk_.in_body = false)

/* What the macros are made of. One `for` cannot declare both an index and an element, so the inner
 * loop declares the element and runs once. A `break` leaves `in_body` set, which ends the outer. */
#define FOR_EACH_INDEX(declared_type, name, count, element)                                        \
	for (size_t name##_index_ = 0, name##_in_body_ = 0;                                        \
	     !name##_in_body_ && name##_index_ < (count); name##_index_++)                         \
		for (declared_type name = (name##_in_body_ = 1, element); name##_in_body_;         \
		     name##_in_body_ = 0)

// NOLINTEND(bugprone-macro-parentheses)

static inline size_t pointer_count(const GPtrArray *array)
{
	return array ? array->len : 0;
}

static inline size_t struct_count(const GArray *array)
{
	return array ? array->len : 0;
}

struct table_walk {
	GHashTableIter iterator;
	void *value;
	bool in_body;
};

static inline struct table_walk table_walk_begin(GHashTable *table)
{
	struct table_walk walk = {.in_body = false};

	g_hash_table_iter_init(&walk.iterator, table);
	return walk;
}

/* Steps FOR_EACH_VALUE to the next value. False at the end, or if a `break` has left `in_body`
 * set. */
static inline bool table_walk_next(struct table_walk *walk)
{
	if (walk->in_body)
		return false;
	walk->in_body = g_hash_table_iter_next(&walk->iterator, NULL, &walk->value);
	return walk->in_body;
}
