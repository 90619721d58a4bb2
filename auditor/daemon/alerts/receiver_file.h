/* Before each delivery, the receiver's file is checked or read afresh, off the loop. So a secret
 * can be changed without a reload, and a program that has become unsafe is not run. */
#pragma once

#include "auditor/common/config.h"
#include "auditor/daemon/threads/errands.h"

enum receiver_file {
	FILE_OF_PROGRAM,
	FILE_OF_SECRET,
	FILE_OF_URL,
};

/* Once, later, within AlertTimeout. `error` is NULL if the file is fine. `secret` is NULL for a
 * program. */
typedef void receiver_file_checked(void *context, const char *secret, const char *error);

void receiver_file_check(struct errands *errands, const struct config *config,
			 enum receiver_file kind, const char *path, receiver_file_checked *checked,
			 void *context);
