/* Preloaded into a test slurmctld. When it crashes, this writes the thread's name and stack to
 * $MISCOUNT_DIR/backtrace. Slurm exports most of its functions, so their names show even in a
 * stripped program; for the others there is an offset. */
#include <dlfcn.h>
#include <execinfo.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
	FRAMES = 40,
	THREAD_NAME_SIZE = 16,
};

static const char *folder;

static void on_crash(int number)
{
	void *frames[FRAMES];
	char thread[THREAD_NAME_SIZE + 1] = "";
	const int fd = openat(open(folder, O_RDONLY | O_DIRECTORY), "backtrace",
			      O_WRONLY | O_CREAT | O_APPEND, 0644);

	prctl(PR_GET_NAME, thread);
	thread[strlen(thread)] = '\n';
	if (write(fd, thread, strlen(thread)) > 0)
		backtrace_symbols_fd(frames, backtrace(frames, FRAMES), fd);
	(void)raise(number);
}

static int real_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
	union {
		void *symbol;
		int (*call)(int, const struct sigaction *, struct sigaction *);
	} next = {dlsym(RTLD_NEXT, "sigaction")};

	return next.call(number, action, old);
}

/* From 24.11 slurmctld catches SIGABRT itself, which would cost us the stack of an abort(). */
int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
	return real_sigaction(sig, folder && sig == SIGABRT ? NULL : act, oact);
}

__attribute__((constructor)) static void watch_for_crashes(void)
{
	static const int signals[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE};
	const struct sigaction action = {.sa_handler = on_crash, .sa_flags = SA_RESETHAND};
	void *frame = NULL;

	folder = getenv("MISCOUNT_DIR");
	if (!folder)
		return;
	backtrace(&frame, 1); /* the first call loads a library, which a signal handler must not */
	for (size_t i = 0; i < sizeof signals / sizeof *signals; i++)
		real_sigaction(signals[i], &action, NULL);
}
