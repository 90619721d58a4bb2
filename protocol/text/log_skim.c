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
	BATCH_SIZE = 64,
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

/* As skip() in cursor.h, for a literal. The compiler turns this into a comparison for each eight
 * bytes; memcmp() would be a call wherever it takes the comparison for rare. */
INLINE bool pass(const char **cursor, const char *prefix)
{
	const size_t length = strlen(prefix);
	uint64_t wanted = 0;

#if defined(__OPTIMIZE__) && !defined(__SANITIZE_ADDRESS__) && !defined(__clang__)
#pragma GCC unroll 48
#endif
	for (size_t i = 0; i < length; i++) {
		const size_t in_word = i % sizeof wanted;
		uint64_t found = 0;

		wanted |= (uint64_t)(uint8_t)prefix[i] << 8 * in_word;
		if (in_word + 1 < sizeof wanted && i + 1 < length)
			continue;
		memcpy(&found, *cursor + i - in_word, sizeof found);
		if ((GUINT64_FROM_LE(found) ^ wanted) << 8 * (sizeof wanted - 1 - in_word))
			return false;
		wanted = 0;
	}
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

INLINE chunk y_i_at(const char *text)
{
	return (chunk_at(text) == 'y') & (chunk_at(text + 2) == 'i');
}

/* True at least whenever log_error_may_be_news() is. `text` follows "error:". */
INLINE bool error_may_be_news(const char *text, const char *end)
{
	if (!pass(&text, " ") || has(text, "job_epi"))
		return true;

	const char *after = word_end(text);

	while (*after == ' ' && after[-1] == ':' && !has(text, "gres/")) {
		text = after + 1;
		after = word_end(text);
	}
	if (*after != ' ' || (after == text && (signed char)after[1] <= ' ') || has(text, "gres") ||
	    has(text, "node") || has(text, "mem") || has(text, "Allo") || has(text, "Remo"))
		return true;

	/* The "y i" of "memory is". */
	chunk found = {0};

	for (; after < end; after += 4 * CHUNK_SIZE)
		found |= y_i_at(after) | y_i_at(after + CHUNK_SIZE) |
			 y_i_at(after + 2 * CHUNK_SIZE) | y_i_at(after + 3 * CHUNK_SIZE);
	return bits_of(found) != 0;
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

/* `text` is at the job's id. Returns false if the line is not as usual. */
INLINE bool read_start(const char *text, struct job_line *start)
{
	if (!pass_job(&text, &start->job))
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

	start->happening = HAPPENING_START;
	start->nodes = text;
	start->nodes_length = (size_t)(after - text);
	return *text != '(' && (*after == ' ' || *after == '\n');
}

/* What a message is, as far as its beginning tells. */
enum sort {
	SORT_NO_NEWS,
	SORT_JOB,    /* a start or an end in the usual words */
	SORT_RARE,   /* for log_line.c */
	SORT_UNSURE, /* for log_scanner.c */
};

INLINE enum sort sort_end(const char *text, enum happening ending, struct job_line *end)
{
	if (!pass_job(&text, &end->job))
		return SORT_RARE;
	end->happening =
		ending == HAPPENING_CLEANUP && has(text, "WEXITSTATUS") ? HAPPENING_EXIT : ending;
	return SORT_JOB;
}

/* Knows the commonest wordings of log_line.c. Fills in `job` for SORT_JOB, but for its place. */
INLINE enum sort sort_message(const char *text, const char *end, struct job_line *job)
{
	/* The second letter tells the common ones apart. */
	switch (text[1]) {
	case 'r':
		if (pass(&text, "error:"))
			return error_may_be_news(text, end) ? SORT_UNSURE : SORT_NO_NEWS;
		return SORT_RARE;
	case 'j':
		return pass(&text, "_job_complete: JobId=") ? sort_end(text, HAPPENING_CLEANUP, job)
							    : SORT_RARE;
	case 'c':
		return (pass(&text, "sched: Allocate JobId=") ||
			pass(&text, "sched/backfill: _start_job: Started JobId=")) &&
				       read_start(text, job)
			       ? SORT_JOB
			       : SORT_RARE;
	case 's':
		if (pass(&text, "_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId="))
			return sort_end(text, HAPPENING_CANCEL, job);
		return has(text, "_slurm_rpc_submit_batch") ? SORT_NO_NEWS : SORT_RARE;
	default:
		if (has(text, "select/cons_tres: part_data") || has(text, "Recovered "))
			return SORT_NO_NEWS;
		return has(text, "slurmctld: ") || has(text, "message ") ? SORT_UNSURE : SORT_RARE;
	}
}

/* Hands over the lines of jobs before `end`, and returns where the next goes. */
INLINE struct job_line *hand_over(const struct log_skim *skim, struct job_line *batch,
				  const struct job_line *end)
{
	if (end > batch) {
		log_history_take_jobs(skim->history, batch, (size_t)(end - batch));
		*skim->last_ms = end[-1].time_ms;
	}
	return batch;
}

size_t log_skim(const struct log_skim *skim, struct text_lines lines, size_t from,
		uint64_t lines_before)
{
	const chunk minute = chunk_at(skim->clock->minute_text);
	const char *next = text_lines_start(lines, from);
	/* Storing a job has to wait for its id, and would hold up the reading of the next line. */
	struct job_line batch[BATCH_SIZE];
	struct job_line *job = batch;
	struct log_event event;
	size_t i = from;

	for (; i < lines.count; i++) {
		const char *line = next;
		const char *end = lines.text + lines.ends[i];
		const char *message = line + HEADER_LENGTH;

		next = end + 1;
		if (!has_usual_header(line, minute))
			break;
		if (!skim->may_be_news[hash_of_opening(message)])
			continue;
		const enum sort sort = sort_message(message, end, job);

		if (sort == SORT_UNSURE)
			break;
		if (sort == SORT_JOB) {
			job->time_ms = log_time_in_known_minute(skim->clock, line + 1);
			job->number = lines_before + i + 1;
			if (++job == batch + BATCH_SIZE)
				job = hand_over(skim, batch, job);
		} else if (sort == SORT_RARE &&
			   log_message_parse_news(text_lines_cut(lines, i) + HEADER_LENGTH,
						  &event)) {
			const struct log_origin origin = {
				.time_ms = log_time_in_known_minute(skim->clock, line + 1),
				.line = lines_before + i + 1};

			job = hand_over(skim, batch, job);
			log_history_take(skim->history, &event, &origin);
			*skim->last_ms = origin.time_ms;
		}
	}
	hand_over(skim, batch, job);
	return i;
}
