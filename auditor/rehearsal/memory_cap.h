/* How much memory the copy may have, so that the real controller never lacks any for its sake. */
#pragma once

#include <stdint.h>

#include "auditor/rehearsal/obstacle.h"

/* `wanted_mb` is RehearsalMemoryMB. If the real controller runs here, the copy is expected to grow
 * as large. */
bool memory_choose_cap(uint64_t wanted_mb, uint64_t *cap_mb, struct obstacle *obstacle);
