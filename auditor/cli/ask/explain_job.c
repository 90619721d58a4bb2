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
#include "protocol/json/job_request_json.h"
#include "protocol/json/observation_json.h"
#include "protocol/text/cursor.h"
#include "protocol/views/story_json.h"
#include "state/base/error.h"
#include "state/base/words.h"
#include "state/observation/job_name.h"
#include "state/people/pending_reason.h"
#include <pwd.h>
#include <string.h>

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
	struct end_evidence evidence;
	json_t *runs;            /* that have ended */
	GHashTable *task_states; /* of an array that is asked for as a whole, by label */
	bool found;              /* the last of those is the job's last */
};

static void keep_verdict(void *context, const struct acct_verdict *verdict)
{
	if (verdict->row->step != STEP_OF_JOB)
		g_array_append_vals(((struct ending *)context)->verdicts, verdict, 1);
}

static char *name_user(uint32_t user_id)
{
	const struct passwd *account = getpwuid(user_id);

	return account ? g_strdup(account->pw_name)
		       : g_strdup_printf("the user with uid %u", user_id);
}

static void tell_run(struct ending *ending, const struct acct_run *run)
{
	ending->evidence.row = run->job;

	struct end_cause cause = end_cause_of(&ending->evidence);
	struct job_outcome outcome = job_outcome_of(run, ending->verdicts, &cause);
	json_t *views = json_array();

	job_outcome_to_json(&outcome, json_object_get(ending->answer, "explanation"));
	job_outcome_clear(&outcome);
	end_cause_clear(&cause);
	FOR_EACH_STRUCT (const struct acct_verdict, verdict, ending->verdicts)
		json_array_append_new(views, acct_verdict_to_json(verdict));
	json_object_set_new(ending->answer, "verdicts", views);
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

static json_t *view_of_run(const struct acct_row *row)
{
	json_t *run = json_object();

	json_set_text(run, "state", row->state_name);
	json_set_text(run, "nodes", row->nodes);
	json_set_nonzero(run, "start_time", row->start);
	json_set_nonzero(run, "end_time", row->end);
	return run;
}

/* The id of an array brings all its tasks, and a requeued job all its runs. The last one counts,
 * unless the controller has a later one that slurmdbd has yet to hear of. */
static void keep_run(void *context, const struct acct_run *run)
{
	struct ending *ending = context;
	const struct acct_row *row = run->job;
	const struct job_record *record = ending->evidence.record;
	const uint32_t wanted = json_get_u32(ending->answer, "wanted");

	if (row && wanted && row->state_name && row->label && strchr(row->label, '_') &&
	    g_ascii_strtoull(row->label, NULL, 10) == wanted)
		g_hash_table_insert(ending->task_states, g_strdup(row->label),
				    g_strndup(row->state_name, strcspn(row->state_name, " ")));
	if (row && (!wanted || row->job == wanted)) {
		const bool is_earlier = record && record->restarts && row->submit &&
					row->submit < record->profile.submit_time;

		ending->found = row->state != ROW_OPEN && !is_earlier;
		if (row->state != ROW_OPEN && row->state != ROW_RESIZED)
			json_array_append_new(ending->runs, view_of_run(row));
		if (ending->found) {
			tell_run(ending, run);
			json_object_set_new(ending->answer, "job", view_of_row(row));
		}
	}
	g_array_set_size(ending->verdicts, 0);
}

static void tell_from_record(struct ending *ending, const struct job_record *record)
{
	g_autofree char *label = job_record_slurm_id(record);
	struct acct_row row = acct_row_blank();

	row.label = label;
	row.user = record->profile.user;
	row.state_name = record->profile.state;
	row.exit_status = record->profile.exit_code;
	row.start = record->profile.allocated_tres ? record->start_time : 0;
	row.end = record->end_time;
	row.elapsed_ms = MAX(record->end_time - record->start_time, 0) * SECOND_MS;
	tell_run(ending, &(struct acct_run){.job = &row});
}

/* Returns why slurmdbd's record of the job's end was not told, for g_free(), or NULL. */
static char *review_runs(struct ending *ending, const struct invocation *invocation,
			 struct job_name name)
{
	g_autofree char *id = job_name_format(name);
	g_autofree struct options *options = g_memdup(&invocation->options, sizeof *options);
	g_autoptr(GError) problem = NULL;

	options->jobs = id;
	json_set_number(ending->answer, "wanted", name.form == JOB_NAME_ID ? name.id : 0);
	acct_review(invocation->config, options,
		    &(struct acct_reviewer){ending, keep_verdict, keep_run,
					    json_get_flag(ending->answer, "as_user")},
		    NULL, &problem);
	json_object_del(ending->answer, "wanted");
	if (!ending->found)
		return g_strdup(problem ? problem->message : "slurmdbd has no record of its end");
	json_array_remove(ending->runs, json_array_size(ending->runs) - 1);
	return NULL;
}

/* Tasks that never started share one record, such as "9_[2-8,11%1]". */
static uint32_t count_tasks(const char *label)
{
	uint32_t count = 0;
	uint32_t first = 0;

	if (!skip_past(&label, "["))
		return 1;
	while (take_number(&label, &first)) {
		uint32_t last = first;
		uint32_t stride = 1;

		if (skip(&label, "-"))
			take_number(&label, &last);
		if (skip(&label, ":"))
			take_number(&label, &stride);
		count += (MAX(last, first) - first) / MAX(stride, 1) + 1;
		if (!skip(&label, ","))
			break;
	}
	return count;
}

/* slurmdbd still has the tasks that the controller has purged. */
static void tell_stored_tasks(GHashTable *task_states, const struct job_details *live,
			      json_t *answer)
{
	g_autoptr(GList) labels =
		g_list_sort(g_hash_table_get_keys(task_states), (GCompareFunc)strverscmp);
	struct job_details stored = job_details_blank();

	for (const GList *link = labels; link; link = link->next)
		job_details_add_tasks(&stored, g_hash_table_lookup(task_states, link->data),
				      link->data, count_tasks(link->data));
	const struct job_details *tasks =
		job_details_count_tasks(&stored) > job_details_count_tasks(live) ? &stored : live;
	const json_t *job = json_object_get(answer, "job");
	json_t *explanation = json_object_get(answer, "explanation");
	g_autofree char *words = job_details_word_tasks(tasks);

	json_set_text(explanation, "array", words);
	json_set_text(explanation, "failed_task",
		      words ? job_details_failed_task(tasks, json_get_text(job, "state")) : NULL);
	job_details_clear(&stored);
}

static const char *hint_for(struct job_name name)
{
	return name.form == JOB_NAME_TASK ? ". Once Slurm has purged an array, a task that never "
					    "started is found only by its array's id"
					  : "";
}

/* `record` is NULL once the controller has purged the job. */
static bool add_ending(json_t *answer, const struct invocation *invocation, struct job_name name,
		       const struct job_record *record, GError **error)
{
	g_autoptr(GArray) verdicts = g_array_new(FALSE, FALSE, sizeof(struct acct_verdict));
	g_autoptr(GArray) remarks = remarks_from_json(json_object_get(answer, "remarks"));
	struct job_details details = job_details_from_text(record ? record->profile.details : NULL);
	g_autoptr(GHashTable) task_states =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
	struct ending ending = {
		answer,       verdicts,    {NULL, record, &details, remarks, name_user},
		json_array(), task_states, false};
	g_autofree char *unchecked = review_runs(&ending, invocation, name);
	json_t *explanation = json_object_get(answer, "explanation");

	json_object_del(answer, "remarks");
	json_object_set_new(explanation, "earlier_runs", ending.runs);
	tell_stored_tasks(task_states, &details, answer);
	if (unchecked && record) {
		tell_from_record(&ending, record);
		json_set_text(explanation, "unchecked", unchecked);
	}
	job_details_clear(&details);
	return !unchecked || record || fail(error, "%s%s", unchecked, hint_for(name));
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

static void print_wait(const json_t *job, const json_t *explanation)
{
	const char *meaning = json_get_text(job, "reason_meaning");
	const char *text = json_get_text(job, "reason_text");
	const char *request = json_get_text(explanation, "request");
	const int64_t start = json_get_number(explanation, "expected_start");
	g_autofree char *time = word_time(start);
	g_autofree char *reason = g_strdup_printf(
		"%s%s%s%s%s%s", json_get_text(job, "reason"), meaning ? ": " : "",
		meaning ? meaning : "", text ? " (" : "", text ? text : "", text ? ")" : "");

	print_labelled("Reason:", reason);
	print_labelled("Asks for:", request ? request : json_get_text(job, "requested"));
	if (start)
		print_line("%-10s Slurm expects to start it at %s.", "Start:", time);
}

static void print_earlier_runs(const json_t *explanation)
{
	const char *summary = json_get_text(explanation, "earlier");
	const json_t *runs = json_object_get(explanation, "earlier_runs");

	print_labelled("Earlier:", summary);
	for (size_t i = 0; i < json_array_size(runs); i++) {
		g_autofree char *line =
			format_fields(json_array_get(runs, i),
				      "State=state Nodes=?nodes Start=@start_time End=@end_time");

		print_labelled(summary || i ? "" : "Earlier:", line);
	}
}

static void print_job_story(const struct invocation *invocation, const json_t *answer)
{
	const json_t *job = json_object_get(answer, "job");
	const json_t *explanation = json_object_get(answer, "explanation");
	const char *ending = json_get_text(explanation, "ending");
	const char *tasks = json_get_text(explanation, "array");
	const char *task = json_get_text(job, "slurm_id");
	const bool pending =
		g_strcmp0(json_get_text(job, "phase"), job_phase_names[JOB_PHASE_PENDING]) == 0;
	g_autofree char *title = format_fields(
		job, "JobId=job SlurmId=?slurm_id State=?state User=?user Account=?account "
		     "Partition=?partition");

	print_line("%s", title);
	if (tasks)
		print_line("%-10s %s This answer is about %s only; ask for another task by its id.",
			   "Array:", tasks, task ? task : "one of them");
	if (ending && !json_array_size(json_object_get(explanation, "findings"))) {
		print_labelled("Ended:", ending);
		print_labelled("Verdict:", json_get_text(explanation, "verdict"));
	} else {
		print_labelled(pending ? "Why:" : "Verdict:",
			       json_get_text(explanation, "verdict"));
		print_labelled("Ended:", ending);
	}
	if (pending)
		print_wait(job, explanation);
	print_shares(json_object_get(job, "shares"), invocation->options.details);
	print_earlier_runs(explanation);
	if (json_get_number(explanation, "memory_bytes"))
		print_labelled("Memory:", json_get_text(explanation, "memory"));
	print_verdicts(explanation, json_object_get(answer, "verdicts"));
	print_finding_lines(json_object_get(answer, "findings"));
	/* That one task has completed would read as if the whole array had. */
	if (!tasks || g_strcmp0(json_get_text(job, "state"), "COMPLETED") != 0)
		print_labelled("For user:", json_get_text(explanation, "for_user"));
	print_labelled("To do:", json_get_text(explanation, "advice"));
}

/* All that the controller alone can tell. */
static json_t *answer_without_daemon(const struct job_record *record, const char *why)
{
	const bool pending = record && record->phase == JOB_PHASE_PENDING;
	g_autofree char *meaning = pending ? pending_reason_meaning(record->profile.reason) : NULL;
	g_autofree char *verdict = g_strdup_printf(
		"%s%s%sNo more is known without sledgerd: %s.", meaning ? "Slurm says that " : "",
		meaning ? meaning : "", meaning ? ". " : "", why);

	return json_pack("{so s{so so so} s[]}", "job",
			 record ? job_record_story_view(record) : json_null(), "explanation",
			 "verdict", json_text(verdict), "advice",
			 json_text(pending ? pending_reason_advice(record->profile.reason) : NULL),
			 "obstacle", json_text(pending ? "unknown" : NULL), "findings");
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
	       fail(error, "no job %s of yours was found; you may only explain your own jobs%s", id,
		    hint_for(name));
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

/* An array's id is also that of its last task, which may have gone well while another failed. A
 * person wants to hear of that other one. NULL if there is none, or a finding names the last. */
static json_t *find_story_of_failed_task(const json_t *answer, const struct invocation *invocation)
{
	const json_t *explanation = json_object_get(answer, "explanation");
	const char *task = json_get_text(explanation, "failed_task");
	struct job_name name;

	if (!task || json_array_size(json_object_get(explanation, "findings")) ||
	    !job_name_parse(task, &name, NULL))
		return NULL;

	json_t *story = find_story_for_caller(invocation, name, NULL);

	if (story)
		json_set_text(json_object_get(story, "explanation"), "array",
			      json_get_text(explanation, "array"));
	return story;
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
	if (invocation->options.json) {
		print_json(invocation, answer);
		return OUTCOME_OK;
	}
	g_autoptr(json_t) of_failed_task = find_story_of_failed_task(answer, invocation);

	print_job_story(invocation, of_failed_task ? of_failed_task : answer);
	return OUTCOME_OK;
}
