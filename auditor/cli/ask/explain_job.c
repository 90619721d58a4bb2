/* sledger explain job: why it waits, what it shares, or how it ended.
 *
 * Nothing announces that a pending job's reason has changed, so the daemon's record can be old.
 * The job is read afresh here, and the daemon judges that record. */
#include <unistd.h>

#include "auditor/cli/acct/acct_review.h"
#include "auditor/cli/ask/explain.h"
#include "auditor/cli/frame/client.h"
#include "auditor/cli/frame/output.h"
#include "auditor/cli/frame/records.h"
#include "auditor/common/acct_link.h"
#include "auditor/common/users.h"
#include "protocol/accounting/acct_json.h"
#include "protocol/json/observation_json.h"
#include "protocol/views/story_json.h"
#include "state/base/error.h"
#include "state/observation/job_name.h"

enum {
	SHARES_SHOWN = 10
};

static void keep_record(void *context, json_t *line)
{
	json_object_set(context, "record", json_object_get(line, "job"));
}

/* Adds the controller's "record" to the request, if it has one. Returns why it was not read. */
static char *read_job(const struct config *config, json_t *request)
{
	struct acct_link *link = acct_link_create(config);
	g_autoptr(json_t) end = acct_link_wait(
		link, json_pack("{sO}", "describe", json_object_get(request, "slurm_id")),
		keep_record, request);

	acct_link_destroy(link);
	return g_strdup(json_get_text(end, "error"));
}

struct ending {
	json_t *answer;
	GArray *verdicts; /* of the run under way */
	bool found;
};

static void keep_verdict(void *context, const struct acct_verdict *verdict)
{
	if (verdict->row->step != STEP_OF_JOB)
		g_array_append_vals(((struct ending *)context)->verdicts, verdict, 1);
}

static void tell_run(json_t *answer, const struct acct_run *run, const GArray *verdicts)
{
	struct job_outcome outcome = job_outcome_of(run, verdicts);
	json_t *views = json_array();

	job_outcome_to_json(&outcome, json_object_get(answer, "explanation"));
	job_outcome_clear(&outcome);
	FOR_EACH_STRUCT (const struct acct_verdict, verdict, verdicts)
		json_array_append_new(views, acct_verdict_to_json(verdict));
	json_object_set_new(answer, "verdicts", views);
}

static json_t *view_of_row(const struct acct_row *row)
{
	json_t *job = json_pack("{sI ss}", "job", (json_int_t)row->job, "phase",
				job_phase_names[JOB_PHASE_ENDED]);

	acct_row_set_owner(job, row);
	json_set_text(job, "state", row->state_name);
	json_set_nonzero(job, "start_time", row->start);
	json_set_nonzero(job, "end_time", row->end);
	return job;
}

/* The id of an array brings all its tasks, and a requeued job all its runs. The last one counts. */
static void keep_run(void *context, const struct acct_run *run)
{
	struct ending *ending = context;
	const uint32_t wanted = json_get_u32(ending->answer, "wanted");

	if (run->job && run->job->state != ROW_OPEN && (!wanted || run->job->job == wanted)) {
		tell_run(ending->answer, run, ending->verdicts);
		json_object_set_new(ending->answer, "job", view_of_row(run->job));
		ending->found = true;
	}
	g_array_set_size(ending->verdicts, 0);
}

static void tell_from_record(json_t *answer, const struct job_record *record)
{
	g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(struct acct_verdict));
	g_autofree char *label = job_record_slurm_id(record);
	struct acct_row row = acct_row_blank();

	row.label = label;
	row.state_name = record->profile.state;
	row.exit_status = record->profile.exit_code;
	row.start = record->profile.allocated_tres ? record->start_time : 0;
	row.elapsed_ms = MAX(record->end_time - record->start_time, 0) * SECOND_MS;
	tell_run(answer, &(struct acct_run){.job = &row}, none);
}

/* `record` is NULL once the controller has purged the job. */
static bool add_ending(json_t *answer, const struct invocation *invocation, struct job_name name,
		       const struct job_record *record, GError **error)
{
	g_autoptr(GArray) verdicts = g_array_new(FALSE, FALSE, sizeof(struct acct_verdict));
	g_autofree char *id = job_name_format(name);
	g_autofree struct options *options = g_memdup(&invocation->options, sizeof *options);
	struct ending ending = {answer, verdicts, false};
	g_autoptr(GError) problem = NULL;

	options->jobs = id;
	json_set_number(answer, "wanted", name.form == JOB_NAME_ID ? name.id : 0);
	acct_review(invocation->config, options,
		    &(struct acct_reviewer){&ending, keep_verdict, keep_run}, NULL, &problem);
	json_object_del(answer, "wanted");
	if (ending.found)
		return true;
	const char *why = problem ? problem->message : "slurmdbd has no record of its end";
	if (!record)
		return fail(error, "%s", why);
	tell_from_record(answer, record);
	json_set_text(json_object_get(answer, "explanation"), "unchecked", why);
	return true;
}

static void print_shares(const json_t *shares, bool all)
{
	for (size_t i = 0; i < json_array_size(shares) && (all || i < SHARES_SHOWN); i++) {
		g_autofree char *line = format_fields(json_array_get(shares, i),
						      "NodeName=node Mem=mem CPUs=cpus GRES=gres");
		print_labelled(i ? "" : "Holds:", line);
	}
	if (!all && json_array_size(shares) > SHARES_SHOWN)
		print_line("%-10s and %zu more nodes; -d shows all", "",
			   json_array_size(shares) - SHARES_SHOWN);
}

static void print_verdicts(const json_t *explanation, const json_t *verdicts)
{
	bool any_false = false;

	FOR_EACH_JSON (verdict, verdicts) {
		const bool is_false = json_get_flag(verdict, "false_record");
		const char *corrected = json_get_text(verdict, "corrected");
		g_autofree char *line = g_strdup_printf("%s: %s %s", json_get_text(verdict, "step"),
							json_get_text(verdict, "meaning"),
							corrected ? corrected : "");
		const char *label = json_get_flag(verdict, "confirmed") ? "Certain:" : "Unsure:";
		print_labelled(is_false ? "False:" : label, line);
		any_false |= is_false;
	}
	if (json_get_text(explanation, "unchecked"))
		print_line("%-10s Not checked: %s",
			   "Record:", json_get_text(explanation, "unchecked"));
	else if (verdicts && !any_false)
		print_labelled("Record:", "Nothing in it is shown to be false.");
}

static void print_reason(const json_t *job)
{
	const char *meaning = json_get_text(job, "reason_meaning");
	const char *text = json_get_text(job, "reason_text");

	if (g_strcmp0(json_get_text(job, "phase"), job_phase_names[JOB_PHASE_PENDING]) != 0)
		return;
	g_autofree char *line = g_strdup_printf(
		"%s%s%s%s%s%s", json_get_text(job, "reason"), meaning ? ": " : "",
		meaning ? meaning : "", text ? " (" : "", text ? text : "", text ? ")" : "");
	print_labelled("Reason:", line);
	print_labelled("Asks for:", json_get_text(job, "requested"));
}

static void print_job_story(const struct invocation *invocation, const json_t *answer)
{
	const json_t *job = json_object_get(answer, "job");
	const json_t *explanation = json_object_get(answer, "explanation");
	g_autofree char *title = format_fields(
		job, "JobId=job SlurmId=?slurm_id State=?state User=?user Account=?account "
		     "Partition=?partition");

	print_line("%s", title);
	print_reason(job);
	print_shares(json_object_get(job, "shares"), invocation->options.details);
	print_labelled("Ended:", json_get_text(explanation, "ending"));
	print_labelled("Memory:", json_get_text(explanation, "memory"));
	print_verdicts(explanation, json_object_get(answer, "verdicts"));
	print_labelled("Verdict:", json_get_text(explanation, "verdict"));
	print_finding_lines(json_object_get(answer, "findings"));
	print_labelled("For user:", json_get_text(explanation, "for_user"));
}

/* All that the controller alone can tell. */
static json_t *answer_without_daemon(const struct job_record *record, const char *why)
{
	g_autofree char *verdict =
		g_strdup_printf("Whether a wrong counter has touched it is not known: %s.", why);

	return json_pack("{so s{so so} s[]}", "job",
			 record ? job_record_story_view(record) : json_null(), "explanation",
			 "verdict", json_text(verdict), "obstacle",
			 json_text(record && record->phase == JOB_PHASE_PENDING ? "unknown" : NULL),
			 "findings");
}

static bool answer_is_over(const json_t *answer)
{
	const char *phase = json_get_text(json_object_get(answer, "job"), "phase");

	return !phase || g_str_equal(phase, job_phase_names[JOB_PHASE_ENDED]) ||
	       g_str_equal(phase, job_phase_names[JOB_PHASE_COMPLETING]);
}

static json_t *find_story(const struct invocation *invocation, struct job_name name, GError **error)
{
	g_autofree char *id = job_name_format(name);
	g_autoptr(json_t) request = json_pack("{ss ss}", "command", "explain_job", "slurm_id", id);
	g_autofree char *unread = read_job(invocation->config, request);
	g_autoptr(GError) unreachable = NULL;
	struct client *client = client_open(invocation->config, request, &unreachable);
	g_autoptr(json_t) answer =
		client ? client_receive(client, CLIENT_PATIENCE_MS, error) : NULL;
	struct job_record record = {0};
	const bool has_record = job_record_from_json(json_object_get(request, "record"), &record);

	client_close(client);
	if (!client)
		answer = answer_without_daemon(has_record ? &record : NULL, unreachable->message);

	if (answer && answer_is_over(answer) &&
	    !add_ending(answer, invocation, name, has_record ? &record : NULL, error)) {
		g_prefix_error(error, "job %s not found: %s; and ", id,
			       unread ? unread : "the controller does not have it");
		g_clear_pointer(&answer, json_decref);
	}
	job_record_clear(&record);
	return g_steal_pointer(&answer);
}

/* Completes the daemon's answer to an ordinary user with what Slurm itself lets them read. */
static bool add_own_ending(json_t *answer, const struct invocation *invocation,
			   struct job_name name, GError **error)
{
	g_autofree char *id = job_name_format(name);
	g_autoptr(json_t) request = json_pack("{ss}", "slurm_id", id);
	const bool in_controller = json_is_object(json_object_get(answer, "job"));
	struct job_record record = {0};

	if (in_controller)
		g_free(read_job(invocation->config, request));
	const bool has_record = job_record_from_json(json_object_get(request, "record"), &record);
	const bool found = add_ending(answer, invocation, name, has_record ? &record : NULL, NULL);
	job_record_clear(&record);
	return in_controller ||
	       (found &&
		user_has_id(json_get_text(json_object_get(answer, "job"), "user"), geteuid())) ||
	       fail(error, "no job %s of yours was found; you may only explain your own jobs", id);
}

/* The daemon reads an ordinary user's job itself, within their rate limit. So whoever may be one
 * asks it first, and spares the controller a read. */
static json_t *find_story_for_caller(const struct invocation *invocation, struct job_name name,
				     GError **error)
{
	g_autofree char *id = job_name_format(name);
	g_autoptr(json_t) request =
		json_pack("{ss ss sb}", "command", "explain_job", "slurm_id", id, "unread", true);
	struct client *client = geteuid() ? client_open(invocation->config, request, NULL) : NULL;

	if (!client)
		return find_story(invocation, name, error);
	g_autoptr(json_t) answer = client_receive(client, CLIENT_PATIENCE_MS, error);
	client_close(client);
	if (answer && !json_get_flag(answer, "as_user"))
		return find_story(invocation, name, error);
	if (answer && answer_is_over(answer) && !add_own_ending(answer, invocation, name, error))
		return NULL;
	return g_steal_pointer(&answer);
}

enum outcome explain_job(const struct invocation *invocation, const char *word)
{
	g_autoptr(GError) error = NULL;
	struct job_name name;
	g_autoptr(json_t) answer = job_name_parse(word, &name, &error)
					   ? find_story_for_caller(invocation, name, &error)
					   : NULL;

	if (!answer)
		return complain(invocation, OUTCOME_FAILED, "%s", error->message);
	(invocation->options.json ? print_json : print_job_story)(invocation, answer);
	return OUTCOME_OK;
}
