#include "state/ledger/usage/job_limits.h"

#include <string.h>

#include "state/base/words.h"

/* One pass over a job's QOS and associations, which collects their limits. */
struct walk {
	const struct usage_books *books;
	const struct job_record *job;
	uint32_t minutes;
	uint32_t factor_permille; /* the first LimitFactor of its QOS, or 0 */
	uint32_t usage_permille;  /* its own QOS's UsageFactor, if that lowers what it needs */
	GArray *limits;
};

static const char *per_node_tres(const char *resource)
{
	return g_str_has_prefix(resource, RESOURCE_PER_NODE) ? resource + strlen(RESOURCE_PER_NODE)
							     : NULL;
}

static uint64_t requested(const struct walk *walk, const char *tres)
{
	const struct job_profile *profile = &walk->job->profile;
	const struct amount *amount = amounts_find(
		job_phase_holds(walk->job->phase) ? profile->allocated : profile->requested,
		g_intern_string(tres));

	return amount ? amount->least : 0;
}

/* The TRES seconds of its whole time limit. */
static uint64_t seconds_needed(const struct walk *walk, const char *tres)
{
	return requested(walk, tres) * ((uint64_t)walk->minutes * walk->usage_permille / 1000) * 60;
}

/* The least that the job would need of the resource. Wall time is in minutes, and run minutes are
 * in seconds, as their limits are. */
static uint64_t need_of(const struct walk *walk, const char *resource)
{
	if (resource == walk->books->jobs)
		return 1;
	if (strcmp(resource, RESOURCE_WALL) == 0)
		return walk->minutes;
	if (usage_run_minutes_of(resource))
		return seconds_needed(walk, usage_run_minutes_of(resource));
	const uint64_t nodes = requested(walk, "node");

	if (per_node_tres(resource))
		return requested(walk, per_node_tres(resource)) / MAX(nodes, 1);
	return requested(walk, resource);
}

/* Only with AccountingStorageEnforce=safe must a budget cover the job before it starts. */
static uint64_t need_of_budget(const struct walk *walk, const char *resource)
{
	if (!walk->books->facts->budgets_are_safe)
		return 0;
	return strcmp(resource, RESOURCE_WALL) == 0
		       ? (uint64_t)walk->minutes * walk->usage_permille / 1000
		       : seconds_needed(walk, resource) / 60;
}

static const char *name_of(enum limit_slot slot, const struct usage_subject *owner,
			   const char *resource)
{
	const bool of_qos = owner->reading.kind == USAGE_QOS;

	if (slot == SLOT_MINIMUM)
		return "MinTRES";
	if (slot == SLOT_BUDGET)
		return strcmp(resource, RESOURCE_WALL) == 0 ? "GrpWall" : USAGE_BUDGET_LIMIT;
	if (slot == SLOT_JOB)
		return strcmp(resource, RESOURCE_WALL) == 0 ? "MaxWall"
		       : per_node_tres(resource)            ? "MaxTRESPerNode"
		       : usage_run_minutes_of(resource)     ? "MaxTRESMins"
							    : "MaxTRES";
	return usage_limit_name(slot == SLOT_GROUP     ? OF_GROUP
				: slot == SLOT_ACCOUNT ? OF_QOS_ACCOUNT
				: of_qos               ? OF_QOS_USER
						       : OF_ASSOCIATIONS_USER,
				resource);
}

/* LimitFactor applies to an association's GrpTRES and MaxTRES only. */
static uint64_t scaled(const struct walk *walk, const struct job_limit *limit)
{
	const bool applies =
		walk->factor_permille && limit->owner->reading.kind != USAGE_QOS &&
		(strcmp(limit->name, "GrpTRES") == 0 || strcmp(limit->name, "MaxTRES") == 0);

	return applies ? (uint64_t)((double)limit->value * walk->factor_permille / 1000)
		       : limit->value;
}

static bool is_set_by_a_qos(const struct walk *walk, enum limit_slot slot, const char *resource)
{
	FOR_EACH_STRUCT (const struct job_limit, limit, walk->limits)
		if (limit->slot == slot && limit->resource == resource &&
		    limit->owner->reading.kind == USAGE_QOS)
			return true;
	return false;
}

/* Adds those of `values` that no earlier QOS hides. `owner` and `counted` are as in struct
 * job_limit. */
static void take_limits(const struct walk *walk, enum limit_slot slot, const struct amounts *values,
			const struct usage_subject *owner, const struct usage_subject *counted)
{
	for (uint32_t i = 0; i < amounts_length(values); i++) {
		const char *resource = values->items[i].resource;
		/* Neither keeps a job from starting: the limit on submitted jobs was checked at
		 * submission, and that on accruing jobs only holds back its age priority. */
		const bool stops_no_start =
			resource == walk->books->submitted || resource == walk->books->accruing;
		if (stops_no_start || is_set_by_a_qos(walk, slot, resource))
			continue;
		struct job_limit limit = {
			.name = name_of(slot, owner, resource),
			.resource = resource,
			.owner = owner,
			.counted = counted,
			.value = values->items[i].most,
			.need = (slot == SLOT_BUDGET ? need_of_budget : need_of)(walk, resource),
			.slot = slot,
			.is_minimum = slot == SLOT_MINIMUM,
			.is_budget = slot == SLOT_BUDGET};
		limit.value = scaled(walk, &limit);
		limit.is_scaled = limit.value != values->items[i].most;
		g_array_append_val(walk->limits, limit);
	}
}

static void take_qos(struct walk *walk, const struct usage_subject *qos)
{
	const struct usage_reading *reading = &qos->reading;
	const struct usage_subject *user_row =
		qos->users ? g_hash_table_lookup(qos->users, GUINT_TO_POINTER(walk->job->user_id))
			   : NULL;
	const struct usage_subject *account_row =
		qos->accounts ? g_hash_table_lookup(qos->accounts, walk->job->profile.account)
			      : NULL;

	take_limits(walk, SLOT_GROUP, reading->limits, qos, qos);
	take_limits(walk, SLOT_BUDGET, reading->budgets, qos, qos);
	take_limits(walk, SLOT_JOB, reading->job_limits, qos, NULL);
	take_limits(walk, SLOT_MINIMUM, reading->job_minimums, qos, NULL);
	take_limits(walk, SLOT_ACCOUNT, reading->account_limits, qos, account_row);
	take_limits(walk, SLOT_USER, reading->user_limits, qos, user_row);
	if (!walk->factor_permille)
		walk->factor_permille = reading->limit_factor_permille;
}

static const struct usage_subject *first_of(const GPtrArray *subjects)
{
	return pointer_count(subjects) ? subjects->pdata[0] : NULL;
}

static void take_both_qos(struct walk *walk, struct placement placement)
{
	const struct usage_subjects *subjects = walk->books->subjects;
	const struct usage_subject *own =
		first_of(usage_subjects_qos_named(subjects, placement.qos));
	const struct usage_subject *of_partition =
		first_of(usage_subjects_qos_of_partitions(subjects, placement.partition));
	const bool own_first = own && own->reading.outranks_partition_qos;

	/* The reading is rounded up, and a need must not be overstated. */
	if (own && own->reading.factor_permille < 1000 && walk->job->phase == JOB_PHASE_PENDING)
		walk->usage_permille = MAX(own->reading.factor_permille, 1) - 1;
	if (own_first)
		take_qos(walk, own);
	if (of_partition)
		take_qos(walk, of_partition);
	if (own && !own_first)
		take_qos(walk, own);
}

/* A job without a time limit gets that of a MaxWall. With none, it breaks any limit on minutes. */
static void take_endless_run(const struct walk *walk)
{
	FOR_EACH_STRUCT (const struct job_limit, limit, walk->limits)
		if (strcmp(limit->resource, RESOURCE_WALL) == 0)
			return;
	FOR_EACH_STRUCT (struct job_limit, limit, walk->limits) {
		const char *tres = limit->is_budget && walk->books->facts->budgets_are_safe
					   ? limit->resource
					   : usage_run_minutes_of(limit->resource);
		if (tres && requested(walk, tres) && walk->usage_permille)
			limit->need = NEED_WITHOUT_END;
	}
}

GArray *job_placements(const struct job_record *job, uint32_t minutes)
{
	g_auto(GStrv) partitions = g_strsplit(job->partition ? job->partition : "", ",", -1);
	g_auto(GStrv) all_qos = g_strsplit(job->profile.qos ? job->profile.qos : "", ",", -1);
	const guint qos_count = MAX(g_strv_length(all_qos), 1);
	GArray *placements = g_array_new(FALSE, FALSE, sizeof(struct placement));

	for (guint i = 0; i < g_strv_length(partitions) * qos_count; i++) {
		const struct placement placement = {g_intern_string(partitions[i / qos_count]),
						    g_intern_string(all_qos[i % qos_count]),
						    minutes};
		g_array_append_val(placements, placement);
	}
	return placements;
}

GArray *job_limits_of(const struct usage_books *books, const struct job_record *job,
		      struct placement placement)
{
	struct walk walk = {books, job, placement.minutes, .usage_permille = 1000,
			    .limits = g_array_new(FALSE, FALSE, sizeof(struct job_limit))};
	const struct usage_subject *own =
		usage_subjects_association(books->subjects, job->profile.association);

	if (!books->has_limits || !own)
		return walk.limits;
	take_both_qos(&walk, placement);
	/* A user's association has inherited these from the accounts above it. */
	take_limits(&walk, SLOT_USER, own->reading.user_limits, own, own);
	take_limits(&walk, SLOT_JOB, own->reading.job_limits, own, NULL);
	for (const struct usage_subject *each = own; each; each = each->parent) {
		take_limits(&walk, SLOT_GROUP, each->reading.limits, each, each);
		take_limits(&walk, SLOT_BUDGET, each->reading.budgets, each, each);
	}
	if (!placement.minutes)
		take_endless_run(&walk);
	return walk.limits;
}

static uint64_t counted_by_slurm(const struct usage_subject *subject, const char *resource)
{
	const struct amount *used = subject ? amounts_find(subject->reading.used, resource) : NULL;

	return used ? used->least : 0;
}

uint64_t job_limit_taken(const struct usage_books *books, const struct job_limit *limit)
{
	if (!limit->is_budget)
		return counted_by_slurm(limit->counted, limit->resource);

	const struct amount *spent = amounts_find(limit->owner->reading.spent, limit->resource);
	g_autofree char *running = g_strconcat(RESOURCE_RUN_MINUTES, limit->resource, NULL);
	const uint64_t set_aside =
		books->facts->budgets_are_safe
			? counted_by_slurm(limit->owner, g_intern_string(running)) / 60
			: 0;

	return sum_capped(spent ? spent->least : 0, set_aside);
}

char *job_limit_word_owner(const struct job_limit *limit)
{
	const struct usage_reading *owner = &limit->owner->reading;

	if (owner->kind == USAGE_QOS)
		return g_strconcat("QOS ", owner->qos, NULL);
	return owner->user ? g_strdup_printf("user %s in account %s", owner->user, owner->account)
			   : g_strconcat("account ", owner->account, NULL);
}

char *job_limit_word_amount(const struct job_limit *limit, uint64_t amount)
{
	const char *resource = limit->resource;
	const char *timed = limit->is_budget ? resource : usage_run_minutes_of(resource);

	if (strcmp(resource, RESOURCE_WALL) == 0)
		return word_time_limit(amount);
	if (timed)
		return g_strdup_printf("%" G_GUINT64_FORMAT " %s minutes",
				       usage_shown(resource, amount),
				       strcmp(timed, "cpu") == 0   ? "CPU"
				       : strcmp(timed, "mem") == 0 ? "MB"
								   : timed);
	g_autofree char *words =
		word_amount(per_node_tres(resource) ? per_node_tres(resource) : resource, amount);

	return g_strconcat(words, per_node_tres(resource) ? " on each node" : "", NULL);
}
