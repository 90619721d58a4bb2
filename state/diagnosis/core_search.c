#include "state/diagnosis/core_search.h"

#include "state/base/version.h"
#include "state/defects/core_map.h"
#include "state/ledger/nodes/job_log.h"

enum {
	SUSPECT_LIMIT = 12 /* every subset is tried */
};

/* How weak the evidence is that a job is miscounted. The lowest penalty_of() wins. */
enum penalty {
	PENALTY_LOGGED,  /* Slurm has said so */
	PENALTY_EXCUSED, /* its cores may rightly be counted or not */
	PENALTY_KNOWN,   /* it is the culprit of an earlier fault on this node */
	PENALTY_CERTAIN, /* these two: how well a defect of the catalogue matches */
	PENALTY_POSSIBLE,
	PENALTY_BY_EVENT = 10, /* no defect matches, but see cause_by_event() */
	PENALTY_BY_START = 25, /* it has only started in the window */
};

enum effect {
	EFFECT_LEFT_OUT, /* its cores should be counted, and are not */
	EFFECT_KEPT,     /* they should not, and are */
	EFFECT_GARBLED,  /* charged the cores in its record, which are not its own */
};

struct suspect {
	const struct holding *holding;
	enum effect effect;
	enum penalty penalty;
	enum cause cause;
	const char *defect;
};

/* Whether `time` (0 for never) is since the read at which CPUAlloc was last accounted for. A
 * second's margin, since Slurm takes the time a little before it acts. */
static bool is_in_window(const struct drift_case *drift, int64_t time)
{
	return time && time + 1 >= drift->from.time;
}

/* Whether CPUAlloc should count the holding. Under gang scheduling that depends on who suspended
 * the job, so what the log tells of that comes before what the record suggests. */
static bool keeps_cores(const struct live_case *live, const struct holding *holding)
{
	const bool waits = live->facts->gang && holding->job &&
			   holding->job->record.phase == JOB_PHASE_SUSPENDED;
	const enum core_claim claim =
		waits ? job_core_claim(live->ledger, holding->job) : CORE_CLAIM_UNKNOWN;

	return claim == CORE_CLAIM_UNKNOWN ? live_keeps_cores(live, holding)
					   : claim == CORE_CLAIM_KEPT;
}

/* The cause to assume if the job is miscounted, from what it met in the window: its end, a rebuild,
 * a suspend or resume, or a resize. CAUSE_UNKNOWN if it met none. */
static enum cause cause_by_event(const struct drift_case *drift, const struct holding *holding)
{
	if (!holding->job)
		return drift_met_departure(drift, holding) ? CAUSE_MISSED_RELEASE : CAUSE_UNKNOWN;
	const struct job_record *record = &holding->job->record;
	const bool counted = keeps_cores(drift->live, holding);

	if (drift_met_rebuild(drift, MAX(holding->began, record->suspend_time)))
		return counted ? CAUSE_LOST_ON_REBUILD : CAUSE_CHARGED_ON_REBUILD;
	/* `suspend_time` is that of the last suspend or resume. The turns of gang scheduling do not
	 * count, since they leave CPUAlloc alone. */
	if (is_in_window(drift, record->suspend_time) &&
	    record->suspend_time >= record->start_time &&
	    !(drift->live->facts->gang &&
	      job_was_left_to_the_scheduler(drift->live->ledger, holding->job)))
		return counted ? CAUSE_LOST_ON_RESUME : CAUSE_DOUBLE_CHARGE;
	return counted && job_record_resized(record) && is_in_window(drift, record->resize_time)
		       ? CAUSE_LOST_ON_RESIZE
		       : CAUSE_UNKNOWN;
}

/* Whether that cause makes CPUAlloc too low rather than too high. */
static bool drops_cores(enum cause cause)
{
	return cause != CAUSE_MISSED_RELEASE && cause != CAUSE_CHARGED_ON_REBUILD &&
	       cause != CAUSE_DOUBLE_CHARGE;
}

/* The newest of the `known` faults that blames this job and errs the same way, or NULL. `dropped`
 * asks for one that made the counter too low. */
static const struct fault *known_fault(const GArray *known, const struct holding *holding,
				       bool dropped)
{
	for (guint i = known->len; i-- > 0;) {
		const struct fault *fault = &g_array_index(known, struct fault, i);
		if (fault->culprit == holding->job_id && drops_cores(fault->cause) == dropped)
			return fault;
	}
	return NULL;
}

static void set_defect(struct suspect *suspect, const struct defect *defect, enum penalty penalty)
{
	suspect->penalty = penalty;
	suspect->cause = defect->cause;
	suspect->defect = g_intern_static_string(defect->name);
}

/* Whether the job's cores may rightly be counted or not: it is suspended under gang scheduling, and
 * we cannot tell whether it kept them. */
static bool may_count_either_way(const struct live_case *live, const struct holding *holding)
{
	return live->facts->gang && holding->job &&
	       holding->job->record.phase == JOB_PHASE_SUSPENDED &&
	       job_core_claim(live->ledger, holding->job) == CORE_CLAIM_UNKNOWN;
}

/* Adds the holding to the suspects if it may be miscounted, with the best evidence for that. One
 * whose record has garbled cores is also added for those. */
static void add_if_suspect(const struct drift_case *drift, const GPtrArray *defects,
			   const GArray *known, const struct holding *holding, GArray *suspects)
{
	const bool counted = keeps_cores(drift->live, holding);
	const enum overflow overflow =
		counted ? job_overflow(drift->live->ledger, holding->job) : OVERFLOW_NONE;
	const struct fault *fault = known_fault(known, holding, counted);
	const struct defect *garbling = catalogue_find("garbled_expansion");
	const struct recognition found = catalogue_recognise(defects, drift, holding, false);
	struct suspect suspect = {holding, counted ? EFFECT_LEFT_OUT : EFFECT_KEPT,
				  PENALTY_BY_EVENT, cause_by_event(drift, holding), NULL};

	/* The strongest evidence comes first. `overflow` is Slurm's own log line, `job overflow`,
	 * that it left the job out. */
	if (overflow == OVERFLOW_AT_REBUILD) {
		set_defect(&suspect, catalogue_find("shared_cores"), PENALTY_LOGGED);
	} else if (overflow == OVERFLOW_AT_RESUME) {
		set_defect(&suspect, catalogue_find("resume_onto_busy_cores"), PENALTY_LOGGED);
	} else if (overflow && holding->job->expanded &&
		   g_ptr_array_find((GPtrArray *)defects, garbling, NULL)) {
		set_defect(&suspect, garbling, PENALTY_LOGGED);
	} else if (may_count_either_way(drift->live, holding)) {
		suspect.penalty = PENALTY_EXCUSED;
	} else if (fault) {
		suspect.penalty = PENALTY_KNOWN;
		suspect.cause = fault->cause;
		suspect.defect = fault->defect;
	} else if (found.match && drops_cores(found.defect->cause) == counted) {
		set_defect(&suspect, found.defect,
			   found.match == MATCH_CERTAIN ? PENALTY_CERTAIN : PENALTY_POSSIBLE);
	} else if (!suspect.cause && counted && is_in_window(drift, holding->began)) {
		suspect.penalty = PENALTY_BY_START;
		suspect.cause = CAUSE_MISCOUNTED_AT_START;
	}
	if (suspect.cause || suspect.penalty == PENALTY_EXCUSED)
		g_array_append_val(suspects, suspect);
	if (!core_map_is_garbled(holding) || !holding->recorded_cores_known)
		return;
	/* That Slurm charges what the record says is as sure as its log. */
	suspect.effect = EFFECT_GARBLED;
	set_defect(&suspect, garbling, PENALTY_LOGGED);
	g_array_append_val(suspects, suspect);
}

/* A union of cores. Those that were not read are only counted, in `unplaced`, and are taken to be
 * nobody else's. */
struct core_count {
	struct index_set known;
	uint64_t unplaced;
};

/* Adds the holding's cores: with `as_recorded` those in its job's record, else those that it was
 * given. If they were not read, its CPUs are rounded up to whole cores. */
static void count_in(struct core_count *count, const struct holding *holding, bool as_recorded,
		     uint32_t cpus_per_core)
{
	if (as_recorded && holding->recorded_cores_known)
		index_set_merge(&count->known, &holding->recorded_cores);
	else if (holding->share.cores_known)
		index_set_merge(&count->known, &holding->share.cores);
	else
		count->unplaced +=
			MAX((holding->share.cpus + cpus_per_core - 1) / cpus_per_core, 1);
}

/* Whether the bit set `chosen`, in which bit i stands for suspect i, has the holding with that
 * effect. */
static bool is_chosen(const GArray *suspects, uint32_t chosen, const struct holding *holding,
		      enum effect effect)
{
	for (guint i = 0; i < suspects->len; i++) {
		const struct suspect *suspect = &g_array_index(suspects, struct suspect, i);
		if (chosen >> i & 1 && suspect->holding == holding && suspect->effect == effect)
			return true;
	}
	return false;
}

/* What CPUAlloc would be if just the suspects whose bits are set in `chosen` were miscounted. */
static int64_t cpus_with(const struct drift_case *drift, const GArray *suspects, uint32_t chosen)
{
	const struct node_reading *node = drift->live->node;
	const uint32_t cpus_per_core = MAX(node->cpus_per_core, 1);
	struct core_count count = {0};

	FOR_EACH_POINTER (const struct holding, holding, drift->live->books->holders) {
		if (keeps_cores(drift->live, holding) &&
		    !is_chosen(suspects, chosen, holding, EFFECT_LEFT_OUT))
			count_in(&count, holding,
				 is_chosen(suspects, chosen, holding, EFFECT_GARBLED),
				 cpus_per_core);
	}
	for (guint i = 0; i < suspects->len; i++) {
		const struct suspect *suspect = &g_array_index(suspects, struct suspect, i);
		if (chosen >> i & 1 && suspect->effect == EFFECT_KEPT)
			count_in(&count, suspect->holding,
				 !suspect->holding->job ||
					 is_chosen(suspects, chosen, suspect->holding,
						   EFFECT_GARBLED),
				 cpus_per_core);
	}
	return (int64_t)MIN(index_set_count(&count.known) + count.unplaced, node->usable_cores) *
	       cpus_per_core;
}

/* The suspects that are in all the explanations with the lowest penalty, and those that are in any.
 * An explanation has no suspect that it can do without. */
struct explanations {
	uint32_t in_all;
	uint32_t in_any;
};

/* Widens the bit set `chosen` to all suspects of the same holdings, since one job can be a suspect
 * in two ways. */
static uint32_t with_same_holdings(const GArray *suspects, uint32_t chosen)
{
	uint32_t all = 0;

	for (guint i = 0; i < suspects->len; i++)
		for (guint k = 0; chosen >> i & 1 && k < suspects->len; k++)
			all |= (uint32_t)(g_array_index(suspects, struct suspect, k).holding ==
					  g_array_index(suspects, struct suspect, i).holding)
			       << k;
	return all;
}

/* The penalty of a set of suspects: the worst among those that a defect fits, plus the sum of the
 * others. One rebuild or one crowded core strikes several jobs at once, so two that a defect fits
 * are no less likely than one. Faults that no defect fits are taken to come singly. */
static uint32_t penalty_of(const GArray *suspects, uint32_t chosen)
{
	uint32_t worst_defect = 0;
	uint32_t others = 0;

	for (guint i = 0; i < suspects->len; i++) {
		const enum penalty penalty = g_array_index(suspects, struct suspect, i).penalty;
		if (!(chosen >> i & 1))
			continue;
		if (penalty == PENALTY_BY_EVENT || penalty == PENALTY_BY_START)
			others += penalty;
		else
			worst_defect = MAX(worst_defect, (uint32_t)penalty);
	}
	return worst_defect + others;
}

/* Tries every subset of the suspects. One explains the difference if undoing its miscounts brings
 * the counter within the ledger's bounds. */
static struct explanations explain_difference(const struct drift_case *drift,
					      const GArray *suspects)
{
	const struct balance *balance = drift->balance;
	const int64_t right = cpus_with(drift, suspects, 0);
	bool suffices[1U << SUSPECT_LIMIT] = {false}; /* these suspects, or some of them */
	struct explanations best = {0};
	uint32_t lowest = UINT32_MAX;

	for (uint32_t chosen = 1; chosen < 1U << suspects->len; chosen++) {
		/* A set that contains a smaller explanation is none itself. Its subsets have lower
		 * numbers, so they have been tried. */
		for (guint i = 0; i < suspects->len; i++)
			suffices[chosen] |= suffices[chosen & ~(1U << i)];
		const uint32_t penalty = penalty_of(suspects, chosen);
		if (suffices[chosen] || penalty > lowest)
			continue;
		const int64_t mended =
			(int64_t)balance->controller + right - cpus_with(drift, suspects, chosen);
		if (mended < (int64_t)balance->low || mended > (int64_t)balance->high)
			continue;
		if (penalty < lowest)
			best = (struct explanations){UINT32_MAX, 0};
		best.in_all &= with_same_holdings(suspects, chosen);
		best.in_any |= chosen;
		suffices[chosen] = true;
		lowest = penalty;
	}
	return best;
}

static int compare_penalties(const void *a, const void *b)
{
	return (int)((const struct suspect *)a)->penalty -
	       (int)((const struct suspect *)b)->penalty;
}

/* Fills `suspects`, likeliest first, with at most SUSPECT_LIMIT. */
static void gather_suspects(const struct drift_case *drift, const GArray *known, GArray *suspects)
{
	g_autoptr(GPtrArray) defects = catalogue_for(version_number(drift->live->facts->version));
	g_autoptr(GPtrArray) holdings = diagnosis_holdings(drift->live->books);

	FOR_EACH_POINTER (const struct holding, holding, holdings)
		add_if_suspect(drift, defects, known, holding, suspects);
	g_array_sort(suspects, compare_penalties);
	if (suspects->len <= SUSPECT_LIMIT)
		return;
	/* Suspects with one penalty go together: dropping only some would single out the others. */
	const enum penalty too_many =
		g_array_index(suspects, struct suspect, SUSPECT_LIMIT).penalty;
	while (suspects->len &&
	       g_array_index(suspects, struct suspect, suspects->len - 1).penalty >= too_many)
		g_array_set_size(suspects, suspects->len - 1);
}

static struct diagnosis *add_cpu_diagnosis(const struct drift_case *drift, GPtrArray *diagnoses)
{
	struct diagnosis *diagnosis = diagnoses_add(diagnoses, drift->from, drift->until);

	g_ptr_array_add(diagnosis->resources, (void *)resource_cpu());
	return diagnosis;
}

/* Whether a job whose cores we do not know can have left in the window. It would fit anything. */
static bool unknown_job_may_have_left(const struct drift_case *drift, int64_t jobs_known_since)
{
	const struct subject_books *books = drift->live->books;
	const GArray *unplaced = drift->live->ledger->unplaced;

	FOR_EACH_POINTER (const struct holding, holding, books->departed)
		if (drift_met_departure(drift, holding) &&
		    !diagnosis_knows_amount(holding, resource_cpu()))
			return true;
	FOR_EACH_STRUCT (const struct unplaced_run, run, unplaced)
		if (run->ended_latest >= drift->from.time)
			return true;
	return jobs_known_since > drift->from.time || books->forgotten_until >= drift->from.time;
}

/* Whether the evidence is enough to name a suspect that every best explanation needs. */
static bool may_be_named(const struct drift_case *drift, const struct suspect *suspect,
			 int64_t jobs_known_since)
{
	if (suspect->penalty == PENALTY_LOGGED || suspect->penalty == PENALTY_KNOWN ||
	    suspect->penalty == PENALTY_CERTAIN)
		return true;
	if (!diagnosis_knows_amount(suspect->holding, resource_cpu()))
		return false;
	/* Not where cores are shared: there the end of a job can reveal that an older one was left
	 * out. */
	if (suspect->penalty == PENALTY_BY_START)
		return suspect->holding->job->record.core_rows <= 1 &&
		       !core_map_has_overlap(drift->live->books);
	/* For the same reason, a job that was left out needs a defect that fits, or unshared
	 * cores. */
	if (drops_cores(suspect->cause))
		return suspect->defect || !core_map_has_overlap(drift->live->books);
	/* What remains is a job whose cores were kept. Do not name it if memory has leaked too: the
	 * job to name is then the one that the memory singles out. */
	const struct balance *memory = comparison_find(drift->live->comparison, resource_memory());
	if (memory && memory->agreement == COUNTER_ABOVE)
		return false;
	if (suspect->defect)
		return true;
	/* Not where cores are shared: there the end of a job can reveal the leak of a forgotten
	 * one. */
	return suspect->holding->core_rows <= 1 &&
	       !unknown_job_may_have_left(drift, jobs_known_since);
}

void core_search(const struct drift_case *drift, const GArray *known, int64_t jobs_known_since,
		 GPtrArray *diagnoses)
{
	g_autoptr(GArray) suspects = g_array_new(FALSE, FALSE, sizeof(struct suspect));
	const bool short_of_cores = drift->balance->agreement == COUNTER_BELOW;
	struct diagnosis *unnamed = NULL; /* shared by the suspects that cannot be named */
	const guint before = diagnoses->len;

	gather_suspects(drift, known, suspects);
	const struct explanations found = explain_difference(drift, suspects);
	for (guint i = 0; i < suspects->len; i++) {
		const struct suspect *suspect = &g_array_index(suspects, struct suspect, i);
		if (!(found.in_any >> i & 1) || suspect->penalty == PENALTY_EXCUSED ||
		    suspect->effect == (short_of_cores ? EFFECT_KEPT : EFFECT_LEFT_OUT))
			continue;
		const bool named =
			found.in_all >> i & 1 && may_be_named(drift, suspect, jobs_known_since);
		struct diagnosis *diagnosis =
			named || !unnamed ? add_cpu_diagnosis(drift, diagnoses) : unnamed;
		diagnosis_propose(diagnosis,
				  (struct candidate){suspect->holding->job_id, suspect->holding,
						     suspect->cause, suspect->defect, named});
		unnamed = named ? unnamed : diagnosis;
	}
	if (diagnoses->len == before)
		add_cpu_diagnosis(drift, diagnoses);
}
