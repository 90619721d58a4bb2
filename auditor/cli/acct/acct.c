/* sledger acct: which accounting records are false. */
#include <inttypes.h>
#include <stdio.h>

#include "auditor/cli/acct/acct_review.h"
#include "auditor/cli/frame/commands.h"
#include "auditor/cli/frame/invocation.h"
#include "auditor/cli/frame/json_stream.h"
#include "auditor/cli/frame/output.h"
#include "protocol/accounting/acct_json.h"
#include "state/accounting/rules.h"

/* The three forms of `sledger acct`'s answer: JSON, a page for each job, or sums. */

struct acct_tally {
	uint64_t count;
	GPtrArray *examples;
	enum assumption assumption;
	char *obstacle; /* what left the first of them unverified; may be NULL */
};

struct acct_printer {
	const struct invocation *invocation;
	struct acct_tally tallies[ACCT_REASONS];
	struct json_stream stream;
	GArray *of_run; /* the verdicts that wait for their job's page */
};

/* A verdict on a step is printed with its run, which must follow. */

enum {
	EXAMPLES = 3
};

static bool shows_pages(const struct options *options)
{
	return (options->jobs || options->details) && !options->json && !options->quiet;
}

static void acct_printer_begin(struct acct_printer *printer, const struct invocation *invocation)
{
	*printer = (struct acct_printer){
		.invocation = invocation,
		.of_run = g_array_new(FALSE, FALSE, sizeof(struct acct_verdict))};
	if (invocation->options.json)
		json_stream_array(&printer->stream, "verdicts");
}

static void print_part(const char *label, const char *text)
{
	if (text)
		print_line("   %-11s %s", label, text);
}

static void print_verdict(const struct acct_verdict *verdict)
{
	g_autoptr(json_t) view = acct_verdict_to_json(verdict);

	print_line("Verdict on %s: %s", json_get_text(view, "step"),
		   json_get_text(view, "verdict"));
	print_line("   %s", json_get_text(view, "meaning"));
	print_part("Evidence:", json_get_text(view, "evidence"));
	print_part("Corrected:", json_get_text(view, "corrected"));
	print_part("Assuming:", json_get_text(view, "assumption"));
	print_part("To do:", json_get_text(view, "advice"));
	print_part("To settle:", json_get_text(view, "command"));
}

static void acct_printer_take(void *context, const struct acct_verdict *verdict)
{
	struct acct_printer *printer = context;
	struct acct_tally *tally = &printer->tallies[verdict->reason];

	if (!tally->count++)
		tally->examples = g_ptr_array_new_with_free_func(g_free);
	if (tally->count == 1 && reason_is_unverified(verdict->reason))
		tally->obstacle = verdict_evidence(verdict);
	if (tally->count <= EXAMPLES)
		g_ptr_array_add(tally->examples, acct_row_id(verdict->row));
	tally->assumption = assumption_bolder(tally->assumption, verdict->assumption);
	if (printer->invocation->options.json)
		json_stream_item(&printer->stream, acct_verdict_to_json(verdict));
	else if (!shows_pages(&printer->invocation->options))
		return;
	else if (verdict->row->step == STEP_OF_JOB || verdict->row->state_name == NULL)
		print_verdict(verdict);
	else
		g_array_append_vals(printer->of_run, verdict, 1);
}

struct usage {
	int64_t cpu_ms;
	int64_t least_cpu_ms;
	bool cpu_impossible;
	int64_t rss_bytes;
	int64_t most_bytes; /* what a step whose MaxRSS is false was charged at most; else 0 */
};

static struct usage add_up(const struct acct_run *run, const GArray *verdicts)
{
	struct usage usage = {.cpu_ms = AMOUNT_UNKNOWN, .rss_bytes = AMOUNT_UNKNOWN};

	for (uint32_t i = 0; i < run->step_count; i++) {
		if (run->steps[i].total_cpu_ms >= 0)
			usage.cpu_ms = MAX(usage.cpu_ms, 0) + run->steps[i].total_cpu_ms;
		usage.rss_bytes = MAX(usage.rss_bytes, run->steps[i].max_rss_bytes);
	}
	usage.least_cpu_ms = usage.cpu_ms;
	FOR_EACH_STRUCT (const struct acct_verdict, verdict, verdicts) {
		if (reason_is_about_memory(verdict->reason))
			usage.most_bytes = MAX(usage.most_bytes, verdict->bound);
		else if (reason_is_lost_cpu(verdict->reason))
			usage.least_cpu_ms += verdict->bound - verdict->row->total_cpu_ms;
		usage.cpu_impossible |= verdict->reason == REASON_MORE_THAN_ITS_NODES;
	}
	return usage;
}

static void print_usage(const struct acct_row *job, struct usage usage)
{
	const double core_ms = (double)job->cpus * (double)job->elapsed_ms;
	const bool lost = usage.least_cpu_ms > usage.cpu_ms;
	g_autofree char *cpu = word_cpu_time(usage.cpu_ms);
	g_autofree char *least = word_cpu_time(usage.least_cpu_ms);
	g_autofree char *elapsed = word_cpu_time(job->elapsed_ms);
	g_autofree char *rss = word_bytes(usage.rss_bytes);
	g_autofree char *most = word_bytes(usage.most_bytes);
	g_autofree char *allocated = word_bytes(job->allocated_bytes);

	if (job->cpus > 0)
		print_line("Cores: %" PRId64, job->cpus);
	if (job->elapsed_ms >= 0)
		print_line("Wall-clock time: %s", elapsed);
	if (usage.cpu_impossible)
		print_line("CPU used: not known; %s is recorded, which cannot be true", cpu);
	else if (usage.cpu_ms >= 0)
		print_line("CPU used: %s%s%s", cpu, lost ? " as recorded, but at least " : "",
			   lost ? least : "");
	if (usage.cpu_ms >= 0 && !usage.cpu_impossible && job->cpus > 0 && job->elapsed_ms > 0)
		print_line("CPU efficiency: %s%.1f%%", lost ? "at least " : "",
			   100 * (double)usage.least_cpu_ms / core_ms);
	if (job->allocated_bytes > 0)
		print_line("Memory allocated: %s", allocated);
	if (usage.rss_bytes >= 0)
		print_line("MaxRSS: %s%s%s", rss,
			   usage.most_bytes
				   ? " as recorded, but what counted against the limit was at most "
				   : "",
			   usage.most_bytes ? most : "");
}

static void acct_printer_end_run(void *context, const struct acct_run *run)
{
	const struct acct_printer *printer = context;
	const struct acct_row *job = run->job ? run->job : run->steps;
	GArray *verdicts = printer->of_run;

	if (!shows_pages(&printer->invocation->options) ||
	    (!printer->invocation->options.jobs && !verdicts->len))
		return;
	print_line("Job ID: %s", job->label);
	if (job->name && *job->name)
		print_line("Name: %s", job->name);
	if (job->user)
		print_line("User: %s", job->user);
	if (job->account)
		print_line("Account: %s", job->account);
	if (job->partition)
		print_line("Partition: %s", job->partition);
	if (job->state_name)
		print_line("State: %s", job->state_name);
	if (job->nodes)
		print_line("Nodes: %s", job->nodes);
	print_usage(job, add_up(run, verdicts));
	FOR_EACH_STRUCT (const struct acct_verdict, verdict, verdicts)
		print_verdict(verdict);
	if (!verdicts->len && job->state != ROW_OPEN)
		print_line("Verdict: %s", run->step_count
						  ? "nothing in the record is shown to be false."
						  : "it has no steps to judge.");
	putchar('\n');
	g_array_set_size(verdicts, 0);
}

static json_t *tally_to_json(const struct acct_tally *tally, enum acct_reason reason)
{
	json_t *object = acct_reason_to_json(reason);
	json_t *examples = json_array();

	FOR_EACH_POINTER (const char, example, tally->examples)
		json_array_append_new(examples, json_text(example));
	json_set_amount(object, "records", tally->count);
	json_object_set_new(object, "examples", examples);
	json_set_text(object, "assumption", assumption_texts[tally->assumption]);
	json_set_text(object, "obstacle", tally->obstacle);
	if (!reason_texts[reason].command)
		json_set_text(object, "command", assumption_command(tally->assumption));
	return object;
}

static void print_summary(const struct invocation *invocation, const json_t *summary)
{
	FOR_EACH_JSON (item, summary) {
		g_autofree char *line = format_fields(
			item, "Verdict=verdict Cause=cause Records=records Examples=examples");
		print_line("%s", line);
		if (invocation->options.oneliner)
			continue;
		print_line("   %s", json_get_text(item, "meaning"));
		print_part("Because:", json_get_text(item, "obstacle"));
		print_part("Assuming:", json_get_text(item, "assumption"));
		print_part("To do:", json_get_text(item, "advice"));
		print_part("To settle:", json_get_text(item, "command"));
	}
}

static void print_end_json(struct acct_printer *printer, const struct acct_judge *judge,
			   json_t *summary, const GPtrArray *warnings, const char *note,
			   const char *problem)
{
	struct json_stream *stream = &printer->stream;

	json_stream_array(stream, "summary");
	for (size_t i = 0; i < json_array_size(summary); i++)
		json_stream_item(stream, json_incref(json_array_get(summary, i)));
	json_stream_array(stream, "warnings");
	FOR_EACH_POINTER (const char, warning, warnings)
		json_stream_item(stream, json_text(warning));
	json_stream_field(stream, "checked",
			  json_pack("{sI sI sI}", "jobs", (json_int_t)judge->jobs, "steps",
				    (json_int_t)judge->steps, "verified_steps",
				    (json_int_t)judge->verified));
	if (note)
		json_stream_field(stream, "note", json_text(note));
	if (problem)
		json_stream_field(stream, "error",
				  json_pack("{so}", "message", json_text(problem)));
	json_stream_end(stream);
}

/* `problem` is why not all could be judged, or NULL. Returns the outcome. */
static enum outcome acct_printer_end(struct acct_printer *printer, const struct acct_judge *judge,
				     const char *problem)
{
	const struct options *options = &printer->invocation->options;
	g_autoptr(GPtrArray) warnings = acct_settings_warnings(&judge->settings);
	g_autoptr(json_t) summary = json_array();
	uint64_t false_records = 0;
	uint64_t unverified = 0;

	for (enum acct_reason reason = 0; reason < ACCT_REASONS; reason++) {
		struct acct_tally *tally = &printer->tallies[reason];
		false_records += reason_is_false_record(reason) ? tally->count : 0;
		unverified += reason_is_unverified(reason) ? tally->count : 0;
		if (tally->count)
			json_array_append_new(summary, tally_to_json(tally, reason));
		g_clear_pointer(&tally->examples, g_ptr_array_unref);
		g_free(tally->obstacle);
	}
	g_array_unref(printer->of_run);

	enum outcome outcome = problem || !judge->verified ? OUTCOME_UNKNOWN : OUTCOME_OK;
	if (false_records)
		outcome = OUTCOME_WARNING;
	g_autofree char *why = outcome == OUTCOME_UNKNOWN && !problem
				       ? acct_judge_why_none_verified(judge, options->sacct != NULL)
				       : NULL;
	g_autofree char *note = why ? g_strconcat("nothing was verified: ", why, NULL) : NULL;
	if (options->json) {
		print_end_json(printer, judge, summary, warnings, note, problem);
	} else if (!options->quiet && !options->jobs &&
		   (judge->jobs || judge->steps || false_records || !problem)) {
		print_line("%s: %" PRIu64 " false and %" PRIu64 " unverified records in %" PRIu64
			   " steps of %" PRIu64 " jobs",
			   outcome_word(outcome), false_records, unverified, judge->steps,
			   judge->jobs);
		print_summary(printer->invocation, summary);
		FOR_EACH_POINTER (const char, warning, warnings)
			print_line("Configuration: %s", warning);
	}
	if (problem || note)
		print_warning("%s", problem ? problem : note);
	return outcome;
}

enum outcome command_acct(const struct invocation *invocation)
{
	g_autoptr(GError) error = NULL;
	struct acct_printer printer;
	struct acct_judge judged;

	acct_printer_begin(&printer, invocation);
	acct_review(
		invocation->config, &invocation->options,
		&(struct acct_reviewer){&printer, acct_printer_take, acct_printer_end_run, false},
		&judged, &error);
	return acct_printer_end(&printer, &judged, error ? error->message : NULL);
}
