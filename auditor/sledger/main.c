/* sledger: runs one command, or those of the prompt. */
#include <editline/readline.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "auditor/cli/frame/output.h"
#include "auditor/sledger/command_table.h"

static enum outcome run_command(struct invocation invocation, const GError *misuse)
{
	const char *word = invocation.words[0];
	const struct command *command = command_find(word);
	g_autoptr(GError) error = NULL;

	if (misuse)
		return complain(&invocation, command ? command->misuse : OUTCOME_UNKNOWN, "%s",
				misuse->message);
	if (invocation.options.help)
		return command_help(&(struct invocation){.words = invocation.words,
							 .word_count = command != NULL});
	if (invocation.options.version || (word && keyword_matches(word, "version", 1))) {
		print_line("sledger %s", SLEDGER_VERSION);
		return OUTCOME_OK;
	}
	if (!command)
		return complain(&invocation, OUTCOME_UNKNOWN,
				"unknown command '%.60s'; try 'sledger help'", word ? word : "");
	invocation.words++;
	if (--invocation.word_count > command->most_words)
		return complain(&invocation, command->misuse, "too many arguments; usage: %s",
				command->synopsis);

	const char *stray = options_find_stray(&invocation.options, command->options);
	if (stray)
		return complain(&invocation, command->misuse, "%s does not take --%s",
				command->name, stray);

	/* Help must not depend on a sound configuration. */
	if (command->run == command_help)
		return command_help(&invocation);

	struct config *config = (command->run == command_explain
					 ? config_load_for_user
					 : config_load)(invocation.options.config_path, &error);
	if (!config)
		return complain(&invocation, command->misuse, "%s", error->message);
	invocation.config = config;
	const enum outcome outcome = command->run(&invocation);
	config_destroy(config);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return outcome;
	perror("sledger: standard output");
	return command->misuse;
}

/* For free(); NULL at the end of the input. */
static char *next_line(void)
{
	char *line = NULL;
	size_t size = 0;

	if (isatty(STDIN_FILENO) && isatty(STDOUT_FILENO)) {
		line = readline("sledger: ");
		if (!line)
			putchar('\n');
		else if (*line)
			add_history(line);
	} else if (getline(&line, &size, stdin) < 0) {
		free(line);
		return NULL;
	}
	return line;
}

/* Returns false for "quit". A line's options last for that line. */
static bool run_line(const struct options *options, char *line, enum outcome *outcome)
{
	g_autofree char *command_line = g_strconcat("sledger ", g_strstrip(line), NULL);
	struct invocation invocation = {.options = *options};
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) argv = NULL;
	int argc = 0;

	if (!g_shell_parse_argv(command_line, &argc, &argv, NULL)) {
		*outcome = complain(&invocation, OUTCOME_FAILED, "a quote is not closed");
		return true;
	}
	if (argc > 1 &&
	    (keyword_matches(argv[1], "quit", 1) || keyword_matches(argv[1], "exit", 3)))
		return false;
	invocation_parse(&invocation, argc, argv, &error);
	if (argc > 1)
		*outcome = run_command(invocation, error);
	return true;
}

static enum outcome run_prompt(const struct options *options)
{
	enum outcome outcome = OUTCOME_OK;
	bool going = true;

	for (char *line = NULL; going && (line = next_line()); free(line))
		going = run_line(options, line, &outcome);
	return outcome;
}

int main(int argc, char **argv)
{
	struct invocation invocation = {0};
	g_autoptr(GError) error = NULL;

	(void)setlocale(LC_CTYPE, "");
	invocation_parse(&invocation, argc, argv, &error);
	if (error || invocation.word_count || invocation.options.help || invocation.options.version)
		return (int)run_command(invocation, error);
	return (int)run_prompt(&invocation.options);
}
