#include "state/ledger/usage/tally.h"

#include "state/base/job_ids.h"
#include "state/ledger/usage/several_qos.h"

/* A job that has, or may have, a node and counts it toward a subject. */
struct node_use {
	const char *node;
	struct usage_subject *subject;
	bool certain;
};

struct tally {
	const struct usage_books *books;
	struct read_stamp read;
	struct read_stamp previous;
	GArray *postings; /* of one job */
	GArray *others;
	GArray *node_uses;
	struct several_qos *several_qos;
};

static struct usage_counter *
find_or_add_counter(const struct tally *tally, struct usage_subject *subject, const char *resource)
{
	struct usage_counter *counter = usage_counter_find(subject, resource);

	if (counter)
		return counter;
	counter = usage_counter_add(subject, resource);
	/* A missing counter stood for 0 on both sides, so it agreed in the previous read. */
	counter->accounted_read = tally->previous.number;
	counter->accounted_time = tally->previous.asked;
	return counter;
}

/* Whether to audit these run minutes: always under a limit, and otherwise only those of CPUs, which
 * stand for the rest. */
static bool are_run_minutes_judged(const struct usage_books *books,
				   const struct usage_subject *subject, const char *resource)
{
	if (usage_limit_of(subject, resource).name)
		return true;
	/* priority/basic never refunds a partition's QOS or a row, which matters only under a
	 * limit. */
	return resource == books->run_minutes->pdata[0] &&
	       (subject->reading.kind == USAGE_ASSOCIATION ||
		(subject->reading.kind == USAGE_QOS && !books->facts->basic_priority));
}

/* Whether the parent's sum needs these run minutes, even if they are not judged here. */
static bool are_run_minutes_passed_up(const struct usage_books *books,
				      const struct usage_subject *subject, const char *resource)
{
	return usage_adds_to_parent(books, subject, resource) &&
	       subject->reading.kind == USAGE_ASSOCIATION &&
	       g_ptr_array_find(books->run_minutes, resource, NULL);
}

/* Starts the subject's counters afresh: the controller's values as read, and sums of 0. */
static void reset_counters_to_reading(const struct tally *tally, struct usage_subject *subject)
{
	const struct usage_books *books = tally->books;
	const struct amounts *used = subject->reading.used;

	subject->last_node = NULL;
	for (guint i = usage_counter_count(subject); i-- > 0;) {
		struct usage_counter *counter = usage_counter_at(subject, i);
		/* Drop a counter that has no suspicion or finding, had no job for certain in the
		 * last tally, and now reads 0. It is added again when it is needed. */
		if (counter->known_difference == 0 && counter->low == 0 &&
		    !amounts_find(used, counter->resource)) {
			g_array_remove_index(subject->counters, i);
			continue;
		}
		counter->controller = counter->low = counter->high = counter->moving = 0;
		counter->let_pass = 0;
		counter->as_recorded = 0;
		counter->loose = counter->widened = counter->looks_misplaced = false;
		if (counter->jobs) {
			g_array_set_size(counter->jobs->charged, 0);
			g_array_set_size(counter->jobs->waiting, 0);
		}
	}
	for (uint32_t i = 0; i < amounts_length(used); i++) {
		const char *resource = used->items[i].resource;
		const bool of_run = usage_run_minutes_of(resource);
		const bool judged = !of_run || are_run_minutes_judged(books, subject, resource);
		if (!judged && !usage_counter_find(subject, resource) &&
		    !are_run_minutes_passed_up(books, subject, resource))
			continue;
		struct usage_counter *counter = find_or_add_counter(tally, subject, resource);
		counter->controller = used->items[i].most;
		counter->unjudged = !judged;
	}
	if (!usage_counter_count(subject))
		g_clear_pointer(&subject->counters, g_array_unref);
}

/* Lists the job as charged in each tracked counter that the posting reaches. */
static void list_charged_job(const struct tally *tally, const struct usage_posting *posting,
			     uint32_t job)
{
	for (const struct usage_subject *subject = posting->subject; subject;
	     subject = usage_adds_to_parent(tally->books, subject, posting->resource)
			       ? subject->parent
			       : NULL) {
		const struct usage_counter *counter =
			subject->audit ? usage_counter_find(subject, posting->resource) : NULL;
		if (!counter || !counter->jobs)
			continue;
		/* The lowest ids, so that the list changes only when those jobs do. */
		job_ids_add(counter->jobs->charged, job);
		g_array_set_size(counter->jobs->charged,
				 MIN(counter->jobs->charged->len, USAGE_JOBS_LISTED));
	}
}

static void add_posting(const struct tally *tally, const struct usage_posting *posting, bool moving)
{
	struct usage_subject *subject = posting->subject;

	/* Nodes are left to count_distinct_nodes(). Run minutes have no lower bound, so a counter
	 * at 0 needs no sum. */
	if (posting->resource == tally->books->node ||
	    (g_ptr_array_find(tally->books->run_minutes, posting->resource, NULL) &&
	     !usage_counter_find(subject, posting->resource)))
		return;
	struct usage_counter *counter = find_or_add_counter(tally, subject, posting->resource);
	counter->low = sum_capped(counter->low, posting->low);
	counter->high = sum_capped(counter->high, posting->high);
	if (moving && posting->low != posting->high && counter->moving < UINT16_MAX)
		counter->moving++;
}

static struct usage_posting *posting_like(const GArray *postings, const struct usage_posting *like)
{
	FOR_EACH_STRUCT (struct usage_posting, posting, postings)
		if (posting->subject == like->subject && posting->resource == like->resource)
			return posting;
	return NULL;
}

/* Widens the postings' bounds to cover the others too. A missing posting counts as 0. */
static void widen_to_cover(GArray *postings, const GArray *others)
{
	FOR_EACH_STRUCT (struct usage_posting, posting, postings) {
		const struct usage_posting *other = posting_like(others, posting);
		posting->low = MIN(posting->low, other ? other->low : 0);
		posting->high = MAX(posting->high, other ? other->high : 0);
	}
	FOR_EACH_STRUCT (const struct usage_posting, posting, others) {
		struct usage_posting other = *posting;
		other.low = 0;
		if (!posting_like(postings, &other))
			g_array_append_val(postings, other);
	}
}

/* `likely_at` is tried first, to spare a search: a job's charges mostly list the same nodes. */
static bool has_node(const struct charge *charge, const char *node, uint32_t likely_at)
{
	if (charge && likely_at < charge->node_count && charge->nodes[likely_at] == node)
		return true;
	for (uint32_t i = 0; charge && i < charge->node_count; i++)
		if (charge->nodes[i] == node)
			return true;
	return false;
}

/* The subject whose totals include this one's, or NULL. A QOS sums its rows for users; its rows for
 * accounts have the same jobs again. */
static struct usage_subject *summing_parent(const struct usage_subject *subject)
{
	return subject->reading.kind == USAGE_QOS_ACCOUNT ? NULL : subject->parent;
}

/* Notes which nodes the job has or may have, for count_distinct_nodes(). A node is certain only if
 * each of the job's `possible` charges has it. */
static void collect_node_uses(const struct tally *tally, const struct usage_posting *posting,
			      const struct charge *const *possible, uint32_t count)
{
	uint64_t unnamed = 0;

	for (uint32_t k = 0; k < count; k++) {
		const struct charge *charge = possible[k];
		const struct amount *total =
			charge ? amounts_find(charge->tres, posting->resource) : NULL;
		if (total && total->most > charge->node_count)
			unnamed = MAX(unnamed, total->most - charge->node_count);
		for (uint32_t i = 0; total && i < charge->node_count; i++) {
			struct node_use use = {charge->nodes[i], posting->subject,
					       posting->low > 0};
			for (uint32_t other = 0; other < count; other++)
				use.certain &= has_node(possible[other], use.node, i);
			g_array_append_val(tally->node_uses, use);
		}
	}
	/* Unnamed nodes raise only the upper bound. The record of a completing job names only the
	 * nodes that have not finished. */
	for (struct usage_subject *subject = posting->subject; subject && unnamed > 0;
	     subject = summing_parent(subject)) {
		struct usage_counter *counter =
			find_or_add_counter(tally, subject, posting->resource);
		counter->high = sum_capped(counter->high, unnamed);
	}
}

/* Sets `postings` to those of one possible charge, with wider bounds for a pending job. */
static void post_possible(const struct tally *tally, const struct charge *charge, bool moving,
			  GArray *postings)
{
	enum {
		SCHEDULED_WITHIN_SECONDS = 120
	};

	g_array_set_size(postings, 0);
	if (!charge)
		return;
	struct charge widened = *charge;
	const bool is_recent = charge->opened_read > tally->read.number &&
			       charge->began + SCHEDULED_WITHIN_SECONDS > tally->read.asked;
	/* Accruing is in doubt: the scheduler gives a job its accrue time at some pass after it
	 * came, and dates it earlier. */
	if (charge->phase == JOB_PHASE_PENDING &&
	    (moving || (is_recent && charge->accruing != COUNTED_NO)))
		widened.accruing = COUNTED_PERHAPS;
	/* A job that has started or ended can have been given other partitions since we saw it
	 * wait. */
	widened.inferred |= moving && charge->phase == JOB_PHASE_PENDING;
	usage_books_post(tally->books, &widened, postings);
}

/* Adds the job to its counters, with bounds that cover every charge that it can have had during the
 * read. */
static void add_job(const struct tally *tally, struct charged_job *job)
{
	const struct charge *possible[CHARGES_KEPT + 1];
	const uint32_t count = charges_at(job, tally->read, possible);

	post_possible(tally, possible[0], count > 1, tally->postings);
	for (uint32_t k = 1; k < count; k++) {
		post_possible(tally, possible[k], true, tally->others);
		widen_to_cover(tally->postings, tally->others);
	}
	FOR_EACH_STRUCT (const struct usage_posting, posting, tally->postings) {
		add_posting(tally, posting, count > 1);
		if (posting->resource == tally->books->node)
			collect_node_uses(tally, posting, possible, count);
		/* A job that changed around the read is listed only where it counted for
		 * certain. */
		if (posting->low || count == 1)
			list_charged_job(tally, posting, job->id);
	}
	several_qos_take_job(tally->several_qos, job, possible, count);
}

/* By node, and certain uses first, since only a node's first use counts toward a subject. */
static int compare_uses(const void *a, const void *b)
{
	const struct node_use *left = a;
	const struct node_use *right = b;

	if (left->node != right->node)
		return GPOINTER_TO_SIZE(left->node) < GPOINTER_TO_SIZE(right->node) ? -1 : 1;
	return right->certain - left->certain;
}

/* Adds up the node counters. A node counts once at every level, however many jobs use it. */
static void count_distinct_nodes(const struct tally *tally)
{
	g_array_sort(tally->node_uses, compare_uses);
	FOR_EACH_STRUCT (const struct node_use, use, tally->node_uses) {
		for (struct usage_subject *subject = use->subject;
		     subject && subject->last_node != use->node;
		     subject = summing_parent(subject)) {
			struct usage_counter *counter =
				find_or_add_counter(tally, subject, tally->books->node);
			subject->last_node = use->node;
			counter->low += use->certain;
			counter->high = sum_capped(counter->high, 1);
		}
	}
}

/* What the jobs add up to, going by the counter and by how wrong it is known to be. */
static uint64_t estimate_sum_of_jobs(const struct usage_subject *subject,
				     const struct usage_counter *counter)
{
	const int64_t known = counter->confirmed ? counter->known_difference : 0;

	if (!known && !usage_difference(subject, counter))
		return counter->controller;
	const uint64_t corrected =
		known < 0 ? sum_capped(counter->controller, (uint64_t)-known)
			  : counter->controller - MIN((uint64_t)known, counter->controller);
	return CLAMP(corrected, counter->low, counter->high);
}

/* Whether the counter is wrong by an amount that is not known exactly, as its bounds are apart. */
static bool differs_inexactly(const struct usage_subject *subject,
			      const struct usage_counter *counter)
{
	return counter->low != counter->high &&
	       (counter->confirmed || usage_difference(subject, counter) != 0);
}

/* Adds the subject's counters to its parent's sums, each as one number where it can (see tally.h).
 * Nodes are left to count_distinct_nodes(), and run minutes go only to a parent that has such a
 * counter. */
static void add_to_parent(const struct tally *tally, const struct usage_subject *subject)
{
	for (guint i = 0; i < usage_counter_count(subject); i++) {
		const struct usage_counter *counter = usage_counter_at(subject, i);
		if (counter->resource == tally->books->node ||
		    !usage_adds_to_parent(tally->books, subject, counter->resource) ||
		    (counter->of_run_minutes &&
		     !usage_counter_find(subject->parent, counter->resource)))
			continue;
		struct usage_counter *sum =
			find_or_add_counter(tally, subject->parent, counter->resource);
		const uint64_t part = estimate_sum_of_jobs(subject, counter);
		/* The child's counter shows how a race went, but not in which QOS a job is counted.
		 * So bounds widened for several QOS go to the parent whole. */
		sum->low = sum_capped(sum->low, counter->widened ? counter->low : part);
		sum->high = sum_capped(sum->high, counter->widened ? counter->high : part);
		sum->widened |= counter->widened;
		sum->as_recorded += counter->as_recorded;
		sum->looks_misplaced |= counter->looks_misplaced;
		/* `part` is above `high` only for run minutes that are within their tolerance. */
		sum->let_pass += counter->let_pass + (uint32_t)(part - MIN(part, counter->high));
		sum->loose |= counter->loose || differs_inexactly(subject, counter);
	}
}

void usage_tally(const struct usage_books *books, const struct charges *charges,
		 struct read_stamp read, struct read_stamp previous)
{
	g_autoptr(GArray) postings = g_array_new(FALSE, FALSE, sizeof(struct usage_posting));
	g_autoptr(GArray) others = g_array_new(FALSE, FALSE, sizeof(struct usage_posting));
	g_autoptr(GArray) node_uses = g_array_new(FALSE, FALSE, sizeof(struct node_use));
	const struct tally tally = {
		books, read, previous, postings, others, node_uses, several_qos_create(books)};
	const GPtrArray *all = books->subjects->all;

	FOR_EACH_POINTER (struct usage_subject, subject, all)
		reset_counters_to_reading(&tally, subject);
	FOR_EACH_VALUE (struct charged_job, job, charges->jobs)
		add_job(&tally, job);
	/* Adding the jobs can have made new rows, which must come before their QOS in `all`. */
	usage_subjects_link(books->subjects);
	several_qos_settle(tally.several_qos);
	count_distinct_nodes(&tally);
	FOR_EACH_POINTER (const struct usage_subject, subject, all)
		if (subject->listed)
			add_to_parent(&tally, subject);
}
