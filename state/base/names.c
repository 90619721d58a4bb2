#include "state/base/names.h"

int name_index(const char *const *names, size_t count, const char *name)
{
	for (size_t i = 0; name && i < count; i++)
		if (g_strcmp0(names[i], name) == 0)
			return (int)i;
	return -1;
}
