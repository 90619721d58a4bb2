#include "auditor/cli/acct/acct_review.h"

#include <string.h>

#include "auditor/cli/acct/acct_database.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/progress.h"
#include "auditor/common/clock.h"
#include "protocol/accounting/evidence_files.h"
#include "protocol/accounting/sacct_file.h"
#include "protocol/text/hostlist.h"
#include "protocol/text/log_time.h"
#include "state/base/error.h"

struct review {
	const struct config *config;
	const struct options *options;
	struct acct_selection selection;
	struct acct_evidence evidence;
	struct acct_judge judge;
	struct acct_reviewer reviewer;
};

/* Syslog's stamps have no year, and the records tell which one is meant. */
static int64_t time_of_interest(const struct review *review)
{
	const char *path = review->options->sacct;
	const bool peek =
		path && strcmp(path, "-") != 0 && g_file_test(path, G_FILE_TEST_IS_REGULAR);
	g_autoptr(text_file) file =
		peek ? text_file_open(path, (struct text_progress){0}, NULL) : NULL;

	return file ? sacct_file_first_time(file) : review->selection.window.since;
}

static int64_t latest_in(const struct review *review, const char *path)
{
	return log_time_latest(path, time_of_interest(review), moment_seconds(clock_now()));
}

/* "[NODELIST=]FILE". A path can have "=" in it, but a host list has no "/". */
static bool read_kernel_log(struct review *review, const char *argument, int64_t boot_time,
			    GError **error)
{
	const size_t prefix = strcspn(argument, "=/");
	g_autofree char *nodes = argument[prefix] == '=' ? g_strndup(argument, prefix) : NULL;
	const char *path = nodes ? argument + prefix + 1 : argument;
	g_autoptr(text_file) file = text_file_open(path, (struct text_progress){0}, error);

	return file &&
	       kernel_log_read(
		       file, (struct kernel_log_origin){nodes, latest_in(review, path), boot_time},
		       &review->evidence, error);
}

static bool read_logs(struct review *review, GError **error)
{
	const struct options *options = review->options;
	int64_t boot_time = 0;

	if (options->boot_time &&
	    !time_text_parse(options->boot_time, moment_seconds(clock_now()), &boot_time, error))
		return false;
	for (uint32_t i = 0; i < options->kernel_logs.count; i++)
		if (!read_kernel_log(review, options->kernel_logs.values[i], boot_time, error))
			return false;
	for (uint32_t i = 0; i < options->slurmd_logs.count; i++) {
		const char *path = options->slurmd_logs.values[i];
		g_autoptr(text_file) file = text_file_open(path, (struct text_progress){0}, error);
		if (!file ||
		    !slurmd_log_read(file, latest_in(review, path), &review->evidence, error))
			return false;
	}
	return true;
}

static bool read_settings(struct review *review, GError **error)
{
	const char *path = review->options->slurm_config;
	g_autoptr(text_file) file =
		path ? text_file_open(path, (struct text_progress){0}, error) : NULL;

	return !path || (file && slurm_config_read(file, &review->judge.settings, error));
}

static void on_fetched_run(void *context, const struct acct_run *run)
{
	struct review *review = context;

	acct_judge_run(&review->judge, run);
	review->reviewer.run(review->reviewer.context, run);
}

static void on_saved_run(void *context, const struct acct_run *run)
{
	struct review *review = context;

	if (!acct_selection_has(&review->selection, run->job ? run->job : run->steps))
		return;
	on_fetched_run(context, run);
	if (run->job && run->job->state == ROW_OPEN)
		review->reviewer.verdict(
			review->reviewer.context,
			&(struct acct_verdict){.row = run->job, .reason = REASON_OPEN_ROW});
}

static bool review_file(struct review *review, GError **error)
{
	const struct options *options = review->options;
	const struct sacct_needs needs = {
		.times = options->since || options->until || options->json ||
			 options->kernel_logs.count || options->slurmd_logs.count,
		.exact_times = options->since || options->until || options->kernel_logs.count,
		.user = options->user != NULL,
		.nodes = options->nodes != NULL};
	struct progress progress = progress_begin("Reading", progress_size_of(options->sacct));
	g_autoptr(text_file) file =
		read_settings(review, error)
			? text_file_open(options->sacct, progress_of_file(&progress), error)
			: NULL;
	const bool read = file && sacct_file_read(file, needs, on_saved_run, review, error);

	progress_end(&progress);
	return read;
}

static bool review_database(struct review *review, GError **error)
{
	struct acct_database database;
	const bool read =
		acct_database_open(&database, review->config, &review->judge.settings, error) &&
		read_settings(review, error) &&
		acct_database_read(&database, &review->selection, on_fetched_run, review, error) &&
		acct_database_find_runaways(&database, review->reviewer.verdict,
					    review->reviewer.context, error);

	if (json_get_flag(database.site, "hidden") && !review->reviewer.wants_own_jobs)
		print_warning("PrivateData may hide other users' jobs from you");
	acct_database_close(&database);
	return read;
}

static bool review_all(struct review *review, GError **error)
{
	const struct options *options = review->options;
	const bool selects = options->jobs || options->user || options->nodes || options->since ||
			     options->until;

	if (!acct_selection_parse(&review->selection, options->jobs, options->user, options->nodes,
				  error) ||
	    !time_window_parse(options->since, options->until, moment_seconds(clock_now()),
			       &review->selection.window, error) ||
	    !read_logs(review, error))
		return false;
	if (!options->sacct && !selects && options->slurmd_logs.count) {
		if (!read_settings(review, error))
			return false;
		acct_judge_notes(&review->judge);
	} else if (!(options->sacct ? review_file : review_database)(review, error)) {
		return false;
	}
	return review->judge.jobs || review->judge.steps || review->judge.open_steps ||
	       fail(error, "no job was found");
}

bool acct_review(const struct config *config, const struct options *options,
		 const struct acct_reviewer *reviewer, struct acct_judge *judged, GError **error)
{
	struct review review = {.config = config, .options = options, .reviewer = *reviewer};

	acct_evidence_init(&review.evidence, hostlist_expand);
	review.judge = (struct acct_judge){.settings = acct_settings_unknown(),
					   .evidence = &review.evidence,
					   .handler = reviewer->verdict,
					   .context = reviewer->context};
	const bool reviewed = review_all(&review, error);

	review.judge.evidence = NULL;
	if (judged)
		*judged = review.judge;
	acct_selection_clear(&review.selection);
	acct_evidence_clear(&review.evidence);
	return reviewed;
}
