#include "auditor/rehearsal/blame.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "protocol/rehearsal/start_log.h"
#include "state/base/loops.h"

#define REMEDY_APPARMOR                                                                            \
	"AppArmor's profile bwrap-userns-restrict denies capabilities to what /usr/bin/bwrap "     \
	"starts. Run as root, with a copy of bwrap first in PATH: install -m 700 /usr/bin/bwrap "  \
	"/usr/local/sbin/bwrap"
#define REMEDY_REPORT "Check this change by other means, and report the case to sledger's authors."

enum {
	EXIT_OF_LOADER = 127
};

bool blame_is_hidden(const struct sandbox_plan *plan, const char *path)
{
	g_autofree char *own = workspace_path(plan->workspace, path);
	g_autofree char *real = realpath(path, NULL);

	return real && !g_hash_table_contains(plan->mirrored, path) &&
	       !g_file_test(own, G_FILE_TEST_EXISTS) &&
	       !(programs_show(plan->programs, path) && programs_show(plan->programs, real));
}

static bool had_its_files(const struct blame_evidence *evidence, const char *words,
			  struct obstacle *obstacle)
{
	g_autoptr(GPtrArray) paths = start_log_paths(words);

	FOR_EACH_POINTER (const char, path, paths)
		if (!g_str_has_prefix(path, evidence->state_dir) &&
		    blame_is_hidden(evidence->plan, path))
			return obstruct(
				obstacle, REMEDY_REPORT,
				"the test copy needs %s, which is not visible in its sandbox: %s",
				(const char *)path, words);
	return true;
}

/* A QOS may be newer than the saved cache of slurmdbd, and only slurmdbd can tell. */
static bool knew_the_qos(const struct blame_evidence *evidence, const char *words,
			 struct obstacle *obstacle)
{
	return !evidence->has_old_cache || !start_log_blames_qos(words) ||
	       obstruct(obstacle, REMEDY_CACHE,
			"the test copy does not know of a QOS that slurmdbd may have: %s", words);
}

static bool lacked_nothing(const char *words, struct obstacle *obstacle)
{
	switch (start_log_want(words)) {
	case START_WANTS_MEMORY:
		return obstruct(obstacle, REMEDY_MEMORY, "the test copy ran out of memory: %s",
				words);
	case START_WANTS_DISK:
		return obstruct(obstacle, REMEDY_DISK, "the test copy ran out of disk: %s", words);
	case START_WANTS_LIBRARY:
		return obstruct(obstacle,
				"See with ldd whether the library is missing outside too.",
				"the test copy lacks a library: %s", words);
	case START_WANTS_DATABASE:
		return obstruct(obstacle, REMEDY_CACHE, "the test copy needs slurmdbd itself: %s",
				words);
	case START_WANTS_PRIVILEGE:
		return obstruct(obstacle, REMEDY_REPORT,
				"the sandbox blocked something that the test copy needs: %s",
				words);
	case START_WANTS_NOTHING:
		break;
	}
	return true;
}

static bool is_crash(int number)
{
	return number == SIGSEGV || number == SIGABRT || number == SIGBUS || number == SIGFPE ||
	       number == SIGILL;
}

static bool ended_by_itself(const struct blame_evidence *evidence, const char *last_line,
			    struct obstacle *obstacle)
{
	const int status = evidence->sandbox->copy_status;
	const uint64_t cap_mb = evidence->plan->memory_mb;

	/* What cannot allocate may crash without a word. */
	if (evidence->sandbox->copy_peak_mb > cap_mb - cap_mb / 4)
		return obstruct(obstacle, REMEDY_MEMORY,
				"the test copy ended near its cap of %" PRIu64 " MB of memory",
				cap_mb);
	if (WIFSIGNALED(status))
		return is_crash(WTERMSIG(status)) ||
		       obstruct(obstacle, "Try again. The kernel's log tells if memory ran out.",
				"the test copy was ended by signal %d (%s)", WTERMSIG(status),
				g_strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status) == EXIT_OF_LOADER)
		return obstruct(obstacle, "Name slurmctld itself, not a script that starts it.",
				"%s does not run in the sandbox: %s",
				evidence->plan->programs->slurmctld, last_line);
	return WEXITSTATUS(status) != 0 ||
	       obstruct(obstacle, "Try again.", "the test copy was told to shut down");
}

/* Ubuntu's profile for bubblewrap lets it make namespaces, and denies the program in them every
 * capability, whoever runs it. The keeper needs some for a moment. */
static bool is_confined_by_apparmor(void)
{
	return g_file_test("/etc/apparmor.d/bwrap-userns-restrict", G_FILE_TEST_EXISTS) &&
	       !g_file_test("/etc/apparmor.d/disable/bwrap-userns-restrict", G_FILE_TEST_EXISTS) &&
	       g_file_test("/sys/module/apparmor", G_FILE_TEST_IS_DIR);
}

static const char *remedy_for_namespaces(void)
{
	if (is_confined_by_apparmor())
		return REMEDY_APPARMOR;
	return geteuid() ? "Run as root, or allow user namespaces for SlurmUser."
			 : "Run where namespaces and mounts are allowed, which a container or a "
			   "service's unit may forbid.";
}

static bool sandbox_held(const struct sandbox *sandbox, const char *last_line,
			 struct obstacle *obstacle)
{
	switch (sandbox->state) {
	case SANDBOX_FAILED:
		if (sandbox->why)
			return obstruct(obstacle, REMEDY_REPORT,
					"the sandbox failed: %s; its last line: %s", sandbox->why,
					last_line);
		return obstruct(obstacle, remedy_for_namespaces(), "the sandbox failed: %s",
				last_line);
	case SANDBOX_REFUSED:
		if (strstr(sandbox->why, g_strerror(EPERM)))
			return obstruct(obstacle, remedy_for_namespaces(),
					"the sandbox was denied a right that it needs: %s",
					sandbox->why);
		return obstruct(obstacle,
				"Check that bwrap is bubblewrap's own, and that no key or state "
				"lies among libraries or plugins.",
				"the sandbox is not sealed, so slurmctld was not started: %s",
				sandbox->why);
	case SANDBOX_EXPIRED:
		return obstruct(obstacle, REMEDY_TIME,
				"the test copy ran out of time; its last line: %s", last_line);
	case SANDBOX_RUNS:
	case SANDBOX_COPY_ENDED:
		break;
	}
	return true;
}

char *blame_slurm(const struct blame_evidence *evidence, struct obstacle *obstacle)
{
	const GPtrArray *messages = evidence->messages;
	const char *last_line = messages->len ? messages->pdata[messages->len - 1] : "none";
	const int status = evidence->sandbox->copy_status;
	g_autofree char *words = start_log_last_words(messages);

	g_assert(evidence->sandbox->state != SANDBOX_RUNS);
	if (!sandbox_held(evidence->sandbox, last_line, obstacle) ||
	    !ended_by_itself(evidence, last_line, obstacle) ||
	    !lacked_nothing(words ? words : last_line, obstacle) ||
	    (words && !(had_its_files(evidence, words, obstacle) &&
			knew_the_qos(evidence, words, obstacle))))
		return NULL;
	if (WIFSIGNALED(status))
		return g_strdup_printf("it crashed with signal %d (%s)%s%s", WTERMSIG(status),
				       g_strsignal(WTERMSIG(status)), words ? " after " : "",
				       words ? words : "");
	return words ? g_steal_pointer(&words)
		     : g_strdup_printf("it exited with status %d; its last line: %s",
				       WEXITSTATUS(status), last_line);
}
