#include "auditor/daemon/wiring/user_questions.h"

#include <inttypes.h>

#include "auditor/common/acct_link.h"
#include "auditor/common/clock.h"
#include "auditor/common/timer.h"
#include "protocol/json/observation_json.h"
#include "state/observation/job_name.h"
#include "state/people/allowances.h"

enum {
	LONGEST_WAIT_MS = 45000, /* less than a client's patience */
	PROBE_IDLE_MS = 10000,
	ROUND_POLL_MS = 100,
	ALERT_HEAD_START_MS = 500,
	LONGEST_YIELD_MS = 1000, /* or a round that hangs would leave all users unanswered */
	/* Under Slurm's rl_enable the audit plans to use three quarters of the daemon's requests.
	 */
	AUDIT_REQUESTS_FOR_EACH_OF_OURS = 3,
	REQUESTS_FOR_A_QUESTION = 2, /* the job, and the reservations or what it waits for */
};

struct question {
	struct caller *caller;
	json_t *request; /* of our own making */
	bool unread;     /* the client goes on to slurmdbd if the job is not here */
	int64_t asked_ms;
};

struct user_questions {
	const struct config *config;
	const struct audit *audit;
	job_explainer *explain;
	struct allowances *allowances;
	struct acct_link *probe;
	GQueue waiting;
	struct question *current; /* whose job is being read */
	int64_t began_ms;
	int64_t alert_ms;
	struct timer rest;
	struct timer expiry;
	struct timer idle;
};

/* Takes over both. */
static void answer(struct question *question, json_t *reply)
{
	caller_reply(question->caller, reply);
	json_decref(question->request);
	g_free(question);
}

static void on_line(void *context, json_t *line)
{
	const struct user_questions *questions = context;

	json_object_set(questions->current->request, "record", json_object_get(line, "job"));
}

/* Another user's job gets the same reply as one that does not exist. */
static json_t *reply_without_job(const struct question *question)
{
	if (question->unread)
		return json_pack("{sn s{} s[] sb}", "job", "explanation", "findings", "as_user",
				 true);
	return control_error("denied", "access denied: the controller has no job %s of yours",
			     json_get_text(question->request, "slurm_id"));
}

static json_t *reply_to(const struct user_questions *questions, const struct question *question)
{
	const struct viewer viewer =
		viewer_for_user(caller_user_id(question->caller), audit_facts(questions->audit));
	struct job_record record = {0};
	const bool is_theirs =
		job_record_from_json(json_object_get(question->request, "record"), &record) &&
		viewer_may_explain(&viewer, &record);

	job_record_clear(&record);
	if (!is_theirs)
		return reply_without_job(question);
	json_t *reply = questions->explain(questions->audit, question->request, &viewer);
	json_set_flag(reply, "as_user", true);
	return reply;
}

static void on_read(void *context, const json_t *end)
{
	struct user_questions *questions = context;
	struct question *question = g_steal_pointer(&questions->current);
	const char *error = json_get_text(end, "error");
	const int64_t read_ms = clock_now().steady_ms - questions->began_ms;

	answer(question,
	       error ? control_error("unavailable", "sledgerd cannot read the job: %s", error)
		     : reply_to(questions, question));
	const int64_t earned_ms =
		rate_limit_earned_ms(audit_facts(questions->audit)->rate_limit,
				     REQUESTS_FOR_A_QUESTION * AUDIT_REQUESTS_FOR_EACH_OF_OURS);
	ev_now_update(EV_DEFAULT);
	timer_start(&questions->rest, MAX(read_ms, earned_ms) + 1);
}

static bool must_yield(const struct user_questions *questions)
{
	const int64_t now_ms = clock_now().steady_ms;

	return now_ms - questions->alert_ms < ALERT_HEAD_START_MS ||
	       (!audit_is_between_rounds(questions->audit) &&
		now_ms - questions->began_ms < LONGEST_YIELD_MS);
}

static void take_next(void *context)
{
	struct user_questions *questions = context;

	if (questions->current || timer_is_running(&questions->rest))
		return;
	if (must_yield(questions)) {
		timer_start(&questions->rest, ROUND_POLL_MS);
		return;
	}
	questions->current = g_queue_pop_head(&questions->waiting);
	if (!questions->current) {
		timer_start(&questions->idle, PROBE_IDLE_MS);
		return;
	}
	timer_stop(&questions->idle);
	questions->began_ms = clock_now().steady_ms;
	acct_link_ask(questions->probe,
		      json_pack("{sO}", "describe",
				json_object_get(questions->current->request, "slurm_id")),
		      (struct acct_answer){questions, on_line, on_read});
}

void user_questions_make_way(struct user_questions *questions)
{
	questions->alert_ms = clock_now().steady_ms;
}

static void on_expiry(void *context)
{
	struct user_questions *questions = context;
	const struct question *oldest = NULL;

	while ((oldest = g_queue_peek_head(&questions->waiting)) &&
	       clock_now().steady_ms - oldest->asked_ms >= LONGEST_WAIT_MS)
		answer(g_queue_pop_head(&questions->waiting),
		       control_error(
			       "busy",
			       "sledgerd has too many questions to answer; try again in a minute"));
	if (oldest)
		timer_start(&questions->expiry, SECOND_MS);
}

static void on_idle(void *context)
{
	acct_link_rest(((struct user_questions *)context)->probe);
}

static char *job_asked_about(const json_t *request)
{
	const char *text = json_get_text(request, "slurm_id");
	struct job_name name = {.id = json_get_u32(request, "job")};

	return (text ? job_name_parse(text, &name, NULL) : name.id != 0) ? job_name_format(name)
									 : NULL;
}

json_t *user_questions_take(struct user_questions *questions, struct caller *caller,
			    const json_t *request)
{
	const uint32_t per_minute = (uint32_t)questions->config->user_rate_limit;
	const int64_t now_ms = clock_now().steady_ms;
	g_autofree char *id = job_asked_about(request);

	if (!id)
		return control_error("bad_request", "name a job by its id");
	if (audit_facts(questions->audit)->jobs_hidden)
		return control_error(
			"unavailable",
			"PrivateData hides your jobs from sledgerd, so it cannot explain them");
	const int64_t wait_ms =
		allowances_spend(questions->allowances, caller_user_id(caller), per_minute, now_ms);
	if (wait_ms)
		return control_error(
			"rate_limited",
			"you may ask %u times a minute (UserRateLimit); try again in %" PRId64 " s",
			per_minute, (wait_ms + SECOND_MS - 1) / SECOND_MS);

	struct question *question = g_new(struct question, 1);
	*question = (struct question){caller, json_pack("{ss}", "slurm_id", id),
				      json_get_flag(request, "unread"), now_ms};
	g_queue_push_tail(&questions->waiting, question);
	if (!timer_is_running(&questions->expiry))
		timer_start(&questions->expiry, SECOND_MS);
	take_next(questions);
	return NULL;
}

struct user_questions *user_questions_create(const struct config *config, const struct audit *audit,
					     job_explainer *explain)
{
	struct user_questions *questions = g_new(struct user_questions, 1);

	*questions = (struct user_questions){.config = config,
					     .audit = audit,
					     .explain = explain,
					     .allowances = allowances_create(),
					     .probe = acct_link_create(config)};
	timer_init(&questions->rest, take_next, questions);
	timer_init(&questions->expiry, on_expiry, questions);
	timer_init(&questions->idle, on_idle, questions);
	return questions;
}

void user_questions_destroy(struct user_questions *questions)
{
	acct_link_destroy(questions->probe);
	if (questions->current)
		g_queue_push_head(&questions->waiting, questions->current);
	while (questions->waiting.length)
		answer(g_queue_pop_head(&questions->waiting),
		       control_error("unavailable", "sledgerd is stopping"));
	timer_stop(&questions->rest);
	timer_stop(&questions->expiry);
	timer_stop(&questions->idle);
	allowances_destroy(questions->allowances);
	g_free(questions);
}
