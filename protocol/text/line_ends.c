#include "protocol/text/line_ends.h"

#include <string.h>

/* Goes on from the offset `from`, with `count` ends found so far. */
static size_t find_one_by_one(const char *text, size_t from, size_t size, uint16_t *ends,
			      size_t count)
{
	const char *limit = text + from + strnlen(text + from, size - from);

	for (const char *at = text + from; (at = memchr(at, '\n', (size_t)(limit - at))); at++)
		ends[count++] = (uint16_t)(at - text);
	return count;
}

#ifdef __x86_64__
#include <immintrin.h>

#define WITH_AVX2 __attribute__((target("avx2,bmi")))

enum {
	WORD_BITS = 64,
	WORDS_AT_ONCE = 4,
	STRIDE = WORDS_AT_ONCE * WORD_BITS,
};

/* A bit for each '\n' among 64 bytes. `lowest` keeps the lowest bytes that were seen. */
WITH_AVX2 static inline uint64_t newline_bits(const char *text, __m256i *lowest)
{
	const __m256i newlines = _mm256_set1_epi8('\n');
	const __m256i first = _mm256_loadu_si256((const void *)text);
	const __m256i second = _mm256_loadu_si256((const void *)(text + WORD_BITS / 2));
	const uint32_t low = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(first, newlines));
	const uint32_t high = (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(second, newlines));

	*lowest = _mm256_min_epu8(*lowest, _mm256_min_epu8(first, second));
	return (uint64_t)high << 32 | low;
}

/* Stores `offset` plus the place of each bit, and returns where the next goes. */
WITH_AVX2 static inline uint16_t *store_ends(uint16_t *next, size_t offset, uint64_t bits)
{
	/* Whether there is an end cannot be predicted, so one is always stored, and only counted if
	 * it is real. */
	*next = (uint16_t)(offset + _tzcnt_u64(bits));
	next += bits != 0;
	while ((bits &= bits - 1))
		*next++ = (uint16_t)(offset + _tzcnt_u64(bits));
	return next;
}

WITH_AVX2 static size_t find_with_avx2(const char *text, size_t size, uint16_t *ends)
{
	__m256i lowest = _mm256_set1_epi8('\n');
	uint16_t *next = ends;
	size_t at = 0;

	/* A stride is read before any of its ends is stored. Otherwise each read can wait until
	 * the address of the store before it is known. */
	for (; at + STRIDE <= size; at += STRIDE) {
		uint64_t words[WORDS_AT_ONCE];

#pragma GCC unroll 4
		for (size_t i = 0; i < WORDS_AT_ONCE; i++)
			words[i] = newline_bits(text + at + i * WORD_BITS, &lowest);
#pragma GCC unroll 4
		for (size_t i = 0; i < WORDS_AT_ONCE; i++)
			next = store_ends(next, at + i * WORD_BITS, words[i]);
	}
	/* A NUL is rare enough to begin again. */
	if (_mm256_movemask_epi8(_mm256_cmpeq_epi8(lowest, _mm256_setzero_si256())))
		return find_one_by_one(text, 0, size, ends, 0);
	return find_one_by_one(text, at, size, ends, (size_t)(next - ends));
}
#endif

size_t line_ends_find(const char *text, size_t size, uint16_t ends[LINE_ENDS_ROOM])
{
#ifdef __x86_64__
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))
		return find_with_avx2(text, size, ends);
#endif
	return find_one_by_one(text, 0, size, ends, 0);
}
