/* Asks nodes' slurmds what they run. A probe that has done so can no longer reach the controller.
 */
#pragma once

#include "protocol/text/json_fields.h"

/* Puts each question in a thread of its own, waits a moment, and emits the testimonies that have
 * come, also those to earlier questions. */
json_t *slurm_answer_questions(const json_t *questions,
			       void (*emit)(const char *key, json_t *value));
