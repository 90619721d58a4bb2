#include "protocol/slurm/scontrol.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "protocol/saved/job_layout.h"
#include "protocol/text/job_detail.h"

#define SECONDS_FOR_ONE_JOB "5"
#define SECONDS_FOR_ALL_JOBS "15"
/* A bare --json prints the version that the site has chosen in DataParserParameters. */
#define NEWEST_JSON "--json=latest"
#define REST_US G_TIME_SPAN_MINUTE

enum {
	TIMED_OUT = 124 /* the exit status of timeout(1) */
};

bool scontrol_is_resting(const struct scontrol *scontrol)
{
	return g_get_monotonic_time() < scontrol->resting_until_us;
}

static char *show_job(struct scontrol *scontrol, const char *form, uint32_t id)
{
	if (scontrol_is_resting(scontrol))
		return NULL;
	g_autofree char *job = id ? g_strdup_printf("%" PRIu32, id) : NULL;
	g_autofree char *beside_library = g_build_filename(SLURM_BINARY_DIR, "scontrol", NULL);
	const char *program = g_file_test(beside_library, G_FILE_TEST_IS_EXECUTABLE)
				      ? beside_library
				      : "scontrol";
	const char *seconds = id ? SECONDS_FOR_ONE_JOB : SECONDS_FOR_ALL_JOBS;
	const char *arguments[] = {"timeout", "--foreground", seconds, program, "--local", "-a",
				   form,      "show",         "job",   job,     NULL};
	g_autofree char *output = NULL;
	int status = 0;

	g_spawn_sync(NULL, (char **)arguments, NULL,
		     G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &output, NULL,
		     &status, NULL);
	if (!WIFEXITED(status) || WEXITSTATUS(status) != TIMED_OUT)
		return g_steal_pointer(&output);
	scontrol->resting_until_us = g_get_monotonic_time() + REST_US;
	return NULL;
}

GArray *scontrol_job_memory(struct scontrol *scontrol, const slurm_job_info_t *job)
{
	/* The command line goes first, since it repeats the others. */
	const char *const fields[] = {release_submit_line(job),
				      job->name,
				      job->comment,
				      job->admin_comment,
				      job->system_comment,
				      job->command,
				      job->work_dir,
				      job->std_in,
				      job->std_out,
				      job->std_err,
				      job->wckey,
				      job->network,
				      job->mail_user,
				      job->account,
				      job->features,
				      job->burst_buffer,
				      job->state_desc};
	const char *user_texts[G_N_ELEMENTS(fields) + 1] = {0};
	g_autofree char *output = show_job(scontrol, "-d", release_job_id(job));

	for (size_t i = 0, count = 0; i < G_N_ELEMENTS(fields); i++)
		if (fields[i])
			user_texts[count++] = fields[i];
	return output ? job_detail_memory(output, release_job_id(job), user_texts) : NULL;
}

GHashTable *scontrol_job_layouts(struct scontrol *scontrol, uint32_t id)
{
	g_autofree char *output = show_job(scontrol, NEWEST_JSON, id);

	return output ? job_layouts_parse(output) : NULL;
}
