#include "auditor/cli/frame/invocation.h"

#include <getopt.h>
#include <stdio.h>
#include <string.h>

#include "state/base/error.h"

enum option_type {
	OPTION_FLAG,
	OPTION_TEXT,
	OPTION_TEXTS,
};

#define AT(member) offsetof(struct options, member)

static const struct {
	const char *name;
	char letter;
	bool universal;
	enum option_type type;
	size_t offset;
} table[] = {
	{"all", 'a', true, OPTION_FLAG, AT(all)},
	{"config", 'f', true, OPTION_TEXT, AT(config_path)},
	{"details", 'd', true, OPTION_FLAG, AT(details)},
	{"help", 'h', true, OPTION_FLAG, AT(help)},
	{"json", 0, true, OPTION_FLAG, AT(json)},
	{"oneliner", 'o', true, OPTION_FLAG, AT(oneliner)},
	{"quiet", 'Q', true, OPTION_FLAG, AT(quiet)},
	{"version", 'V', true, OPTION_FLAG, AT(version)},
	{"yes", 'y', true, OPTION_FLAG, AT(yes)},
	{"anonymize", 0, false, OPTION_FLAG, AT(anonymize)},
	{"dry-run", 0, false, OPTION_FLAG, AT(dry_run)},
	{"force", 0, false, OPTION_FLAG, AT(force)},
	{"shield", 0, false, OPTION_FLAG, AT(shield)},
	{"timeout", 0, false, OPTION_TEXT, AT(timeout)},
	{"watch", 0, false, OPTION_TEXT, AT(watch)},
	{"for", 0, false, OPTION_TEXT, AT(duration)},
	{"jobs", 'j', false, OPTION_TEXT, AT(jobs)},
	{"kind", 0, false, OPTION_TEXT, AT(kind)},
	{"severity", 0, false, OPTION_TEXT, AT(severity)},
	{"limit", 0, false, OPTION_TEXT, AT(limit)},
	{"nodes", 'N', false, OPTION_TEXT, AT(nodes)},
	{"output", 0, false, OPTION_TEXT, AT(output)},
	{"rehearse", 0, false, OPTION_TEXT, AT(rehearse)},
	{"slurmctld", 0, false, OPTION_TEXT, AT(slurmctld)},
	{"since", 'S', false, OPTION_TEXT, AT(since)},
	{"slurm-version", 0, false, OPTION_TEXT, AT(slurm_version)},
	{"until", 'E', false, OPTION_TEXT, AT(until)},
	{"boot-time", 0, false, OPTION_TEXT, AT(boot_time)},
	{"endtime", 0, false, OPTION_TEXT, AT(until)},
	{"kernel-log", 0, false, OPTION_TEXTS, AT(kernel_logs)},
	{"nodelist", 0, false, OPTION_TEXT, AT(nodes)},
	{"sacct", 0, false, OPTION_TEXT, AT(sacct)},
	{"slurm-config", 0, false, OPTION_TEXT, AT(slurm_config)},
	{"slurmd-log", 0, false, OPTION_TEXTS, AT(slurmd_logs)},
	{"starttime", 0, false, OPTION_TEXT, AT(since)},
	{"user", 'u', false, OPTION_TEXT, AT(user)},
};

enum {
	FIRST_LONG_CODE = 256
};

static int code_of(size_t i)
{
	return table[i].letter ? table[i].letter : FIRST_LONG_CODE + (int)i;
}

static bool take_option(struct options *options, size_t i, GError **error)
{
	void *member = (char *)options + table[i].offset;
	struct option_values *list = member;

	options->given |= UINT64_C(1) << i;
	if (table[i].type == OPTION_FLAG)
		*(bool *)member = true;
	else if (table[i].type == OPTION_TEXT)
		*(const char **)member = optarg;
	else if (list->count < OPTION_VALUE_LIMIT)
		list->values[list->count++] = optarg;
	else
		return fail(error, "--%s can be given %d times at most", table[i].name,
			    OPTION_VALUE_LIMIT);
	return true;
}

static bool take_code(struct options *options, int code, const char *word, GError **error)
{
	for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
		if (code == code_of(i))
			return take_option(options, i, error);
	if (code == ':')
		return fail(error, "%s needs a value", word);
	if (optopt > 0 && optopt < FIRST_LONG_CODE)
		return fail(error, "unknown option -%c; try 'sledger --help'", optopt);
	return fail(error, "unknown option %s; try 'sledger --help'", word);
}

bool invocation_parse(struct invocation *invocation, int argc, char **argv, GError **error)
{
	struct option long_options[G_N_ELEMENTS(table) + 1] = {{0}};
	g_autoptr(GString) letters = g_string_new(":");
	bool parsed = true;

	for (size_t i = 0; i < G_N_ELEMENTS(table); i++) {
		const bool valued = table[i].type != OPTION_FLAG;
		long_options[i] = (struct option){table[i].name, valued, NULL, code_of(i)};
		if (table[i].letter)
			g_string_append_printf(letters, "%c%s", table[i].letter, valued ? ":" : "");
	}
	for (int i = argc - 1; i > 0; i--)
		if (g_str_equal(argv[i], "--"))
			invocation->words_after_dashes = (uint32_t)(argc - 1 - i);
	optind = 0; /* the prompt parses many times */
	opterr = 0;
	for (int code = 0;
	     (code = getopt_long(argc, argv, letters->str, long_options, NULL)) != -1;)
		parsed &= take_code(&invocation->options, code, argv[optind - 1],
				    parsed ? error : NULL);
	invocation->words = argv + optind;
	invocation->word_count = (uint32_t)(argc - optind);
	return parsed;
}

const char *options_find_stray(const struct options *options, const char *allowed)
{
	g_auto(GStrv) names = g_strsplit(allowed, " ", -1);

	for (size_t i = 0; i < G_N_ELEMENTS(table); i++)
		if ((options->given >> i & 1) && !table[i].universal &&
		    !g_strv_contains((const char *const *)names, table[i].name))
			return table[i].name;
	return NULL;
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
