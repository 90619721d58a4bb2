#include "state/summary/guarded_changes.h"

#include "state/base/loops.h"

const char *const change_outcome_names[] = {"made", "failed", "refused", "unknown"};

static void change_clear(void *data)
{
	struct guarded_change *change = data;

	g_free(change->user);
	g_free(change->command);
	g_free(change->message);
}

GArray *guarded_changes_create(void)
{
	GArray *changes = g_array_new(FALSE, FALSE, sizeof(struct guarded_change));

	g_array_set_clear_func(changes, change_clear);
	return changes;
}

void guarded_changes_add(GArray *changes, struct guarded_change change, bool is_last_word)
{
	FOR_EACH_STRUCT (struct guarded_change, known, changes) {
		if (!change.guard || known->guard != change.guard)
			continue;
		change_clear(is_last_word ? known : &change);
		if (is_last_word)
			*known = change;
		return;
	}
	g_array_append_val(changes, change);
}
