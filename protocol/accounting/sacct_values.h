/* The values in sacct's columns. Each function leaves AMOUNT_UNKNOWN for a value that is empty or
 * cut off with "+", and is false for one that it cannot read. */
#pragma once

#include "protocol/text/log_time.h"
#include "state/accounting/record.h"

/* "12", "12_3", "12_[4-9%2]" or "12+1", then maybe a step; any of it can be cut off with "+". */
bool sacct_is_job_id(const char *text);

bool sacct_read_count(const char *text, int64_t *count);

/* "558764K", "1.5G", or bytes. */
bool sacct_read_size(const char *text, int64_t *bytes);

/* "100Mn", "40Mc", or the job's total. Without a unit it is MB. */
bool sacct_read_request(const char *text, int64_t *bytes, enum memory_basis *basis);

/* "[D-][HH:]MM:SS[.fff]". */
bool sacct_read_duration(const char *text, int64_t *milliseconds);

/* Leaves 0 for "Unknown" and "None". */
bool sacct_read_time(struct log_clock *clock, const char *text, int64_t *seconds);
bool sacct_read_state(const char *text, enum row_state *state);

/* From a list of TRES: "mem=", and "cpu=" as a duration. */
bool sacct_read_tres_memory(const char *list, int64_t *bytes);
bool sacct_read_tres_cpu(const char *list, int64_t *milliseconds);

/* "s" and 13 digits of base 32, whatever follows; 0 if it is none. */
uint64_t sluid_read(const char *text);
