/* The log is rotated while we read it:
 *
 *   logrotate   renames the file
 *   slurmctld   goes on writing to it, so it is drained whether or not the name is back
 *   logrotate   creates its successor, which is read from its start beside the renamed one
 *   slurmctld   is told to reopen; the renamed file is closed once it has long been idle
 *
 * With copytruncate the file is emptied instead, and can grow past our position before the next
 * look. A hash of the bytes before that position tells. */
#include "auditor/daemon/log/log_follower.h"

#include <errno.h>
#include <ev.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "auditor/common/clock.h"
#include "auditor/common/timer.h"
#include "auditor/common/users.h"
#include "auditor/daemon/log/journal_follower.h"
#include "auditor/daemon/threads/errands.h"
#include "auditor/daemon/threads/report.h"
#include "protocol/text/line_buffer.h"
#include "protocol/text/log_frame.h"
#include "protocol/text/log_line.h"
#include "protocol/text/log_time.h"

enum {
	POLL_EVERY_MS =
		1000,       /* inotify sees neither a symlink's change nor a network file system */
	WAKE_DELAY_MS = 50, /* lets a burst of lines be read at once */
	READS_PER_POLL = 16,
	TAIL_SIZE = 128,
	RECALLED_BYTES = 32 << 20,
	RENAMED_IDLE_MS = 300000,
	TROUBLE_AFTER_MS = 30000, /* a rotation, or a late mount at boot, is no cause for alarm */
	DIRECTORY_PATIENCE_MS = 10000,
};

struct log_file {
	int fd; /* -1 if none */
	dev_t device;
	ino_t inode;
	off_t offset;
	uint32_t tail; /* a hash of the bytes before the offset */
	int64_t grew_ms;
	struct line_buffer lines;
};

struct log_follower {
	struct log_listener listener;
	char *path;
	char *problem;
	char *watched; /* the path with its symlinks resolved */
	json_t *saved;
	bool from_start; /* a file that appears while we look holds only news */
	bool catching_up;
	bool has_recalled;
	bool behind;
	struct log_file current;
	struct log_file renamed;
	int64_t in_reach_ms; /* when the path last led to a log, or was set */
	char *slurm_user;
	uid_t slurm_uid;
	bool has_slurm_uid;
	bool looking_up;
	struct errands *directory;
	struct journal_follower *journal;
	ev_io journal_change;
	ev_stat change;
	struct timer timer;
};

struct user_lookup {
	struct log_follower *follower;
	char *name;
	uid_t uid;
};

static uint32_t tail_hash(int fd, off_t offset)
{
	char tail[TAIL_SIZE + 1] = {0};
	const off_t length = MIN(offset, TAIL_SIZE);

	return pread(fd, tail, (size_t)length, offset - length) == length ? g_str_hash(tail) : 0;
}

static void seek(struct log_file *file, off_t offset)
{
	lseek(file->fd, offset, SEEK_SET);
	file->offset = offset;
	file->tail = tail_hash(file->fd, offset);
	line_buffer_reset(&file->lines);
}

static void close_file(struct log_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	file->fd = -1;
}

/* Returns the reason for a failure. */
static const char *open_file(struct log_file *file, const char *path)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return g_strerror(errno);
	if (!S_ISREG(status.st_mode))
		return "not a regular file";
	file->fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (file->fd < 0)
		return g_strerror(errno);
	fstat(file->fd, &status);
	file->device = status.st_dev;
	file->inode = status.st_ino;
	file->grew_ms = clock_now().steady_ms;
	seek(file, 0);
	return NULL;
}

static bool resume(struct log_file *file, const json_t *saved)
{
	const off_t offset = json_get_number(saved, "offset");

	if ((int64_t)file->inode != json_get_number(saved, "inode") ||
	    tail_hash(file->fd, offset) != json_get_u32(saved, "tail"))
		return false;
	seek(file, offset);
	return true;
}

/* The log was rotated while we were away: finish the old file if it still lies beside it. */
static bool resume_renamed(struct log_follower *follower)
{
	g_autofree char *folder = g_path_get_dirname(follower->watched);
	g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);

	for (const char *name = NULL; listing && (name = g_dir_read_name(listing));) {
		g_autofree char *path = g_build_filename(folder, name, NULL);
		struct stat status;
		if (lstat(path, &status) != 0 ||
		    (int64_t)status.st_ino != json_get_number(follower->saved, "inode"))
			continue;
		if (!open_file(&follower->renamed, path) &&
		    resume(&follower->renamed, follower->saved))
			return true;
		close_file(&follower->renamed);
	}
	return false;
}

/* Returns whether it goes on from where reading stopped, with nothing missed. */
static bool choose_start(struct log_follower *follower)
{
	if (g_strcmp0(json_get_text(follower->saved, "path"), follower->path) == 0) {
		follower->catching_up = true;
		return resume(&follower->current, follower->saved) || resume_renamed(follower);
	}
	if (!follower->from_start)
		seek(&follower->current, lseek(follower->current.fd, 0, SEEK_END));
	return follower->renamed.fd >= 0;
}

/* 0 if the line has no time. */
static int64_t time_of_line(struct log_clock *clock, const char *line)
{
	return log_time_read(clock, log_frame_split(line).stamp) / SECOND_MS;
}

/* Goes over the lines just before the file's position, for what they tell of jobs that are still
 * there. */
static void recall(const struct log_follower *follower, struct log_file *file)
{
	struct log_clock clock = {.latest = moment_seconds(clock_now())};
	const off_t end = file->offset;
	off_t at = MAX(end - RECALLED_BYTES, 0);
	bool is_whole = at == 0;
	struct log_event event;
	bool cut = false;

	seek(file, at);
	for (ssize_t got = 0; at < end && (got = line_buffer_fill(&file->lines, file->fd)) > 0;) {
		at += got;
		for (const char *line = NULL; (line = line_buffer_next(&file->lines, &cut)) &&
					      at - (off_t)line_buffer_pending(&file->lines) <= end;
		     is_whole = true) {
			const int64_t time = is_whole && log_line_parse(line, &event)
						     ? time_of_line(&clock, line)
						     : 0;

			if (time)
				follower->listener.remark(follower->listener.context, &event, time);
		}
	}
	seek(file, end);
}

static void watch_target(struct log_follower *follower)
{
	char *target = realpath(follower->path, NULL);

	ev_stat_stop(EV_DEFAULT, &follower->change);
	g_free(follower->watched);
	follower->watched = g_strdup(target ? target : follower->path);
	free(target);
	ev_stat_set(&follower->change, follower->watched, 0);
	ev_stat_start(EV_DEFAULT, &follower->change);
}

static void set_problem(struct log_follower *follower, const char *problem)
{
	if (problem && g_strcmp0(problem, follower->problem) != 0)
		report(LOG_NOTICE,
		       "cannot follow %s (%s); checking the cluster only on its timer (Interval)",
		       follower->path, problem);
	g_free(follower->problem);
	follower->problem = g_strdup(problem);
}

static void open_current(struct log_follower *follower)
{
	const char *problem = open_file(&follower->current, follower->path);
	const bool absent = problem && !g_file_test(follower->path, G_FILE_TEST_EXISTS);

	set_problem(follower, problem);
	if (problem) {
		follower->from_start |= absent;
		return;
	}
	watch_target(follower);
	if (!choose_start(follower))
		follower->listener.gap(follower->listener.context);
	if (!follower->has_recalled)
		recall(follower,
		       follower->renamed.fd >= 0 ? &follower->renamed : &follower->current);
	follower->has_recalled = true;
	g_clear_pointer(&follower->saved, json_decref);
	follower->from_start = true;
}

/* Returns why the name leads nowhere, or NULL. */
static const char *notice_rotation(struct log_follower *follower)
{
	struct log_file *current = &follower->current;
	struct stat status;

	/* While the name is missing, slurmctld still writes to the file that we have. */
	if (stat(follower->path, &status) != 0)
		return g_strerror(errno);
	if (status.st_dev == current->device && status.st_ino == current->inode)
		return NULL;
	close_file(&follower->renamed);
	const struct log_file spare = follower->renamed;
	follower->renamed = *current;
	follower->renamed.grew_ms = clock_now().steady_ms;
	*current = spare;
	return NULL;
}

static void take_lines(const struct log_follower *follower, struct log_file *file,
		       struct moment now)
{
	struct log_clock clock = {.latest = moment_seconds(now)};
	struct log_event event;
	const char *line = NULL;
	bool cut = false;

	while ((line = line_buffer_next(&file->lines, &cut))) {
		if (!log_line_parse(line, &event))
			continue;
		follower->listener.remark(follower->listener.context, &event,
					  follower->catching_up ? time_of_line(&clock, line) : 0);
		/* The controller's own timestamps date a rebuild from before our start better. */
		if (!(follower->catching_up && event.kind == LOG_EVENT_REBUILD))
			follower->listener.event(follower->listener.context, &event, now);
	}
}

/* Returns whether more is waiting. */
static bool drain(const struct log_follower *follower, struct log_file *file)
{
	const struct moment now = clock_now();
	struct statvfs disk;
	ssize_t got = 0;
	uint64_t total = 0;

	if (file->fd < 0)
		return false;
	if (tail_hash(file->fd, file->offset) != file->tail) {
		seek(file, 0);
		follower->listener.gap(follower->listener.context);
	}
	for (int i = 0; i < READS_PER_POLL && (got = line_buffer_fill(&file->lines, file->fd)) > 0;
	     i++) {
		total += (uint64_t)got;
		take_lines(follower, file, now);
	}
	if (!total)
		return false;
	file->offset += (off_t)total;
	file->tail = tail_hash(file->fd, file->offset);
	file->grew_ms = now.steady_ms;
	follower->listener.grew(
		follower->listener.context, total,
		fstatvfs(file->fd, &disk) == 0 ? (int64_t)(disk.f_bavail * disk.f_frsize) : -1);
	return got > 0;
}

static void judge_reach(struct log_follower *follower, const char *problem)
{
	const int64_t now_ms = clock_now().steady_ms;

	if (!problem) {
		follower->in_reach_ms = now_ms;
		follower->listener.trouble(follower->listener.context, NULL);
	} else if (now_ms - follower->in_reach_ms >= TROUBLE_AFTER_MS) {
		g_autofree char *reason = g_strdup_printf("LogFile %s cannot be followed: %s",
							  follower->path, problem);
		follower->listener.trouble(follower->listener.context, reason);
	}
}

static void look_up_user(void *data)
{
	struct user_lookup *lookup = data;

	if (!user_find(lookup->name, &lookup->uid))
		lookup->uid = 0;
}

static void on_user_found(void *data, bool in_time)
{
	const struct user_lookup *lookup = data;
	struct log_follower *follower = lookup->follower;

	follower->looking_up = false;
	if (!in_time)
		return;
	follower->slurm_uid = lookup->uid;
	follower->has_slurm_uid = true;
	log_follower_poll(follower);
}

static void user_lookup_free(void *data)
{
	g_free(((struct user_lookup *)data)->name);
	g_free(data);
}

static void ask_for_slurm_uid(struct log_follower *follower)
{
	if (follower->looking_up)
		return;
	struct user_lookup *lookup = g_new(struct user_lookup, 1);

	*lookup =
		(struct user_lookup){.follower = follower, .name = g_strdup(follower->slurm_user)};
	follower->looking_up = true;
	errands_start(follower->directory,
		      (struct errand_steps){look_up_user, on_user_found, user_lookup_free}, lookup,
		      DIRECTORY_PATIENCE_MS);
}

static void open_journal(struct log_follower *follower)
{
	const char *colon = strchr(follower->path, ':');
	g_autoptr(GError) error = NULL;

	follower->journal = journal_follower_create(colon ? colon + 1 : NULL, follower->slurm_uid,
						    json_get_text(follower->saved, "cursor"),
						    follower->listener, &error);
	set_problem(follower, error ? error->message : NULL);
	if (!follower->journal)
		return;
	g_clear_pointer(&follower->saved, json_decref);
	ev_io_set(&follower->journal_change, journal_follower_fd(follower->journal), EV_READ);
}

static void poll_journal(struct log_follower *follower)
{
	if (!follower->has_slurm_uid)
		ask_for_slurm_uid(follower);
	else if (!follower->journal)
		open_journal(follower);
	judge_reach(follower, follower->has_slurm_uid
				      ? follower->problem
				      : "the user directory does not answer for SlurmUser");
	const bool more = follower->journal && journal_follower_poll(follower->journal);
	if (follower->journal && !more)
		ev_io_start(EV_DEFAULT, &follower->journal_change);
	timer_start(&follower->timer, more ? 0 : POLL_EVERY_MS);
}

void log_follower_poll(struct log_follower *follower)
{
	if (!follower->path) {
		judge_reach(follower, NULL);
		return;
	}
	if (g_str_has_prefix(follower->path, "journal")) {
		poll_journal(follower);
		return;
	}
	const char *missing = follower->current.fd >= 0 ? notice_rotation(follower) : NULL;
	if (follower->current.fd < 0)
		open_current(follower);
	judge_reach(follower, missing ? missing : follower->problem);

	const bool more =
		drain(follower, &follower->renamed) || drain(follower, &follower->current);
	follower->behind = more;
	follower->catching_up &= more;
	if (follower->current.offset &&
	    clock_now().steady_ms - follower->renamed.grew_ms > RENAMED_IDLE_MS)
		close_file(&follower->renamed);
	if (follower->watched && !more)
		ev_stat_start(EV_DEFAULT, &follower->change);
	timer_start(&follower->timer, more ? 0 : POLL_EVERY_MS);
}

static void on_timer(void *context)
{
	log_follower_poll(context);
}

/* The watcher rests until the poll, so a busy log does not wake us for every line. */
static void on_change(struct ev_loop *loop, ev_stat *change, int events G_GNUC_UNUSED)
{
	ev_stat_stop(loop, change);
	timer_start(&((struct log_follower *)change->data)->timer, WAKE_DELAY_MS);
}

static void on_journal_change(struct ev_loop *loop, ev_io *change, int events G_GNUC_UNUSED)
{
	ev_io_stop(loop, change);
	timer_start(&((struct log_follower *)change->data)->timer, WAKE_DELAY_MS);
}

struct log_follower *log_follower_create(const char *slurm_user, struct log_listener listener)
{
	struct log_follower *follower = g_new0(struct log_follower, 1);

	follower->listener = listener;
	follower->current.fd = follower->renamed.fd = -1;
	line_buffer_init(&follower->current.lines, LOG_LINE_LIMIT);
	line_buffer_init(&follower->renamed.lines, LOG_LINE_LIMIT);
	ev_init(&follower->change, on_change);
	timer_init(&follower->timer, on_timer, follower);
	ev_init(&follower->journal_change, on_journal_change);
	follower->slurm_user = g_strdup(slurm_user);
	follower->directory = errands_create(1);
	follower->journal_change.data = follower->change.data = follower;
	return follower;
}

static void stop_following(struct log_follower *follower)
{
	ev_stat_stop(EV_DEFAULT, &follower->change);
	timer_stop(&follower->timer);
	ev_io_stop(EV_DEFAULT, &follower->journal_change);
	journal_follower_destroy(g_steal_pointer(&follower->journal));
	close_file(&follower->current);
	close_file(&follower->renamed);
	g_clear_pointer(&follower->watched, g_free);
	g_clear_pointer(&follower->problem, g_free);
}

void log_follower_destroy(struct log_follower *follower)
{
	if (!follower)
		return;
	stop_following(follower);
	g_free(follower->path);
	errands_destroy(follower->directory);
	line_buffer_clear(&follower->current.lines);
	line_buffer_clear(&follower->renamed.lines);
	json_decref(follower->saved);
	g_free(follower->slurm_user);
	g_free(follower);
}

void log_follower_restore(struct log_follower *follower, json_t *position)
{
	follower->saved = json_incref(position);
}

void log_follower_follow(struct log_follower *follower, const char *path)
{
	if (g_strcmp0(path, follower->path) == 0)
		return;
	stop_following(follower);
	g_free(follower->path);
	follower->path = g_strdup(path);
	follower->from_start = false;
	follower->in_reach_ms = clock_now().steady_ms;
	log_follower_poll(follower);
}

json_t *log_follower_position(const struct log_follower *follower)
{
	const struct log_file *file = &follower->current;

	if (follower->journal)
		return json_pack("{so}", "cursor",
				 json_text(journal_follower_cursor(follower->journal)));
	if (file->fd < 0)
		return NULL;
	const off_t offset = file->offset - (off_t)line_buffer_pending(&file->lines);
	json_t *position = json_object();
	json_set_text(position, "path", follower->path);
	json_set_number(position, "inode", (int64_t)file->inode);
	json_set_number(position, "offset", offset);
	json_set_number(position, "tail",
			offset == file->offset ? file->tail : tail_hash(file->fd, offset));
	return position;
}

bool log_follower_is_current(const struct log_follower *follower)
{
	return follower->current.fd >= 0 && !follower->behind;
}

json_t *log_follower_view(const struct log_follower *follower)
{
	json_t *view = json_object();

	json_set_text(view, "path", follower->path);
	json_set_flag(view, "followed", follower->current.fd >= 0 || follower->journal);
	json_set_text(view, "problem", follower->problem);
	return view;
}
