/* Whose the jobs of a finding are, and which of them it hurts. */
#pragma once

#include "state/findings/finding.h"
#include "state/observation/observation.h"

/* All the jobs that it names, in any field. The caller frees the array. */
GArray *finding_named_jobs(const struct finding *finding);

/* The pending jobs that it holds back. */
const GArray *finding_waiting_jobs(const struct finding *finding);

/* Whether its `jobs` can come to harm, rather than only being counted. */
bool finding_puts_jobs_at_risk(const struct finding *finding);

/* `user` is the uid in digits if the user's name is unknown. The caller frees `slurm_id`. */
struct job_owner job_owner_of(const struct job_record *job);

/* The stored owner of that job, or NULL. */
const struct job_owner *finding_owner(const struct finding *finding, uint32_t job);

/* Takes over `slurm_id`. Returns whether anything has changed. */
bool finding_set_owner(struct finding *finding, struct job_owner owner);

/* Drops the owners of other jobs than these. */
void finding_keep_owners(struct finding *finding, const GArray *jobs);

/* The owners of those jobs, each once. The caller frees the array only. */
GPtrArray *finding_users_of(const struct finding *finding, const GArray *jobs);
