/* Tells whether a record has changed since it was passed on: FNV-1a, a word or a byte at a time. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t fingerprint_mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * UINT64_C(0x100000001b3);
	return hash ^ hash >> 32;
}

static inline uint64_t fingerprint_numbers(const uint64_t *numbers, size_t count)
{
	uint64_t hash = UINT64_C(0xcbf29ce484222325);

	for (size_t i = 0; i < count; i++)
		hash = fingerprint_mix(hash, numbers[i]);
	return hash;
}

/* Any of the texts may be NULL. */
static inline uint64_t fingerprint_texts(uint64_t hash, const char *const *texts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (const char *at = texts[i]; at && *at; at++)
			hash = fingerprint_mix(hash, (unsigned char)*at);
		hash = fingerprint_mix(hash, 0);
	}
	return hash;
}
