#include "state/ledger/nodes/cores.h"

#include "state/ledger/nodes/job_log.h"

enum {
	ENUMERATION_LIMIT = 10 /* suspended jobs on one node */
};

/* Whether a job's cores count in CPUAlloc. MOVING: the job may have changed during the read. */
enum charge {
	CHARGE_NONE,
	CHARGE_SURE,
	CHARGE_MOVING,
	/* Slurm keeps the cores of a job that its gang scheduler has suspended, and frees those of
	 * one that an admin has. Only the priority tells the two apart, and hold and release change
	 * that without touching the cores. */
	CHARGE_EITHER,
};

static enum charge charge_of(const struct holding *holding, const struct cores_input *input)
{
	const struct job_record *record = &holding->job->record;

	if (!job_phase_is_certain(record, input->read_time))
		return CHARGE_MOVING;
	if (record->phase == JOB_PHASE_RUNNING)
		return CHARGE_SURE;
	if (!input->facts->gang)
		return CHARGE_NONE;
	const enum core_claim claim = job_core_claim(input->ledger, holding->job);

	if (claim == CORE_CLAIM_UNKNOWN)
		return CHARGE_EITHER;
	return claim == CORE_CLAIM_KEPT ? CHARGE_SURE : CHARGE_NONE;
}

static uint32_t cpus_per_core(const struct node_reading *reading)
{
	return MAX(reading->cpus_per_core, 1);
}

/* What CPUAlloc shows for that many cores. Specialised cores do not count, hence the cap. */
static uint64_t as_cpus(const struct node_reading *reading, uint64_t cores)
{
	return MIN(cores, reading->usable_cores) * cpus_per_core(reading);
}

/* Whether CPUAlloc equals that many cores, with or without specialised ones: before 22.05 it has
 * those too, when a job has them. */
static bool counter_shows(const struct node_reading *reading, uint64_t cores)
{
	return reading->cpus_used == as_cpus(reading, cores) ||
	       reading->cpus_used == cores * cpus_per_core(reading);
}

/* The share's cores, or if they are unknown, the fewest that its CPUs fit on. */
static uint64_t fewest_cores(const struct share *share, const struct node_reading *reading)
{
	const uint32_t threads = cpus_per_core(reading);

	return share->cores_known ? index_set_count(&share->cores)
				  : MAX(((uint64_t)share->cpus + threads - 1) / threads, 1);
}

/* The cores of a node's jobs, added up. */
struct tally {
	struct index_set sure;    /* the known cores of the CHARGE_SURE jobs */
	uint64_t largest_sure;    /* the cores of the largest of those jobs, at least */
	struct index_set at_most; /* the known cores of all jobs that may count */
	uint64_t at_most_unknown; /* how many the jobs with unknown cores can add to those */
	uint64_t sum;             /* as if no two jobs shared a core */
	bool some_unknown;
	bool some_lost; /* an expansion has overwritten them, so no read will tell */
	bool some_whole_node;
	bool moving;
	uint32_t either_count; /* of CHARGE_EITHER jobs; `either` has only the first of them */
	const struct holding *either[ENUMERATION_LIMIT];
};

static void add_holding(struct tally *tally, const struct holding *holding, enum charge charge,
			const struct node_reading *reading)
{
	const struct share *share = &holding->share;
	/* A released holding has no record left to ask, so allow that it had the whole node. */
	const bool whole_node = !holding->job || holding->job->record.whole_node;

	if (charge == CHARGE_NONE)
		return;
	tally->moving |= charge == CHARGE_MOVING;
	tally->some_unknown |= !share->cores_known;
	tally->some_lost |= !share->cores_known && holding->job && holding->job->expanded;
	tally->some_whole_node |= whole_node;
	tally->sum += fewest_cores(share, reading);
	index_set_merge(&tally->at_most, &share->cores);
	if (!share->cores_known) /* at worst one thread of each core */
		tally->at_most_unknown += share->cpus ? share->cpus : reading->cpus;
	if (charge == CHARGE_SURE) {
		index_set_merge(&tally->sure, &share->cores);
		tally->largest_sure = MAX(tally->largest_sure, fewest_cores(share, reading));
	} else if (charge == CHARGE_EITHER && tally->either_count++ < ENUMERATION_LIMIT) {
		tally->either[tally->either_count - 1] = holding;
	}
}

/* Counts the sure cores together with those of each `either` job whose bit is set in `chosen`. */
static uint64_t count_cores_with(const struct tally *tally, uint32_t chosen)
{
	struct index_set cores = tally->sure;

	for (uint32_t i = 0; i < tally->either_count; i++)
		if (chosen >> i & 1)
			index_set_merge(&cores, &tally->either[i]->share.cores);
	return index_set_count(&cores);
}

/* Whether the counter would be right if some of the `either` jobs counted and the rest did not. */
static bool some_choice_fits(const struct tally *tally, const struct node_reading *reading)
{
	for (uint32_t chosen = 0; chosen < 1U << tally->either_count; chosen++)
		if (counter_shows(reading, count_cores_with(tally, chosen)))
			return true;
	return false;
}

/* Narrows the bounds to what a rebuild would make the counter: it counts the suspended jobs that
 * have a priority. If the counter fits another choice among the suspended jobs it is undecided: it
 * may be right, or hide a drift of the same size. */
static void expect_as_after_rebuild(struct expected_cores *expected, const struct tally *tally,
				    const struct node_reading *reading)
{
	uint32_t with_priority = 0;

	for (uint32_t i = 0; i < tally->either_count; i++)
		with_priority |= (uint32_t)tally->either[i]->job->record.has_priority << i;
	const uint64_t cores = count_cores_with(tally, with_priority);
	/* A node can be configured with fewer CPUs than it has cores. */
	const uint64_t all_cores =
		MAX(reading->cpus / cpus_per_core(reading), reading->usable_cores);

	/* An exclusive job is charged the cores that --core-spec keeps from it. But a record also
	 * looks exclusive when its partition has become so since it started. */
	if (counter_shows(reading, cores) ||
	    (tally->some_whole_node && counter_shows(reading, all_cores)))
		expected->low = expected->high = reading->cpus_used;
	else if (some_choice_fits(tally, reading))
		expected->undecided = true;
	else
		expected->low = expected->high = as_cpus(reading, cores);
}

/* Whether OverSubscribe lets the job start on the cores of the other. FORCE:1 allows that only
 * across partitions. */
static bool may_start_on(const struct job_record *job, const struct job_record *other)
{
	return job->core_rows != 1 || (job->forced_to_share && job->partition != other->partition);
}

/* Whether `later` started while `earlier` ran, and had no right to share its cores. Only
 * OverSubscribe, gang scheduling or a resume lets jobs share cores. */
static bool started_without_right_to_share(const struct job_record *later,
					   const struct job_record *earlier,
					   const struct cores_input *input)
{
	const int64_t started = later->start_time;
	const int64_t settings_since = MAX(input->facts->config_time, input->facts->partition_time);

	/* A record shows today's OverSubscribe, so a job that started before the settings last
	 * changed may have had the right. That does not close a finding that is already open. */
	if (input->facts->gang || may_start_on(later, earlier) ||
	    (started <= settings_since && !input->was_contested))
		return false;
	/* A suspend or a resize since the start hides who had which cores at that moment. */
	if (later->phase != JOB_PHASE_RUNNING || earlier->phase != JOB_PHASE_RUNNING ||
	    job_record_resized(later) ||
	    MAX(earlier->suspend_time, earlier->resize_time) >= started)
		return false;
	/* Within one second either can have been first. */
	return earlier->start_time == started
		       ? !may_start_on(earlier, later) && !later->suspend_time
		       : earlier->start_time < started;
}

static struct index_set contested_cores(const struct cores_input *input)
{
	struct index_set contested = {0};

	for (guint i = 0; i < input->certain->len; i++) {
		const struct holding *later = input->certain->pdata[i];
		for (guint k = 0; k < input->certain->len; k++) {
			const struct holding *earlier = input->certain->pdata[k];
			if (i == k || !started_without_right_to_share(&later->job->record,
								      &earlier->job->record, input))
				continue;
			const struct index_set both =
				index_set_common(&later->share.cores, &earlier->share.cores);
			index_set_merge(&contested, &both);
		}
	}
	return contested;
}

struct expected_cores expected_cores(const struct cores_input *input)
{
	const struct node_reading *reading = input->reading;
	struct tally tally = {0};

	FOR_EACH_POINTER (const struct holding, holding, input->certain)
		add_holding(&tally, holding, charge_of(holding, input), reading);
	FOR_EACH_POINTER (const struct holding, holding, input->possible)
		add_holding(&tally, holding, CHARGE_MOVING, reading);
	/* select/linear charges the whole node, also while a job completes. So all that can be
	 * checked is that a node with a running job does not show 0. */
	if (input->facts->linear)
		return (struct expected_cores){.low = MIN(tally.largest_sure, 1),
					       .high = MAX(reading->cpus, reading->cpus_used),
					       .moving = tally.moving};

	const uint64_t whole = MAX(reading->cpus, as_cpus(reading, reading->usable_cores));
	const uint64_t most = index_set_count(&tally.at_most) + tally.at_most_unknown;
	struct expected_cores expected = {
		.low = as_cpus(reading, MAX(tally.largest_sure, index_set_count(&tally.sure))),
		.high = tally.some_whole_node ? whole : MIN(most * cpus_per_core(reading), whole),
		.moving = tally.moving,
	};

	expected.undecided = tally.some_lost && expected.low != expected.high;
	/* The bounds can be narrowed only on a node at rest, with all cores known, and with few
	 * enough `either` jobs to try every choice. If cores are unknown, tell the caller whether
	 * they are worth reading: they are unless the counter is the plain sum of the jobs and that
	 * fits on the node. */
	if (!tally.moving && tally.some_unknown) {
		expected.in_doubt = reading->cpus_used != as_cpus(reading, tally.sum) ||
				    tally.sum > reading->usable_cores;
		expected.unread = expected.low != expected.high;
		expected.above_sum = reading->cpus_used > as_cpus(reading, tally.sum);
	} else if (!tally.moving && tally.either_count <= ENUMERATION_LIMIT) {
		expect_as_after_rebuild(&expected, &tally, reading);
	} else if (!tally.moving) {
		expected.undecided = expected.low != expected.high;
	}
	/* Compare all pairs of jobs only if some core may be in two of them. */
	if (tally.sum > index_set_count(&tally.at_most) && !index_set_is_empty(&tally.at_most))
		expected.contested = contested_cores(input);
	return expected;
}
