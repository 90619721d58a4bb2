#include "protocol/text/hostlist.h"

#include <inttypes.h>
#include <string.h>

#include "state/base/error.h"
#include "state/base/loops.h"

#define DIGITS "0123456789"

enum {
	DIGIT_LIMIT = 18
};

struct range {
	uint64_t first;
	uint64_t last;
	int width;
};

static bool take_range(const char **cursor, struct range *range)
{
	size_t digits = strspn(*cursor, DIGITS);

	if (!digits || digits > DIGIT_LIMIT)
		return false;
	range->first = range->last = g_ascii_strtoull(*cursor, NULL, 10);
	range->width = (int)digits;
	*cursor += digits;
	if (**cursor != '-')
		return true;
	digits = strspn(++*cursor, DIGITS);
	range->last = g_ascii_strtoull(*cursor, NULL, 10);
	*cursor += digits;
	return digits && digits <= DIGIT_LIMIT && range->last >= range->first;
}

/* Replaces each stem by the stem followed by every number of the bracket at the cursor. */
static bool multiply(GPtrArray **stems, const char **cursor, guint room, guint limit,
		     GError **error)
{
	g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct range));
	uint64_t count = 0;

	do {
		struct range range;
		++*cursor;
		if (!take_range(cursor, &range) || (**cursor != ',' && **cursor != ']'))
			return fail(error, "a bracket holds something other than rising numbers");
		count += range.last - range.first + 1;
		if (count > room || count * (*stems)->len > room)
			return fail(error, "it names more than %u hosts", limit);
		g_array_append_val(ranges, range);
	} while (**cursor == ',');
	++*cursor;

	GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
	for (guint i = 0; i < (*stems)->len; i++) {
		FOR_EACH_STRUCT (const struct range, range, ranges)
			for (uint64_t number = range->first; number <= range->last; number++)
				g_ptr_array_add(names, g_strdup_printf("%s%0*" PRIu64,
								       (char *)(*stems)->pdata[i],
								       range->width, number));
	}
	g_ptr_array_unref(*stems);
	*stems = names;
	return true;
}

static bool expand_one(GPtrArray *names, const char **cursor, guint limit, GError **error)
{
	g_autoptr(GPtrArray) stems = g_ptr_array_new_with_free_func(g_free);

	if (names->len == limit)
		return fail(error, "it names more than %u hosts", limit);
	g_ptr_array_add(stems, g_strdup(""));
	while (**cursor && !strchr(", \t\r\n", **cursor)) {
		const size_t literal = strcspn(*cursor, "[], \t\r\n");
		if (strlen(stems->pdata[stems->len - 1]) + literal > HOST_NAME_LIMIT)
			return fail(error, "a name is longer than %d characters", HOST_NAME_LIMIT);
		if (**cursor == ']')
			return fail(error, "a bracket is closed that was not opened");
		if (!literal && !multiply(&stems, cursor, limit - names->len, limit, error))
			return false;
		for (guint i = 0; literal && i < stems->len; i++) {
			g_autofree char *stem = stems->pdata[i];
			stems->pdata[i] = g_strdup_printf("%s%.*s", stem, (int)literal, *cursor);
		}
		*cursor += literal;
	}
	for (guint i = 0; i < stems->len; i++)
		g_ptr_array_add(names, g_steal_pointer(&stems->pdata[i]));
	return true;
}

GPtrArray *hostlist_expand(const char *text, GError **error)
{
	return hostlist_expand_at_most(text, HOSTLIST_LIMIT, error);
}

GPtrArray *hostlist_expand_at_most(const char *text, guint limit, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	const char *cursor = text ? text : "";

	while (*(cursor += strspn(cursor, ", \t\r\n"))) {
		if (!expand_one(names, &cursor, limit, error)) {
			g_prefix_error(error, "bad host list '%.60s': ", text);
			return NULL;
		}
	}
	return g_steal_pointer(&names);
}

/* Where the final number of a name begins; its length if there is none. */
static size_t stem_length(const char *name)
{
	const size_t length = strlen(name);
	size_t stem = length;

	while (stem && length - stem < DIGIT_LIMIT && g_ascii_isdigit(name[stem - 1]))
		stem--;
	return stem;
}

static bool same_stem(const char *a, const char *b)
{
	const size_t stem = stem_length(a);

	return a[stem] && stem == stem_length(b) && b[stem] && strncmp(a, b, stem) == 0;
}

/* Whether `next` is what a range that began as `first` spells after `previous`. */
static bool continues(const char *first, const char *previous, const char *next)
{
	char expected[DIGIT_LIMIT + 2];

	g_snprintf(expected, sizeof expected, "%0*" PRIu64, (int)strlen(first),
		   (uint64_t)g_ascii_strtoull(previous, NULL, 10) + 1);
	return strcmp(expected, next) == 0;
}

char *hostlist_compress(const GPtrArray *names)
{
	const char *const *name = (const char *const *)names->pdata;
	GString *text = g_string_new(NULL);

	for (guint i = 0, end = 0; i < names->len; i = end) {
		const size_t stem = stem_length(name[i]);
		for (end = i + 1; end < names->len && same_stem(name[i], name[end]);)
			end++;
		g_string_append(text, i ? "," : "");
		if (end == i + 1) {
			g_string_append(text, name[i]);
			continue;
		}
		g_string_append_len(text, name[i], (gssize)stem);
		for (guint first = i, last = i; first < end; first = ++last) {
			while (last + 1 < end && continues(name[first] + stem, name[last] + stem,
							   name[last + 1] + stem))
				last++;
			g_string_append_printf(text, "%c%s", first == i ? '[' : ',',
					       name[first] + stem);
			if (last > first)
				g_string_append_printf(text, "-%s", name[last] + stem);
		}
		g_string_append_c(text, ']');
	}
	return g_string_free(text, FALSE);
}

int hostlist_compare_names(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}
