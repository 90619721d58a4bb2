#pragma once

#include <glib.h>
#include <glib/gstdio.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define UNUSED G_GNUC_UNUSED

static inline uint64_t number_from_environment(const char *name, uint64_t otherwise)
{
	return g_getenv(name) ? g_ascii_strtoull(g_getenv(name), NULL, 10) : otherwise;
}

/* Frees `text`. */
static inline void assert_text(char *text, const char *wanted)
{
	assert_non_null(text);
	assert_string_equal(text, wanted);
	g_free(text);
}

/* `parts` are parted by '|'. One that begins with '!' must not be in the text. */
static inline void assert_parts(const char *text, const char *parts)
{
	g_auto(GStrv) list = g_strsplit(parts, "|", -1);

	for (char **part = list; *part; part++)
		if (!strstr(text, *part + (**part == '!')) != (**part == '!'))
			fail_msg("wanted '%s' of %s", *part, text);
}

/* Clears the error. */
static inline void assert_error(GError **error, const char *part)
{
	if (!*error || !strstr((*error)->message, part))
		fail_msg("wanted an error with '%s', got '%s'", part,
			 *error ? (*error)->message : "none");
	g_clear_error(error);
}

/* Fixtures: the state is the path of a new folder for plain files. */
static inline int make_folder(void **state)
{
	*state = g_dir_make_tmp("sledger-XXXXXX", NULL);
	return *state ? 0 : -1;
}

static inline int remove_folder(void **state)
{
	g_autofree char *folder = *state;
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

	for (const char *name = NULL; (name = g_dir_read_name(listing));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		g_unlink(path);
	}
	return g_rmdir(folder);
}

#define test_in_folder(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)
