/* Prints one JSON object a piece at a time, so that a long answer is never in memory whole.
 * Values are taken over. */
#pragma once

#include "protocol/text/json_fields.h"

struct json_stream {
	bool begun;
	bool in_array;
	bool has_items;
};

void json_stream_field(struct json_stream *stream, const char *key, json_t *value);

/* The items that follow go into it. */
void json_stream_array(struct json_stream *stream, const char *key);
void json_stream_item(struct json_stream *stream, json_t *value);
void json_stream_end(const struct json_stream *stream);
