#include "protocol/text/job_amounts.h"

#include <string.h>

#include "protocol/text/tres_text.h"

/* Burst buffers are printed in the way of memory. */
static void add_tres(GArray *draft, const char *entry)
{
	const char *value = strchr(entry, '=');
	uint64_t amount = 0;

	if (!value)
		return;
	g_autofree char *name = g_strndup(entry, (size_t)(value - entry));
	if (strcmp(name, "mem") == 0 || g_str_has_prefix(name, "bb/")) {
		g_autofree char *as_memory = g_strconcat("mem", value, NULL);
		const struct tres_memory memory = tres_text_memory(as_memory);
		amounts_draft_add(draft, g_intern_string(name), memory.least_mb, memory.most_mb);
	} else if (!tres_text_get(entry, name, &amount)) {
		amounts_draft_add(draft, g_intern_string(name), 0, UINT64_MAX);
	} else if (amount && strcmp(name, "energy") != 0) {
		amounts_draft_add(draft, g_intern_string(name), amount, amount);
	}
}

static const struct amounts *parse_tres(const char *text)
{
	g_auto(GStrv) entries = g_strsplit(text ? text : "", ",", -1);
	g_autoptr(GArray) draft = amounts_draft();

	for (size_t i = 0; entries[i]; i++)
		add_tres(draft, entries[i]);
	return amounts_share(draft);
}

/* "foo:2,bar", "foo:2;bar:1", or "foo:2|bar:1" for either. */
static const struct amounts *parse_licenses(const char *text)
{
	g_auto(GStrv) entries = g_strsplit_set(text ? text : "", ",;|", -1);
	g_autoptr(GArray) draft = amounts_draft();
	const bool alternatives = text && strchr(text, '|');

	for (size_t i = 0; entries[i]; i++) {
		const char *count = strpbrk(entries[i], ":=*");
		const uint64_t amount = count ? g_ascii_strtoull(count + 1, NULL, 10) : 1;
		entries[i][strcspn(entries[i], ":=*(")] = '\0';
		if (*entries[i] && amount)
			amounts_draft_add(draft, g_intern_string(entries[i]),
					  alternatives ? 0 : amount, amount);
	}
	return amounts_share(draft);
}

void job_profile_parse_amounts(struct job_profile *profile)
{
	g_assert(!profile->requested && !profile->allocated && !profile->license_amounts);
	profile->requested = parse_tres(profile->requested_tres);
	profile->allocated = parse_tres(profile->allocated_tres);
	profile->license_amounts =
		parse_licenses(profile->licenses_held ? profile->licenses_held : profile->licenses);
}
