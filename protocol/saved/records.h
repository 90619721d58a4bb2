/* Cuts saved `scontrol show` output into records, multi-line or -o alike. */
#pragma once

#include "protocol/text/text_file.h"

enum {
	DUMP_RECORD_LIMIT = 16 << 20
};

enum dump_kind {
	DUMP_NODES,
	DUMP_JOBS,
};

/* The record is its lines without their indentation, and with a line break before each. */
typedef bool dump_record_handler(void *context, const char *record, GError **error);

/* Records of the other kind are passed over, so one file can hold both. A reason that the handler
 * gives is prefixed with the file and line, and followed by the command to run again. */
bool dump_read_records(struct text_file *file, enum dump_kind kind, dump_record_handler *handler,
		       void *context, GError **error);

/* Where the value of the first `key`, which ends in "=", begins; NULL if there is none. */
const char *dump_find(const char *text, const char *key);

/* Up to the next space, for g_free(); NULL if there is none. */
char *dump_word(const char *text, const char *key);
bool dump_amount(const char *text, const char *key, uint64_t *amount);

/* 0 if it is absent. */
uint32_t dump_count(const char *text, const char *key);
