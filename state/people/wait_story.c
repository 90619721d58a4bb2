/* Why a job waits: whether it can ever start, in which of its partitions, and what is in its way.
 */
#include <string.h>

#include "state/people/job_story.h"
#include "state/people/never.h"

static const char *phrase_never(const struct telling *telling, const struct never *never)
{
	const struct viewer *viewer = telling->viewer;

	if (never->ground == NEVER_BY_PARTITION && !viewer_sees_partitions(viewer))
		return "its partition does not allow such a job";
	if (never->ground == NEVER_BY_LIMIT_AND_SETUP &&
	    !(viewer_sees_nodes(viewer) && viewer_sees_partitions(viewer)))
		return "what it would get in its partition is outside a limit of its account, its "
		       "QOS or the partition's QOS";
	if (never->ground == NEVER_BY_NODES &&
	    !(viewer_sees_nodes(viewer) && viewer_sees_partitions(viewer)))
		return "its partition has no nodes that can give what it asks for";
	return never->why;
}

/* A sentence on why a job with several partitions cannot start in that one; NULL if it may. */
static const char *phrase_ruled_out(struct telling *telling, struct never_cache *cache,
				    const char *name)
{
	const struct partition_setup *partition =
		inventory_partition(audit_rules(telling->audit), name);
	struct job_record there = *telling->job;

	there.partition = name;
	there.profile.reason = NULL; /* which is about any of them */

	const struct never *never = never_of(cache, &there);
	const bool may_be_exempt = (never->by_time_limit || never->by_accounting_limit) &&
				   remarks_show_resize(audit_remarks(telling->audit), &there);

	if (never->why && !may_be_exempt)
		return phrase(telling, "%s cannot use partition %s: %s.",
			      never->by_time_limit &&
					      job_may_lack_time_limit(audit_rules(telling->audit),
								      telling->job)
				      ? "Unless it was submitted without a time limit, it"
				      : "It",
			      name, phrase_never(telling, never));
	return partition && partition->closed_state
		       ? phrase(telling, "Partition %s is %s.", name, partition->closed_state)
		       : NULL;
}

/* Returns the job's partitions in which it may start, interned. Adds a sentence for each other one
 * to `others`. */
static const char *sort_partitions(struct telling *telling, struct never_cache *cache,
				   GString *others)
{
	const char *all = telling->job->partition;

	if (!all || !strchr(all, ',') || !audit_rules(telling->audit) ||
	    !viewer_sees_partitions(telling->viewer))
		return all;

	g_auto(GStrv) names = g_strsplit(all, ",", -1);
	g_autoptr(GString) usable = g_string_new(NULL);

	for (char **name = names; *name; name++) {
		const char *why = phrase_ruled_out(telling, cache, g_intern_string(*name));

		if (why)
			g_string_append_printf(others, "%s%s", others->len ? " " : "", why);
		else
			g_string_append_printf(usable, "%s%s", usable->len ? "," : "", *name);
	}
	return usable->len ? g_intern_string(usable->str) : all;
}

/* Whether Slurm's reason is one that it gives for a single partition. */
static bool is_reason_of_partition(const char *reason)
{
	return reason && (reason_means_never(reason) || g_str_has_prefix(reason, "Partition"));
}

static void tell_reason(struct telling *telling)
{
	const struct job_record *job = telling->job;
	const struct job_request *request = telling->request;

	if (tell_wait_for_event(telling) || telling->story->never)
		return;
	if (job_waits_for_a_limit(job) && !g_str_equal(job->profile.reason, "MaxMemPerLimit"))
		tell_wait_for_limit(telling);
	else if (request && (request->waits_for != WAIT_KIND_OTHER ||
			     g_strcmp0(job->profile.reason, "Reservation") == 0))
		tell_wait_for_nodes(telling);
	else
		tell_plain_reason(telling);
}

/* Tells the reason in the `usable` partitions alone, since Slurm's can be about any. */
static void tell_reason_in(struct telling *telling, const char *usable)
{
	const struct job_record *job = telling->job;
	struct job_record narrowed = *job;
	/* Backfill lowers a time limit as far as --time-min allows. */
	const bool may_be_shortened = telling->request && telling->request->least_minutes &&
				      !telling->story->never &&
				      g_strcmp0(job->profile.reason, "PartitionTimeLimit") == 0;

	narrowed.partition = usable;
	telling->job = &narrowed;
	if (telling->request && job->has_priority &&
	    (may_be_shortened ||
	     (usable != job->partition && is_reason_of_partition(job->profile.reason)))) {
		narrowed.profile.reason = g_intern_static_string("Resources");
		tell_wait_for_nodes(telling);
	} else {
		tell_reason(telling);
	}
	telling->job = job;
}

/* The parts of a heterogeneous job start together, so what holds up another holds up this one. */
static void tell_other_parts(struct telling *telling, job_request_reader *read_request)
{
	struct job_story *story = telling->story;
	struct job_details details = *telling->details;
	g_autoptr(GArray) none = g_array_new(FALSE, FALSE, sizeof(struct job_part));
	guint told = 0;

	details.parts = none;
	FOR_EACH_STRUCT (const struct job_part, part, telling->details->parts) {
		const struct job_record *booked = audit_find_job(telling->audit, part->id);

		if (!booked || booked->phase != JOB_PHASE_PENDING ||
		    booked->profile.het_job != telling->job->id)
			continue;

		struct job_record job = *booked;

		job.profile.reason = g_intern_string(part->reason);

		struct job_story its = job_story_of(
			telling->audit,
			(struct job_question){&job, &details, read_request, telling->viewer});

		if (its.verdict &&
		    (its.never ? !story->never : story->has_room && !its.has_room && !told)) {
			tell(telling,
			     "All its parts must start together, and part %u+%u holds it up. About "
			     "that part: %s",
			     job.profile.het_job, job.profile.het_offset, its.verdict);
			if (its.never || !story->advice)
				finding_set_text(&story->advice, g_steal_pointer(&its.advice));
			story->never |= its.never;
			told++;
		}
		job_story_clear(&its);
	}
	if (story->has_room && !story->advice) {
		tell_plain_reason(telling);
		tell(telling, "It is a heterogeneous job, whose parts can only start together.");
	}
}

/* When Slurm plans to start all of the job; 0 if it has no plan, or that means nothing. */
static int64_t planned_start(const struct telling *telling)
{
	const struct job_record *job = telling->job;
	int64_t start = job->start_time;

	FOR_EACH_STRUCT (const struct job_part, part, telling->details->parts)
		start = part->start_time ? MAX(start, part->start_time) : start;
	/* Slurm's plan knows nothing of a fault that is in the way. Until a job is eligible, it
	 * only shows its begin time. */
	return !telling->story->never && !telling->story->findings->len && job->has_priority &&
			       start > telling->now &&
			       start < telling->now + FARTHEST_PLAN_SECONDS &&
			       g_strcmp0(job->profile.reason, "BeginTime") != 0 &&
			       g_strcmp0(job->profile.reason, "Dependency") != 0
		       ? start
		       : 0;
}

/* Slurm plans without regard to a deadline, or to the end of the job's reservation. Returns whether
 * one of those comes before the `start`. */
static bool tell_last_chance(struct telling *telling, int64_t start)
{
	const struct reservation *own = job_details_own_reservation(telling->details);
	const uint32_t minutes = telling->request && telling->request->least_minutes
					 ? telling->request->least_minutes
					 : telling->job->profile.time_limit;
	const int64_t deadline = telling->details->deadline;
	const int64_t latest = deadline - (int64_t)minutes * 60;
	char **advice = &telling->story->advice;

	if (deadline && latest < telling->now) {
		tell(telling,
		     "It can no longer end by its deadline of %s, so Slurm will remove it.",
		     phrase_time(telling, deadline));
		finding_set_text(
			advice,
			g_strdup("Lower its time limit, or have an admin move its deadline."));
		return true;
	}
	if (deadline && !telling->story->never)
		tell(telling,
		     "Unless it starts by %s, it cannot meet its deadline, and Slurm removes it.",
		     phrase_time(telling, latest));
	if (deadline && start > latest) {
		tell(telling, "Slurm expects room for it only at %s.", phrase_time(telling, start));
		finding_set_text(advice, g_strdup("Lower its time limit, ask for less, or have an "
						  "admin move its deadline."));
		return true;
	}
	if (!own || own->flexible || MAX(start, telling->details->begin_time) < own->end_time ||
	    !viewer_sees_reservations(telling->viewer))
		return false;
	tell(telling, "Slurm does not expect to start it before its reservation %s ends.",
	     own->name);
	finding_set_text(advice,
			 g_strdup_printf("Have the reservation extended, or take the job out of it "
					 "with 'scontrol update JobId=%u Reservation='.",
					 telling->job->id));
	return true;
}

/* Such a verdict may not hold; see never_is_certain(). */
static void tell_unless_exempt(struct telling *telling, const struct never *never)
{
	tell(telling, "%s, it can never start: %s.",
	     remarks_show_resize(audit_remarks(telling->audit), telling->job)
		     ? "Its request was changed after it was submitted. Unless an admin did that, "
		       "which exempts it"
	     : never->by_time_limit ? "Unless an admin has set its time limit"
				    : "Unless an admin has changed its size, which exempts it",
	     phrase_never(telling, never));
}

void tell_wait(struct telling *telling, job_request_reader *read_request)
{
	const struct job_record *job = telling->job;
	struct job_story *story = telling->story;
	struct never_cache *cache =
		never_cache_create(cluster_as_it_runs(telling->audit), read_request);
	const struct never *never =
		audit_rules(telling->audit) ? never_of(cache, job) : &(struct never){0};
	g_autoptr(GString) other_partitions = g_string_new(NULL);
	const char *usable = sort_partitions(telling, cache, other_partitions);

	story->never = never_is_certain(never, job, telling->audit);
	if (story->never && other_partitions->len && never->ground != NEVER_BY_RIGHTS)
		tell(telling, "It can never start as it is. %s", other_partitions->str);
	else if (story->never)
		tell(telling, "It can never start as it is: %s.", phrase_never(telling, never));
	else if (never->why && !remarks_show_resize(audit_remarks(telling->audit), job))
		tell_unless_exempt(telling, never);
	if (telling->text->len)
		advise(telling, "%s", never->remedy);
	if (tell_own_stuck(telling))
		story->obstacle = OBSTACLE_CERTAIN;
	else
		tell_reason_in(telling, usable);
	if (!story->never && never->why && remarks_show_resize(audit_remarks(telling->audit), job))
		tell_unless_exempt(telling, never);
	if (!never->why && other_partitions->len)
		tell(telling, "%s", other_partitions->str);
	if (telling->details->parts->len)
		tell_other_parts(telling, read_request);

	const int64_t start = planned_start(telling);

	story->expected_start = tell_last_chance(telling, start) ? 0 : start;
	never_cache_destroy(cache);
}
