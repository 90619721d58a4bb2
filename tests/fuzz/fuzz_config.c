/* sledger.conf, and the part of slurm.conf that is read without libslurm. */
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "auditor/common/config.h"
#include "tests/fuzz/fuzzing.h"

static void ignore(const char *text G_GNUC_UNUSED)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static int fd = -1;
	static char path[64];
	g_autofree char *lower = g_ascii_strdown(size ? (const char *)data : "", (gssize)size);
	g_autoptr(GError) error = NULL;

	/* Include would have it read this machine's files. */
	if (strstr(lower, "nclude") || names_many_hosts(data, size))
		return 0;
	if (fd < 0) {
		fd = memfd_create("config", 0);
		g_snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
		g_setenv("SLURM_CONF", path, TRUE);
		g_set_printerr_handler(ignore);
	}
	if (ftruncate(fd, 0) != 0 || pwrite(fd, data, size, 0) != (ssize_t)size)
		abort();
	struct config *config = config_load(path, &error);
	if (!config && !error)
		abort();
	if (config)
		json_decref(config_view(config));
	config_destroy(config);
	return 0;
}
