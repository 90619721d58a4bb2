/* The commands, in the order in which help lists them. */
#pragma once

#include "auditor/cli/frame/commands.h"

struct command {
	const char *name;
	size_t shortest;
	uint32_t most_words;
	enum outcome misuse; /* its exit status for bad usage */
	command_function *run;
	const char *options; /* beyond those of every command */
	const char *synopsis;
	const char *summary;
};

/* By any abbreviation; NULL if there is none. */
const struct command *command_find(const char *word);

command_function command_help;
