/* What `explain job` says of a job that has ended. */
#include "protocol/json/job_request_json.h"
#include "protocol/views/story_json.h"
#include "tests/unit/script.h"

enum {
	ASKED = 9 /* the job */
};

static char *name_user(uint32_t user_id)
{
	return g_strdup_printf("user%u", user_id);
}

static char *word_end(const struct script *script, struct acct_row row)
{
	g_autoptr(json_t) sent = forgotten_job_remarks_view(script->audit, ASKED);
	g_autoptr(GArray) remarks = remarks_from_json(sent);
	struct job_details details =
		job_details_from_text("{\"output\":\"/x/"
				      "out\",\"deadline\":9,\"dependencies\":[{\"type\":"
				      "\"afterok\",\"slurm_id\":\"7\",\"failed\":true}]}");
	struct end_cause cause =
		end_cause_of(&(struct end_evidence){&row, NULL, &details, remarks, name_user});
	char *text = g_strjoin(" ", cause.event ? cause.event : "",
			       cause.detail ? cause.detail : "", cause.advice, NULL);

	end_cause_clear(&cause);
	job_details_clear(&details);
	return text;
}

static void the_log_tells_why_a_job_ended(void **state)
{
	static const struct {
		const char *state;
		const char *parts;
		const char *lines[3];
		int64_t exit_status;
	} cases[] = {
		{"CANCELLED",
		 "cancelled by user5",
		 {"_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=9 uid 5"}},
		{"CANCELLED", "!user5", {"_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=9_2 uid 5"}},
		{"CANCELLED",
		 "by Slurm|job 7 (afterok)",
		 {"_kill_dependent: Job dependency can't be satisfied, cancelling JobId=9"}},
		{"CANCELLED",
		 "Prolog failed on n1|!user0",
		 {"_slurm_rpc_requeue: Requeue of JobId=9 returned an error: Requested operation "
		  "is presently disabled",
		  "_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=9 uid 0",
		  "error: validate_node_specs: Prolog or job env setup failure on node n1, "
		  "draining the node"}},
		{"TIMEOUT",
		 "the 60 cpu minutes that QOS long allows (GrpTRESMins)|not reached its own time "
		 "limit of 00:30:00",
		 {"JobId=9 timed out, the job is at or exceeds QOS long's group max tres(cpu) "
		  "minutes of 60 with 61"}},
		{"TIMEOUT",
		 "the 5 gres/gpu minutes that account a1 allows (MaxTRESMins)",
		 {"JobId=9 timed out, the job is at or exceeds assoc 4(a1/bob/(null)) max "
		  "tres(gres/gpu) minutes of 5 with 6"}},
		{"TIMEOUT",
		 "the 8 wall-clock minutes that account a1 allows (GrpWall)",
		 {"JobId=9 timed out, assoc 4 is at or exceeds group wall limit 8 with 9 for "
		  "account a1"}},
		{"TIMEOUT", "its reservation ended", {"Reservation ended for JobId=9"}},
		{"TIMEOUT",
		 "no longer answered",
		 {"job_time_limit: inactivity time limit reached for JobId=9"}},
		{"TIMEOUT", "More time would not help"},
		{"NODE_FAIL",
		 "node n2 failed|\"bad DIMM\"",
		 {"update_node: node n2 reason set to: bad DIMM",
		  "Killing JobId=9 on failed node n2"}},
		{"NODE_FAIL",
		 "!DIMM",
		 {"update_node: node n1 reason set to: bad DIMM",
		  "Killing JobId=9 on failed node n2"}},
		{"NODE_FAIL",
		 "partition old was deleted",
		 {"Killing JobId=9 on defunct partition old"}},
		{"PREEMPTED",
		 "for job 12",
		 {"preempted JobId=9 has been killed to reclaim resources for JobId=10_2(12)"}},
		{"DEADLINE", "time limit of 00:30:00"},
		{"FAILED", "could not be opened|/x/out", {NULL}, 53},
		{"FAILED", "does not find", {NULL}, 127 << 8},
		{"FAILED", "signal 9|!--signal", {NULL}, 137 << 8},
		{"FAILED", "signal 10|With --signal", {NULL}, 10},
		{"FAILED", "signal 10|With --signal", {NULL}, 138 << 8},
		{"FAILED",
		 "user5 had run scancel|!--signal",
		 {"_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=9 uid 5"},
		 10},
		{"COMPLETING",
		 "cancelled by user5",
		 {"_slurm_rpc_kill_job: REQUEST_KILL_JOB JobId=9 uid 5"}},
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const struct script *script = script_begin(state, "22.05.8", "", "");
		struct acct_row row = acct_row_blank();

		for (size_t k = 0; k < G_N_ELEMENTS(cases[i].lines) && cases[i].lines[k]; k++)
			script_remark(script, cases[i].lines[k]);
		row.state_name = cases[i].state;
		row.exit_status = cases[i].exit_status;
		row.end = script->now;
		row.elapsed_ms = 5 * MINUTE_MS;
		row.time_limit_minutes = 30;

		g_autofree char *text = word_end(script, row);

		assert_parts(text, cases[i].parts);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scripted_test(the_log_tells_why_a_job_ended),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
