#include "auditor/rehearsal/sweep.h"

#include <errno.h>
#include <string.h>

#include "auditor/rehearsal/layout.h"
#include "protocol/text/path.h"

bool sweep_contents(const char *folder)
{
	errno = EINVAL;
	return strstr(folder, "/" WORKSPACE_PREFIX) && path_remove_contents(folder);
}
