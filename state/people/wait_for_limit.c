/* A job that waits for a licence, or under a limit of its association or QOS. */
#include <inttypes.h>
#include <string.h>

#include "state/base/lists.h"
#include "state/ledger/usage/job_limits.h"
#include "state/people/cluster_view.h"
#include "state/people/pending_reason.h"
#include "state/people/telling.h"
#include "state/rounds/usage_view.h"

static const struct usage_books *books_of(const struct telling *telling)
{
	return usage_audit_books(audit_usage(telling->audit));
}

/* Whether all counters of licences and limits are verified. */
static bool counters_are_verified(const struct audit *audit)
{
	const struct usage_audit *usage = audit_usage(audit);

	if (!usage_audit_applies(usage) || usage_audit_is_confirming(usage))
		return false;
	for (size_t i = 0; i < USAGE_SCOPES; i++) {
		if (!usage_audit_has_scope(usage, usage_scope_names[i]))
			continue;
		const struct usage_coverage coverage = usage_view_coverage(
			usage, usage_scope_names[i], moment_seconds(audit_now(audit)));
		if (coverage.doubt || coverage.unverified)
			return false;
	}
	return true;
}

static uint64_t amount_in(const struct amounts *amounts, const char *resource)
{
	const struct amount *amount = amounts_find(amounts, resource);

	return amount ? amount->least : 0;
}

/* Whether a job that runs counts toward the subject's counters. */
static bool counts_toward(const struct usage_books *books, const struct job_record *job,
			  const struct usage_subject *subject)
{
	const struct usage_reading *reading = &subject->reading;

	if (reading->kind == USAGE_ASSOCIATION) {
		const struct usage_subject *own =
			usage_subjects_association(books->subjects, job->profile.association);

		return own && usage_subject_is_within(own, subject);
	}
	if ((reading->kind == USAGE_QOS_USER && reading->id != job->user_id) ||
	    (reading->kind == USAGE_QOS_ACCOUNT && reading->account != job->profile.account))
		return false;

	const GPtrArray *of_partition =
		usage_subjects_qos_of_partitions(books->subjects, job->partition);

	return job->profile.qos == reading->qos ||
	       (pointer_count(of_partition) &&
		((const struct usage_subject *)of_partition->pdata[0])->reading.qos ==
			reading->qos);
}

/* The jobs that have some of the subject's resource, as an array of struct holder. */
static GArray *holders_of(const struct telling *telling, const struct usage_subject *subject,
			  const char *resource)
{
	const struct usage_books *books = books_of(telling);
	const char *tres = usage_run_minutes_of(resource)
				   ? g_intern_string(usage_run_minutes_of(resource))
				   : resource;
	GArray *holders = g_array_new(FALSE, FALSE, sizeof(struct holder));

	FOR_EACH_VALUE (const struct ledger_job, booked, audit_ledger(telling->audit)->jobs) {
		const struct job_record *job = &booked->record;
		struct holder holder = {job, 0};

		if (!subject || !job_phase_holds(job->phase))
			continue;
		if (subject->reading.kind == USAGE_LICENSE)
			holder.amount = amount_in(job->profile.license_amounts, subject->name);
		else if (counts_toward(books, job, subject))
			holder.amount = resource == books->jobs
						? 1
						: amount_in(job->profile.allocated, tres);
		if (holder.amount)
			g_array_append_val(holders, holder);
	}
	return holders;
}

static uint64_t sum_of(const GArray *holders)
{
	uint64_t sum = 0;

	FOR_EACH_STRUCT (const struct holder, holder, holders)
		sum += holder->amount;
	return sum;
}

static void tell_holders(struct telling *telling, GArray *holders, const char *unit)
{
	const char *list = phrase_holders(telling, holders, unit);

	if (list)
		tell(telling, "Running now: %s.", list);
}

/* Returns whether a reservation that the job would run into has some of the licence. */
static bool tell_reserved_license(struct telling *telling, const char *name)
{
	FOR_EACH_STRUCT (const struct reservation, reservation, telling->details->reservations) {
		g_autofree char *names = g_strdelimit(
			g_strdup(reservation->licenses ? reservation->licenses : ""), ":*", ',');

		if (!list_has(names, name) ||
		    list_has(telling->details->reservation, reservation->name) ||
		    !viewer_sees_reservations(telling->viewer))
			continue;
		tell(telling, "Reservation %s sets aside the licences %s from %s until %s.",
		     reservation->name, reservation->licenses,
		     phrase_time(telling, reservation->start_time),
		     phrase_time(telling, reservation->end_time));
		return true;
	}
	return false;
}

/* Returns whether too few of the licence are free, and then tells so. Unless Slurm's reason is
 * about licences, only what jobs really hold counts. */
static bool tell_license(struct telling *telling, const struct amount *need)
{
	const struct usage_books *books = books_of(telling);
	const struct usage_subject *license =
		usage_subjects_find(books->subjects, scope_name_of_licenses(), need->resource);

	if (!license || !license->listed || license->reading.layered)
		return false;

	g_autoptr(GArray) holders = holders_of(telling, license, books->license);
	const bool is_named = g_strcmp0(telling->job->profile.reason, "Licenses") == 0;
	const uint64_t total = usage_limit_of(license, books->license).value;
	const uint64_t used = MAX(is_named ? amount_in(license->reading.used, books->license) : 0,
				  sum_of(holders));
	const uint32_t withheld = license->reading.withheld;

	if (used + withheld + (is_named ? need->most : need->least) <= total)
		return is_named && tell_reserved_license(telling, need->resource);
	tell(telling,
	     "It needs %" PRIu64 " of licence %s. There are %" PRIu64 ", of which jobs use %" PRIu64
	     "%s.",
	     need->most, need->resource, total, used,
	     withheld ? phrase(telling, ", and %u more are reserved or in use outside the cluster",
			       withheld)
		      : "");
	tell_holders(telling, holders, books->license);
	keep_deciding_holders(holders, total - MIN(withheld, total), need->least);
	tell_first_end(telling, holders);
	tell_reserved_license(telling, need->resource);
	return true;
}

static bool tell_licenses(struct telling *telling)
{
	const struct amounts *wanted = telling->job->profile.license_amounts;
	bool told = false;

	for (uint32_t i = 0; i < amounts_length(wanted); i++)
		told |= tell_license(telling, &wanted->items[i]);
	if (told && telling->job->profile.licenses && strchr(telling->job->profile.licenses, '|'))
		tell(telling, "Any one of the licences that it asks for would do.");
	if (told)
		advise(telling, "Wait until enough of those licences are free, or ask for fewer.");
	return told;
}

/* One limit on the job, with what counts toward it. */
struct standing {
	struct job_limit limit;
	struct placement placement;
	uint64_t taken;
	int rank; /* how well it explains the wait; 0 if not at all */
};

/* Slurm counts each node once, however many jobs are on it, and run minutes shrink with time. */
static bool is_plain_sum(const struct usage_books *books, const struct job_limit *limit)
{
	return !limit->is_budget && limit->resource != books->node &&
	       !usage_run_minutes_of(limit->resource);
}

/* The limit that Slurm's reason names and the job exceeds comes first, then any that it exceeds.
 * The counters are read less often than the jobs, so jobs that have started since are added. */
static struct standing standing_of(const struct telling *telling, const struct job_limit *limit,
				   struct placement placement, struct limit_reason reason)
{
	const struct usage_books *books = books_of(telling);
	const bool is_named = limit_is_named_by(limit, reason);
	struct standing standing = {*limit, placement, job_limit_taken(books, limit), 0};

	if (is_named && is_plain_sum(books, limit)) {
		g_autoptr(GArray) holders = holders_of(telling, limit->counted, limit->resource);

		standing.taken = MAX(standing.taken, sum_of(holders));
	}
	standing.rank =
		2 * (limit->need != NEED_WITHOUT_END && job_limit_refuses(limit, standing.taken)) +
		is_named;
	return standing;
}

static struct standing find_limit(const struct telling *telling, const struct job_record *job)
{
	const struct limit_reason reason = limit_reason_of(job->profile.reason);
	const uint32_t least = telling->request ? telling->request->least_minutes : 0;
	g_autoptr(GArray) placements = job_placements(job, least ? least : telling->story->minutes);
	struct standing best = {0};

	FOR_EACH_STRUCT (const struct placement, placement, placements) {
		g_autoptr(GArray) limits = job_limits_of(books_of(telling), job, *placement);

		if (telling->request)
			job_limits_spread(limits, telling->request);
		FOR_EACH_STRUCT (const struct job_limit, limit, limits) {
			const struct standing standing =
				standing_of(telling, limit, *placement, reason);

			if (standing.rank > best.rank)
				best = standing;
		}
	}
	return best;
}

static const char *in_unit(struct telling *telling, const struct job_limit *limit, uint64_t amount)
{
	return amount == NEED_WITHOUT_END
		       ? "unlimited time"
		       : phrase_keep(telling, job_limit_word_amount(limit, amount));
}

/* What whole nodes count for would give away their size. */
static const char *phrase_need(struct telling *telling, const struct job_limit *limit)
{
	const struct job_request *request = telling->request;
	const bool by_node_size =
		request &&
		((request->whole_nodes && g_str_has_suffix(limit->resource, resource_cpu())) ||
		 ((request->whole_nodes || request->all_memory) &&
		  g_str_has_suffix(limit->resource, resource_memory())));

	return by_node_size && !viewer_sees_nodes(telling->viewer)
		       ? "as much as its whole nodes count for"
		       : in_unit(telling, limit, limit->need);
}

/* "QOS high allows each user 2 running jobs (MaxJobsPerUser)". */
static const char *phrase_limit(struct telling *telling, const struct standing *standing)
{
	const struct job_limit *limit = &standing->limit;
	const char *owner = phrase_keep(telling, job_limit_word_owner(limit));
	const bool is_of_partition = limit->owner->reading.kind == USAGE_QOS &&
				     limit->owner->reading.qos != standing->placement.qos;
	const char *verb = limit->is_minimum                   ? "demands"
			   : limit->is_budget                  ? "has a budget of"
			   : strstr(limit->name, "PerUser")    ? "allows each user"
			   : strstr(limit->name, "PerAccount") ? "allows each account"
			   : limit->owner->reading.user        ? "may have"
							       : "allows";

	if (is_of_partition)
		owner = viewer_sees_partitions(telling->viewer)
				? phrase(telling, "%s, the QOS of partition %s,", owner,
					 standing->placement.partition)
				: "the QOS of its partition";
	return phrase(telling, "%s %s %s (%s%s)", owner, verb,
		      in_unit(telling, limit, limit->value), limit->name,
		      limit->is_scaled ? ", times the LimitFactor of the job's QOS" : "");
}

/* What only the job's owner counts toward is no secret from them. */
static bool may_show_use(const struct telling *telling, const struct job_limit *limit)
{
	return viewer_sees_usage(telling->viewer) || limit->owner->reading.user ||
	       strstr(limit->name, "PerUser");
}

static void tell_budget(struct telling *telling, const struct standing *standing)
{
	const struct job_limit *limit = &standing->limit;
	const uint64_t spent = amount_in(limit->owner->reading.spent, limit->resource);
	const char *need = limit->need ? phrase(telling, ", and this job needs %s",
						phrase_need(telling, limit))
				       : "";
	const char *aside = standing->taken > spent
				    ? phrase(telling, ", running jobs may spend another %s",
					     in_unit(telling, limit, standing->taken - spent))
				    : "";

	if (may_show_use(telling, limit))
		tell(telling, "%s; %s are spent%s%s.", phrase_limit(telling, standing),
		     in_unit(telling, limit, spent), aside, need);
	else
		tell(telling, "%s; too little of it is left%s.", phrase_limit(telling, standing),
		     need);
	advise(telling, "An admin can raise the budget or reset its usage with sacctmgr%s.",
	       limit->need ? ". A shorter time limit or a smaller job needs less of it" : "");
}

static void tell_shared_limit(struct telling *telling, const struct standing *standing)
{
	const struct job_limit *limit = &standing->limit;
	const bool counts_jobs = limit->resource == books_of(telling)->jobs;
	const char *tres = usage_run_minutes_of(limit->resource);
	g_autoptr(GArray) holders = holders_of(telling, limit->counted, limit->resource);
	const char *allowed = phrase_limit(telling, standing);
	const char *need = phrase_need(telling, limit);

	if (!may_show_use(telling, limit))
		tell(telling, "%s, and this job needs %s beside what is in use.", allowed, need);
	else if (counts_jobs)
		tell(telling, "%s, and %" PRIu64 " %s running.", allowed, standing->taken,
		     standing->taken == 1 ? "is" : "are");
	else
		tell(telling, "%s; running jobs have %s, and this job needs %s.", allowed,
		     in_unit(telling, limit, standing->taken), need);
	if (may_show_use(telling, limit)) {
		tell_holders(telling, holders, counts_jobs ? NULL : tres ? tres : limit->resource);
		if (is_plain_sum(books_of(telling), limit))
			keep_deciding_holders(holders, limit->value, limit->need);
		tell_first_end(telling, holders);
	}
	advise(telling, "Wait for %s, %sor have an admin raise that limit.",
	       tres ? "running jobs to use up their time" : "running jobs to end",
	       counts_jobs ? ""
	       : tres      ? "lower its time limit, "
			   : "ask for less, ");
}

/* For a limit that Slurm's reason names, and that the job is within by our figures. */
static void tell_doubtful_limit(struct telling *telling, const struct standing *standing)
{
	const struct job_limit *limit = &standing->limit;
	g_autoptr(GArray) holders = holders_of(telling, limit->counted, limit->resource);
	const bool shows_use = limit->counted && may_show_use(telling, limit);

	tell(telling, "%s%s.", phrase_limit(telling, standing),
	     shows_use ? phrase(telling, ", and Slurm counts %s toward that",
				in_unit(telling, limit, standing->taken))
		       : "");
	if (shows_use)
		tell_holders(telling, holders,
			     is_plain_sum(books_of(telling), limit) &&
					     limit->resource != books_of(telling)->jobs
				     ? limit->resource
				     : NULL);
	tell(telling, "Slurm last found the job outside that limit, which sledger cannot confirm. "
		      "Either that is out of date, or Slurm counts more for the job than sledger "
		      "does, such as whole cores or a whole node's billing units.");
	if (g_str_has_prefix(limit->resource, RESOURCE_PER_NODE))
		advise(telling,
		       "Submit it again with more nodes (--nodes), so that it has less on each.");
	advise(telling, "If the reason is the same in a few minutes, change what it asks for, or "
			"have an admin change that limit.");
}

/* Slurm names the first limit that a job is over. Raising that is no help if it is over another. */
static void tell_second_limit(struct telling *telling, const struct job_record *job,
			      const struct standing *first)
{
	const struct usage_books *books = books_of(telling);
	g_autoptr(GArray) placements = job_placements(job, 0);
	g_autoptr(GArray) limits = job_limits_of(books, job, first->placement);

	FOR_EACH_STRUCT (const struct job_limit, limit, limits) {
		const bool is_first = limit->owner == first->limit.owner &&
				      limit->slot == first->limit.slot &&
				      limit->resource == first->limit.resource;

		if (placements->len != 1 || is_first || !limit->counted ||
		    !is_plain_sum(books, limit) || !may_show_use(telling, limit))
			continue;

		g_autoptr(GArray) holders = holders_of(telling, limit->counted, limit->resource);
		const struct standing standing = {*limit, first->placement, sum_of(holders), 0};

		if (job_limit_refuses(limit, standing.taken)) {
			tell(telling, "Another limit is in its way too.");
			tell_shared_limit(telling, &standing);
			return;
		}
	}
}

static bool tell_limit(struct telling *telling, const struct job_record *job)
{
	const struct standing standing = find_limit(telling, job);
	const struct job_limit *limit = &standing.limit;

	if (!standing.rank)
		return false;
	if (standing.rank == 1 && limit->need != NEED_WITHOUT_END) {
		tell_doubtful_limit(telling, &standing);
	} else if (limit->is_budget) {
		tell_budget(telling, &standing);
	} else if (limit->counted || limit->resource == books_of(telling)->jobs) {
		tell_shared_limit(telling, &standing);
		tell_second_limit(telling, job, &standing);
	} else {
		tell(telling, "%s, and this job asks for %s.", phrase_limit(telling, &standing),
		     phrase_need(telling, limit));
		advise(telling,
		       "Submit it again asking for %s, or have an admin change that limit.",
		       limit->is_minimum ? "more" : "less");
	}
	return true;
}

void tell_unnamed_limit(struct telling *telling)
{
	g_autoptr(GArray) placements = job_placements(telling->job, 0);
	struct job_record as_counted = *telling->job;

	as_counted.profile.requested = telling->counted;
	/* In another partition or QOS it may be within its limits. */
	if (tell_licenses(telling) || !viewer_sees_usage(telling->viewer) || placements->len != 1 ||
	    remarks_show_resize(audit_remarks(telling->audit), telling->job))
		return;

	struct standing standing = find_limit(telling, &as_counted);

	if (!standing.rank || !standing.limit.counted ||
	    !is_plain_sum(books_of(telling), &standing.limit))
		return;

	g_autoptr(GArray) holders =
		holders_of(telling, standing.limit.counted, standing.limit.resource);

	standing.taken = sum_of(holders);
	if (job_limit_refuses(&standing.limit, standing.taken))
		tell_shared_limit(telling, &standing);
}

static bool tell_leak(struct telling *telling, const struct job_record *job)
{
	g_autoptr(GPtrArray) leaks = usage_view_blockers(audit_usage(telling->audit), job);

	if (!leaks->len)
		return false;
	FOR_EACH_POINTER (const struct finding, finding, leaks)
		g_array_append_val(telling->story->findings, finding->id);

	const struct finding *leak = leaks->pdata[0];

	if (viewer_sees_findings(telling->viewer))
		tell(telling, "It waits because of a wrong counter (%s): %s.",
		     phrase_findings(telling), leak->detail);
	else
		tell(telling,
		     "It waits because Slurm counts more of a licence or a limit as used than jobs "
		     "really use (%s).",
		     phrase_findings(telling));
	tell(telling, "With that put right, it would be within its limits.");
	return true;
}

static bool tell_stuck_keepers(struct telling *telling)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(telling->audit), false);
	g_autoptr(GArray) ids = waiting_license_keepers(telling->audit, open, telling->job);

	if (!ids->len)
		return false;
	g_array_append_vals(telling->story->findings, ids->data, ids->len);

	const struct finding *first =
		findings_find_id(audit_findings(telling->audit), g_array_index(ids, uint64_t, 0));

	tell(telling, "It waits for licences (%s) that %s keeps, although that job %s (%s).",
	     telling->job->profile.licenses, phrase_job(telling, first->culprit),
	     first->kind == FINDING_GHOST_JOB ? "no longer runs" : "is stuck",
	     phrase_findings(telling));
	return true;
}

void tell_wait_for_limit(struct telling *telling)
{
	struct job_record as_counted = *telling->job;

	as_counted.profile.requested = telling->counted;
	if (tell_leak(telling, &as_counted) || tell_stuck_keepers(telling)) {
		telling->story->obstacle = OBSTACLE_CERTAIN;
		advise_on_findings(telling);
		return;
	}
	if (!counters_are_verified(telling->audit))
		telling->story->obstacle = OBSTACLE_UNKNOWN;
	if (!(g_strcmp0(as_counted.profile.reason, "Licenses") == 0
		      ? tell_licenses(telling)
		      : tell_limit(telling, &as_counted)))
		tell_plain_reason(telling);
}
