#include "auditor/common/runaway_search.h"

#include "auditor/common/timer.h"
#include "protocol/accounting/acct_json.h"

enum {
	JOBS_IN_ONE_QUERY = 1000
};

struct runaway_search {
	struct runaway_request request;
	struct timer timer;
	GArray *jobs; /* from the second look at the controller on: whose rows are to be read again
		       */
	uint32_t looks;
};

static void finish(const struct runaway_search *search, const char *error)
{
	search->request.ended(search->request.context, error);
}

static void on_row(void *context, json_t *line)
{
	const struct runaway_search *search = context;
	const struct acct_row row = acct_row_from_json(json_object_get(line, "row"));

	runaways_take_row_again(search->request.runaways, &row);
}

static void read_more_rows(void *context, const json_t *last_end)
{
	struct runaway_search *search = context;
	GArray *left = search->jobs;

	if (json_get_text(last_end, "error") || !left->len) {
		runaways_drop_closed(search->request.runaways);
		finish(search, json_get_text(last_end, "error"));
		return;
	}
	const guint first = left->len - MIN(left->len, JOBS_IN_ONE_QUERY);
	json_t *jobs = json_array();
	for (guint i = first; i < left->len; i++)
		json_array_append_new(jobs, json_sprintf("%u", g_array_index(left, uint32_t, i)));
	g_array_set_size(left, first);
	acct_link_ask(search->request.link,
		      json_pack("{ss so so}", "acct", "named", "cluster",
				json_text(search->request.cluster), "jobs", jobs),
		      (struct acct_answer){search, on_row, read_more_rows});
}

static void on_known(void *context, json_t *line)
{
	const struct runaway_search *search = context;
	const json_t *known = json_object_get(line, "known");

	/* A resize starts a new row, with its time for the submit time. */
	for (size_t i = 1; i < json_array_size(known); i++)
		runaways_take_known(search->request.runaways,
				    (uint32_t)json_integer_value(json_array_get(known, 0)),
				    json_integer_value(json_array_get(known, i)));
}

static void on_controller(void *context, const json_t *end)
{
	struct runaway_search *search = context;
	struct runaways *runaways = search->request.runaways;

	runaways_take_controller(runaways,
				 !json_get_text(end, "error") && !json_get_flag(end, "hidden"),
				 json_get_number(end, "queue") != 0);
	if (++search->looks > 1) {
		search->jobs = runaways_jobs(runaways);
		read_more_rows(search, NULL);
	} else if (runaways_count(runaways) &&
		   runaways_reason(runaways) != REASON_CONTROLLER_UNKNOWN) {
		acct_link_rest(search->request.link);
		timer_start(&search->timer, search->request.pause_ms);
	} else {
		finish(search, NULL);
	}
}

static void ask_controller(void *context)
{
	struct runaway_search *search = context;
	g_autoptr(GArray) jobs = runaways_jobs(search->request.runaways);

	if (!jobs->len) {
		finish(search, NULL);
		return;
	}
	json_t *ids = json_array();
	FOR_EACH_JOB_ID (job, jobs)
		json_array_append_new(ids, json_integer(job));
	acct_link_ask(search->request.link, json_pack("{ss so}", "acct", "controller", "ids", ids),
		      (struct acct_answer){search, on_known, on_controller});
}

struct runaway_search *runaway_search_start(struct runaway_request request)
{
	struct runaway_search *search = g_new0(struct runaway_search, 1);

	search->request = request;
	timer_init(&search->timer, ask_controller, search);
	timer_start(&search->timer, 0);
	return search;
}

void runaway_search_destroy(struct runaway_search *search)
{
	if (!search)
		return;
	timer_stop(&search->timer);
	g_clear_pointer(&search->jobs, g_array_unref);
	g_free(search);
}
