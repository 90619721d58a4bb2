/* The steps of which plans are made. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

enum repair_action {
	ACTION_REBUILD,
	ACTION_DRAIN,
	ACTION_LIFT,
	ACTION_POWER_DOWN, /* of a sleeping node, which clears its mark as not responding */
	ACTION_LEAVE,      /* nothing is done, and the step says why */
	ACTION_COUNT,
};

/* How a shield deals with a node that a rebuild would harm. */
enum risk {
	RISK_NONE,
	RISK_ACCEPTED, /* a drain would prevent nothing */
	RISK_SHIELDED, /* it is drained first, or is so already */
	RISK_EXPOSED,  /* it should be drained and cannot be */
	RISKS,
};

extern const char *const repair_action_names[ACTION_COUNT];
extern const char *const risk_names[RISKS];

struct repair_step {
	enum repair_action action;
	char *node;       /* NULL for a rebuild, and for licences, associations and QOS */
	GArray *findings; /* of uint64_t */
	char *why;
	enum risk risk;   /* RISK_NONE unless it is a part of a shield */
	bool about_drain; /* it concerns a drain that we have made, not the findings */
	bool for_now;     /* it leaves a node alone that is judged again in a moment */
};

GArray *finding_ids_create(void);
bool finding_ids_have(const GArray *ids, uint64_t id);

/* A plan is an array of struct repair_step that owns them. */
GPtrArray *repair_plan_create(void);

/* Appends a step with that one finding, and returns it. Takes over `why`. */
struct repair_step *repair_plan_add(GPtrArray *plan, enum repair_action action, const char *node,
				    uint64_t finding, char *why);

bool repair_plan_has(const GPtrArray *plan, enum repair_action action);

/* The first step with that risk, or NULL. */
const struct repair_step *repair_plan_find_risk(const GPtrArray *plan, enum risk risk);

/* Equal for plans that do and risk the same, so that a yes applies only to what was shown. */
char *repair_plan_digest(const GPtrArray *plan);
