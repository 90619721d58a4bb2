/* The daemon's answers as Key=Value records. Each takes the whole answer. */
#pragma once

#include "auditor/cli/frame/invocation.h"

typedef void answer_printer(const struct invocation *invocation, const json_t *answer);

answer_printer print_findings;
answer_printer print_nodes;
answer_printer print_jobs;
answer_printer print_usage_subjects;
answer_printer print_config;
answer_printer print_stats;
answer_printer print_history;

/* What a finding, or any other object with a "severity", does to the exit status of a check. */
enum outcome outcome_of_finding(const json_t *finding);

/* A labelled line for each of an array of findings. */
void print_finding_lines(const json_t *findings);

/* One line for each reason in the answer's "unverified". */
void print_unverified(const json_t *answer);

/* The same for licences, associations and QOS, with how many are verified. */
void print_usage_coverage(const json_t *usage);

/* How many nodes have told what they run. The first line begins with `label`. */
void print_slurmd_coverage(const char *label, const json_t *slurmds);
