/* What a slurmctld in the foreground prints while it starts. Texts are the caller's to free. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* The line without its time and the program's name. NULL for one that only an override causes. */
char *start_log_message(const char *line);

bool start_log_says_running(const char *message);

/* Of what `scontrol ping` prints. */
bool start_log_says_up(const char *answer);

/* The file that Slurm has begun to wait a minute for, before it gives up; or NULL. */
char *start_log_awaited_file(const char *message);

/* The host that it could not resolve, or NULL. */
char *start_log_unresolved_host(const char *message);

/* The lines that tell why it ended, joined: the fatal one and the errors that led up to it. NULL
 * if the log does not end in any. */
char *start_log_last_words(const GPtrArray *messages);

/* What those last words blame, where a sandbox could be the cause. */
enum start_want {
	START_WANTS_NOTHING,
	START_WANTS_MEMORY,
	START_WANTS_DISK,
	START_WANTS_LIBRARY,
	START_WANTS_DATABASE,
	START_WANTS_PRIVILEGE,
};

enum start_want start_log_want(const char *last_words);

/* The absolute paths in them. */
GPtrArray *start_log_paths(const char *last_words);

/* Whether a partition names a QOS that the controller does not know. */
bool start_log_blames_qos(const char *last_words);
