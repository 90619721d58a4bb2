#include "state/observation/remarks.h"

#include <stdlib.h>
#include <string.h>

enum {
	REMARKS_KEPT = 50000,
	STARTS_KEPT = 2000,
	/* Lines about one event come from several threads, and partly by way of the node. */
	SAME_EVENT_SECONDS = 30,
};

static const char *const remark_kind_names[REMARK_KINDS] = {"held",
							    "released",
							    "cancelled",
							    "started",
							    "requeued",
							    "requeue_refused",
							    "node_failed",
							    "preempted",
							    "partition_deleted",
							    "out_of_budget",
							    "reservation_ended",
							    "inactive",
							    "dependency_failed",
							    "resized",
							    "node_reason",
							    "prolog_failed"};

const struct field remark_fields[] = {
	FIELD(remark, kind, ENUM, FIELD_NAMES(remark_kind_names), .empty = EMPTY_WRITTEN),
	FIELD(remark, time, NUMBER),
	FIELD(remark, job, U32),
	FIELD(remark, names_task, FLAG),
	FIELD(remark, task, U32),
	FIELD(remark, user_id, U32),
	FIELD(remark, other_job, U32),
	FIELD(remark, node, TEXT),
	FIELD(remark, text, TEXT),
	{0},
};

static void remark_clear(void *remark)
{
	fields_clear(remark, remark_fields);
}

static void drop_oldest(GQueue *queue)
{
	g_autofree struct remark *oldest = g_queue_pop_head(queue);

	remark_clear(oldest);
}

static const struct remark *last_resize(const struct remarks *remarks, uint32_t job)
{
	return remarks->resized ? g_hash_table_lookup(remarks->resized, GUINT_TO_POINTER(job))
				: NULL;
}

static const char *nodes_at_start(const struct remarks *remarks, uint32_t job)
{
	for (const GList *link = remarks->starts.tail; link; link = link->prev) {
		const struct remark *start = link->data;

		if (start->job == job)
			return start->text;
	}
	return NULL;
}

static bool is_requeue(const struct remark *remark)
{
	return remark->kind == REMARK_REQUEUED || remark->kind == REMARK_REQUEUE_REFUSED;
}

void remarks_add(struct remarks *remarks, struct remark remark)
{
	struct remark *kept = g_new(struct remark, 1);

	*kept = remark;
	if (is_requeue(kept) && !kept->text)
		kept->text = g_strdup(nodes_at_start(remarks, kept->job));
	g_queue_push_tail(kept->kind == REMARK_STARTED ? &remarks->starts : &remarks->kept, kept);
	if (remarks->starts.length > STARTS_KEPT)
		drop_oldest(&remarks->starts);
	if (kept->kind == REMARK_RESIZED) {
		remarks->resized =
			remarks->resized ? remarks->resized : g_hash_table_new(NULL, NULL);
		g_hash_table_insert(remarks->resized, GUINT_TO_POINTER(kept->job), kept);
	}
	if (remarks->kept.length > REMARKS_KEPT) {
		const struct remark *oldest = g_queue_peek_head(&remarks->kept);

		if (last_resize(remarks, oldest->job) == oldest)
			g_hash_table_remove(remarks->resized, GUINT_TO_POINTER(oldest->job));
		if (remarks->whole_since)
			remarks->whole_since = MAX(remarks->whole_since, oldest->time + 1);
		drop_oldest(&remarks->kept);
	}
}

void remarks_clear(struct remarks *remarks)
{
	while (remarks->kept.length)
		drop_oldest(&remarks->kept);
	while (remarks->starts.length)
		drop_oldest(&remarks->starts);
	g_clear_pointer(&remarks->resized, g_hash_table_unref);
}

void remarks_take_line(struct remarks *remarks, const struct log_event *event, int64_t time)
{
	/* Errors are also logged at levels that leave the remarks out. */
	if (!remarks->whole_since && !g_str_has_prefix(event->line, "error: "))
		remarks->whole_since = time;
}

bool remarks_show_resize(const struct remarks *remarks, const struct job_record *job)
{
	return last_resize(remarks, job->id) ||
	       (job->profile.array_job && last_resize(remarks, job->profile.array_job));
}

GArray *remark_list_create(void)
{
	GArray *list = g_array_new(FALSE, FALSE, sizeof(struct remark));

	g_array_set_clear_func(list, remark_clear);
	return list;
}

/* One line stands for all of an array or a heterogeneous job that is cancelled by its id. */
static bool is_about(const struct remark *remark, const struct job_record *job)
{
	const struct job_profile *profile = &job->profile;
	const bool reaches_siblings = remark->kind == REMARK_CANCELLED;

	if (remark->names_task)
		return remark->job == profile->array_job && !profile->waiting_tasks &&
		       remark->task == profile->array_task;
	return remark->job &&
	       (remark->job == job->id || (reaches_siblings && (remark->job == profile->array_job ||
								remark->job == profile->het_job)));
}

/* The remark of that kind on the node (any, if NULL) that is nearest to `time`, if one is near. */
static const struct remark *said_of_node(const struct remarks *remarks, enum remark_kind kind,
					 const char *node, int64_t time)
{
	const struct remark *nearest = NULL;

	for (const GList *link = remarks->kept.head; link; link = link->next) {
		const struct remark *remark = link->data;

		if (remark->kind == kind && (!node || g_strcmp0(remark->node, node) == 0) &&
		    llabs(remark->time - time) <=
			    (nearest ? llabs(nearest->time - time) : SAME_EVENT_SECONDS))
			nearest = remark;
	}
	return nearest;
}

static void complete(struct remark *remark, const struct remarks *remarks)
{
	const char *only_node = remark->text && !strpbrk(remark->text, "[,") ? remark->text : NULL;
	const struct remark *of_node = NULL;

	if (remark->kind == REMARK_NODE_FAILED)
		of_node = said_of_node(remarks, REMARK_NODE_REASON, remark->node, remark->time);
	/* Any job can be requeued while some node's Prolog fails, but a refusal is rare. */
	else if (is_requeue(remark) && (only_node || remark->kind == REMARK_REQUEUE_REFUSED))
		of_node = said_of_node(remarks, REMARK_PROLOG_FAILED, only_node, remark->time);
	remark->node = g_strdup(of_node ? of_node->node : remark->node);
	remark->text = g_strdup(of_node && of_node->text ? of_node->text : remark->text);
}

GArray *remarks_on_job(const struct remarks *remarks, const struct job_record *job)
{
	enum {
		MOST_TOLD = 20
	};
	GArray *list = remark_list_create();

	for (const GList *link = remarks->kept.tail; link && list->len < MOST_TOLD;
	     link = link->prev) {
		struct remark remark = *(const struct remark *)link->data;

		if (!is_about(&remark, job))
			continue;
		complete(&remark, remarks);
		g_array_prepend_val(list, remark);
	}
	return list;
}

const struct remark *remark_list_last(const GArray *list, enum remark_kind kind, int64_t since)
{
	const struct remark *last = NULL;

	FOR_EACH_STRUCT (const struct remark, remark, list)
		if (remark->kind == kind && remark->time >= since)
			last = remark;
	return last;
}
