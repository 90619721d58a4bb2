#pragma once

#include "auditor/cli/frame/records.h"

typedef enum outcome command_function(const struct invocation *invocation);

command_function command_check;
command_function command_preflight;
command_function command_defects;
command_function command_doctor;
command_function command_alert;
command_function command_scan;
command_function command_acct;
command_function command_replay;
command_function command_report;
command_function command_drains;
command_function command_undrain;

/* These ask the daemon. */
command_function command_status;
command_function command_show;
command_function command_history;
command_function command_watch;
command_function command_ack;
command_function command_silence;
command_function command_unsilence;
command_function command_summary;
command_function command_ping;
command_function command_explain;
command_function command_repair;
command_function command_guard;

answer_printer print_repair_status;

/* Sends a request, which it takes over, and prints the answer as JSON or with `print`. */
enum outcome ask_and_print(const struct invocation *invocation, json_t *request,
			   answer_printer *print);
