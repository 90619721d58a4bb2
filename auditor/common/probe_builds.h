/* The installed probes: one build for each Slurm release, under the same prefix as this program. */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The path of one of them; the newest for choice 0, and round again after the oldest. */
char *probe_build_choose(uint32_t choice, GError **error);

/* The path of the one for a version such as "24.11.5", or NULL if it is not installed. */
char *probe_build_for(const char *version);

/* Advice naming the build that a Slurm needs, from the output of `sinfo --version`; NULL if that
 * build is installed or the text names no release. */
char *probe_build_missing(const char *slurm_version);

/* A part of this installation, wherever that has been moved. For g_free(). */
char *installed_path(const char *from_bin);
