#pragma once

#include "auditor/cli/records.h"

typedef enum outcome command_function(const struct invocation *invocation);

command_function command_check;

/* These ask the daemon. */
command_function command_show;
command_function command_history;
command_function command_watch;
command_function command_ack;
command_function command_ping;

/* Sends a request, which it takes over, and prints the answer as JSON or with `print`. */
enum outcome ask_and_print(const struct invocation *invocation, json_t *request,
			   answer_printer *print);
