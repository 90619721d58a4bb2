/* A forecast in one line, which says what to do. */
#pragma once

#include "state/rehearsal/forecast.h"

/* "CRITICAL: 2 jobs would end; do not reconfigure; a restart is safe". For g_free(). */
char *forecast_headline(const struct forecast *forecast);
