#include "auditor/rehearsal/memory_cap.h"

#include <inttypes.h>
#include <string.h>

enum {
	LEAST_MB = 64
};

/* A number in kB from a file like /proc/meminfo that begins so; 0 if it is not there. */
static uint64_t megabytes_in(const char *path, const char *beginning, const char *label)
{
	g_autofree char *text = NULL;

	if (!g_file_get_contents(path, &text, NULL, NULL) || !g_str_has_prefix(text, beginning))
		return 0;
	const char *line = strstr(text, label);
	return line ? g_ascii_strtoull(line + strlen(label), NULL, 10) >> 10 : 0;
}

/* By the name of the process, since Slurm's own unit writes no pid file. */
static uint64_t controller_megabytes(void)
{
	g_autoptr(GDir) processes = g_dir_open("/proc", 0, NULL);
	uint64_t largest = 0;

	for (const char *pid = NULL; processes && (pid = g_dir_read_name(processes));) {
		g_autofree char *path = g_build_filename("/proc", pid, "status", NULL);
		const uint64_t size = g_ascii_isdigit(*pid)
					      ? megabytes_in(path, "Name:\tslurmctld", "VmRSS:")
					      : 0;
		largest = MAX(largest, size);
	}
	return largest;
}

bool memory_choose_cap(uint64_t wanted_mb, uint64_t *cap_mb, struct obstacle *obstacle)
{
	const uint64_t free_mb = megabytes_in("/proc/meminfo", "", "MemAvailable:");
	const uint64_t real_mb = controller_megabytes();
	const uint64_t needed_mb = MAX(LEAST_MB, real_mb);

	*cap_mb = wanted_mb ? MIN(wanted_mb, free_mb - free_mb / 10) : free_mb / 2;
	return *cap_mb >= needed_mb ||
	       obstruct(obstacle, REMEDY_MEMORY,
			"the test copy needs about %" PRIu64 " MB of memory, and may have %" PRIu64
			" of the %" PRIu64 " MB that are free",
			needed_mb, *cap_mb, free_mb);
}
