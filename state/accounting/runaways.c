#include "state/accounting/runaways.h"

#include "state/base/job_ids.h"

struct open_row {
	int64_t submit;
	uint32_t job;
	bool seen_again;
};

struct runaways {
	GHashTable *rows; /* a set of struct open_row */
	enum runaway_match match;
	enum acct_reason reason;
};

static guint hash_row(const void *row)
{
	return ((const struct open_row *)row)->job;
}

static gboolean is_same_row(const void *a, const void *b)
{
	const struct open_row *left = a;
	const struct open_row *right = b;

	return left->job == right->job && left->submit == right->submit;
}

struct runaways *runaways_create(enum runaway_match match)
{
	struct runaways *runaways = g_new(struct runaways, 1);

	*runaways = (struct runaways){g_hash_table_new_full(hash_row, is_same_row, g_free, NULL),
				      match, REASON_END_NEVER_STORED};
	return runaways;
}

void runaways_destroy(struct runaways *runaways)
{
	if (!runaways)
		return;
	g_hash_table_unref(runaways->rows);
	g_free(runaways);
}

/* The submit time tells the runs of a requeued job apart, so MATCH_JOB leaves it out. */
static struct open_row key_of(const struct runaways *runaways, uint32_t job, int64_t submit)
{
	return (struct open_row){.job = job, .submit = runaways->match == MATCH_RUN ? submit : 0};
}

/* Whether it is a job's own row, and the database has no end for it. */
static bool is_open(const struct acct_row *row)
{
	return row->step == STEP_OF_JOB && !row->end;
}

static struct open_row *find(const struct runaways *runaways, const struct acct_row *row)
{
	const struct open_row key = key_of(runaways, row->job, row->submit);

	return is_open(row) ? g_hash_table_lookup(runaways->rows, &key) : NULL;
}

void runaways_take_row(struct runaways *runaways, const struct acct_row *row)
{
	if (!is_open(row))
		return;
	struct open_row *kept = g_new(struct open_row, 1);
	*kept = key_of(runaways, row->job, row->submit);
	g_hash_table_add(runaways->rows, kept);
}

void runaways_take_known(struct runaways *runaways, uint32_t job, int64_t submit)
{
	const struct open_row key = key_of(runaways, job, submit);

	g_hash_table_remove(runaways->rows, &key);
}

void runaways_take_controller(struct runaways *runaways, bool shows_all, bool has_backlog)
{
	if (!shows_all)
		runaways->reason = REASON_CONTROLLER_UNKNOWN;
	else if (has_backlog && runaways->reason == REASON_END_NEVER_STORED)
		runaways->reason = REASON_BACKLOG;
}

void runaways_take_row_again(struct runaways *runaways, const struct acct_row *row)
{
	struct open_row *kept = find(runaways, row);

	if (kept)
		kept->seen_again = true;
}

static gboolean has_closed(void *row, void *same G_GNUC_UNUSED, void *context G_GNUC_UNUSED)
{
	return !((const struct open_row *)row)->seen_again;
}

void runaways_drop_closed(struct runaways *runaways)
{
	g_hash_table_foreach_remove(runaways->rows, has_closed, NULL);
}

uint32_t runaways_count(const struct runaways *runaways)
{
	return g_hash_table_size(runaways->rows);
}

bool runaways_have(const struct runaways *runaways, const struct acct_row *row)
{
	return find(runaways, row) != NULL;
}

static int compare_jobs(const void *a, const void *b)
{
	const uint32_t left = ((const struct open_row *)a)->job;
	const uint32_t right = ((const struct open_row *)b)->job;

	return (left > right) - (left < right);
}

GArray *runaways_jobs(const struct runaways *runaways)
{
	/* Sorted first, so that job_ids_add() only has to append. */
	g_autoptr(GList) rows = g_list_sort(g_hash_table_get_keys(runaways->rows), compare_jobs);
	GArray *jobs = job_ids_create();

	for (const GList *each = rows; each; each = each->next)
		job_ids_add(jobs, ((const struct open_row *)each->data)->job);
	return jobs;
}

enum acct_reason runaways_reason(const struct runaways *runaways)
{
	return runaways->reason;
}
