#include "auditor/rehearsal/rehearsal.h"

struct rehearsal *rehearsal_start(const struct rehearsal_request *request G_GNUC_UNUSED)
{
	struct rehearsal *self = g_new0(struct rehearsal, 1);

	self->outcome = REHEARSAL_IMPOSSIBLE;
	self->reason = g_strdup("this build has no sandbox");
	self->remedy = g_strdup("Install a later build.");
	self->overrides = g_ptr_array_new();
	self->scripts = g_ptr_array_new();
	return self;
}

bool rehearsal_still_runs(struct rehearsal *self)
{
	return self->outcome == REHEARSAL_RUNNING;
}

GPtrArray *rehearsal_log(const struct rehearsal *self G_GNUC_UNUSED)
{
	return g_ptr_array_new_with_free_func(g_free);
}

void rehearsal_destroy(struct rehearsal *self)
{
	if (!self)
		return;
	g_free(self->reason);
	g_free(self->remedy);
	g_ptr_array_unref(self->overrides);
	g_ptr_array_unref(self->scripts);
	g_free(self);
}
