/* Everything here may read up to TEXT_LINES_PADDING bytes past the end of a line. A line still has
 * its '\n', at which every comparison and search stops. */
#include "protocol/text/log_skim.h"

#include <string.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "protocol/text/log_line.h"

#define INLINE __attribute__((always_inline)) static inline

enum {
	HEADER_LENGTH = sizeof "[YYYY-MM-DDTHH:MM:SS.mmm] " - 1,
	MINUTE_LENGTH = sizeof "YYYY-MM-DDTHH:MM:" - 1,
	CHUNK_SIZE = 16,
	CHUNK_BITS = 0xffff,
};

typedef signed char chunk __attribute__((vector_size(CHUNK_SIZE)));

typedef unsigned char unsigned_chunk __attribute__((vector_size(CHUNK_SIZE)));

INLINE chunk chunk_at(const char *text)
{
	chunk bytes;

	memcpy(&bytes, text, sizeof bytes);
	return bytes;
}

/* From the result of a comparison, a bit for each byte for which it is true. */
INLINE uint32_t bits_of(chunk truths)
{
#ifdef __SSE2__
	return (uint32_t)_mm_movemask_epi8((__m128i)truths);
#else
	uint64_t halves[2];
	uint32_t bits = 0;

	memcpy(halves, &truths, sizeof halves);
	for (int i = 0; i < 2; i++)
		bits |= (uint32_t)((GUINT64_FROM_LE(halves[i]) & UINT64_C(0x8080808080808080)) *
					   UINT64_C(0x0002040810204081) >>
				   56)
			<< 8 * i;
	return bits;
#endif
}

/* As skip() in cursor.h, for a literal. */
INLINE bool pass(const char **cursor, const char *prefix)
{
	const size_t length = strlen(prefix);

	/* The compiler turns a memcmp() of up to 16 bytes into one or two comparisons. */
#if defined(__OPTIMIZE__) && !defined(__clang__)
#pragma GCC unroll 4
#endif
	for (size_t at = 0; at < length; at += CHUNK_SIZE)
		if (memcmp(*cursor + at, prefix + at, MIN(length - at, CHUNK_SIZE)) != 0)
			return false;
	*cursor += length;
	return true;
}

INLINE bool has(const char *text, const char *prefix)
{
	return pass(&text, prefix);
}

/* The first space, control character or byte outside ASCII. */
INLINE const char *word_end(const char *text)
{
	uint32_t plain = 0;

	for (; (plain = bits_of(chunk_at(text) > ' ')) == CHUNK_BITS; text += CHUNK_SIZE)
		continue;
	return text + __builtin_ctz(~plain);
}

/* A number of one to eight digits, which is every job id outside a federation. */
INLINE bool pass_number(const char **cursor, uint32_t *number)
{
	const chunk bytes = chunk_at(*cursor);
	const int digits = __builtin_ctz(~bits_of((bytes >= '0') & (bytes <= '9')));
	uint64_t value = 0;

	if (digits < 1 || digits > 8)
		return false;
	memcpy(&value, *cursor, sizeof value);
	/* With zeros before them, the digits are joined into pairs, then fours, then one number. */
	value = GUINT64_FROM_LE(value) << 8 * (8 - digits);
	value = (value & UINT64_C(0x0f0f0f0f0f0f0f0f)) * (10 << 8 | 1) >> 8;
	value = (value & UINT64_C(0x00ff00ff00ff00ff)) * (100 << 16 | 1) >> 16;
	value = (value & UINT64_C(0x0000ffff0000ffff)) * (UINT64_C(10000) << 32 | 1) >> 32;
	*number = (uint32_t)value;
	*cursor += digits;
	return true;
}

/* "N", "A_T(N)" or "H+O(N)", and the space after it. */
INLINE bool pass_job(const char **cursor, uint32_t *id)
{
	if (!pass_number(cursor, id))
		return false;
	if (**cursor == '_' || **cursor == '+') {
		++*cursor;
		if (!pass_number(cursor, id) || !pass(cursor, "(") || !pass_number(cursor, id) ||
		    !pass(cursor, ")"))
			return false;
	}
	return *id && pass(cursor, " ");
}

/* True at least whenever log_error_may_be_news() is. `text` follows "error:". */
INLINE bool error_may_be_news(const char *text, const char *end)
{
	if (!pass(&text, " "))
		return true;

	const char *after = word_end(text);

	while (*after == ' ' && after[-1] == ':' && !has(text, "gres/")) {
		text = after + 1;
		after = word_end(text);
	}
	if (*after != ' ' || after == text || has(text, "gres") || has(text, "node") ||
	    has(text, "mem") || has(text, "Allo") || has(text, "Remo"))
		return true;

	/* The "y i" of "memory is". */
	for (; after < end; after += CHUNK_SIZE)
		if (bits_of((chunk_at(after) == 'y') & (chunk_at(after + 2) == 'i')))
			return true;
	return false;
}

INLINE uint32_t hash_of_opening(const char *message)
{
	uint32_t bytes = 0;

	memcpy(&bytes, message, sizeof bytes);
	return bytes * UINT32_C(2654435761) >> (32 - LOG_SKIM_HASH_BITS);
}

void log_skim_prepare(struct log_skim *skim)
{
	for (const char *const *opening = log_news_openings; *opening; opening++)
		skim->may_be_news[hash_of_opening(*opening)] = true;
	skim->may_be_news[hash_of_opening("message repeated ")] = true;
}

/* Whether the line has a stamp of the minute that the clock knows, and a message that begins with a
 * visible letter and no further bracket. */
INLINE bool has_usual_header(const char *line, chunk minute)
{
	/* From the minute's last colon on: ":SS.mmm] " and the first letter. */
	const unsigned_chunk least = {':', '0', '0', '.', '0', '0', '0', ']', ' ', '!'};
	const unsigned_chunk range = {0, 9,         9,   0,   9,   9,   9,   0,
				      0, '~' - '!', 255, 255, 255, 255, 255, 255};
	const unsigned_chunk rest = (unsigned_chunk)chunk_at(line + MINUTE_LENGTH);

	return *line == '[' &&
	       bits_of((chunk_at(line + 1) == minute) & (rest - least <= range)) == CHUNK_BITS &&
	       line[HEADER_LENGTH] != '[';
}

INLINE struct log_origin origin_of(const struct log_skim *skim, const char *line, uint64_t number)
{
	*skim->last_ms = log_time_in_known_minute(skim->clock, line + 1);
	return (struct log_origin){.time_ms = *skim->last_ms, .line = number};
}

/* `text` is at the job's id. Returns false if the line is not as usual. */
INLINE bool take_start(const struct log_skim *skim, const char *line, uint64_t number,
		       const char *text)
{
	uint32_t id = 0;

	if (!pass_job(&text, &id))
		return false;
	if (!pass(&text, "NodeList=")) {
		/* "in PARTITION on NODES" */
		if (!pass(&text, "in ") || has(text, "on "))
			return false;
		text = word_end(text);
		if (!pass(&text, " on "))
			return false;
	}

	const char *after = word_end(text);

	if (*text == '(' || (*after != ' ' && *after != '\n'))
		return false;

	const struct log_origin origin = origin_of(skim, line, number);

	log_history_take_start(skim->history, id, text, (size_t)(after - text), &origin);
	return true;
}

INLINE bool take_end(const struct log_skim *skim, const char *line, uint64_t number,
		     const char *text, enum happening ending)
{
	uint32_t id = 0;

	if (!pass_job(&text, &id))
		return false;

	const struct log_origin origin = origin_of(skim, line, number);

	log_history_take_end(
		skim->history, id,
		ending == HAPPENING_CLEANUP && has(text, "WEXITSTATUS") ? HAPPENING_EXIT : ending,
		&origin);
	return true;
}

/* The commonest wordings of log_line.c. Returns false for any other. */
INLINE bool take_common_message(const struct log_skim *skim, const char *line, uint64_t number)
{
	const char *text = line + HEADER_LENGTH;

	if (pass(&text, "_job_complete: JobId="))
		return take_end(skim, line, number, text, HAPPENING_CLEANUP);
	if (pass(&text, "sched: Allocate JobId=") ||
	    pass(&text, "sched/backfill: _start_job: Started JobId="))
		return take_start(skim, line, number, text);
	if (pass(&text, "_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId="))
		return take_end(skim, line, number, text, HAPPENING_CANCEL);
	return has(text, "_slurm_rpc_submit_batch") || has(text, "Recovered ") ||
	       has(text, "select/cons_tres: part_data");
}

static void take_rare_message(const struct log_skim *skim, const char *line, uint64_t number)
{
	struct log_event event;

	if (log_message_parse_news(line + HEADER_LENGTH, &event)) {
		const struct log_origin origin = origin_of(skim, line, number);

		log_history_take(skim->history, &event, &origin);
	}
}

size_t log_skim(const struct log_skim *skim, struct text_lines lines, size_t from,
		uint64_t lines_before)
{
	const chunk minute = chunk_at(skim->clock->minute_text);
	const char *next = text_lines_start(lines, from);

	for (size_t i = from; i < lines.count; i++) {
		const char *line = next;
		const char *end = lines.text + lines.ends[i];
		const char *message = line + HEADER_LENGTH;

		next = end + 1;
		if (end <= message || !has_usual_header(line, minute))
			return i;
		if (!skim->may_be_news[hash_of_opening(message)])
			continue;
		if (pass(&message, "error:")) {
			if (error_may_be_news(message, end))
				return i;
		} else if (!take_common_message(skim, line, lines_before + i + 1)) {
			if (has(message, "slurmctld: ") || has(message, "message "))
				return i;
			take_rare_message(skim, text_lines_cut(lines, i), lines_before + i + 1);
		}
	}
	return lines.count;
}
