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

enum {
	STRIDE = 64
};

__attribute__((target("avx2,bmi"))) static size_t find_with_avx2(const char *text, size_t size,
								 uint16_t *ends)
{
	const __m256i newlines = _mm256_set1_epi8('\n');
	__m256i lowest = newlines;
	size_t count = 0;
	size_t at = 0;

	for (; at + STRIDE <= size; at += STRIDE) {
		const __m256i first = _mm256_loadu_si256((const void *)(text + at));
		const __m256i second = _mm256_loadu_si256((const void *)(text + at + STRIDE / 2));
		const uint32_t low =
			(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(first, newlines));
		const uint32_t high =
			(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(second, newlines));
		uint64_t found = (uint64_t)high << 32 | low;

		lowest = _mm256_min_epu8(lowest, _mm256_min_epu8(first, second));
		/* Whether there is an end cannot be predicted, so one is always stored, and only
		 * counted if it is real. */
		ends[count] = (uint16_t)(at + _tzcnt_u64(found));
		count += found != 0;
		while ((found &= found - 1))
			ends[count++] = (uint16_t)(at + _tzcnt_u64(found));
	}
	/* A NUL is rare enough to begin again. */
	if (_mm256_movemask_epi8(_mm256_cmpeq_epi8(lowest, _mm256_setzero_si256())))
		at = count = 0;
	return find_one_by_one(text, at, size, ends, count);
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
