#include "protocol/slurm/scontrol.h"

#include <inttypes.h>

#include "protocol/json/job_layout.h"
#include "protocol/text/job_detail.h"

static char *show_job(const char *form, uint32_t id)
{
	g_autofree char *job = id ? g_strdup_printf("%" PRIu32, id) : NULL;
	g_autofree char *beside_library = g_build_filename(SLURM_BINARY_DIR, "scontrol", NULL);
	const char *program = g_file_test(beside_library, G_FILE_TEST_IS_EXECUTABLE)
				      ? beside_library
				      : "scontrol";
	const char *arguments[] = {program, "--local", "-a", form, "show", "job", job, NULL};
	char *output = NULL;

	g_spawn_sync(NULL, (char **)arguments, NULL,
		     G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &output, NULL,
		     NULL, NULL);
	return output;
}

GArray *scontrol_job_memory(const slurm_job_info_t *job)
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
	g_autofree char *output = show_job("-d", release_job_id(job));

	for (size_t i = 0, count = 0; i < G_N_ELEMENTS(fields); i++)
		if (fields[i])
			user_texts[count++] = fields[i];
	return output ? job_detail_memory(output, release_job_id(job), user_texts) : NULL;
}

GHashTable *scontrol_job_layouts(uint32_t id)
{
	g_autofree char *output = show_job("--json", id);

	return output ? job_layouts_parse(output) : NULL;
}
