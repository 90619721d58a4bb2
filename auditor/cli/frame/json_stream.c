#include "auditor/cli/frame/json_stream.h"

#include <stdio.h>

static void print_value(json_t *value)
{
	json_dumpf(value, stdout, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
	json_decref(value);
}

static void print_key(struct json_stream *stream, const char *key)
{
	printf("%s%s\n  \"%s\": ", stream->in_array ? "]" : "", stream->begun ? "," : "{", key);
	*stream = (struct json_stream){.begun = true};
}

void json_stream_field(struct json_stream *stream, const char *key, json_t *value)
{
	print_key(stream, key);
	print_value(value);
}

void json_stream_array(struct json_stream *stream, const char *key)
{
	print_key(stream, key);
	putchar('[');
	stream->in_array = true;
}

void json_stream_item(struct json_stream *stream, json_t *value)
{
	printf("%s\n    ", stream->has_items ? "," : "");
	stream->has_items = true;
	print_value(value);
}

void json_stream_end(const struct json_stream *stream)
{
	printf("%s\n}\n", stream->in_array ? "]" : "");
}
