#include "state/observation/testimony.h"

#include "state/base/job_ids.h"

static const char *const outcome_names[TESTIMONY_OUTCOMES] = {"failed", "timed_out", "given"};

const struct field question_fields[] = {
	FIELD(node_question, node, NAME, .required = true),
	FIELD(node_question, address, NAME),
	FIELD(node_question, old_release, U32),
	FIELD(node_question, traced_job, U32),
	{0},
};

const struct field testimony_fields[] = {
	FIELD(testimony, node, NAME, .required = true),
	FIELD(testimony, outcome, ENUM, FIELD_NAMES(outcome_names)),
	FIELD(testimony, error, TEXT),
	FIELD(testimony, scripts, JOB_IDS),
	FIELD(testimony, externs, JOB_IDS),
	FIELD(testimony, tasks, JOB_IDS),
	FIELD(testimony, traced_job, U32),
	FIELD(testimony, pids, TEXT),
	{0},
};

struct testimony *testimony_create(const char *interned_node)
{
	struct testimony *testimony = g_new0(struct testimony, 1);

	fields_init(testimony, testimony_fields);
	testimony->node = interned_node;
	return testimony;
}

void testimony_destroy(struct testimony *testimony)
{
	if (testimony)
		fields_clear(testimony, testimony_fields);
	g_free(testimony);
}

bool testimony_has_job(const struct testimony *testimony, uint32_t job)
{
	return job_ids_have(testimony->scripts, job) || job_ids_have(testimony->externs, job) ||
	       job_ids_have(testimony->tasks, job);
}
