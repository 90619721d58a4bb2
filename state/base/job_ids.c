#include "state/base/job_ids.h"

#include <string.h>

#include "state/base/words.h"

enum {
	JOB_IDS_SHOWN = 20
};

GArray *job_ids_create(void)
{
	return g_array_new(FALSE, FALSE, sizeof(uint32_t));
}

void job_ids_add(GArray *ids, uint32_t id)
{
	guint position = ids->len;

	while (position && g_array_index(ids, uint32_t, position - 1) > id)
		position--;
	if (!position || g_array_index(ids, uint32_t, position - 1) != id)
		g_array_insert_val(ids, position, id);
}

bool job_ids_have(const GArray *ids, uint32_t id)
{
	FOR_EACH_JOB_ID (job, ids)
		if (job == id)
			return true;
	return false;
}

bool job_ids_equal(const GArray *a, const GArray *b)
{
	return a->len == b->len &&
	       (!a->len || memcmp(a->data, b->data, a->len * sizeof(uint32_t)) == 0);
}

char *job_ids_format_some(const GArray *ids, size_t count, size_t most_shown)
{
	GString *text = g_string_new(NULL);

	for (size_t i = 0; word_list_next(text, i, count, most_shown); i++)
		g_string_append_printf(text, "%u", g_array_index(ids, uint32_t, i));
	return g_string_free(text, FALSE);
}

char *job_ids_format(const GArray *ids)
{
	return job_ids_format_some(ids, ids->len, JOB_IDS_SHOWN);
}
