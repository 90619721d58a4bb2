/* Lists of resources with an amount of each: a job's TRES, say, or an account's limits.
 *
 * Thousands of jobs have the same list, so equal lists are kept once and have equal pointers. NULL
 * is the empty list. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct amount {
	const char *resource; /* interned */
	uint64_t least; /* the two differ where Slurm's text is rounded, or has alternatives */
	uint64_t most;
};

struct amounts {
	uint32_t users; /* the reference count */
	uint32_t length;
	struct amount items[];
};

/* An array of struct amount to make a list from. Adding to a resource that it has sums them. */
GArray *amounts_draft(void);
void amounts_draft_add(GArray *draft, const char *interned_resource, uint64_t least, uint64_t most);

/* The first gives the shared list that equals the draft, and the second another reference to a
 * list. Pass each result to amounts_release(). */
const struct amounts *amounts_share(const GArray *draft);
const struct amounts *amounts_keep(const struct amounts *amounts);
void amounts_release(const struct amounts *amounts);

/* NULL if the list lacks that resource. */
const struct amount *amounts_find(const struct amounts *amounts, const char *interned_resource);

static inline uint32_t amounts_length(const struct amounts *amounts)
{
	return amounts ? amounts->length : 0;
}

/* Stops at UINT64_MAX, so that an amount with no upper bound does not wrap to a small one. */
static inline uint64_t sum_capped(uint64_t a, uint64_t b)
{
	return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}
