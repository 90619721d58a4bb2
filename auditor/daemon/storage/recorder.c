#include "auditor/daemon/storage/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "auditor/common/timer.h"
#include "auditor/daemon/threads/report.h"
#include "auditor/daemon/threads/worker.h"
#include "state/base/error.h"

enum {
	WAITING_LIMIT = 256 << 20,
	WRITE_EVERY_MS = 500,
	HANG_MS = 25000,
	CLOSING_MS = 5000,
};

struct recorder {
	int fd;
	int64_t room;
	struct worker *worker;
	GString *waiting;
	GString *writing; /* the thread's while it is not NULL */
	int write_error;
	int64_t ticks_writing;
	bool hangs;
	bool stopped;
	recorder_trouble *trouble;
	void *context;
	struct timer timer;
};

static void write_lines(void *data)
{
	struct recorder *recorder = data;
	const GString *lines = recorder->writing;

	for (size_t done = 0; done < lines->len && !recorder->write_error;) {
		const ssize_t written = write(recorder->fd, lines->str + done, lines->len - done);
		if (written > 0)
			done += (size_t)written;
		else if (errno != EINTR)
			recorder->write_error = errno;
	}
}

static void on_written(void *data)
{
	g_string_free(g_steal_pointer(&((struct recorder *)data)->writing), TRUE);
}

static const char *problem_of(const struct recorder *recorder)
{
	if (recorder->write_error)
		return g_strerror(recorder->write_error);
	return recorder->room < 0 ? "it has reached RecordSizeMB" : "its disk is too slow";
}

/* Trouble is told from here, since a caller of recorder_add() is in the middle of the core. */
static void on_timer(void *context)
{
	struct recorder *recorder = context;

	recorder->ticks_writing = recorder->writing ? recorder->ticks_writing + 1 : 0;
	if (recorder->hangs != (recorder->ticks_writing * WRITE_EVERY_MS > HANG_MS)) {
		recorder->hangs = !recorder->hangs;
		recorder->trouble(recorder->context,
				  recorder->hangs ? "RecordFile hangs: its disk does not answer"
						  : NULL);
	}
	if (recorder->writing)
		return;
	if (recorder->waiting->len && !recorder->write_error) {
		recorder->writing = recorder->waiting;
		recorder->waiting = g_string_new(NULL);
		worker_submit(recorder->worker, write_lines, on_written, recorder);
	} else if (recorder->stopped || recorder->write_error) {
		g_autofree char *reason = g_strconcat(
			"recording to RecordFile has stopped: ", problem_of(recorder), NULL);
		recorder->stopped = true;
		timer_stop(&recorder->timer);
		recorder->trouble(recorder->context, reason);
	}
}

struct recorder *recorder_open(const struct config *config, recorder_trouble *trouble,
			       void *context, GError **error)
{
	const int fd =
		open(config->record_file,
		     O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);

	if (fd < 0) {
		fail(error, "RecordFile: %s: %s", config->record_file, g_strerror(errno));
		return NULL;
	}
	const off_t size = lseek(fd, 0, SEEK_END);
	struct recorder *recorder = g_new(struct recorder, 1);
	*recorder = (struct recorder){.fd = fd,
				      .room = (config->record_megabytes << 20) - size,
				      .worker = worker_create(1),
				      .waiting = g_string_new(size > 0 ? "\n" : ""),
				      .trouble = trouble,
				      .context = context};
	timer_init(&recorder->timer, on_timer, recorder);
	timer_repeat(&recorder->timer, WRITE_EVERY_MS, WRITE_EVERY_MS);
	return recorder;
}

/* On a network file system, closing can hang as writing can. */
static void write_and_close(void *data)
{
	write_lines(data);
	close(((struct recorder *)data)->fd);
}

/* Returns whether the thread has come to rest. */
static bool finish_writing(struct recorder *recorder)
{
	if (!worker_wait(recorder->worker, recorder->hangs ? 0 : CLOSING_MS))
		return false;
	recorder->writing = g_steal_pointer(&recorder->waiting);
	worker_submit(recorder->worker, write_and_close, on_written, recorder);
	return worker_wait(recorder->worker, CLOSING_MS);
}

void recorder_close(struct recorder *recorder)
{
	if (!recorder)
		return;
	timer_stop(&recorder->timer);
	if (!finish_writing(recorder)) {
		report(LOG_WARNING, "RecordFile hangs, so the end of the recording may be lost");
		return;
	}
	worker_destroy(recorder->worker);
	g_free(recorder);
}

void recorder_add(struct recorder *recorder, enum recorded kind, json_t *value, struct moment now)
{
	if (!recorder || recorder->stopped) {
		json_decref(value);
		return;
	}
	g_autofree char *line = recording_line(kind, value, now);
	recorder->room -= (int64_t)strlen(line) + 1;
	recorder->stopped = recorder->room < 0 || recorder->waiting->len > WAITING_LIMIT;
	if (!recorder->stopped)
		g_string_append_c(g_string_append(recorder->waiting, line), '\n');
}
