#include "auditor/cli/offline/old_logs.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "auditor/cli/frame/progress.h"
#include "auditor/common/clock.h"
#include "protocol/json/incident_json.h"
#include "protocol/text/log_scanner.h"
#include "protocol/text/log_time.h"
#include "protocol/text/time_text.h"
#include "state/base/error.h"
#include "state/base/version.h"

struct input {
	const char *path;
	int64_t latest;
	int64_t first_ms;
};

static struct input survey(const char *path, struct time_window window, bool among_several)
{
	const int64_t latest = log_time_latest(path, window.since ? window.since : window.until,
					       moment_seconds(clock_now()));
	/* A pipe can be read only once. */
	const bool peek = among_several && strcmp(path, "-") != 0 &&
			  g_file_test(path, G_FILE_TEST_IS_REGULAR);
	g_autoptr(text_file) file =
		peek ? text_file_open(path, (struct text_progress){0}, NULL) : NULL;

	return (struct input){path, latest, file ? log_scan_first_time(file, latest) : 0};
}

static int compare_inputs(const void *a, const void *b)
{
	const int64_t left = ((const struct input *)a)->first_ms;
	const int64_t right = ((const struct input *)b)->first_ms;

	return (left > right) - (left < right);
}

static void read_input(struct old_logs *logs, const struct input *input, struct progress *progress)
{
	g_autoptr(GError) error = NULL;
	g_autoptr(text_file) file = text_file_open(input->path, progress_of_file(progress), &error);
	const struct scan_summary summary =
		file ? log_scan(file, input->latest, logs->history) : (struct scan_summary){0};

	logs->lines += summary.lines;
	logs->files++;
	if (!file || !text_file_check(file, &error))
		g_ptr_array_add(logs->problems, g_strdup(error->message));
	else if (summary.unreadable)
		g_ptr_array_add(logs->problems,
				g_strdup_printf("%s:%" PRIu64
						": this line is about a counter, but cannot be "
						"read; lines like it: %" PRIu64,
						text_file_name(file), summary.first_unreadable,
						summary.unreadable));
	else if (summary.lines && !summary.is_controller_log)
		g_ptr_array_add(
			logs->problems,
			g_strdup_printf("%s: %s", text_file_name(file),
					summary.is_node_log
						? "this is slurmd's log, not slurmctld's"
						: "this does not look like slurmctld's log: no "
						  "line in it is one that slurmctld writes"));
}

bool old_logs_read(struct old_logs *logs, char *const *paths, const struct options *options,
		   GError **error)
{
	g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(struct input));
	struct time_window window;
	uint64_t size = 0;

	*logs = (struct old_logs){0};
	if (!time_window_parse(options->since, options->until, moment_seconds(clock_now()), &window,
			       error))
		return false;
	if (options->slurm_version && !version_number(options->slurm_version))
		return fail(error, "'%.60s' is not a version of Slurm, such as 22.05.8",
			    options->slurm_version);
	if (!paths[0] && isatty(STDIN_FILENO))
		return fail(
			error,
			"name a log, as in 'sledger scan /var/log/slurmctld.log', or pipe one in");
	for (size_t i = 0; paths[i] || !i; i++) {
		const struct input input =
			survey(paths[i] ? paths[i] : "-", window, paths[0] && paths[1]);
		g_array_append_val(inputs, input);
		size += progress_size_of(input.path);
		if (!paths[i])
			break;
	}
	g_array_sort(inputs, compare_inputs);

	struct progress progress = progress_begin("Scanning", size);
	logs->problems = g_ptr_array_new_with_free_func(g_free);
	logs->history =
		log_history_create(window.since * SECOND_MS,
				   window.until ? window.until * SECOND_MS + SECOND_MS - 1 : 0);
	FOR_EACH_STRUCT (const struct input, input, inputs)
		read_input(logs, input, &progress);
	progress_end(&progress);
	log_history_finish(logs->history);
	logs->incidents =
		scan_incidents_find(logs->history, options->slurm_version, hostlist_names_any);
	if (!logs->lines && !logs->problems->len)
		g_ptr_array_add(logs->problems, g_strdup("the input is empty"));
	if (logs->history->dropped_lines)
		g_ptr_array_add(
			logs->problems,
			g_strdup_printf(
				"%" PRIu64
				" lines are left out, because a scan keeps at most %d different "
				"errors; scan a shorter time with --since and --until",
				logs->history->dropped_lines, SYMPTOM_LIMIT));
	return true;
}

void old_logs_clear(struct old_logs *logs)
{
	g_ptr_array_unref(logs->incidents);
	g_ptr_array_unref(logs->problems);
	log_history_destroy(logs->history);
}
