/* A job that waits for nodes: which of the causes that a survey finds to tell, and in what order.
 */
#include <string.h>

#include "state/base/lists.h"
#include "state/people/node_survey.h"

enum {
	NODES_SHOWN = 2,
};

static const char *phrase_closure(struct telling *telling, const struct node_reading *node)
{
	const char *passing = node_passing_state(node);
	const char *state = passing                ? passing
			    : node->down           ? "down"
			    : node->drained        ? "drained"
			    : node->silent         ? "not responding"
			    : node->out_of_service ? "marked as failing"
						   : "still cleaning up after a job";

	return node->reason ? phrase(telling, "%s is %s (%s)", node->name, state, node->reason)
			    : phrase(telling, "%s is %s", node->name, state);
}

static void tell_closed(struct telling *telling, const struct survey *survey)
{
	g_autoptr(GPtrArray) states = g_ptr_array_new();
	bool only_completing = true;
	bool only_passing = true;

	FOR_EACH_POINTER (const struct node_audit, node, survey->closed) {
		g_ptr_array_add(states, states->len <= NODES_SHOWN
						? (void *)phrase_closure(telling, &node->reading)
						: NULL);
		only_completing &= !node->reading.out_of_service && !node->reading.drained;
		only_passing &= node_passing_state(&node->reading) &&
				(!node->reading.drained || !node->reading.power_saving);
	}
	if (telling->request->min_nodes > 1)
		tell(telling, "It needs %u nodes.", telling->request->min_nodes);
	if (survey->capable == 1)
		tell(telling, "Only one node%s can run it, and %s.", phrase_features(telling),
		     phrase_names(telling, states));
	else
		tell(telling, "Of the %u nodes%s that could run it, %u %s not available: %s.",
		     survey->capable, phrase_features(telling), states->len,
		     states->len == 1 ? "is" : "are", phrase_names(telling, states));
	const char *which = states->len == 1 ? "that node" : "those nodes";
	const struct node_reading *first =
		&((const struct node_audit *)survey->closed->pdata[0])->reading;

	if (viewer_sees_findings(telling->viewer) && node_has_our_drain(first))
		advise(telling, "Run 'sledger drains' to see what ends that drain.");
	if (only_completing)
		advise(telling,
		       "Nothing needs to be done, unless that takes more than a few minutes.");
	if (only_passing)
		advise(telling,
		       "Wait. An admin is needed only if Slurm does not bring %s back by itself.",
		       which);
	if (viewer_sees_findings(telling->viewer) && states->len == 1 &&
	    (first->drained || first->down))
		advise(telling,
		       "Once %s is mended, run 'scontrol update NodeName=%s State=RESUME'. Or "
		       "change the job's request so that other nodes can run it.",
		       first->name, first->name);
	advise(telling,
	       "Wait until an admin has mended and resumed %s, or change its request so that other "
	       "nodes can run it.",
	       which);
}

/* Slurm gives the reason Resources to the job at the head of a partition's queue. Returns those of
 * the `partitions`, but for those of `except`, or NULL. */
static const char *phrase_heads(struct telling *telling, const char *partitions, const char *except)
{
	g_autoptr(GArray) first = g_array_new(FALSE, FALSE, sizeof(struct holder));

	FOR_EACH_VALUE (const struct ledger_job, other, audit_ledger(telling->audit)->jobs)
		if (other->record.phase == JOB_PHASE_PENDING &&
		    other->record.id != telling->job->id &&
		    g_strcmp0(other->record.profile.reason, "Resources") == 0 &&
		    lists_share_a_word(other->record.partition, partitions) &&
		    !lists_share_a_word(other->record.partition, except))
			g_array_append_vals(first, &(struct holder){&other->record, 0}, 1);
	return phrase_holders(telling, first, NULL);
}

static void tell_turn(struct telling *telling)
{
	const char *list = phrase_heads(telling, telling->job->partition, "");

	tell(telling, "Jobs of a higher priority go first%s%s.",
	     list ? "; already waiting for room in its partition: " : "", list ? list : "");
}

/* Returns whether Slurm keeps the nodes for a job of another partition. It gives the same words for
 * nodes that are out of service, so without such a job in sight there must be none of those. */
static bool tell_other_partition(struct telling *telling, const struct survey *survey)
{
	const char *text = telling->job->profile.reason_text;
	const struct node_audit *node =
		survey->free->len   ? audit_find_node(telling->audit, survey->free->pdata[0])
		: survey->busy->len ? g_array_index(survey->busy, struct shortage, 0).node
				    : NULL;

	if (!node || !text || !strstr(text, "higher priority partitions"))
		return false;

	const char *list = phrase_heads(telling, node->reading.partitions, telling->job->partition);

	if (!list && (survey->closed->len || survey->reserved->len))
		return false;
	tell(telling,
	     "Slurm keeps the nodes that it could use, such as %s, for jobs of other partitions "
	     "that go first%s%s.",
	     node->reading.name, list ? ". Already waiting for room there: " : "",
	     list ? list : "");
	return true;
}

static void tell_cap(struct telling *telling, const struct survey *survey,
		     const struct partition_setup *partition)
{
	const struct node_audit *node = audit_find_node(telling->audit, survey->free->pdata[0]);
	g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(struct holder));

	FOR_EACH_POINTER (const struct holding, holding, node->subject.books->holders)
		if (holding->job && holding->job->record.partition == partition->name &&
		    holding->job->record.phase == JOB_PHASE_RUNNING)
			g_array_append_vals(
				holders,
				&(struct holder){&holding->job->record, holding->share.cpus}, 1);

	const char *list = phrase_holders(telling, holders, resource_cpu());

	tell(telling,
	     "The jobs of partition %s together may have only %u CPUs of each node "
	     "(MaxCPUsPerNode), which may be why.",
	     partition->name, partition->max_cpus_per_node);
	if (list)
		tell(telling, "Of those jobs, %s runs %s.", node->reading.name, list);
}

static bool is_fit_exact(const struct telling *telling, const struct survey *survey)
{
	const struct job_request *request = telling->request;

	return survey->all_verified && !request->has_other_needs && !shares_cores(telling) &&
	       !request->has_reservation && job_request_has_plain_features(request) &&
	       telling->details->knows_reservations && viewer_sees_reservations(telling->viewer);
}

/* For a job that fits, as far as we work that out. */
static void tell_fit(struct telling *telling, const struct survey *survey)
{
	const struct job_request *request = telling->request;
	const struct partition_setup *partition = partition_of(telling);
	const bool is_capped = partition && partition->max_cpus_per_node;

	telling->story->has_room = true;
	/* A licence or a limit has been told, or another part of the job will be. */
	if (telling->story->advice || telling->details->parts->len)
		return;
	if (tell_other_partition(telling, survey)) {
		advise(telling, "Wait. With a shorter time limit Slurm may fit it in earlier.");
		return;
	}
	if (g_strcmp0(telling->job->profile.reason, "Priority") != 0)
		tell_plain_reason(telling);
	if (telling->job->profile.het_job)
		tell(telling,
		     "It is a part of heterogeneous job %u, whose parts can only start together.",
		     telling->job->profile.het_job);
	else if (is_capped)
		tell_cap(telling, survey, partition);
	else if (!is_fit_exact(telling, survey) && request->waits_for != WAIT_KIND_TURN)
		tell(telling, "Which of those it is, sledger cannot tell: it does not work out "
			      "shared cores, "
			      "sockets, switches or counted features.");
	else if (is_fit_exact(telling, survey) && telling->job->profile.reason)
		tell(telling, "The CPUs, memory and GRES that it asks for are not in use on %s. %s",
		     phrase_names(telling, survey->free),
		     request->waits_for == WAIT_KIND_TURN
			     ? "Slurm lets it start out of turn only if that delays no job ahead "
			       "of it."
			     : "Slurm may be keeping them for another job, or for a user who asked "
			       "for --exclusive=user, or may not have "
			       "looked again.");
	advise(telling, "Wait. With a shorter time limit Slurm may fit it in earlier.");
}

static bool is_any_reservation_ahead(const struct telling *telling)
{
	FOR_EACH_STRUCT (const struct reservation, reservation, telling->details->reservations)
		if (reservation->start_time > telling->now)
			return true;
	return false;
}

static void tell_survey(struct telling *telling, const struct survey *survey,
			struct node_access access)
{
	const bool *fits = survey->fits;
	/* Unless it fits on the emptied nodes, no job's end will let it start. */
	const bool by_reservation =
		survey->reserved->len &&
		(fits[WITHOUT_JOBS] ? fits[WITHOUT_RESERVATIONS]
				    : fits[WITHOUT_JOBS_AND_RESERVATIONS] ||
					      !fits[WITHOUT_JOBS_ALL_IN_SERVICE]);
	const bool by_closure =
		survey->closed->len &&
		(fits[WITHOUT_JOBS] ? fits[ALL_IN_SERVICE] : !fits[WITHOUT_JOBS_AND_RESERVATIONS]);

	if (fits[WITHOUT_JOBS] && g_strcmp0(telling->job->profile.reason, "Priority") == 0)
		tell_turn(telling);
	if (fits[AS_IT_IS]) {
		tell_fit(telling, survey);
		return;
	}
	/* Other jobs mostly end long before a reservation that has begun. */
	const bool is_busy_first = fits[WITHOUT_JOBS] && !is_any_reservation_ahead(telling);

	if (is_busy_first)
		tell_busy(telling, survey);
	if (by_reservation)
		tell_reserved(telling, survey, access);
	if (fits[WITHOUT_JOBS] && !is_busy_first)
		tell_busy(telling, survey);
	if (fits[WITHOUT_JOBS])
		tell_other_partition(telling, survey);
	if (by_closure)
		tell_closed(telling, survey);
	if (by_closure && !fits[ALL_IN_SERVICE] && survey->closed_and_busy.node)
		tell_closed_and_busy(telling, survey->closed_and_busy);
	if (!fits[WITHOUT_JOBS] && !by_reservation && !by_closure)
		tell_plain_reason(telling);
}

/* What is in the job's way, as in "a wrong counter on n1". */
static const char *phrase_obstacle(struct telling *telling, const struct wait_cause *cause)
{
	const struct finding *first =
		cause->findings->len ? findings_find_id(audit_findings(telling->audit),
							g_array_index(cause->findings, uint64_t, 0))
				     : NULL;
	const bool sees_nodes =
		viewer_sees_nodes(telling->viewer) && viewer_sees_partitions(telling->viewer);
	const char *nodes = sees_nodes ? phrase_names(telling, cause->nodes) : "a node";

	if (first && first->kind == FINDING_STUCK_JOB)
		return phrase(telling, "%s, which is stuck on %s",
			      phrase_job(telling, first->culprit),
			      sees_nodes && first->node ? first->node : nodes);
	if (first && first->kind == FINDING_GHOST_JOB)
		return phrase(telling, "%s, which holds resources on %s although it no longer runs",
			      phrase_job(telling, first->culprit),
			      sees_nodes && first->node ? first->node : nodes);
	if (first && first->kind == FINDING_STUCK_NODE)
		return phrase(telling, "%s, which is stuck in a state in which it takes no job",
			      sees_nodes ? first->node : nodes);
	return phrase(telling, "%s %s",
		      cause->behind_drain ? "sledger's drain of" : "a wrong counter on", nodes);
}

static void tell_obstacle(struct telling *telling, const struct wait_cause *cause)
{
	const char *findings =
		cause->findings->len ? phrase(telling, " (%s)", phrase_findings(telling)) : "";

	if (cause->obstacle == OBSTACLE_CERTAIN) {
		tell(telling, "It waits because of %s%s. Without that, it would fit now.",
		     phrase_obstacle(telling, cause), findings);
	} else {
		tell(telling,
		     "It probably waits because of %s%s. Without that there would be room for it, "
		     "but %s.",
		     phrase_obstacle(telling, cause), findings,
		     telling->request->waits_for == WAIT_KIND_TURN
			     ? "jobs ahead of it may get that room first"
			     : "it has further needs that sledger does not work out");
	}
	advise_on_findings(telling);
}

void tell_wait_for_nodes(struct telling *telling)
{
	struct job_story *story = telling->story;
	const struct viewer *viewer = telling->viewer;

	if (tell_own_reservation(telling))
		return;

	const struct node_access access =
		access_of(telling, telling->request->least_minutes ? telling->request->least_minutes
								   : story->minutes);
	struct wait_cause cause =
		waiting_judge(telling->audit, telling->job, telling->request, access);
	const bool sees_nodes = viewer_sees_nodes(viewer) && viewer_sees_partitions(viewer) &&
				(!telling->request->has_reservation ||
				 (viewer_sees_reservations(viewer) &&
				  job_details_own_reservation(telling->details)));

	/* With a licence or a limit short as well, it would wait without any finding. */
	tell_unnamed_limit(telling);
	if (story->advice && cause.obstacle != OBSTACLE_UNKNOWN)
		wait_cause_dismiss(&cause);
	story->obstacle = cause.obstacle;
	g_array_append_vals(story->findings, cause.findings->data, cause.findings->len);
	for (guint i = 0; sees_nodes && i < cause.nodes->len; i++)
		g_ptr_array_add(story->nodes, cause.nodes->pdata[i]);
	if (cause.obstacle == OBSTACLE_CERTAIN || cause.obstacle == OBSTACLE_POSSIBLE) {
		tell_obstacle(telling, &cause);
	} else if (sees_nodes) {
		struct survey survey = survey_of(telling, access);

		tell_survey(telling, &survey, access);
		survey_clear(&survey);
		if (story->nodes->len)
			tell(telling,
			     "What is in use on %s is Slurm's own count, which sledger has not "
			     "verified.",
			     phrase_names(telling, story->nodes));
	} else {
		tell_plain_reason(telling);
	}
	wait_cause_clear(&cause);
	g_hash_table_unref(access.reserved);
}
