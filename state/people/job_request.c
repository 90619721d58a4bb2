#include "state/people/job_request.h"
#include "state/base/lists.h"
#include "state/base/loops.h"
#include "state/base/words.h"
#include "state/stuck/cases.h"

#include <inttypes.h>
#include <string.h>

struct job_request *job_request_create(void)
{
	struct job_request *request = g_new0(struct job_request, 1);

	request->required = g_hash_table_new(NULL, NULL);
	request->excluded = g_hash_table_new(NULL, NULL);
	return request;
}

void job_request_destroy(struct job_request *request)
{
	if (!request)
		return;
	gres_list_clear(&request->gres_on_each_node);
	gres_list_clear(&request->gres_in_all);
	g_free(request->features);
	g_hash_table_unref(request->required);
	g_hash_table_unref(request->excluded);
	g_free(request);
}

bool job_request_has_plain_features(const struct job_request *request)
{
	return !request->features || !strpbrk(request->features, "[(*");
}

/* Whether `present` satisfies the expression `wanted`. Like Slurm, it works from left to right and
 * takes a comma for "and". */
static bool has_features(const char *wanted, const char *present)
{
	bool has = true;
	char joint = '&';

	for (const char *at = wanted; *at; at += *at != '\0') {
		const size_t length = strcspn(at, "&,|");
		const bool found = list_has_part(present, at, length);
		has = joint == '|' ? has || found : has && found;
		at += length;
		joint = *at;
	}
	return has;
}

bool job_request_accepts_features(const struct job_request *request, const char *features)
{
	return !request->features || !job_request_has_plain_features(request) ||
	       has_features(request->features, features);
}

bool job_request_accepts_node(const struct job_request *request, const char *partitions,
			      const struct node_reading *node)
{
	const guint required = g_hash_table_size(request->required);
	/* No other node can be used once the required ones fill the job's maximum. */
	const bool only_required =
		required > 0 && request->max_nodes > 0 && required >= request->max_nodes;

	return lists_share_a_word(partitions, node->partitions) &&
	       !g_hash_table_contains(request->excluded, node->name) &&
	       (!only_required || g_hash_table_contains(request->required, node->name));
}

bool job_request_allows(const struct job_request *request, const char *partitions,
			const struct node_reading *node)
{
	return job_request_accepts_node(request, partitions, node) &&
	       job_request_accepts_features(request, node->features);
}

/* `amount` minus `over`, but not below 0. */
static uint64_t excess(uint64_t amount, uint64_t over)
{
	return amount - MIN(amount, over);
}

uint64_t node_leaked(const struct node_audit *node, const char *resource)
{
	const struct finding *leak = subject_audit_finding(&node->subject, FINDING_LEAK, resource);
	if (!leak)
		return 0;
	const struct balance *balance = comparison_find(&node->subject.comparison, resource);
	const uint64_t gap = excess(leak->counter.controller, leak->counter.ledger);
	return leak->counter.counts_devices && balance && balance->device_capacity
		       ? gap * balance->capacity / balance->device_capacity
		       : gap;
}

static bool supposes_corrected(struct supposition supposition, const char *resource)
{
	return supposition.put_right && resource != supposition.but;
}

/* What ghosts, and jobs that are stuck as they start, hold of the resource. */
static uint64_t held_in_vain(const struct node_audit *node, const char *resource)
{
	uint64_t sum = 0;

	FOR_EACH_POINTER (const struct finding, finding, node->stuck) {
		const struct holding *holding = holding_on_node(node, finding->culprit);

		if (finding->stuck.blocks == BLOCKS_SHARE && holding && holding->job)
			sum += share_amount(&holding->share, resource);
	}
	return sum;
}

static uint64_t gres_count(const struct gres_list *list, const char *name, const char *type)
{
	return type ? gres_list_count_of_type(list, name, type) : gres_list_total(list, name).count;
}

/* What jobs hold of the resource where Slurm counts less than that, and otherwise 0. `type` is that
 * of a GRES, or NULL. */
static uint64_t held_uncounted(const struct node_audit *node, const char *resource,
			       const char *type)
{
	const struct balance *balance = comparison_find(&node->subject.comparison, resource);
	uint64_t held = 0;

	if (!balance || balance->controller >= balance->low)
		return 0;
	if (!type)
		return balance->counts_devices ? balance->held : balance->low;
	FOR_EACH_POINTER (const struct holding, holding, node->subject.books->holders)
		held += gres_count(&holding->share.gres, resource_gres_name(resource), type);
	return held;
}

/* How much of the resource is in use under the supposition. `counted` is Slurm's own figure. */
static uint64_t in_use(const struct node_audit *node, const char *resource, const char *type,
		       uint64_t counted, struct supposition supposition)
{
	if (supposition.empty)
		return 0;
	if (!supposes_corrected(supposition, resource))
		return counted;
	return excess(MAX(excess(counted, node_leaked(node, resource)),
			  held_uncounted(node, resource, type)),
		      held_in_vain(node, resource));
}

/* How much of the GRES is free on the node, as Slurm counts or with its faults corrected. */
static uint64_t free_gres(const struct node_audit *node, const struct gres_item *wanted,
			  struct supposition supposition)
{
	const char *resource = resource_of_gres(wanted->name);
	const struct balance *balance = comparison_find(&node->subject.comparison, resource);
	const struct node_reading *reading = &node->reading;
	const bool restored =
		supposes_corrected(supposition, resource) && balance && balance->configured &&
		subject_audit_finding(&node->subject, FINDING_LOST_CAPACITY, resource);
	const struct gres_list *has = restored ? &reading->gres_configured : &reading->gres;
	uint64_t capacity =
		restored ? balance->configured : gres_list_total(has, wanted->name).count;
	uint64_t counted = gres_list_total(&reading->gres_used, wanted->name).count;

	if (wanted->type) {
		capacity = gres_list_count_of_type(has, wanted->name, wanted->type);
		counted = gres_list_count_of_type(&reading->gres_used, wanted->name, wanted->type);
	}
	/* Slurm's counter is of GPUs here, not of shards or MPS, so work the units out. */
	if (balance && balance->counts_devices)
		counted = balance->held + node_leaked(node, resource);
	return excess(capacity, in_use(node, resource, wanted->type, counted, supposition));
}

uint64_t job_request_memory_mb(const struct job_request *request)
{
	const uint64_t gpus = request->memory_per_gpu_mb
				      ? gres_list_total(&request->gres_on_each_node,
							g_intern_static_string("gpu"))
						.count
				      : 0;

	return MAX(MAX(request->memory_on_each_node_mb, request->memory_per_gpu_mb * MAX(gpus, 1)),
		   request->memory_per_cpu_mb * request->cpus_on_each_node);
}

/* The largest item of the request that is for this resource, or NULL. */
static const struct gres_item *gres_wanted(const struct gres_list *list, const char *resource)
{
	const struct gres_item *largest = NULL;

	for (uint32_t i = 0; i < list->length; i++)
		if (resource_of_gres(list->items[i].name) == resource &&
		    (!largest || list->items[i].count > largest->count))
			largest = &list->items[i];
	return largest;
}

static const char *type_wanted(const struct job_request *request, const char *resource)
{
	const struct gres_item *item = gres_wanted(&request->gres_on_each_node, resource);

	item = item ? item : gres_wanted(&request->gres_in_all, resource);
	return item ? item->type : NULL;
}

uint64_t node_capacity(const struct job_request *request, const struct node_reading *node,
		       const char *resource)
{
	if (resource == resource_cpu())
		return (uint64_t)node->usable_cores * node->cpus_per_core;
	if (resource == resource_memory())
		return excess(node->memory_mb, node->memory_reserved_mb);
	return gres_count(&node->gres, resource_gres_name(resource),
			  type_wanted(request, resource));
}

uint64_t share_takes(const struct job_request *request, const struct share *share,
		     const char *resource)
{
	return resource_gres_name(resource) ? gres_count(&share->gres, resource_gres_name(resource),
							 type_wanted(request, resource))
					    : share_amount(share, resource);
}

/* A job that asks for all memory (--mem=0) needs all that the node gives to jobs. */
static uint64_t memory_needed(const struct job_request *request, const struct node_reading *node)
{
	return request->all_memory ? excess(node->memory_mb, node->memory_reserved_mb)
				   : job_request_memory_mb(request);
}

uint64_t job_request_need(const struct job_request *request, const struct node_reading *node,
			  const char *resource)
{
	const struct gres_item *item = gres_wanted(&request->gres_on_each_node, resource);

	if (resource == resource_memory())
		return memory_needed(request, node);
	if (resource == resource_cpu())
		return request->whole_nodes ? node_capacity(request, node, resource)
					    : MAX(request->cpus_on_each_node, 1);
	return item ? item->count : 1;
}

char *job_request_word_amount(const struct job_request *request, const char *resource,
			      uint64_t amount)
{
	const char *type = type_wanted(request, resource);
	g_autofree char *words = word_amount(resource, amount);

	return g_strconcat(words, type ? " of type " : NULL, type, NULL);
}

char *job_request_word_need(const struct job_request *request, const char *resource)
{
	const struct gres_item *item = gres_wanted(&request->gres_on_each_node, resource);

	if (resource == resource_memory())
		return request->all_memory ? g_strdup("all the memory")
					   : word_amount(resource, job_request_memory_mb(request));
	if (resource == resource_cpu())
		return request->whole_nodes
			       ? g_strdup("all the CPUs")
			       : word_amount(resource, MAX(request->cpus_on_each_node, 1));
	return job_request_word_amount(request, resource, item ? item->count : 1);
}

struct offer job_request_offer(const struct job_request *request, bool shares_cores,
			       const struct node_audit *node, struct supposition supposition)
{
	/* Most nodes have nothing to put right, and looking for it is most of the work. */
	supposition.put_right = supposition.put_right && (struct_count(node->subject.tracks) > 0 ||
							  pointer_count(node->stuck) > 0);

	const struct node_reading *reading = &node->reading;
	const uint64_t busy_cpus =
		shares_cores ? 0
			     : in_use(node, resource_cpu(), NULL, reading->cpus_used, supposition);
	const uint64_t memory =
		excess(excess(reading->memory_mb, reading->memory_reserved_mb),
		       in_use(node, resource_memory(), NULL, reading->memory_used_mb, supposition));
	struct offer offer = {
		.cpus = excess((uint64_t)reading->usable_cores * reading->cpus_per_core,
			       busy_cpus)};

	if (offer.cpus < MAX(request->cpus_on_each_node, 1) ||
	    (request->whole_nodes && busy_cpus > 0))
		offer.lacks = resource_cpu();
	if (memory < memory_needed(request, reading))
		offer.lacks = resource_memory();
	for (uint32_t i = 0; i < request->gres_on_each_node.length; i++) {
		const struct gres_item *wanted = &request->gres_on_each_node.items[i];
		if (free_gres(node, wanted, supposition) < wanted->count)
			offer.lacks = resource_of_gres(wanted->name);
	}
	if (request->memory_per_cpu_mb > 0)
		offer.cpus = MIN(offer.cpus, memory / request->memory_per_cpu_mb);
	/* Of the GRES that are asked for the job as a whole, only the first is worked out. */
	if (request->gres_in_all.length > 0)
		offer.gres = free_gres(node, &request->gres_in_all.items[0], supposition);
	if (request->gres_in_all.length > 0 && offer.gres == 0)
		offer.lacks = resource_of_gres(request->gres_in_all.items[0].name);
	return offer;
}

struct room room_create(const struct job_request *request)
{
	const struct gres_list *gres = &request->gres_in_all;

	return (struct room){
		.request = request,
		.cpus = {g_array_new(FALSE, FALSE, sizeof(uint64_t)), request->cpus, 0},
		.gres = {g_array_new(FALSE, FALSE, sizeof(uint64_t)),
			 gres->length ? gres->items[0].count : 0, 0}};
}

static void supply_add(struct supply *supply, uint64_t amount, uint32_t most_nodes)
{
	if (supply->of_first_nodes >= supply->wanted)
		return;
	g_array_append_val(supply->amounts, amount);
	if (!most_nodes || supply->amounts->len <= most_nodes)
		supply->of_first_nodes += amount;
}

void room_add(struct room *room, struct offer offer, bool required)
{
	if (offer.lacks)
		return;
	supply_add(&room->cpus, offer.cpus, room->request->max_nodes);
	supply_add(&room->gres, offer.gres, room->request->max_nodes);
	room->nodes++;
	room->required += required;
}

static int compare_descending(const void *a, const void *b)
{
	const uint64_t left = *(const uint64_t *)a;
	const uint64_t right = *(const uint64_t *)b;

	return (left < right) - (left > right);
}

/* What the `most_nodes` largest amounts (0 for all) come to, or at least what is wanted. */
static uint64_t supply_total(const struct supply *supply, uint32_t most_nodes)
{
	uint64_t sum = 0;

	if (!most_nodes || supply->amounts->len <= most_nodes)
		return supply->of_first_nodes;
	g_array_sort(supply->amounts, compare_descending);
	for (guint i = 0; i < most_nodes; i++)
		sum += g_array_index(supply->amounts, uint64_t, i);
	return sum;
}

struct shortfall room_shortfall(const struct room *room)
{
	const struct job_request *request = room->request;
	const uint64_t cpus = supply_total(&room->cpus, request->max_nodes);
	const uint64_t gres = supply_total(&room->gres, request->max_nodes);

	if (gres < room->gres.wanted)
		return (struct shortfall){resource_of_gres(request->gres_in_all.items[0].name),
					  room->gres.wanted, gres};
	return (struct shortfall){cpus < room->cpus.wanted ? resource_cpu() : NULL,
				  room->cpus.wanted, cpus};
}

bool room_suffices(struct room room)
{
	const struct job_request *request = room.request;
	const bool suffices = room.nodes >= MAX(request->min_nodes, 1) &&
			      room.required == g_hash_table_size(request->required) &&
			      !room_shortfall(&room).resource;

	g_array_unref(room.cpus.amounts);
	g_array_unref(room.gres.amounts);
	return suffices;
}
