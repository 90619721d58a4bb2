/* Finds the message in a line, behind whatever Slurm, syslog, a container, grep or a mail program
 * has put before it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The texts point into the line. */
struct log_frame {
	const char *message;
	const char *stamp;     /* for log_time_read(); may be NULL */
	uint32_t stamp_length; /* if it is in brackets; else 0 */
	const char *host;      /* up to a space, as syslog gives it; may be NULL */
	const char *program;   /* likewise, with its colon */
	bool headed;      /* it has a stamp or a program's name, so it continues no other line */
	bool tagged;      /* with slurmctld's name */
	bool echo;        /* from standard error, which the journal keeps beside syslog's copy */
	uint32_t repeats; /* that syslog folded into this line, or 0 */
};

struct log_frame log_frame_split(const char *line);

/* A JSON object of journalctl or a container runtime as a plain line, for g_free(); else NULL. */
char *log_frame_unpack_json(const char *line);
