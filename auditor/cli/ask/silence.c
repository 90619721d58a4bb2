/* sledger silence and unsilence. */
#include <inttypes.h>
#include <string.h>

#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/output.h"
#include "protocol/text/time_text.h"

#define NOT_STORED                                                                                 \
	", but sledgerd cannot write its journal at present, so a restart would forget that"

/* As for `show findings`, digits alone are an id. */
static bool set_target(json_t *request, const char *word, GError **error)
{
	uint64_t id = 0;

	if (strspn(word, "0123456789") != strlen(word)) {
		json_set_text(request, "nodes", word);
		return true;
	}
	if (!parse_id(word, "finding or incident id", INT64_MAX, &id, error))
		return false;
	json_set_amount(request, "id", id);
	return true;
}

static char *target_of(const json_t *silence)
{
	return json_get_text(silence, "nodes")
		       ? g_strdup(json_get_text(silence, "nodes"))
		       : g_strdup_printf("%" PRIu64, json_get_amount(silence, "id"));
}

static void print_silences(const struct invocation *invocation, const json_t *answer)
{
	const json_t *silences = json_object_get(answer, "silences");

	FOR_EACH_JSON (silence, silences) {
		struct record record = record_begin(invocation);
		record_line(&record, silence,
			    "Id=?id Nodes=?nodes Until=@until Since=@since User=user");
		record_line(&record, silence, "Note=?note");
		record_end(&record);
	}
	if (!json_array_size(silences) && !invocation->options.quiet)
		print_line("No silences");
}

static void print_set(const struct invocation *invocation, const json_t *answer)
{
	const json_t *silence = json_array_get(json_object_get(answer, "silences"), 0);
	g_autofree char *target = target_of(silence);
	g_autofree char *until = time_text_format(json_get_number(silence, "until"));

	if (!invocation->options.quiet)
		print_line("No alerts about %s until %s%s; 'sledger unsilence %s' ends that sooner",
			   target, until, json_get_flag(answer, "stored") ? "" : NOT_STORED,
			   target);
}

static void print_lifted(const struct invocation *invocation, const json_t *answer)
{
	const json_t *silences = json_object_get(answer, "silences");

	for (size_t i = 0; !invocation->options.quiet && i < json_array_size(silences); i++) {
		g_autofree char *target = target_of(json_array_get(silences, i));
		print_line("The silence of %s has ended%s", target,
			   json_get_flag(answer, "stored") ? "" : NOT_STORED);
	}
}

enum outcome command_silence(const struct invocation *invocation)
{
	g_autoptr(json_t) request = json_pack("{ss}", "command", "silence");
	g_autoptr(GError) error = NULL;
	int64_t seconds = 0;

	if (!invocation->word_count && !invocation->options.duration)
		return ask_and_print(invocation, json_pack("{ss}", "command", "silences"),
				     print_silences);
	if (!invocation->word_count || !invocation->options.duration)
		return complain(invocation, OUTCOME_FAILED,
				"say what to silence and for how long, as in 'sledger silence "
				"n[1-4] --for 2hours'; 'sledger silence' alone lists the silences");
	if (!set_target(request, invocation->words[0], &error) ||
	    !duration_text_parse(invocation->options.duration, &seconds, &error))
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	g_autofree char *note = g_strjoinv(" ", invocation->words + 1);
	if (*note)
		json_set_text(request, "note", note);
	json_set_number(request, "seconds", seconds);
	return ask_and_print(invocation, g_steal_pointer(&request), print_set);
}

enum outcome command_unsilence(const struct invocation *invocation)
{
	g_autoptr(json_t) request = json_pack("{ss}", "command", "unsilence");
	g_autoptr(GError) error = NULL;

	if (!invocation->word_count)
		return complain(invocation, OUTCOME_FAILED,
				"unsilence needs an id or nodes; 'sledger silence' lists them");
	if (!set_target(request, invocation->words[0], &error))
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	return ask_and_print(invocation, g_steal_pointer(&request), print_lifted);
}
