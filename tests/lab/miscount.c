/* Preloaded into a test slurmctld to give it defects: some that Slurm has since fixed, some made
 * up.
 *
 * A file in $MISCOUNT_DIR arms one fault, and is removed when the fault strikes:
 *   release-twice  the next job to end is released twice
 *   skip-release   the next job to end is not released
 *   keep-licenses  the next job to end is charged its licences again, so that they stay in use
 *   lose-suspended the next rebuild drops the job that was suspended last
 *   lose-all-suspended  the same for each of the last eight
 *   release-late   the job that ended last is released again when the nodes are next read
 * The last three keep a pointer to the job, so they must strike before its record is purged. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct job;

static struct job *last_ended;
static struct job *suspended[8]; /* the last one first */

static bool strikes(const char *fault)
{
	const char *path = getenv("MISCOUNT_DIR");
	const int folder = path ? open(path, O_RDONLY | O_DIRECTORY) : -1;

	if (folder < 0)
		return false;
	const bool armed = unlinkat(folder, fault, 0) == 0;
	close(folder);
	return armed;
}

static int release(struct job *job)
{
	int (*real)(struct job *) = dlsym(RTLD_NEXT, "select_g_job_fini");

	return real(job);
}

static int call_real(const char *name)
{
	int (*real)(void) = dlsym(RTLD_NEXT, name);

	return real();
}

int select_g_job_fini(struct job *job)
{
	int (*charge_licenses)(struct job *, bool) = dlsym(RTLD_DEFAULT, "license_job_get");

	last_ended = job;
	if (strikes("keep-licenses"))
		charge_licenses(job, false);
	if (strikes("release-twice"))
		release(job);
	return strikes("skip-release") ? 0 : release(job);
}

int select_g_job_suspend(struct job *job, bool by_admin)
{
	int (*real)(struct job *, bool) = dlsym(RTLD_NEXT, "select_g_job_suspend");

	memmove(suspended + 1, suspended, sizeof suspended - sizeof(struct job *));
	suspended[0] = job;
	return real(job, by_admin);
}

int select_g_reconfigure(void)
{
	const int status = call_real("select_g_reconfigure");

	if (suspended[0] && strikes("lose-suspended"))
		release(suspended[0]);
	if (suspended[0] && strikes("lose-all-suspended"))
		for (size_t i = 0; i < sizeof suspended / sizeof(struct job *) && suspended[i]; i++)
			release(suspended[i]);
	return status;
}

int select_g_select_nodeinfo_set_all(void)
{
	if (last_ended && strikes("release-late"))
		release(last_ended);
	return call_real("select_g_select_nodeinfo_set_all");
}
