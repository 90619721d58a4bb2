/* The same bytes as the JSON of sacct, and of scontrol's nodes and jobs, through the audit. */
#include "protocol/accounting/sacct_json.h"
#include "protocol/saved/dump.h"
#include "protocol/saved/json_dump.h"
#include "protocol/text/hostlist.h"
#include "state/accounting/rules.h"
#include "tests/fuzz/fuzzing.h"

static void on_verdict(void *context G_GNUC_UNUSED, const struct acct_verdict *verdict)
{
	g_free(verdict_evidence(verdict));
}

static void on_run(void *context, const struct acct_run *run)
{
	acct_judge_run(context, run);
}

static void read_as_sacct(struct text_file *file)
{
	g_autoptr(GError) error = NULL;
	struct acct_evidence evidence;
	struct acct_judge judge = {
		.settings = acct_settings_unknown(), .evidence = &evidence, .handler = on_verdict};
	struct run_builder builder;

	acct_evidence_init(&evidence, hostlist_expand);
	run_builder_init(&builder, on_run, &judge);
	if (!sacct_json_read(file, &builder, &error) && !error)
		abort();
	run_builder_flush(&builder);
	run_builder_clear(&builder);
	acct_evidence_clear(&evidence);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(text_file) sacct =
		names_many_hosts(data, size) ? NULL : text_file_from_bytes(data, size, NULL);
	g_autoptr(text_file) nodes = sacct ? text_file_from_bytes(data, size, NULL) : NULL;
	g_autoptr(text_file) jobs = nodes ? text_file_from_bytes(data, size, NULL) : NULL;
	g_autoptr(GError) error = NULL;
	struct dump dump;

	if (!jobs)
		return 0;
	read_as_sacct(sacct);
	dump_init(&dump);
	if (saved_list_read(nodes, "nodes", "", json_dump_take_node, &dump, &dump.nodes_saved_at,
			    &error) &&
	    saved_list_read(jobs, "jobs", "", json_dump_take_job, &dump, NULL, &error))
		audit_destroy(snapshot_audit(&dump.snapshot, 2000000000));
	else if (!error)
		abort();
	dump_clear(&dump);
	return 0;
}
