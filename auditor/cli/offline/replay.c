/* sledger replay: the findings that a recording of the daemon leads to. */
#include <inttypes.h>

#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/progress.h"
#include "protocol/json/recording.h"

static enum outcome print_replay(const struct invocation *invocation, const struct replay *replay)
{
	g_autoptr(json_t) result =
		json_pack("{s[] sI}", "findings", "rounds", (json_int_t)replay->rounds);
	enum outcome outcome = OUTCOME_OK;
	uint32_t open = 0;
	const char *id = NULL;
	json_t *finding = NULL;

	json_object_foreach (replay->findings, id, finding) {
		const bool is_open = g_strcmp0(json_get_text(finding, "state"), "open") == 0;
		open += is_open;
		if (is_open)
			outcome = outcome_worse(outcome, outcome_of_finding(finding));
		if (is_open || invocation->options.all)
			json_array_append(json_object_get(result, "findings"), finding);
	}
	if (!open && !replay->rounds)
		outcome = OUTCOME_UNKNOWN;
	if (invocation->options.json) {
		print_json(invocation, result);
	} else if (!invocation->options.quiet) {
		print_line("%s: %u open and %zu closed findings after %" PRIu64 " rounds",
			   outcome_word(outcome), open, json_object_size(replay->findings) - open,
			   replay->rounds);
		print_findings(invocation, result);
	}
	if (replay->cut_short)
		print_warning("the recording ends in the middle of a line");
	return outcome;
}

enum outcome command_replay(const struct invocation *invocation)
{
	if (!invocation->word_count)
		return complain(invocation, OUTCOME_UNKNOWN,
				"replay needs a file that sledgerd wrote as its RecordFile");

	struct progress progress =
		progress_begin("Replaying", progress_size_of(invocation->words[0]));
	g_autoptr(GError) error = NULL;
	g_autoptr(text_file) file =
		text_file_open(invocation->words[0], progress_of_file(&progress), &error);
	struct replay replay = {0};
	const bool replayed = file && recording_replay(file, &replay, &error);

	progress_end(&progress);
	const enum outcome outcome =
		replayed ? print_replay(invocation, &replay)
			 : complain(invocation, OUTCOME_UNKNOWN, "%s", error->message);
	json_decref(replay.findings);
	return outcome;
}
