/* slurmctld never changes a state file; it puts a new one in its place, in steps:
 *
 *   slurmctld   writes job_state.new, and links job_state as job_state.old
 *   slurmctld   unlinks job_state
 *   we          list the folder, and would start a copy without jobs
 *   slurmctld   links job_state.new as job_state
 *
 * So all files are opened first, and opened again until two listings agree and none is missing.
 * What is open can then be copied at leisure.
 */
#include "auditor/rehearsal/state_copy.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "auditor/rehearsal/layout.h"
#include "protocol/rehearsal/saved_state.h"
#include "state/base/loops.h"

enum {
	ATTEMPTS = 100,
	ATTEMPTS_FOR_MISSING = 40, /* after which slurmctld is taken to have died in a save */
	PAUSE_US = 25000,
	VERSIONS = 3, /* of each file, once the copy saves */
	SPARE_BYTES = 64 << 20,
	FOLDER_BYTES = 4096,
	/* slurmctld saves at once, but at most every five seconds, and looks once a second. */
	SAVE_GAP_US = 6500000,
};

struct saved_file {
	int fd;
	struct stat status;
	bool is_backup; /* the .old file, in place of one that is missing */
};

static void saved_file_free(void *data)
{
	close(((struct saved_file *)data)->fd);
	g_free(data);
}

static bool cannot_read(const char *path, int failure, struct obstacle *obstacle)
{
	return obstruct(obstacle, REMEDY_USER, "cannot read the saved state: %s: %s", path,
			g_strerror(failure));
}

/* Adds the names of its entries to an array that owns them. */
static bool list(const char *folder, GPtrArray *names)
{
	DIR *listing = opendir(folder);

	if (!listing)
		return false;
	for (const struct dirent *entry = NULL; (errno = 0, entry = readdir(listing));)
		g_ptr_array_add(names, g_strdup(entry->d_name));
	const int failure = errno;
	closedir(listing);
	errno = failure;
	return failure == 0;
}

static bool open_file(const char *folder, const char *name, GHashTable *files,
		      struct obstacle *obstacle)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	g_autofree char *backup = g_strconcat(path, ".old", NULL);
	struct saved_file file = {.fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)};

	if (file.fd < 0 && errno == ENOENT) {
		file.fd = open(backup, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
		file.is_backup = true;
	}
	if (file.fd < 0)
		return errno == ENOENT || cannot_read(path, errno, obstacle);
	if (fstat(file.fd, &file.status) != 0 || !S_ISREG(file.status.st_mode)) {
		close(file.fd);
		return true;
	}
	struct saved_file *kept = g_new(struct saved_file, 1);
	*kept = file;
	g_hash_table_insert(files, g_strdup(name), kept);
	return true;
}

/* By name. */
static GHashTable *open_all(const char *folder, struct obstacle *obstacle)
{
	g_autoptr(GHashTable) files =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, saved_file_free);
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);

	if (!list(folder, names)) {
		cannot_read(folder, errno, obstacle);
		return NULL;
	}
	FOR_EACH_POINTER (char, name, names) {
		if (g_str_has_suffix(name, ".old"))
			*strrchr(name, '.') = '\0';
		if (saved_state_is_needed(name) && !open_file(folder, name, files, obstacle))
			return NULL;
	}
	return g_steal_pointer(&files);
}

static bool is_settled(GHashTable *files, GHashTable *again, bool backups_will_do)
{
	GHashTableIter each;
	void *name = NULL;
	void *value = NULL;

	for (g_hash_table_iter_init(&each, files); g_hash_table_iter_next(&each, &name, &value);) {
		const struct saved_file *file = value;
		const struct saved_file *other = g_hash_table_lookup(again, name);
		if (!other || other->status.st_ino != file->status.st_ino ||
		    (file->is_backup && !backups_will_do))
			return false;
	}
	return g_hash_table_size(files) == g_hash_table_size(again);
}

static GHashTable *open_settled(const char *folder, struct obstacle *obstacle)
{
	for (uint32_t attempt = 0; attempt < ATTEMPTS; attempt++) {
		g_autoptr(GHashTable) files = open_all(folder, obstacle);
		g_autoptr(GHashTable) again = files ? open_all(folder, obstacle) : NULL;
		if (!again)
			return NULL;
		if (is_settled(files, again, attempt >= ATTEMPTS_FOR_MISSING))
			return g_steal_pointer(&files);
		g_usleep(PAUSE_US);
	}
	obstruct(obstacle, "Try again.", "the files in %s kept changing", folder);
	return NULL;
}

/* As paths below the state folder, each after the one that holds it. Without its folder, a pending
 * batch job fails. */
static bool list_job_folders(const char *folder, GPtrArray *paths, struct obstacle *obstacle)
{
	g_autoptr(GPtrArray) hashes = g_ptr_array_new_with_free_func(g_free);

	if (!list(folder, hashes))
		return cannot_read(folder, errno, obstacle);
	FOR_EACH_POINTER (const char, name, hashes) {
		g_autofree char *hash = g_build_filename(folder, name, NULL);
		g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func(g_free);
		if (!saved_state_is_hash_folder(name))
			continue;
		if (!list(hash, jobs) && errno != ENOTDIR)
			return cannot_read(hash, errno, obstacle);
		g_ptr_array_add(paths, g_strdup(name));
		FOR_EACH_POINTER (const char, job, jobs)
			if (saved_state_is_job_folder(job))
				g_ptr_array_add(paths, g_build_filename(name, job, NULL));
	}
	return true;
}

static bool has_room(const struct workspace *workspace, GHashTable *files, guint folders,
		     struct obstacle *obstacle)
{
	uint64_t needed = SPARE_BYTES + (uint64_t)folders * FOLDER_BYTES;
	struct statvfs disk;

	FOR_EACH_VALUE (const struct saved_file, file, files)
		needed += VERSIONS * (uint64_t)file->status.st_size;
	if (statvfs(workspace->path, &disk) != 0)
		return obstruct(obstacle, REMEDY_DISK, "%s: %s", workspace->path,
				g_strerror(errno));
	const uint64_t room = (uint64_t)disk.f_bavail * disk.f_frsize;
	return room >= needed || obstruct(obstacle, REMEDY_DISK,
					  "the test copy needs %" PRIu64
					  " MB of disk, and %s has %" PRIu64 " MB free",
					  needed >> 20, workspace->path, room >> 20);
}

static bool copy_file(const char *name, const struct saved_file *file,
		      const struct workspace *workspace, GHashTable *people,
		      struct obstacle *obstacle)
{
	g_autofree char *inside = g_build_filename(INSIDE_STATE, name, NULL);
	const size_t size = (size_t)file->status.st_size;
	g_autofree char *bytes = g_try_malloc(size + 1);

	if (!bytes)
		return obstruct(obstacle, REMEDY_MEMORY, "there is no memory to copy %s", name);
	for (size_t done = 0; done < size;) {
		const ssize_t count = read(file->fd, bytes + done, size - done);
		if (count <= 0)
			return obstruct(obstacle, "Try again.", "cannot read all of %s: %s", name,
					g_strerror(count ? errno : ENODATA));
		done += (size_t)count;
	}
	if (strcmp(name, SAVED_ASSOCIATIONS) == 0 || strcmp(name, SAVED_RESERVATIONS) == 0)
		saved_state_names(bytes, size, people);
	return workspace_add_file(workspace, inside, bytes, size, 0600, obstacle);
}

/* All jobs' folders are links to one. A second name for the first link is far cheaper than a link
 * of its own, until the file system allows no more names. */
static bool link_job_folder(const char *path, char **first, struct obstacle *obstacle)
{
	if (*first && link(*first, path) == 0)
		return true;
	g_free(*first);
	*first = g_strdup(path);
	return symlink(INSIDE_JOB, path) == 0 ||
	       obstruct(obstacle, REMEDY_DISK, "cannot make %s: %s", path, g_strerror(errno));
}

/* slurmctld dies if a job that it starts has no script or environment. All get the same empty ones.
 */
static bool add_job_folders(const struct workspace *workspace, const GPtrArray *paths,
			    struct obstacle *obstacle)
{
	static const char script[] = "#!/nonexistent\n";
	static const struct {
		uint32_t count;
		char variable[sizeof "A=1"];
	} environment = {1, "A=1"};
	g_autofree char *first_link = NULL;

	FOR_EACH_POINTER (const char, relative, paths) {
		g_autofree char *inside = g_build_filename(INSIDE_STATE, relative, NULL);
		g_autofree char *path = workspace_path(workspace, inside);

		if (strchr(relative, '/') ? !link_job_folder(path, &first_link, obstacle)
					  : !workspace_add_folder(workspace, inside, obstacle))
			return false;
	}
	return workspace_add_file(workspace, INSIDE_JOB "/script", script, sizeof script, 0644,
				  obstacle) &&
	       workspace_add_file(workspace, INSIDE_JOB "/environment", &environment,
				  sizeof environment, 0644, obstacle);
}

/* In microseconds of the wall clock; 0 if nothing can be seen. */
static int64_t last_save(const char *state_dir)
{
	static const char *const names[] = {SAVED_JOBS, "node_state", "part_state",
					    SAVED_RESERVATIONS};
	int64_t last = 0;
	struct stat status;

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		g_autofree char *path = g_build_filename(state_dir, names[i], NULL);
		if (stat(path, &status) == 0)
			last = MAX(last, status.st_mtim.tv_sec * G_USEC_PER_SEC +
						 status.st_mtim.tv_nsec / 1000);
	}
	return last;
}

void state_await_save(const char *state_dir)
{
	const int64_t last = last_save(state_dir);
	const int64_t deadline =
		g_get_monotonic_time() + MIN(last - g_get_real_time(), 0) + SAVE_GAP_US;

	while (g_get_monotonic_time() < deadline && last_save(state_dir) == last)
		g_usleep(PAUSE_US);
	/* One save writes the files in turn. */
	for (int64_t seen = last;
	     seen != last_save(state_dir) && g_get_monotonic_time() < deadline + SAVE_GAP_US;
	     g_usleep(8UL * PAUSE_US))
		seen = last_save(state_dir);
}

/* `folders` gets those of the jobs. */
static GHashTable *open_state(const char *state_dir, const struct unix_user *owner,
			      GPtrArray *folders, struct obstacle *obstacle)
{
	GArray *own_groups = unix_user_assume(owner);

	state_await_save(state_dir);
	GHashTable *files = open_settled(state_dir, obstacle);

	if (files && !list_job_folders(state_dir, folders, obstacle))
		g_clear_pointer(&files, g_hash_table_unref);
	unix_user_resign(own_groups);
	return files;
}

bool state_copy(const char *state_dir, const struct workspace *workspace, GHashTable *people,
		int64_t *saved_at, struct obstacle *obstacle)
{
	g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GHashTable) files = open_state(state_dir, workspace->owner, folders, obstacle);
	const struct saved_file *jobs = files ? g_hash_table_lookup(files, SAVED_JOBS) : NULL;
	GHashTableIter each;
	void *name = NULL;
	void *file = NULL;

	/* A controller that has had no job has saved none, from the time that it first started. */
	if (files && !jobs)
		jobs = g_hash_table_lookup(files, SAVED_CLUSTER_NAME);
	if (!jobs)
		return obstruct(obstacle,
				"Rehearse on a host that mounts StateSaveLocation, once slurmctld "
				"has saved its state there.",
				"%s has no " SAVED_JOBS, state_dir);
	*saved_at = jobs->status.st_mtime;
	if (!has_room(workspace, files, folders->len, obstacle))
		return false;
	for (g_hash_table_iter_init(&each, files); g_hash_table_iter_next(&each, &name, &file);)
		if (!copy_file(name, file, workspace, people, obstacle))
			return false;
	return add_job_folders(workspace, folders, obstacle);
}

bool state_put_cache(const struct workspace *workspace, const char *name, const char *base64,
		     GHashTable *people, struct obstacle *obstacle)
{
	g_autofree char *inside = g_build_filename(INSIDE_STATE, name, NULL);
	gsize size = 0;
	g_autofree guchar *bytes = g_base64_decode(base64, &size);

	if (people)
		saved_state_names((const char *)bytes, size, people);
	/* A reconfigure would save the old TRES over the new, through a file of this name. */
	return workspace_add_folder(workspace, INSIDE_STATE "/" SAVED_TRES ".new", obstacle) &&
	       workspace_add_file(workspace, inside, bytes, size, 0600, obstacle);
}
