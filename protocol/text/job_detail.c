#include "protocol/text/job_detail.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include "protocol/text/hostlist.h"

#define DETAIL_START "\n     Nodes="

/* Only a text with a line break in it can imitate a line. */
static char *without_user_lines(const char *output, const char *const *user_texts)
{
	GString *clean = g_string_new(output);

	for (size_t i = 0; user_texts[i]; i++) {
		if (!strchr(user_texts[i], '\n'))
			continue;
		/* No field of Slurm's own holds a line break, so "=" anchors it to a user's field.
		 */
		g_autofree char *field = g_strconcat("=", user_texts[i], NULL);
		const char *at = strstr(clean->str, field);
		if (at)
			g_string_erase(clean, at - clean->str + 1, (gssize)strlen(user_texts[i]));
	}
	return g_string_free(clean, FALSE);
}

static bool take_detail_line(const char *line, GArray *memory)
{
	g_autofree char *text = g_strndup(line, strcspn(line, "\n"));
	g_autofree char *hosts = g_strndup(text, strcspn(text, " "));
	g_autoptr(GPtrArray) names = hostlist_expand(hosts, NULL);
	const char *field = strstr(text, " Mem=");

	if (!names || !field || !g_ascii_isdigit(field[strlen(" Mem=")]) ||
	    memory->len + names->len > HOSTLIST_LIMIT)
		return false;
	const uint64_t megabytes = g_ascii_strtoull(field + strlen(" Mem="), NULL, 10);
	for (guint i = 0; i < names->len; i++)
		g_array_append_val(memory, megabytes);
	return true;
}

GArray *job_detail_memory(const char *output, uint32_t job_id, const char *const *user_texts)
{
	g_autofree char *framed = g_strconcat("\n", output, NULL);
	g_autofree char *clean = without_user_lines(framed, user_texts);
	g_autofree char *header = g_strdup_printf("\nJobId=%" PRIu32 " ", job_id);
	g_autoptr(GArray) memory = g_array_new(FALSE, FALSE, sizeof(uint64_t));
	char *record = strstr(clean, header);

	/* An array or heterogeneous job comes with its siblings. */
	if (!record || strstr(record + 1, header))
		return NULL;
	char *next = strstr(record + 1, "\nJobId=");
	if (next)
		*next = '\0';

	const char *at = strstr(record, DETAIL_START);
	while (at && g_str_has_prefix(at, DETAIL_START)) {
		if (!take_detail_line(at + strlen(DETAIL_START), memory))
			return NULL;
		at = strchr(at + 1, '\n');
	}
	/* A second block means that a text has changed since the record was read. */
	if (!memory->len || (at && strstr(at, DETAIL_START)))
		return NULL;
	return g_steal_pointer(&memory);
}
