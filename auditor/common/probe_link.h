/* Runs the core against a live controller: sends the probe the reads that the core wants, and
 * has it replaced when it keeps failing. */
#pragma once

#include "auditor/common/config.h"
#include "protocol/json/recording.h"

/* Any of the functions may be NULL. */
struct probe_link_listener {
	void *context;
	void (*answering)(void *context); /* just before the core hears the facts or a read's end */
	void (*read_failed)(void *context, const char *reason);
	void (*probe_lost)(void *context, const char *reason); /* NULL when it answers again */
	/* What the core is told, in order. The value is borrowed, and may be NULL. */
	void (*told)(void *context, enum recorded kind, json_t *value, struct moment now);
};

struct probe_link;

struct probe_link *probe_link_create(struct audit *audit, const struct config *config,
				     struct probe_link_listener listener);
void probe_link_destroy(struct probe_link *link);

/* `result` has "error", "declined" and "reason_time". */
typedef void probe_acted(void *context, const json_t *result);

/* Returns the request, which is sent at once, or NULL for none. */
typedef json_t *probe_compose(void *context);

/* Has the probe change something, between two rounds and one at a time. */
void probe_link_act(struct probe_link *link, probe_compose *compose, probe_acted *acted,
		    void *context);

/* The core may want a read sooner than it last said. */
void probe_link_poke(struct probe_link *link);
