/* What is wrong on one node, why it takes no jobs, and who waits for it. */
#pragma once

#include "state/rounds/audit.h"

struct node_story {
	char *verdict;
	char *service;
	GArray *findings; /* of uint64_t: the open ones */
	GArray *waiting;  /* of job ids */
};

struct node_story node_story_of(const struct audit *audit, const struct node_audit *node);
void node_story_clear(struct node_story *story);
