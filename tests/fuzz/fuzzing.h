#pragma once

#include <stdlib.h>
#include <string.h>

#include "protocol/text/text_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* GLib leaks its old tables of interned strings on purpose, which would hide real leaks. */
const gchar *g_intern_string(const gchar *string)
{
	static GStringChunk *interned;

	if (!interned)
		interned = g_string_chunk_new(4096);
	return string ? g_string_chunk_insert_const(interned, string) : NULL;
}

const gchar *g_intern_static_string(const gchar *string)
{
	return g_intern_string(string);
}

/* A few bytes can name a million hosts. That is within the limits, but would leave the fuzzer no
 * time for anything else; the unit tests try the limits themselves. */
static inline bool names_many_hosts(const uint8_t *data, size_t size)
{
	double hosts = 1;

	for (size_t i = 0; i < size; i++) {
		if (g_ascii_isspace(data[i]))
			hosts = 1;
		if (data[i] != '[' || !i || g_ascii_isspace(data[i - 1]))
			continue;
		double in_bracket = 1;
		double number = 0;
		for (; i + 1 < size && data[i + 1] && strchr("0123456789,-", data[i + 1]); i++) {
			number = g_ascii_isdigit(data[i + 1]) ? number * 10 + data[i + 1] - '0' : 0;
			in_bracket = MAX(in_bracket, number);
		}
		hosts *= i + 1 < size && data[i + 1] == ']' &&
					 memchr(data + i - MIN(i, 8), '-', MIN(i, 8))
				 ? in_bracket
				 : 1;
		if (hosts > 20000)
			return true;
	}
	return false;
}
