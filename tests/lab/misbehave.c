/* Preloaded to give the sanitizers something to report. Each of sledger's programs commits the
 * fault named by $MISBEHAVE as it exits: leak, overrun or undefined. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static void *volatile block;
static volatile int number = INT_MAX;
static volatile size_t size = 8;

static void misbehave(void)
{
	const char *fault = getenv("MISBEHAVE");

	if (!fault)
		return;
	/* Several, since a stale register can keep the last one reachable. */
	for (int i = 0; i < 100 && strcmp(fault, "leak") == 0; i++)
		block = malloc(size);
	if (strcmp(fault, "overrun") == 0)
		memset(block = malloc(size), 0, size + 1);
	if (strcmp(fault, "undefined") == 0)
		number = number + 1;
}

__attribute__((constructor)) static void arm(void)
{
	if (strncmp(program_invocation_short_name, "sledger", strlen("sledger")) == 0)
		(void)atexit(misbehave);
}
