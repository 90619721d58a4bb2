/* Saved sacct output, through the rules to JSON. */
#include "protocol/accounting/acct_json.h"
#include "protocol/accounting/sacct_file.h"
#include "protocol/text/hostlist.h"
#include "state/accounting/rules.h"
#include "tests/fuzz/fuzzing.h"

static void on_verdict(void *context G_GNUC_UNUSED, const struct acct_verdict *verdict)
{
	g_autoptr(json_t) view = acct_verdict_to_json(verdict);

	if (!json_get_text(view, "step") || !json_get_text(view, "advice"))
		abort();
}

static void on_run(void *context, const struct acct_run *run)
{
	acct_judge_run(context, run);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(text_file) file = text_file_from_bytes(data, size, NULL);
	g_autoptr(GError) error = NULL;
	struct acct_evidence evidence;
	struct acct_judge judge = {
		.settings = acct_settings_unknown(), .evidence = &evidence, .handler = on_verdict};

	acct_evidence_init(&evidence, hostlist_expand);
	if (file &&
	    !sacct_file_read(file, (struct sacct_needs){.times = true, .exact_times = size % 2},
			     on_run, &judge, &error) &&
	    !error)
		abort();
	acct_evidence_clear(&evidence);
	return 0;
}
