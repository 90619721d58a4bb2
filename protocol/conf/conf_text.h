/* One of Slurm's configuration files, read exactly as Slurm reads it. Unlike key_value.h it
 * forgives nothing, and it knows where each pair stands, so that a pair can be taken out while
 * every mistake and line number stays as it was. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct conf_pair {
	char *key; /* CONF_INCLUDE for that directive */
	char *value;
	const char *record; /* the line's first key if that is NodeName or the like, else NULL */
	bool first;         /* on its line */
	bool alone;         /* no other pair is on its line */
	size_t start;       /* in the text */
	size_t end;
};

#define CONF_INCLUDE "Include"

/* Of struct conf_pair, in order. A line is read as far as it makes sense. */
GPtrArray *conf_text_pairs(const GString *text);

/* Overwrites the pair with spaces. */
void conf_text_blank(GString *text, const struct conf_pair *pair);

/* Whether it has this key, on a line of that record or, for NULL, of none. */
bool conf_pair_is(const struct conf_pair *pair, const char *record, const char *key);
