/* How much memory the copy may have, so that the real controller never lacks any for its sake. */
#pragma once

#include <stdint.h>

#include "auditor/rehearsal/obstacle.h"

/* `wanted_mb` is RehearsalMemoryMB. `pid_file` is the real controller's, or NULL; if that runs
 * here, the copy is expected to grow as large. */
bool memory_choose_cap(uint64_t wanted_mb, const char *pid_file, uint64_t *cap_mb,
		       struct obstacle *obstacle);
