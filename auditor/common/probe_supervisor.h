/* One probe process: started when a request needs it, and given up when it dies, talks nonsense
 * or hangs. After one that died or talked nonsense, the next installed build is tried. */
#pragma once

#include "auditor/common/config.h"

enum probe_loss {
	PROBE_BROKE, /* with or without a request under way */
	PROBE_HUNG,
};

struct probe_listener {
	void *context;
	/* A line of the answer, whose last one has "end". Returns whether it makes sense. It may
	 * not call the supervisor. */
	bool (*message)(void *context, json_t *message);
	/* Never from within a call of the supervisor. The request under way gets no "end". */
	void (*lost)(void *context, enum probe_loss loss, const char *reason);
};

struct probe_supervisor;

struct probe_supervisor *probe_supervisor_create(const struct config *config,
						 struct probe_listener listener);
void probe_supervisor_destroy(struct probe_supervisor *supervisor);

/* One request at a time. The probe is hung once it has sent nothing for `patience_ms`. */
void probe_supervisor_ask(struct probe_supervisor *supervisor, const json_t *request,
			  int64_t patience_ms);

/* Each ends the probe. The next request starts the same build afresh, or the next build. */
void probe_supervisor_rest(struct probe_supervisor *supervisor);
void probe_supervisor_try_next_build(struct probe_supervisor *supervisor);
/* The same, and from then on it takes the build for that Slurm if there is one. */
void probe_supervisor_rest_for(struct probe_supervisor *supervisor, const char *version);
