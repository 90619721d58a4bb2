#include "auditor/cli/invocation.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "auditor/cli/output.h"
#include "protocol/text/safe_text.h"
#include "state/base/error.h"

enum long_option {
	OPTION_JSON = 256,
	OPTION_SINCE,
	OPTION_LIMIT,
	OPTION_DRY_RUN,
};

static const struct option long_options[] = {
	{"all", no_argument, NULL, 'a'},
	{"config", required_argument, NULL, 'f'},
	{"details", no_argument, NULL, 'd'},
	{"dry-run", no_argument, NULL, OPTION_DRY_RUN},
	{"help", no_argument, NULL, 'h'},
	{"json", no_argument, NULL, OPTION_JSON},
	{"limit", required_argument, NULL, OPTION_LIMIT},
	{"oneliner", no_argument, NULL, 'o'},
	{"quiet", no_argument, NULL, 'Q'},
	{"since", required_argument, NULL, OPTION_SINCE},
	{"version", no_argument, NULL, 'V'},
	{"yes", no_argument, NULL, 'y'},
	{0},
};

static void take_option(struct options *options, int option)
{
	options->all |= option == 'a';
	options->details |= option == 'd';
	options->dry_run |= option == OPTION_DRY_RUN;
	options->yes |= option == 'y';
	options->help |= option == 'h';
	options->json |= option == OPTION_JSON;
	options->oneliner |= option == 'o';
	options->quiet |= option == 'Q';
	options->version |= option == 'V';
	if (option == 'f')
		options->config_path = optarg;
	else if (option == OPTION_SINCE)
		options->since = optarg;
	else if (option == OPTION_LIMIT)
		options->limit = optarg;
}

bool invocation_parse(struct invocation *invocation, int argc, char **argv, GError **error)
{
	bool parsed = true;

	optind = 0; /* the prompt parses many times */
	opterr = 0;
	for (int option = 0;
	     (option = getopt_long(argc, argv, ":adf:hoQVy", long_options, NULL)) != -1;) {
		if (parsed && option == ':')
			parsed = fail(error, "%s needs a value", argv[optind - 1]);
		else if (parsed && option == '?' && optopt > 0 && optopt < OPTION_JSON)
			parsed = fail(error, "unknown option -%c; try 'sledger --help'", optopt);
		else if (parsed && option == '?')
			parsed = fail(error, "unknown option %s; try 'sledger --help'",
				      argv[optind - 1]);
		take_option(&invocation->options, option);
	}
	invocation->words = argv + optind;
	invocation->word_count = (uint32_t)(argc - optind);
	return parsed;
}

bool keyword_matches(const char *word, const char *keyword, size_t shortest)
{
	return strlen(word) >= shortest && g_ascii_strncasecmp(word, keyword, strlen(word)) == 0;
}

bool parse_id(const char *word, const char *what, uint64_t most, uint64_t *id, GError **error)
{
	guint64 number = 0;

	if (!g_ascii_string_to_unsigned(word, 10, 1, most, &number, NULL))
		return fail(error, "'%.60s' is not a %s", word, what);
	*id = number;
	return true;
}

bool confirm(const char *question)
{
	char answer[80];

	(void)fflush(stdout);
	(void)fprintf(stderr, "%s [y/N] ", question);
	return fgets(answer, sizeof answer, stdin) && keyword_matches(g_strstrip(answer), "yes", 1);
}

enum outcome complain(const struct invocation *invocation, enum outcome outcome, const char *format,
		      ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	g_autofree char *safe = safe_text(message);
	(void)fprintf(stderr, "sledger: %s\n", safe);
	if (invocation->options.json) {
		g_autoptr(json_t) document =
			json_pack("{s{so}}", "error", "message", json_text(message));
		print_json(invocation, document);
	}
	return outcome;
}
