/* Slurm's small text forms. What is read must survive being written and read again. */
#include "auditor/common/sockets.h"
#include "protocol/saved/job_layout.h"
#include "protocol/text/gres_text.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/job_detail.h"
#include "protocol/text/safe_text.h"
#include "protocol/text/time_text.h"
#include "protocol/text/tres_text.h"
#include "state/base/version.h"
#include "tests/fuzz/fuzzing.h"

static void try_hostlist(const char *text)
{
	g_autoptr(GPtrArray) names = hostlist_expand_at_most(text, 300, NULL);
	g_autofree char *short_form = names ? hostlist_compress(names) : NULL;
	g_autoptr(GPtrArray) again = names ? hostlist_expand(short_form, NULL) : NULL;

	for (guint i = 0; again && i < names->len; i++)
		if (again->len != names->len || strcmp(names->pdata[i], again->pdata[i]) != 0)
			abort();
}

static void try_amounts(const char *text)
{
	struct gres_list list;
	struct index_set set;
	uint64_t amount = 0;

	gres_text_parse(text, &list);
	g_free(gres_text_format(&list));
	gres_list_clear(&list);
	gres_text_parse_old_job(text, &list);
	gres_list_clear(&list);
	tres_text_gres_request(text, &list);
	gres_list_clear(&list);
	tres_text_get(text, "mem", &amount);
	tres_text_memory(text);
	tres_text_per_gpu(text);
	index_set_parse(text, &set);
	version_number(text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autofree char *text = g_strndup((const char *)data, MIN(size, 600));
	g_autofree char *safe = safe_text(text ? text : "");
	g_autofree char *host = NULL;
	int64_t seconds = 0;
	uint16_t port = 0;

	if (!g_utf8_validate(safe, -1, NULL) || strpbrk(safe, "\x1b\n\r"))
		abort();
	if (!text || names_many_hosts(data, size))
		return 0;
	try_hostlist(text);
	try_amounts(text);
	time_text_parse(text, 2000000000, &seconds, NULL);
	socket_parse_address(text, &host, &port, NULL);
	g_autoptr(GArray) memory = job_detail_memory(text, 1, (const char *const[]){"a\nb", NULL});
	g_autoptr(GHashTable) layouts = job_layouts_parse(text);
	if (layouts && g_hash_table_size(layouts) > size)
		abort();
	if (memory && !memory->len)
		abort();
	return 0;
}
