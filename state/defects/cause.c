#include "state/defects/cause.h"

const char *const cause_names[] = {"unknown", "double_release", "lost_on_rebuild",
				   "missed_release"};
