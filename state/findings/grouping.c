#include "state/findings/grouping.h"

#include "state/findings/same_cause.h"

enum {
	/* A clue is a key from same_cause_clues(). Findings with one cause open close together, and
	 * any one of them leads to the incident, so only the latest are kept. */
	KEPT_FOR_CLUE = 16,
};

/* An incident. */
struct group {
	uint64_t id;
	GPtrArray *members;
	struct root_cause root;
};

struct grouping {
	GHashTable *groups;  /* by id */
	GHashTable *by_clue; /* text -> the last findings that gave it, oldest first */
	GHashTable *clues;   /* finding -> the texts under which it is filed */
};

static void group_free(void *data)
{
	g_ptr_array_unref(((struct group *)data)->members);
	g_free(data);
}

static void array_free(void *array)
{
	g_ptr_array_unref(array);
}

struct grouping *grouping_create(void)
{
	struct grouping *grouping = g_new(struct grouping, 1);

	*grouping = (struct grouping){
		g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, group_free),
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, array_free),
		g_hash_table_new_full(NULL, NULL, NULL, array_free),
	};
	return grouping;
}

void grouping_destroy(struct grouping *grouping)
{
	g_hash_table_unref(grouping->groups);
	g_hash_table_unref(grouping->by_clue);
	g_hash_table_unref(grouping->clues);
	g_free(grouping);
}

static struct group *group_of(const struct grouping *grouping, const struct finding *finding)
{
	return g_hash_table_lookup(grouping->groups, &finding->incident);
}

/* Takes the finding out of the index of clues, so that no other is matched with it. */
static void unfile(struct grouping *grouping, const struct finding *finding)
{
	const GPtrArray *clues = g_hash_table_lookup(grouping->clues, finding);

	FOR_EACH_POINTER (const char, clue, clues) {
		GPtrArray *filed = g_hash_table_lookup(grouping->by_clue, clue);
		if (filed && g_ptr_array_remove(filed, (void *)finding) && !filed->len)
			g_hash_table_remove(grouping->by_clue, clue);
	}
	g_hash_table_remove(grouping->clues, finding);
}

/* Files the finding under each clue, and takes ownership of `clues`. */
static void file(struct grouping *grouping, struct finding *finding, GPtrArray *clues)
{
	FOR_EACH_POINTER (const char, clue, clues) {
		GPtrArray *filed = g_hash_table_lookup(grouping->by_clue, clue);
		if (!filed) {
			filed = g_ptr_array_new();
			g_hash_table_insert(grouping->by_clue, g_strdup(clue), filed);
		}
		if (!g_ptr_array_find(filed, finding, NULL))
			g_ptr_array_add(filed, finding);
		if (filed->len > KEPT_FOR_CLUE)
			g_ptr_array_remove_index(filed, 0);
	}
	g_hash_table_insert(grouping->clues, finding, clues);
}

/* Adds the finding to that incident, which is made if it is new. An incident's root cause is the
 * first that a member brings. */
static void join(struct grouping *grouping, struct finding *finding, uint64_t incident)
{
	finding->incident = incident;
	struct group *group = group_of(grouping, finding);

	if (!group) {
		group = g_new(struct group, 1);
		*group = (struct group){incident, g_ptr_array_new(), {0}};
		g_hash_table_insert(grouping->groups, &group->id, group);
	}
	g_ptr_array_add(group->members, finding);
	if (!group->root.time)
		group->root = root_cause_of(finding);
}

static void leave(struct grouping *grouping, const struct finding *finding)
{
	struct group *group = group_of(grouping, finding);

	g_ptr_array_remove_fast(group->members, (void *)finding);
	if (!group->members->len)
		g_hash_table_remove(grouping->groups, &finding->incident);
}

/* Moves all findings of `from` into `into`, lists them in `moved`, and frees `from`. */
static void merge(struct grouping *grouping, struct group *from, const struct group *into,
		  GPtrArray *moved)
{
	FOR_EACH_POINTER (struct finding, finding, from->members) {
		join(grouping, finding, into->id);
		g_ptr_array_add(moved, finding);
	}
	g_hash_table_remove(grouping->groups, &from->id);
}

/* A hazard joins only if it shares a cause with the group's first member. Otherwise each new hazard
 * would prolong one incident for ever. */
static bool admits_hazard(const struct group *group, const struct finding *hazard)
{
	return findings_share_cause(hazard, group->members->pdata[0]);
}

/* Whether `finding` belongs in the incident of `other`: the two share a cause, and the incident as
 * a whole is not traced to a different one. */
static bool may_join(const struct grouping *grouping, const struct finding *finding,
		     const struct finding *other)
{
	const struct group *group = group_of(grouping, other);

	/* A log flood counts the lines of every fault, so it would link unrelated findings. None
	 * may join through a flood that already shares its incident. */
	if (other->kind == FINDING_LOG_FLOOD && group->members->len > 1)
		return false;
	return other->incident != finding->incident && findings_share_cause(finding, other) &&
	       !root_causes_differ(root_cause_of(finding), group->root) &&
	       (finding->kind != FINDING_HAZARD || admits_hazard(group, finding));
}

/* Puts the two in one incident, unless each is in one that has a root cause already. The incident
 * with a root cause keeps its id; if neither has one, the lower id stays. */
static void join_or_merge(struct grouping *grouping, struct finding *finding,
			  const struct finding *other, GPtrArray *moved)
{
	struct group *own = group_of(grouping, finding);
	struct group *theirs = group_of(grouping, other);

	if (!own)
		join(grouping, finding, theirs->id);
	else if (!own->root.time && (theirs->root.time || theirs->id < own->id))
		merge(grouping, own, theirs, moved);
	else if (!theirs->root.time)
		merge(grouping, theirs, own, moved);
}

/* Whether to go on looking for findings with the same cause. A hazard stays where it was first put,
 * and a log flood stops at its first match, so that it does not merge unrelated incidents. */
static bool seeks_related(const struct grouping *grouping, const struct finding *finding)
{
	if (!finding->incident)
		return true;
	if (finding->kind == FINDING_LOG_FLOOD)
		return group_of(grouping, finding)->members->len == 1;
	return finding->kind != FINDING_HAZARD;
}

GPtrArray *grouping_place(struct grouping *grouping, struct finding *finding)
{
	GPtrArray *clues = same_cause_clues(finding);
	GPtrArray *moved = g_ptr_array_new();
	const struct root_cause root = root_cause_of(finding);

	unfile(grouping, finding);
	/* It joined for having begun at the same time, and now proves to have another cause. */
	if (finding->incident && finding->incident != finding->id &&
	    root_causes_differ(root, group_of(grouping, finding)->root)) {
		leave(grouping, finding);
		finding->incident = 0;
	}
	FOR_EACH_POINTER (const char, clue, clues) {
		const GPtrArray *filed = g_hash_table_lookup(grouping->by_clue, clue);
		for (guint k = filed ? filed->len : 0; k-- > 0 && seeks_related(grouping, finding);)
			if (may_join(grouping, finding, filed->pdata[k]))
				join_or_merge(grouping, finding, filed->pdata[k], moved);
	}
	if (!finding->incident)
		join(grouping, finding, finding->id);
	if (!group_of(grouping, finding)->root.time)
		group_of(grouping, finding)->root = root;
	file(grouping, finding, clues);
	/* The caller wants only the others, and merges can have listed this one more than once. */
	while (g_ptr_array_remove(moved, finding))
		continue;
	return moved;
}

void grouping_restore(struct grouping *grouping, struct finding *finding)
{
	if (!finding->incident) {
		g_ptr_array_unref(grouping_place(grouping, finding));
		return;
	}
	join(grouping, finding, finding->incident);
	file(grouping, finding, same_cause_clues(finding));
}

void grouping_forget(struct grouping *grouping, const struct finding *finding)
{
	unfile(grouping, finding);
	leave(grouping, finding);
}

const GPtrArray *grouping_members(const struct grouping *grouping, uint64_t incident)
{
	const struct group *group = g_hash_table_lookup(grouping->groups, &incident);

	return group ? group->members : NULL;
}
