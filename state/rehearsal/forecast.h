/* All that preflight expects of a reconfigure, a restart or an upgrade, and what it cannot tell. */
#pragma once

#include "state/findings/finding.h"

enum forecast_basis {
	BASIS_CATALOGUE,   /* no rehearsal was called for */
	BASIS_UNREHEARSED, /* one was, and could not be held or is turned off */
	BASIS_REHEARSAL,
};

/* A gap is something that preflight could not check. */
enum gap_kind {
	GAP_EDITS,       /* names: files; nothing was rehearsed */
	GAP_KEYS,        /* names: edited keys that the copy did not run with */
	GAP_SECRETS,     /* names: keys that it did not run with, and that may have been edited */
	GAP_SLURMD,      /* names: edited keys and files that act on the nodes */
	GAP_DELAYED,     /* names: edited keys that act only after the controller has started */
	GAP_SCRIPTS,     /* names: keys or files */
	GAP_NODES,       /* names: nodes, which may be drained when they register */
	GAP_COUNTERS,    /* names: nodes, some of whose counters the copy does not show */
	GAP_JOBS,        /* jobs: not yet saved as they are now */
	GAP_PENDING,     /* jobs: which may no longer be able to start */
	GAP_RECONFIGURE, /* before 23.11 it is not what the copy does */
	GAP_CONTROLLER,  /* the running one could not be read, so nothing was compared */
	GAP_KINDS,
};

extern const char *const gap_kind_names[GAP_KINDS];

struct gap {
	enum gap_kind kind;
	GPtrArray *names; /* interned */
	GArray *jobs;     /* of uint32_t */
	const char *why;  /* interned */
};

struct forecast {
	enum forecast_basis basis;
	char *obstacle;  /* with BASIS_UNREHEARSED: why */
	char *remedy;    /* and how to mend that */
	char *slurmctld; /* the binary that was rehearsed, or NULL */
	char *version;   /* and its version, or NULL */
	int64_t saved_at;

	GPtrArray *hazards; /* of struct finding; `node` and `resource` can be NULL */
	GPtrArray *cured;   /* of struct finding: drifts that the running controller has */
	GPtrArray *gaps;    /* of struct gap */
	GPtrArray *notes;   /* of sentences */

	GPtrArray *edited_files; /* interned, as are the keys */
	GPtrArray *edited_keys;
	char *fingerprint; /* of the files, from before they were rehearsed */
};

struct forecast *forecast_create(void);
void forecast_destroy(struct forecast *forecast);

/* A new hazard, for the caller to give its jobs. `node` and `resource` may be NULL. */
struct finding *forecast_add_hazard(struct forecast *forecast, enum hazard_effect effect,
				    const char *node, const char *resource, const char *format, ...)
	G_GNUC_PRINTF(5, 6);

void forecast_no_start(struct forecast *forecast, const char *reason);

/* The gap of that kind and reason, which is made if it is new. */
struct gap *forecast_gap(struct forecast *forecast, enum gap_kind kind, const char *why);
void gap_add_name(struct gap *gap, const char *name);

/* Reports an edit as unchecked because it acts on the nodes, and the copy has no slurmd. */
void forecast_leave_to_slurmd(struct forecast *forecast, const char *key_or_file);

/* Keys compare in any case. */
void forecast_add_edited_key(struct forecast *forecast, const char *key);
bool forecast_edits_key(const struct forecast *forecast, const char *key);

/* Tells that a drift of the running controller would be cured, or would stay. */
void forecast_take_drift(struct forecast *forecast, const struct finding *drift, bool cured);

/* Puts the gravest hazards first and numbers them. */
void forecast_finish(struct forecast *forecast, int64_t now);

bool forecast_has_effect(const struct forecast *forecast, enum hazard_effect effect);

/* The first gap of that kind, or NULL. */
const struct gap *forecast_find_gap(const struct forecast *forecast, enum gap_kind kind);

/* Whether files were edited and not rehearsed, or the copy did not run with an edited key. */
bool forecast_has_unrehearsed_edit(const struct forecast *forecast);
