/* A job that waits for nodes that other jobs have. */
#include <inttypes.h>

#include "state/base/words.h"
#include "state/people/node_survey.h"

enum {
	NODES_SHOWN = 2
};

/* The one or two resources that most of the busy nodes lack. NULL where there are fewer. */
struct lacks {
	const char *commonest;
	const char *other;
};

/* "the only node that can run it", or "the 3 available nodes that can run it". */
static const char *phrase_open_nodes(struct telling *telling, const struct survey *survey)
{
	return phrase(telling, "the %s %snode%s%s that can run it",
		      survey->open == 1 ? "only" : phrase(telling, "%u", survey->open),
		      survey->open < survey->capable ? "available " : "",
		      survey->open == 1 ? "" : "s", phrase_features(telling));
}

static struct lacks lacks_of(const struct survey *survey)
{
	enum {
		NODES_SAMPLED = 200
	};
	g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
	struct lacks lacks = {0};
	guint most = 0;

	FOR_EACH_STRUCT (const struct shortage, shortage, survey->busy) {
		if (!shortage->lacks || most >= NODES_SAMPLED)
			continue;
		const guint count =
			GPOINTER_TO_UINT(g_hash_table_lookup(counts, shortage->lacks)) + 1;

		g_hash_table_insert(counts, (void *)shortage->lacks, GUINT_TO_POINTER(count));
		if (count > most) {
			most = count;
			lacks.commonest = shortage->lacks;
		}
	}
	FOR_EACH_STRUCT (const struct shortage, shortage, survey->busy)
		if (!lacks.other && shortage->lacks != lacks.commonest)
			lacks.other = shortage->lacks;
	return lacks;
}

/* Tells who has the resource on the node, and adds those jobs to `all`. If the job needs some of it
 * there, that leaves out those whose end would not free enough. */
static void tell_node_holders(struct telling *telling, const struct node_audit *node,
			      const char *resource, bool is_needed_there, GArray *all)
{
	g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(struct holder));
	const uint64_t capacity = node_capacity(telling->request, &node->reading, resource);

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
		tell(telling, "Node %s has %s, and runs %s.", node->reading.name,
		     phrase_keep(telling,
				 job_request_word_amount(telling->request, resource, capacity)),
		     list);
	if (is_needed_there)
		keep_deciding_holders(holders, capacity,
				      job_request_need(telling->request, &node->reading, resource));
	g_array_append_vals(all, holders->data, holders->len);
}

static void tell_shortage_on_each_node(struct telling *telling, const struct survey *survey,
				       struct lacks lacks)
{
	const struct job_request *request = telling->request;
	const uint32_t wanted = MAX(request->min_nodes, 1);
	const char *other =
		lacks.other ? phrase_keep(telling, job_request_word_need(request, lacks.other))
			    : NULL;

	tell(telling, "It needs %s%s%s on %s, and other jobs leave %s free on %s%s.",
	     phrase_keep(telling, job_request_word_need(request, lacks.commonest)),
	     other ? " and " : "", other ? other : "",
	     wanted == 1 ? "one node" : phrase(telling, "each of %u nodes", wanted),
	     other ? "too little of one or the other" : "less than that",
	     survey->free->len  ? phrase(telling, "%u of ", survey->open - survey->free->len)
	     : survey->open > 1 ? "each of "
				: "",
	     phrase_open_nodes(telling, survey));
}

/* Returns the resource that is short. */
static const char *tell_shortage_in_all(struct telling *telling, const struct survey *survey)
{
	const struct job_request *request = telling->request;
	const struct gres_item *gres =
		request->gres_in_all.length ? request->gres_in_all.items : NULL;
	const bool lacks_gres =
		gres && (survey->free_gres < gres->count || survey->free_cpus >= request->cpus);
	const char *resource = lacks_gres ? resource_of_gres(gres->name) : resource_cpu();
	const uint64_t needed = lacks_gres ? gres->count : request->cpus;
	const uint64_t free = lacks_gres ? survey->free_gres : survey->free_cpus;

	tell(telling, "It needs %s in all, and other jobs leave it %" PRIu64 " on %s%s.",
	     phrase_keep(telling, job_request_word_amount(request, resource, needed)), free,
	     phrase_open_nodes(telling, survey),
	     free >= needed ? ", spread over more nodes than it may use" : "");
	return resource;
}

/* Slurm gives a job more CPUs if it asks for more memory than MaxMemPerCPU allows. */
static bool tell_cpus_for_memory(struct telling *telling)
{
	const struct job_request *request = telling->request;
	const struct partition_setup *partition = partition_of(telling);
	const uint64_t most = partition ? partition->max_memory_per_cpu_mb : 0;
	const uint64_t memory = request->memory_on_each_node_mb;

	if (!most || memory <= most || (memory + most - 1) / most != request->cpus_on_each_node)
		return false;
	tell(telling,
	     "Its %" PRIu64 " MB take that many CPUs, since its partition allows %" PRIu64
	     " MB for each (MaxMemPerCPU).",
	     memory, most);
	return true;
}

/* NULL if it cannot do with less. */
static const char *phrase_less(struct telling *telling, const struct survey *survey,
			       const char *resource, bool is_of_each_node)
{
	const struct job_request *request = telling->request;
	const struct node_audit *node =
		survey->busy->len ? g_array_index(survey->busy, struct shortage, 0).node : NULL;

	if (resource == resource_cpu() && request->whole_nodes)
		return "do without whole nodes (--exclusive, or a partition with "
		       "OverSubscribe=EXCLUSIVE)";
	if (resource == resource_memory() ||
	    (resource == resource_cpu() && tell_cpus_for_memory(telling)))
		return "ask for less memory";
	if (is_of_each_node && node && job_request_need(request, &node->reading, resource) == 1)
		return request->min_nodes > 1 ? "ask for fewer nodes" : NULL;
	return phrase(telling, "ask for fewer %s", phrase_keep(telling, word_resource(resource)));
}

static bool lacks_a_named_node(const struct job_request *request, const struct survey *survey)
{
	FOR_EACH_STRUCT (const struct shortage, shortage, survey->busy)
		if (shortage->lacks &&
		    g_hash_table_contains(request->required, shortage->node->reading.name))
			return true;
	return false;
}

/* For a job that leaves the number of nodes to Slurm, the least on one node would say little. */
static bool needs_more_in_all(const struct job_request *request, struct lacks lacks)
{
	const struct gres_item *gres =
		request->gres_in_all.length ? request->gres_in_all.items : NULL;

	if (request->min_nodes == request->max_nodes || request->whole_nodes || lacks.other)
		return false;
	return gres ? lacks.commonest == resource_of_gres(gres->name) && gres->count > 1
		    : lacks.commonest == resource_cpu() &&
			       request->cpus > MAX(request->min_nodes, 1) *
						       MAX(request->cpus_on_each_node, 1);
}

void tell_busy(struct telling *telling, const struct survey *survey)
{
	const struct job_request *request = telling->request;
	const struct lacks lacks = lacks_of(survey);
	const bool has_enough_nodes = survey->free->len >= MAX(request->min_nodes, 1);
	const bool is_named_only = has_enough_nodes && lacks_a_named_node(request, survey);
	const bool is_of_each_node = is_named_only || (lacks.commonest && !has_enough_nodes &&
						       !needs_more_in_all(request, lacks));
	const char *resource =
		is_of_each_node ? lacks.commonest : tell_shortage_in_all(telling, survey);
	const char *next = resource;
	g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(struct holder));
	guint told = 0;

	if (is_named_only)
		tell(telling, "It asks by name for a node (--nodelist) on which other jobs leave "
			      "too little free.");
	else if (is_of_each_node)
		tell_shortage_on_each_node(telling, survey, lacks);

	const char *less = is_named_only ? "let it run on other nodes"
					 : phrase_less(telling, survey, resource, is_of_each_node);

	FOR_EACH_STRUCT (const struct shortage, shortage, survey->busy) {
		/* Where two resources are short, a node is shown for each. */
		const bool is_shown = !is_of_each_node || (lacks.other && told && !is_named_only
								   ? shortage->lacks == next
								   : shortage->lacks != NULL);

		if (!is_shown ||
		    (is_named_only &&
		     !g_hash_table_contains(request->required, shortage->node->reading.name)) ||
		    told++ >= NODES_SHOWN)
			continue;
		tell_node_holders(telling, shortage->node,
				  is_of_each_node ? shortage->lacks : resource, is_of_each_node,
				  holders);
		next = shortage->lacks == lacks.commonest ? lacks.other : lacks.commonest;
	}
	tell_first_end(telling, holders);
	if (g_strcmp0(telling->job->profile.reason, "Priority") == 0)
		advise(telling,
		       "Wait for its turn. Slurm fits it in earlier only if there is room and its "
		       "time limit is short%s%s.",
		       less ? ", so lower that and " : "", less ? less : "");
	advise(telling, "Wait for running jobs to end%s%s.", less ? ", or " : "", less ? less : "");
}

void tell_closed_and_busy(struct telling *telling, struct shortage shortage)
{
	g_autoptr(GArray) holders = g_array_new(FALSE, FALSE, sizeof(struct holder));

	tell(telling, "Even in service, %s would not have %s free now.",
	     shortage.node->reading.name,
	     phrase_keep(telling, job_request_word_need(telling->request, shortage.lacks)));
	tell_node_holders(telling, shortage.node, shortage.lacks, true, holders);
	tell_first_end(telling, holders);
}
