/* The requests behind `explain`. */
#pragma once

#include "auditor/daemon/wiring/call.h"

command_handler explain_finding;
command_handler explain_job;
command_handler explain_node;
