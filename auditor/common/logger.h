/* syslog() drops a message without a word where no logger listens. */
#pragma once

#include <stdbool.h>

#define LOGGER_SOCKET "/dev/log"
#define NO_LOGGER "no logger listens on " LOGGER_SOCKET

bool logger_listens(void);
