/* Where the columns are in saved sacct output: a table, or fields between delimiters. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum sacct_column {
	COLUMN_JOB_ID,
	COLUMN_JOB_ID_RAW,
	COLUMN_SLUID,
	COLUMN_JOB_NAME,
	COLUMN_USER,
	COLUMN_ACCOUNT,
	COLUMN_PARTITION,
	COLUMN_STATE,
	COLUMN_SUBMIT,
	COLUMN_START,
	COLUMN_END,
	COLUMN_ELAPSED,
	COLUMN_NODE_LIST,
	COLUMN_NODES,
	COLUMN_TASKS,
	COLUMN_CPUS,
	COLUMN_REQ_MEM,
	COLUMN_ALLOC_TRES,
	COLUMN_MAX_RSS,
	COLUMN_TOTAL_CPU,
	COLUMN_USER_CPU,
	COLUMN_SYSTEM_CPU,
	COLUMN_AVE_CPU,
	COLUMN_MIN_CPU,
	COLUMN_USAGE_MAX,
	COLUMN_USAGE_MIN,
	COLUMN_USAGE_TOTAL,
	SACCT_COLUMNS,
};

enum {
	SACCT_FIELD_LIMIT = 256, /* sacct has about 120 */
	SACCT_DELIMITER_SIZE = 8,
};

extern const char *const sacct_column_names[SACCT_COLUMNS];

struct sacct_layout {
	uint32_t count;
	int32_t position[SACCT_COLUMNS];      /* -1 if absent */
	bool is_list[SACCT_FIELD_LIMIT];      /* of TRES */
	bool is_text[SACCT_FIELD_LIMIT];      /* a user's, which can have any byte in it */
	char delimiter[SACCT_DELIMITER_SIZE]; /* "" for a table */
	uint32_t starts[SACCT_FIELD_LIMIT];
	uint32_t ends[SACCT_FIELD_LIMIT];
	bool has_ruler;
	uint32_t second_name_end; /* in the header, if the first began the line */
	bool from_21_08;
};

enum sacct_header {
	HEADER_NONE,
	HEADER_TAKEN,
	HEADER_TOO_WIDE,
};

enum sacct_header sacct_layout_from_header(struct sacct_layout *layout, const char *line);

/* Whether the line ends within a column of text, and further columns are still to come. */
bool sacct_layout_ends_in_text(const struct sacct_layout *layout, const char *line);

/* Whether the line is only dashes. A table learns its widths from it. */
bool sacct_layout_take_ruler(struct sacct_layout *layout, const char *line);

/* Cuts the line up in place, without quotes and outer spaces. False if the fields do not fit. */
bool sacct_layout_split(const struct sacct_layout *layout, char *line,
			char *fields[SACCT_FIELD_LIMIT]);
