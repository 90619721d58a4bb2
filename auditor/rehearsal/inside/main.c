/* sledger starts this for a rehearsal; it is not meant to be run by hand. Called in any other way
 * it does nothing and succeeds, and so stands in for the site's scripts and for slurmstepd. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "auditor/rehearsal/inside/inside.h"
#include "auditor/rehearsal/layout.h"
#include "auditor/rehearsal/sweep.h"

enum {
	SWEEP_ATTEMPTS = 50,
	SWEEP_PAUSE_US = 100000,
};

/* Standard input closes when sledger is done or killed. The copy may then still be writing. */
static int sweep_after_caller(const char *workspace)
{
	char byte = 0;

	while (read(STDIN_FILENO, &byte, 1) > 0)
		continue;
	for (int i = 0; i < SWEEP_ATTEMPTS; i++) {
		if (sweep_contents(workspace) && rmdir(workspace) == 0)
			return EXIT_SUCCESS;
		g_usleep(SWEEP_PAUSE_US);
	}
	return EXIT_FAILURE;
}

int main(int argc, char **argv)
{
	if (argc == 3 && strcmp(argv[1], "attach") == 0)
		return attach_run(argv[2], ATTACHED_PROBE);
	if (argc == 3 && strcmp(argv[1], "ping") == 0)
		return attach_run(argv[2], ATTACHED_PING);
	if (argc == 3 && strcmp(argv[1], "command") == 0)
		return attach_run(argv[2], ATTACHED_COMMAND);
	if (argc == 3 && strcmp(argv[1], "sweep") == 0)
		return sweep_after_caller(argv[2]);
	/* Inside there is no right to trace, which a leak check at exit would need. */
	_exit(argc == 2 && strcmp(argv[0], INSIDE_KEEPER) == 0 && strcmp(argv[1], "keep") == 0
		      ? keeper_run()
		      : EXIT_SUCCESS);
}
