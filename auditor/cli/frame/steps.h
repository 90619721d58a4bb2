/* The steps of a repair or a guard, and their results, as the daemon sends them. */
#pragma once

#include "protocol/text/json_fields.h"

bool steps_have_actions(const json_t *plan);
void print_planned_steps(const json_t *plan);
void print_results(const json_t *results, const json_t *plan);

/* A reason, indented under its step, with each clause on a line. */
void print_clauses(const char *text);
