/* What a rehearsal reads: a configuration file, the saved state, and the copy's log. */
#include "protocol/conf/conf_text.h"
#include "protocol/rehearsal/saved_state.h"
#include "protocol/rehearsal/stand_in_files.h"
#include "protocol/rehearsal/start_log.h"
#include "tests/fuzz/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
	g_autoptr(GPtrArray) pairs = conf_text_pairs(text);
	g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	saved_state_names((const char *)data, size, names);
	g_free(start_log_message(text->str));
	g_free(start_log_awaited_file(text->str));
	g_free(start_log_unresolved_host(text->str));
	g_free(stand_in_complaint(text->str));
	for (guint i = 0; i < pairs->len; i++)
		conf_text_blank(text, pairs->pdata[i]);
	return 0;
}
