/* A set of device or core indexes, passed by value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
	INDEX_SET_LIMIT = 512
};

struct index_set {
	uint64_t words[INDEX_SET_LIMIT / 64];
};

void index_set_add(struct index_set *set, uint32_t index);
bool index_set_has(const struct index_set *set, uint32_t index);
uint32_t index_set_count(const struct index_set *set);
bool index_set_is_empty(const struct index_set *set);
bool index_set_equal(const struct index_set *a, const struct index_set *b);
bool index_set_overlaps(const struct index_set *a, const struct index_set *b);
void index_set_merge(struct index_set *into, const struct index_set *from);
struct index_set index_set_common(const struct index_set *a, const struct index_set *b);
struct index_set index_set_without(const struct index_set *a, const struct index_set *b);

/* Slurm's range notation, "0,2-3"; the empty set is "". Parsing fails past the limit. */
bool index_set_parse(const char *text, struct index_set *set);
char *index_set_format(const struct index_set *set);
