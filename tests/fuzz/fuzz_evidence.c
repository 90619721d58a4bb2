/* The same bytes as Slurm's configuration, a kernel log and a slurmd log, and then the rules. */
#include "protocol/accounting/acct_json.h"
#include "protocol/accounting/evidence_files.h"
#include "protocol/text/hostlist.h"
#include "state/accounting/rules.h"
#include "tests/fuzz/fuzzing.h"

static void on_verdict(void *context G_GNUC_UNUSED, const struct acct_verdict *verdict)
{
	json_decref(acct_verdict_to_json(verdict));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(text_file) config = text_file_from_bytes(data, size, NULL);
	g_autoptr(text_file) kernel = text_file_from_bytes(data, size, NULL);
	g_autoptr(text_file) slurmd = text_file_from_bytes(data, size, NULL);
	struct acct_evidence evidence;
	struct acct_judge judge = {
		.settings = acct_settings_unknown(), .evidence = &evidence, .handler = on_verdict};
	struct acct_row step = acct_row_blank();

	if (!config)
		return 0;
	acct_evidence_init(&evidence, hostlist_expand);
	slurm_config_read(config, &judge.settings, NULL);
	kernel_log_read(kernel,
			(struct kernel_log_origin){size % 2 ? "ALL" : NULL, 2000000000, 1798189000},
			&evidence, NULL);
	slurmd_log_read(slurmd, 2000000000, &evidence, NULL);
	acct_judge_notes(&judge);
	step.job = 5018;
	step.step = 1;
	step.state = size % 3 ? ROW_OUT_OF_MEMORY : ROW_ENDED;
	step.nodes = "tl[1-2]";
	step.start = 1798189008;
	step.end = step.start + 2;
	step.allocated_bytes = 1 << 20;
	step.max_rss_bytes = 1 << 30;
	acct_judge_run(&judge, &(struct acct_run){.steps = &step, .step_count = 1});
	g_ptr_array_unref(acct_settings_warnings(&judge.settings));
	acct_evidence_clear(&evidence);
	return 0;
}
