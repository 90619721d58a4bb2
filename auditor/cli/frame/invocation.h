/* One command as the user gave it. */
#pragma once

#include "auditor/common/config.h"
#include "state/findings/outcome.h"

enum {
	OPTION_VALUE_LIMIT = 1024
};

/* Of an option that can be given several times. */
struct option_values {
	uint32_t count;
	const char *values[OPTION_VALUE_LIMIT];
};

struct options {
	bool json;
	bool oneliner;
	bool details;
	bool all;
	bool quiet;
	bool yes;
	bool dry_run;
	bool force;
	bool shield;
	bool help;
	bool version;
	bool anonymize;
	const char *config_path;
	const char *since;
	const char *until;
	const char *limit;
	const char *duration;
	const char *nodes;
	const char *jobs;
	const char *output;
	const char *timeout;
	const char *watch;
	const char *slurm_version;
	const char *user;
	const char *severity;
	const char *kind;
	const char *sacct;
	const char *slurm_config; /* also as --slurm-conf, which is short for it */
	const char *slurmctld;
	const char *rehearse;
	const char *boot_time;
	struct option_values kernel_logs;
	struct option_values slurmd_logs;
	uint64_t given; /* a bit for each option, by its place in the table */
};

struct invocation {
	struct options options;
	const struct config *config;
	char **words; /* after the command's name; NULL-terminated */
	uint32_t word_count;
	uint32_t words_after_dashes; /* those that followed "--" */
};

/* Takes options from anywhere among the arguments, and leaves the other words. */
bool invocation_parse(struct invocation *invocation, int argc, char **argv, GError **error);

/* The name of an option that was given, is not for every command, and is not among the `allowed`
 * words; NULL if there is none. */
const char *options_find_stray(const struct options *options, const char *allowed);

/* Whether `word` is `keyword` or at least `shortest` letters of it, in any case. */
bool keyword_matches(const char *word, const char *keyword, size_t shortest);

bool parse_id(const char *word, const char *what, uint64_t most, uint64_t *id, GError **error);

/* Asks on standard error, and reads the answer from standard input. */
bool confirm(const char *question);
