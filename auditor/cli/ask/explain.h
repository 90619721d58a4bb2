/* The forms of `sledger explain`. */
#pragma once

#include "auditor/cli/frame/invocation.h"

enum outcome explain_job(const struct invocation *invocation, const char *word);
enum outcome explain_node(const struct invocation *invocation, const char *name);
