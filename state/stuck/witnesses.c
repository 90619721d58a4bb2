#include "state/stuck/witnesses.h"

#include "state/base/job_ids.h"
#include "state/base/lists.h"
#include "state/base/loops.h"

enum {
	QUESTIONS_AT_ONCE = 100,
	DOUBTS_PER_SECOND = 20,
	LEAST_SWEEP_PER_SECOND = 5,
	MOST_SWEEP_PER_SECOND = 100,
	/* A sweep that slow nodes have held up makes good this much. */
	SWEEP_BACKLOG_SECONDS = 120,
	/* Each question that is not answered yet holds a thread of the probe. */
	MOST_UNDER_WAY = 256,
	MOST_UNDER_WAY_IN_SWEEP = 200,
	OVERDUE_MS = 1000,
};

const char *const witness_state_names[] = {"answered", "not_asked_yet", "failed", "left_alone",
					   "not_up"};

const struct field restraint_fields[] = {
	FIELD(restraint, node, NAME, .required = true),
	FIELD(restraint, since, NUMBER),
	FIELD(restraint, slurmd_start_time, NUMBER),
	FIELD(restraint, timeouts, U32),
	FIELD(restraint, jobs, JOB_IDS),
	{0},
};

struct witnesses {
	const GPtrArray *nodes;
	const struct ledger *ledger;
	GHashTable *by_name;
	GHashTable *passed_over; /* a set of witnesses that the sweep could not ask */
	GQueue doubts;           /* of struct witness */
	guint cursor;            /* of the sweep, in `nodes` */
	/* How many nodes the rates allow by now. */
	double sweep_allowance;
	double doubt_allowance;
	int64_t chosen_ms;
	bool restraints_changed;
	struct witness_stats stats;
};

struct restraint *restraint_create(void)
{
	struct restraint *restraint = g_new0(struct restraint, 1);

	fields_init(restraint, restraint_fields);
	return restraint;
}

void restraint_free(void *restraint)
{
	if (restraint)
		fields_clear(restraint, restraint_fields);
	g_free(restraint);
}

static void witness_free(void *data)
{
	struct witness *witness = data;

	testimony_destroy(witness->answer);
	restraint_free(witness->restraint);
	g_free(witness->error);
	g_free(witness);
}

struct witnesses *witnesses_create(const GPtrArray *nodes, const struct ledger *ledger)
{
	struct witnesses *witnesses = g_new0(struct witnesses, 1);

	witnesses->nodes = nodes;
	witnesses->ledger = ledger;
	witnesses->by_name = g_hash_table_new_full(NULL, NULL, NULL, witness_free);
	witnesses->passed_over = g_hash_table_new(NULL, NULL);
	return witnesses;
}

void witnesses_destroy(struct witnesses *witnesses)
{
	g_queue_clear(&witnesses->doubts);
	g_hash_table_unref(witnesses->passed_over);
	g_hash_table_unref(witnesses->by_name);
	g_free(witnesses);
}

static struct witness *witness_named(struct witnesses *witnesses, const char *interned_name)
{
	struct witness *witness = g_hash_table_lookup(witnesses->by_name, interned_name);

	if (!witness) {
		witness = g_new0(struct witness, 1);
		g_hash_table_insert(witnesses->by_name, (void *)interned_name, witness);
	}
	return witness;
}

struct witness *witness_of(struct witnesses *witnesses, const struct node_audit *node)
{
	struct witness *witness = witness_named(witnesses, node->subject.name);

	witness->node = node;
	return witness;
}

static bool is_up(const struct node_audit *node)
{
	const struct node_reading *reading = &node->reading;

	return node->subject.listed && !reading->down && !reading->silent &&
	       !reading->power_saving && !reading->booting;
}

static bool is_completing_on(const struct ledger_job *job, const struct node_audit *node)
{
	return job && list_has(job->record.profile.completing_on, node->subject.name);
}

/* Those that hold the node or are completing there. The caller frees the array. */
static GArray *jobs_on(const struct witnesses *witnesses, const struct node_audit *node)
{
	GArray *jobs = job_ids_create();

	FOR_EACH_POINTER (const struct holding, holding, node->subject.books->holders)
		job_ids_add(jobs, holding->job_id);
	FOR_EACH_POINTER (const struct holding, holding, node->subject.books->departed)
		if (is_completing_on(ledger_find_job(witnesses->ledger, holding->job_id), node))
			job_ids_add(jobs, holding->job_id);
	return jobs;
}

static bool slurmd_has_restarted(const struct witness *witness)
{
	const int64_t before = witness->restraint->slurmd_start_time;
	const int64_t now = witness->node->reading.slurmd_start_time;

	return before ? now && now != before : now > witness->restraint->since;
}

/* DOWN and RESUME takes a job off its node and leaves its stuck step there. The jobs of a second
 * timeout therefore lift nothing, or each job that passed through would cost a thread. */
static bool is_restrained(const struct witnesses *witnesses, const struct witness *witness)
{
	const struct restraint *restraint = witness->restraint;

	if (!restraint || slurmd_has_restarted(witness))
		return false;
	if (restraint->timeouts > 1 || !restraint->jobs->len)
		return true;

	g_autoptr(GArray) present = jobs_on(witnesses, witness->node);

	FOR_EACH_JOB_ID (id, restraint->jobs)
		if (job_ids_have(present, id) ||
		    is_completing_on(ledger_find_job(witnesses->ledger, id), witness->node))
			return true;
	return false;
}

static bool witness_may_be_asked(const struct witnesses *witnesses, const struct witness *witness)
{
	return is_up(witness->node) && !is_restrained(witnesses, witness);
}

void witness_doubt(struct witnesses *witnesses, struct witness *witness, uint32_t job)
{
	GArray *suspects = witness->restraint ? witness->restraint->jobs : NULL;

	/* Now that one of them is stuck, the others need not end before the node is asked again. */
	if (job && suspects && suspects->len > 1 && job_ids_have(suspects, job)) {
		g_array_set_size(suspects, 0);
		job_ids_add(suspects, job);
		witnesses->restraints_changed = true;
	}
	if (witness->is_being_asked || !witness_may_be_asked(witnesses, witness))
		return;
	witness->traced_job = job ? job : witness->traced_job;
	if (!witness->is_in_doubt)
		g_queue_push_tail(&witnesses->doubts, witness);
	witness->is_in_doubt = true;
}

/* Adds a question to the node, unless it may not be asked. */
static void ask(struct witnesses *witnesses, struct witness *witness, int64_t time,
		GArray *questions)
{
	const struct node_reading *reading = &witness->node->reading;
	const struct node_question question = {witness->node->subject.name, reading->address,
					       reading->old_release, witness->traced_job};
	struct witness_stats *stats = &witnesses->stats;

	if (witness->is_being_asked || !witness_may_be_asked(witnesses, witness)) {
		g_hash_table_add(witnesses->passed_over, witness);
		return;
	}
	if (!g_hash_table_remove(witnesses->passed_over, witness) && witness->asked_at)
		stats->longest_gap_ms =
			MAX(stats->longest_gap_ms, witnesses->chosen_ms - witness->asked_ms);
	witness->is_being_asked = true;
	witness->asked_at = time;
	witness->asked_ms = witnesses->chosen_ms;
	stats->questions++;
	stats->under_way++;
	g_array_append_val(questions, question);
}

static void choose_doubts(struct witnesses *witnesses, double seconds, int64_t time,
			  GArray *questions)
{
	witnesses->doubt_allowance =
		MIN(witnesses->doubt_allowance + seconds * DOUBTS_PER_SECOND, DOUBTS_PER_SECOND);
	while (witnesses->doubts.length && witnesses->doubt_allowance >= 1 &&
	       witnesses->stats.under_way < MOST_UNDER_WAY) {
		struct witness *witness = g_queue_pop_head(&witnesses->doubts);

		witness->is_in_doubt = false;
		witnesses->doubt_allowance--;
		ask(witnesses, witness, time, questions);
	}
}

/* Walks through the nodes at a steady pace. On a small cluster a lap is short, so a node is asked
 * only if the next lap would be too late for it. */
static void choose_sweep(struct witnesses *witnesses, double seconds, int64_t sweep_seconds,
			 int64_t time, GArray *questions)
{
	const double count = witnesses->nodes->len;
	const double pace =
		CLAMP(count / (double)sweep_seconds, LEAST_SWEEP_PER_SECOND, MOST_SWEEP_PER_SECOND);
	const double rest_ms = ((double)sweep_seconds - count / pace) * SECOND_MS;

	witnesses->sweep_allowance = MIN(witnesses->sweep_allowance + seconds * pace,
					 MIN(count, pace * SWEEP_BACKLOG_SECONDS));
	while (witnesses->sweep_allowance >= 1 && questions->len < QUESTIONS_AT_ONCE &&
	       witnesses->stats.under_way < MOST_UNDER_WAY_IN_SWEEP) {
		witnesses->cursor %= witnesses->nodes->len;

		struct witness *witness =
			witness_of(witnesses, witnesses->nodes->pdata[witnesses->cursor++]);

		witnesses->sweep_allowance--;
		if (!witness->asked_at ||
		    (double)(witnesses->chosen_ms - witness->asked_ms) >= rest_ms)
			ask(witnesses, witness, time, questions);
	}
}

GArray *witnesses_choose(struct witnesses *witnesses, int64_t sweep_seconds, struct moment now,
			 int64_t time)
{
	GArray *questions = g_array_new(FALSE, FALSE, sizeof(struct node_question));
	const double seconds = witnesses->chosen_ms
				       ? (double)(now.steady_ms - witnesses->chosen_ms) / SECOND_MS
				       : 1;

	/* An answer may have become overdue. */
	witnesses->restraints_changed |= witnesses->stats.under_way > 0;
	witnesses->chosen_ms = now.steady_ms;
	choose_doubts(witnesses, seconds, time, questions);
	choose_sweep(witnesses, seconds, sweep_seconds, time, questions);
	return questions;
}

/* The restraint that a timeout of the present question puts on the node. */
static struct restraint *restraint_after_timeout(const struct witnesses *witnesses,
						 const struct witness *witness)
{
	struct restraint *restraint = restraint_create();
	const bool is_same_slurmd = witness->restraint && !slurmd_has_restarted(witness);
	g_autoptr(GArray) present = jobs_on(witnesses, witness->node);

	restraint->node = witness->node->subject.name;
	restraint->since = witness->asked_at;
	restraint->slurmd_start_time = witness->node->reading.slurmd_start_time;
	/* Not "same ? before + 1 : 1", of which GCC 14.2 reads the middle even if `same` is false.
	 */
	restraint->timeouts = 1;
	if (is_same_slurmd)
		restraint->timeouts += witness->restraint->timeouts;
	if (witness->traced_job)
		job_ids_add(restraint->jobs, witness->traced_job);
	else
		g_array_append_vals(restraint->jobs, present->data, present->len);
	return restraint;
}

void witnesses_take(struct witnesses *witnesses, struct witness *witness,
		    struct testimony *testimony, int64_t asked_at)
{
	witnesses->stats.under_way -= witness->is_being_asked;
	witness->is_being_asked = false;
	witness->asked_at = asked_at;
	witness->traced_job = testimony->traced_job;
	finding_set_text(&witness->error, g_strdup(testimony->error));
	if (testimony->outcome != TESTIMONY_FAILED) {
		struct restraint *next = testimony->outcome == TESTIMONY_TIMED_OUT
						 ? restraint_after_timeout(witnesses, witness)
						 : NULL;

		witnesses->restraints_changed |= next || witness->restraint;
		restraint_free(witness->restraint);
		witness->restraint = next;
	}
	witness->traced_job = 0;
	if (testimony->outcome == TESTIMONY_GIVEN) {
		testimony_destroy(witness->answer);
		witness->answer = testimony;
		witness->answer_time = asked_at;
	} else {
		testimony_destroy(testimony);
	}
}

static struct restraint *restraint_copy(const struct restraint *restraint)
{
	struct restraint *copy = g_new(struct restraint, 1);

	*copy = *restraint;
	copy->jobs =
		g_array_append_vals(job_ids_create(), restraint->jobs->data, restraint->jobs->len);
	return copy;
}

GPtrArray *witnesses_restraints(const struct witnesses *witnesses, struct moment now)
{
	GPtrArray *restraints = g_ptr_array_new_with_free_func(restraint_free);

	FOR_EACH_VALUE (const struct witness, witness, witnesses->by_name) {
		if (witness->is_being_asked && now.steady_ms - witness->asked_ms >= OVERDUE_MS)
			g_ptr_array_add(restraints, restraint_after_timeout(witnesses, witness));
		else if (witness->restraint)
			g_ptr_array_add(restraints, restraint_copy(witness->restraint));
	}
	return restraints;
}

bool witnesses_restraints_changed(struct witnesses *witnesses)
{
	const bool changed = witnesses->restraints_changed;

	/* The last overdue answer may come before the next call. */
	witnesses->restraints_changed = changed && witnesses->stats.under_way > 0;
	return changed;
}

void witnesses_restore(struct witnesses *witnesses, struct restraint *restraint)
{
	struct witness *witness = witness_named(witnesses, restraint->node);

	restraint_free(witness->restraint);
	witness->restraint = restraint;
}

enum witness_state witnesses_state_of(const struct witnesses *witnesses,
				      const struct node_audit *node, const char **error)
{
	const struct witness *witness = g_hash_table_lookup(witnesses->by_name, node->subject.name);

	if (!is_up(node))
		return WITNESS_NOT_UP;
	if (!witness || !witness->node)
		return WITNESS_NOT_ASKED_YET;
	if (is_restrained(witnesses, witness))
		return WITNESS_LEFT_ALONE;
	*error = witness->error;
	if (witness->error)
		return WITNESS_FAILED;
	return witness->answer ? WITNESS_ANSWERED : WITNESS_NOT_ASKED_YET;
}

const struct witness_stats *witnesses_stats(const struct witnesses *witnesses)
{
	return &witnesses->stats;
}
