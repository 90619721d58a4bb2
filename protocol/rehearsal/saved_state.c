#include "protocol/rehearsal/saved_state.h"

#include <stdint.h>
#include <string.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.-@$\\+ "

enum {
	NAME_LIMIT = 256
};

bool saved_state_is_needed(const char *name)
{
	static const char *const others[] = {
		"clustername", "last_config_lite",        "last_tres", "assoc_usage",
		"qos_usage",   "priority_last_decay_ran", NULL};

	return (g_str_has_suffix(name, "_state") && strcmp(name, "trigger_state") != 0) ||
	       g_strv_contains(others, name);
}

bool saved_state_is_hash_folder(const char *name)
{
	return g_str_has_prefix(name, "hash.");
}

bool saved_state_is_job_folder(const char *name)
{
	return g_str_has_prefix(name, "job.");
}

static void add_names(const char *list, GHashTable *names)
{
	g_auto(GStrv) words = g_strsplit(list, ",", -1);

	for (size_t i = 0; words[i]; i++) {
		const char *name = words[i] + (*words[i] == '-'); /* a reservation's "all but" */
		const size_t length = strlen(name);
		if (length && length < NAME_LIMIT && strspn(name, NAME_CHARACTERS) == length)
			g_hash_table_add(names, g_strdup(name));
	}
}

/* A string is its size in four bytes, high one first, and then its text with the NUL. */
void saved_state_names(const char *bytes, size_t size, GHashTable *names)
{
	for (size_t at = sizeof(uint32_t); at < size; at++) {
		uint32_t length = 0;
		memcpy(&length, bytes + at - sizeof length, sizeof length);
		length = GUINT32_FROM_BE(length);
		if (length < 2 || length > size - at || bytes[at + length - 1] ||
		    strlen(bytes + at) != length - 1)
			continue;
		add_names(bytes + at, names);
	}
}
