/* Saved scontrol output, with nodes and jobs in one file, through the audit. */
#include "protocol/saved/dump.h"
#include "tests/fuzz/fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(text_file) nodes =
		names_many_hosts(data, size) ? NULL : text_file_from_bytes(data, size, NULL);
	g_autoptr(text_file) jobs = nodes ? text_file_from_bytes(data, size, NULL) : NULL;
	g_autoptr(GError) error = NULL;
	struct dump dump;

	if (!jobs)
		return 0;
	dump_init(&dump);
	if (dump_read_nodes(&dump, nodes, &error) && dump_read_jobs(&dump, jobs, &error))
		audit_destroy(snapshot_audit(&dump.snapshot, 2000000000));
	else if (!error)
		abort();
	dump_clear(&dump);
	return 0;
}
