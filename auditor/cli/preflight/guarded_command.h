/* The COMMAND of `sledger guard`: what it is taken to do, and running it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct guarded_command {
	char *const *words; /* NULL-terminated */
	char *program;      /* the first word, as found on the path */
	char *text;         /* for display */
	bool recognised;
	const char *const
		*scontrol; /* from that word on, unless it is no scontrol or reconfigures */
	uint32_t triggers; /* the kinds of rebuild that it may make */
};

bool guarded_command_init(struct guarded_command *command, char *const *words, GError **error);
void guarded_command_clear(struct guarded_command *command);

enum command_end {
	COMMAND_NOT_RUN,
	COMMAND_NOT_STARTED, /* it was tried */
	COMMAND_SUCCEEDED,
	COMMAND_FAILED,
	COMMAND_TIMED_OUT,
	COMMAND_ENDS,
};

extern const char *const command_end_names[COMMAND_ENDS];

struct command_result {
	enum command_end end;
	int exit_status; /* -1 unless it exited */
	char *how;       /* "exited with status 1"; for g_free() */
};

/* Without a shell, in a process group of its own, which is ended when the time is up. An
 * interruption is passed on to it. */
struct command_result guarded_command_run(const struct guarded_command *command,
					  int64_t timeout_seconds, bool output_to_stderr);

/* Between these two, a signal that would end or stop us is only noted. */
void interruptions_catch(void);
void interruptions_release(void);

/* The signal that has come since the last call, or 0. */
int interruption_take(void);
