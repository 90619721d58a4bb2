/* A job that waits for nodes. It is fitted to them as they are, and again with the reservations
 * gone, with every node in service, and with no job running. Whatever makes it fit is the cause. */
#include <inttypes.h>
#include <string.h>

#include "state/base/lists.h"
#include "state/base/words.h"
#include "state/people/telling.h"

enum {
	NODES_SHOWN = 2,
	RESERVATIONS_SHOWN = 2,
};

enum supposed {
	AS_IT_IS,
	WITHOUT_RESERVATIONS,
	ALL_IN_SERVICE,
	WITHOUT_JOBS,
	WITHOUT_JOBS_AND_RESERVATIONS,
	WITHOUT_JOBS_ALL_IN_SERVICE,
	SUPPOSITIONS,
};

struct shortage {
	const struct node_audit *node;
	const char *lacks;
};

/* The nodes that could run the job if they were empty, by what keeps it off them. */
struct survey {
	bool fits[SUPPOSITIONS];
	GPtrArray *closed;   /* of struct node_audit */
	GPtrArray *reserved; /* of names, as the next is */
	GPtrArray *free;
	GArray *busy; /* of struct shortage; with `lacks` NULL if some of the job would fit there */
	uint64_t free_cpus;
	uint64_t free_gres;
	uint32_t capable;
	uint32_t open;                   /* neither closed nor reserved */
	struct shortage closed_and_busy; /* the first such node, if any */
	bool all_verified;               /* of the free ones */
};

static bool shares_cores(const struct telling *telling)
{
	return telling->job->core_rows > 1 || audit_facts(telling->audit)->gang;
}

/* Slurm starts no job on a node until the last one's Epilog has ended there. */
static bool is_closed(const struct node_reading *node)
{
	return node->out_of_service || node->drained || node->completing;
}

/* The nodes of each reservation that the job would run into if it started now. */
static struct node_access access_of(const struct telling *telling)
{
	const struct reservation *own = job_details_own_reservation(telling->details);
	const int64_t minutes = telling->request->least_minutes ? telling->request->least_minutes
								: telling->story->minutes;
	struct node_access access = {g_hash_table_new(NULL, NULL),
				     own && !own->flexible && own->nodes ? own->node_set : NULL};

	FOR_EACH_STRUCT (const struct reservation, each, telling->details->reservations) {
		if (each == own || (minutes && each->start_time >= telling->now + minutes * 60))
			continue;
		FOR_EACH_VALUE (char, name, each->node_set) {
			/* Only maintenance takes precedence over the job's own reservation. */
			const bool is_its_own = own && g_hash_table_contains(own->node_set, name) &&
						!each->maintenance;

			if (!is_its_own && !g_hash_table_contains(access.reserved, name))
				g_hash_table_insert(access.reserved, name, (void *)each);
		}
	}
	return access;
}

static void survey_node(const struct telling *telling, struct node_access access,
			const struct node_audit *node, struct survey *survey,
			struct room rooms[SUPPOSITIONS])
{
	const struct job_request *request = telling->request;
	const struct offer empty =
		job_request_offer(request, false, node, (struct supposition){.empty = true});

	if (empty.lacks)
		return;

	const struct offer real = job_request_offer(request, shares_cores(telling), node,
						    (struct supposition){.put_right = true});
	const bool required = g_hash_table_contains(request->required, node->reading.name);
	const bool closed = is_closed(&node->reading);
	const bool reserved = waiting_is_reserved(request, access, &node->reading);
	const bool counts[SUPPOSITIONS] = {!closed && !reserved, !closed, !reserved,
					   !closed && !reserved, !closed, !reserved};

	for (enum supposed each = 0; each < SUPPOSITIONS; each++)
		if (counts[each])
			room_add(&rooms[each], each < WITHOUT_JOBS ? real : empty, required);
	survey->capable++;
	if (closed)
		g_ptr_array_add(survey->closed, (void *)node);
	if (closed && real.lacks && !survey->closed_and_busy.node)
		survey->closed_and_busy = (struct shortage){node, real.lacks};
	if (reserved)
		g_ptr_array_add(survey->reserved, (void *)node->reading.name);
	if (closed || reserved)
		return;
	survey->open++;
	if (real.lacks || real.cpus < empty.cpus || real.gres < empty.gres)
		g_array_append_vals(survey->busy, &(struct shortage){node, real.lacks}, 1);
	if (real.lacks)
		return;
	g_ptr_array_add(survey->free, (void *)node->reading.name);
	survey->free_cpus += real.cpus;
	survey->free_gres += real.gres;
	survey->all_verified &= waiting_node_is_verified(telling->audit, node);
}

static struct survey survey_of(const struct telling *telling, struct node_access access)
{
	struct survey survey = {.closed = g_ptr_array_new(),
				.reserved = g_ptr_array_new(),
				.free = g_ptr_array_new(),
				.busy = g_array_new(FALSE, FALSE, sizeof(struct shortage)),
				.all_verified = true};
	struct room rooms[SUPPOSITIONS];

	for (enum supposed each = 0; each < SUPPOSITIONS; each++)
		rooms[each] = room_create(telling->request);
	for (uint32_t i = 0; i < audit_node_count(telling->audit); i++) {
		const struct node_audit *node = audit_node_at(telling->audit, i);

		if (waiting_may_use(telling->job, telling->request, access, node))
			survey_node(telling, access, node, &survey, rooms);
	}
	for (enum supposed each = 0; each < SUPPOSITIONS; each++)
		survey.fits[each] = room_suffices(rooms[each]);
	return survey;
}

static void survey_clear(struct survey *survey)
{
	g_ptr_array_unref(survey->closed);
	g_ptr_array_unref(survey->reserved);
	g_ptr_array_unref(survey->free);
	g_array_unref(survey->busy);
}

static const char *phrase_closure(struct telling *telling, const struct node_reading *node)
{
	const char *state = node->down             ? "down"
			    : node->drained        ? "drained"
			    : node->silent         ? "not responding"
			    : node->out_of_service ? "failing, rebooting or powering down"
						   : "still cleaning up after a job";

	return node->reason ? phrase(telling, "%s is %s (%s)", node->name, state, node->reason)
			    : phrase(telling, "%s is %s", node->name, state);
}

static const char *phrase_features(struct telling *telling)
{
	const char *features = telling->request->features;

	return features ? phrase(telling, " with the features %s", features) : "";
}

/* "the only node that can run it", or "the 3 available nodes that can run it". */
static const char *phrase_open_nodes(struct telling *telling, const struct survey *survey)
{
	return phrase(telling, "the %s %snode%s%s that can run it",
		      survey->open == 1 ? "only" : phrase(telling, "%u", survey->open),
		      survey->open < survey->capable ? "available " : "",
		      survey->open == 1 ? "" : "s", phrase_features(telling));
}

static void tell_closed(struct telling *telling, const struct survey *survey)
{
	g_autoptr(GPtrArray) states = g_ptr_array_new();
	bool only_completing = true;

	FOR_EACH_POINTER (const struct node_audit, node, survey->closed) {
		g_ptr_array_add(states, states->len <= NODES_SHOWN
						? (void *)phrase_closure(telling, &node->reading)
						: NULL);
		only_completing &= !node->reading.out_of_service && !node->reading.drained;
	}
	if (survey->capable == 1)
		tell(telling, "Only one node%s can run it, and %s.", phrase_features(telling),
		     phrase_names(telling, states));
	else
		tell(telling,
		     "It needs %s, and %u of the %u%s that could run it %s not available: %s.",
		     phrase_amount(telling, "node", MAX(telling->request->min_nodes, 1)),
		     states->len, survey->capable, phrase_features(telling),
		     states->len == 1 ? "is" : "are", phrase_names(telling, states));
	if (viewer_sees_findings(telling->viewer) &&
	    node_has_our_drain(&((const struct node_audit *)survey->closed->pdata[0])->reading))
		advise(telling, "Run 'sledger drains' to see what ends that drain.");
	if (only_completing)
		advise(telling,
		       "Nothing needs to be done, unless that takes more than a few minutes.");
	advise(telling,
	       "It can use %s once an admin has mended and resumed %s. To start sooner, it must "
	       "ask for what other nodes can give.",
	       states->len == 1 ? "that node" : "those nodes", states->len == 1 ? "it" : "them");
}

static void tell_reservation(struct telling *telling, const struct reservation *reservation,
			     const GPtrArray *nodes)
{
	const uint32_t minutes = telling->story->minutes;
	const char *name =
		phrase(telling, "%sreservation %s",
		       reservation->maintenance ? "the maintenance " : "", reservation->name);
	const char *what = phrase(telling, "%s%s", reservation->partial ? "cores of " : "",
				  phrase_names(telling, nodes));
	const int64_t minutes_left = (reservation->start_time - telling->now) / 60;

	if (reservation->start_time <= telling->now) {
		tell(telling, "%s has %s until %s.", name, what,
		     phrase_time(telling, reservation->end_time));
		advise(telling,
		       "Wait until that reservation ends, or submit the job with --reservation=%s "
		       "if its user may use it.",
		       reservation->name);
		return;
	}
	tell(telling, "%s it would run into %s, which takes %s from %s until %s.",
	     minutes ? phrase(telling, "With its time limit of %s",
			      phrase_keep(telling, word_time_limit(minutes)))
		     : "Having no time limit,",
	     name, what, phrase_time(telling, reservation->start_time),
	     phrase_keep(telling, word_time(reservation->end_time)));
	if (minutes_left > 1)
		advise(telling,
		       "With a time limit below %s it would end before that reservation. Otherwise "
		       "it waits until that is over.",
		       phrase_keep(telling, word_time_limit((uint64_t)minutes_left)));
	advise(telling, "Wait until that reservation is over.");
}

static void tell_reserved(struct telling *telling, const struct survey *survey,
			  struct node_access access)
{
	guint told = 0;

	FOR_EACH_STRUCT (const struct reservation, reservation, telling->details->reservations) {
		g_autoptr(GPtrArray) nodes = g_ptr_array_new();

		FOR_EACH_POINTER (char, name, survey->reserved)
			if (g_hash_table_lookup(access.reserved, name) == reservation)
				g_ptr_array_add(nodes, name);
		if (nodes->len && viewer_sees_reservations(telling->viewer) &&
		    told++ < RESERVATIONS_SHOWN)
			tell_reservation(telling, reservation, nodes);
	}
	if (!told)
		tell(telling, "Nodes that it needs are reserved for others, now or before its time "
			      "limit would end.");
	advise(telling, "Wait until that reservation is over. If it has not begun, a shorter time "
			"limit may help.");
}

/* What most of the busy nodes lack; NULL if each could take a part of the job. */
static const char *commonest_lack(const struct survey *survey)
{
	enum {
		NODES_SAMPLED = 200
	};
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
	const char *commonest = NULL;
	guint most = 0;

	FOR_EACH_STRUCT (const struct shortage, shortage, survey->busy) {
		if (!shortage->lacks || most >= NODES_SAMPLED)
			continue;
		const guint count =
			GPOINTER_TO_UINT(g_hash_table_lookup(counts, shortage->lacks)) + 1;

		g_hash_table_insert(counts, (void *)shortage->lacks, GUINT_TO_POINTER(count));
		if (count > most) {
			most = count;
			commonest = shortage->lacks;
		}
	}
	return commonest;
}

/* Tells who has the resource on the node, and adds those jobs to `all`. */
static void tell_node_holders(struct telling *telling, const struct node_audit *node,
			      const char *resource, GArray *all)
{
	g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(struct holder));
	const char *capacity = phrase_amount(
		telling, resource, node_capacity(telling->request, &node->reading, resource));

	FOR_EACH_POINTER (const struct holding, holding, node->subject.books->holders) {
		const struct holder holder = {
			holding->job ? &holding->job->record : NULL,
			share_takes(telling->request, &holding->share, resource)};

		/* A suspended job keeps its memory and GRES, but not its CPUs. */
		if (holder.job &&
		    (resource == resource_cpu() ? holder.job->phase == JOB_PHASE_RUNNING
						: holder.amount > 0))
			g_array_append_val(holders, holder);
	}

	const char *list = phrase_holders(telling, holders, resource);

	if (list)
		tell(telling, "Node %s has %s, and runs %s.", node->reading.name, capacity, list);
	g_array_append_vals(all, holders->data, holders->len);
}

/* The job's need and what is free of it. Returns the resource that is short. */
static const char *tell_shortage(struct telling *telling, const struct survey *survey)
{
	const struct job_request *request = telling->request;
	const uint32_t wanted = MAX(request->min_nodes, 1);
	const char *lacks = commonest_lack(survey);
	const struct gres_item *gres =
		request->gres_in_all.length ? request->gres_in_all.items : NULL;

	if (lacks && (survey->free->len < wanted || g_hash_table_size(request->required))) {
		tell(telling,
		     "It needs %s on %s, and other jobs leave less than that free on %s%s.",
		     phrase_keep(telling, job_request_word_need(request, lacks)),
		     wanted == 1 ? "one node" : phrase(telling, "each of %u nodes", wanted),
		     survey->free->len ? phrase(telling, "%u of ", survey->open - survey->free->len)
		     : survey->open > 1 ? "each of "
					: "",
		     phrase_open_nodes(telling, survey));
		return lacks;
	}

	const bool lacks_gres =
		gres && (survey->free_gres < gres->count || survey->free_cpus >= request->cpus);
	const char *resource = lacks_gres ? resource_of_gres(gres->name) : resource_cpu();
	const uint64_t needed = lacks_gres ? gres->count : request->cpus;
	const uint64_t free = lacks_gres ? survey->free_gres : survey->free_cpus;

	tell(telling, "It needs %s in all, and other jobs leave it %" PRIu64 " on %s%s.",
	     phrase_amount(telling, resource, needed), free, phrase_open_nodes(telling, survey),
	     free >= needed ? ", spread over more nodes than it may use" : "");
	return resource;
}

static void tell_busy(struct telling *telling, const struct survey *survey)
{
	const char *resource = tell_shortage(telling, survey);
	const bool is_of_each_node = resource == commonest_lack(survey);
	g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(struct holder));
	guint told = 0;

	FOR_EACH_STRUCT (const struct shortage, shortage, survey->busy)
		if ((!is_of_each_node || shortage->lacks == resource) && told++ < NODES_SHOWN)
			tell_node_holders(telling, shortage->node, resource, holders);
	tell_first_end(telling, holders);
	advise(telling, "Wait for running jobs to end, or %s.",
	       telling->request->whole_nodes && resource == resource_cpu()
		       ? "do without whole nodes (--exclusive)"
	       : resource == resource_memory()
		       ? "ask for less memory"
		       : phrase(telling, "ask for fewer %s",
				resource == resource_cpu() ? "CPUs"
							   : resource_gres_name(resource)));
}

static void tell_closed_and_busy(struct telling *telling, struct shortage shortage)
{
	g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(struct holder));

	tell(telling, "Even in service, %s would not have %s free now.",
	     shortage.node->reading.name,
	     phrase_keep(telling, job_request_word_need(telling->request, shortage.lacks)));
	tell_node_holders(telling, shortage.node, shortage.lacks, holders);
	tell_first_end(telling, holders);
}

static void tell_turn(struct telling *telling)
{
	const struct job_record *job = telling->job;
	g_autoptr(GArray) first = g_array_new(FALSE, FALSE, sizeof(struct holder));

	/* Slurm gives the reason Resources to the job at the head of a partition's queue. */
	FOR_EACH_VALUE (const struct ledger_job, other, audit_ledger(telling->audit)->jobs)
		if (other->record.phase == JOB_PHASE_PENDING && other->record.id != job->id &&
		    g_strcmp0(other->record.profile.reason, "Resources") == 0 &&
		    lists_share_a_word(other->record.partition, job->partition))
			g_array_append_vals(first, &(struct holder){&other->record, 0}, 1);

	const char *list = phrase_holders(telling, first, NULL);

	tell(telling, "Jobs of a higher priority go first%s%s.",
	     list ? "; already waiting for room in its partition: " : "", list ? list : "");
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

	if (g_strcmp0(telling->job->profile.reason, "Priority") != 0)
		tell_plain_reason(telling);
	if (telling->job->profile.het_job)
		tell(telling,
		     "It is a part of heterogeneous job %u, whose parts can only start together.",
		     telling->job->profile.het_job);
	else if (!is_fit_exact(telling, survey) && request->waits_for != WAIT_KIND_TURN)
		tell(telling, "sledger cannot tell which: it does not work out shared cores, "
			      "sockets, switches or counted features.");
	else if (is_fit_exact(telling, survey) && telling->job->profile.reason)
		tell(telling,
		     "The jobs on %s leave free the CPUs, memory and GRES that it asks for. %s",
		     phrase_names(telling, survey->free),
		     request->waits_for == WAIT_KIND_TURN
			     ? "Slurm lets it start out of turn only if that delays no job ahead "
			       "of it."
			     : "Slurm may be keeping them for another job or user, or may not have "
			       "looked again.");
	advise(telling, "Wait. With a shorter time limit Slurm may fit it in earlier.");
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
	if (by_reservation)
		tell_reserved(telling, survey, access);
	if (fits[WITHOUT_JOBS])
		tell_busy(telling, survey);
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

/* Returns whether its own reservation has yet to begin. */
static bool tell_own_reservation(struct telling *telling)
{
	const struct reservation *own = job_details_own_reservation(telling->details);

	if (!own || !viewer_sees_reservations(telling->viewer))
		return false;
	if (own->start_time > telling->now && !own->flexible) {
		tell(telling, "Its reservation %s begins only at %s.", own->name,
		     phrase_time(telling, own->start_time));
		advise(telling,
		       "Wait until then, or take the job out of the reservation with 'scontrol "
		       "update JobId=%u Reservation='.",
		       telling->job->id);
		return true;
	}
	if (!own->flexible && own->nodes)
		tell(telling, "It may use only the %s of its reservation %s.",
		     phrase_amount(telling, "node", g_hash_table_size(own->node_set)), own->name);
	return false;
}

void tell_wait_for_nodes(struct telling *telling)
{
	struct job_story *story = telling->story;
	const struct viewer *viewer = telling->viewer;

	if (tell_own_reservation(telling))
		return;

	const struct node_access access = access_of(telling);
	struct wait_cause cause =
		waiting_judge(telling->audit, telling->job, telling->request, access);
	const bool sees_nodes = viewer_sees_nodes(viewer) && viewer_sees_partitions(viewer) &&
				(!telling->request->has_reservation ||
				 (viewer_sees_reservations(viewer) &&
				  job_details_own_reservation(telling->details)));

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
