/* Names one of the controller's running totals: node n1's memory, say. */
#pragma once

#include <glib.h>

/* All three are interned. */
struct counter_key {
	const char *scope; /* the kind of thing that is charged */
	const char *subject;
	const char *resource;
};

static inline const char *scope_name_of_nodes(void)
{
	return g_intern_static_string("node");
}

static inline const char *scope_name_of_licenses(void)
{
	return g_intern_static_string("license");
}

static inline const char *scope_name_of_associations(void)
{
	return g_intern_static_string("association");
}

static inline const char *scope_name_of_qos(void)
{
	return g_intern_static_string("qos");
}
