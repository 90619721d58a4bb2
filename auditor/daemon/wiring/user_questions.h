/* Ordinary users' questions about their own jobs.
 *
 * Nothing that a user sends is believed but the job's id: with a record of their own making they
 * could ask what holds back a job of any account. So the job is read here, through a probe that the
 * audit does not wait for. Questions take turns. Each is followed by a rest as long as its read
 * took, which spares the controller, and while a round of the audit is under way only one is taken
 * in a second, so that no crowd delays an alert. */
#pragma once

#include "auditor/daemon/control/server.h"
#include "state/people/viewer.h"
#include "state/rounds/audit.h"

/* The reply to a request that has the controller's "record". */
typedef json_t *job_explainer(const struct audit *audit, const json_t *request,
			      const struct viewer *viewer);

struct user_questions;

struct user_questions *user_questions_create(const struct config *config, const struct audit *audit,
					     job_explainer *explain);

/* Refuses those who still wait. */
void user_questions_destroy(struct user_questions *questions);

/* Returns a refusal, or NULL if the caller will get a reply later. */
json_t *user_questions_take(struct user_questions *questions, struct caller *caller,
			    const json_t *request);

/* An alert may be on its way, which needs a few turns of the loop: no question is taken meanwhile.
 */
void user_questions_make_way(struct user_questions *questions);
