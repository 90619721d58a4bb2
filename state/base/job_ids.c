#include "state/base/job_ids.h"

#include <string.h>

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

char *job_ids_format(const GArray *ids)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < MIN(ids->len, JOB_IDS_SHOWN); i++)
		g_string_append_printf(text, "%s%u", i ? ", " : "",
				       g_array_index(ids, uint32_t, i));
	if (ids->len > JOB_IDS_SHOWN)
		g_string_append_printf(text, " and %u more", ids->len - JOB_IDS_SHOWN);
	return g_string_free(text, FALSE);
}
