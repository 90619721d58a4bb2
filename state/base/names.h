/* Enums have their public spellings in tables indexed by value. */
#pragma once

#include <glib.h>
#include <stddef.h>

/* The position of `name` in the table, or -1. */
int name_index(const char *const *names, size_t count, const char *name);

#define NAME_INDEX(names, name) name_index(names, G_N_ELEMENTS(names), name)
