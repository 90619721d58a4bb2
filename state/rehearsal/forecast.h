/* All that `sledger preflight` expects of a reconfigure, a restart or an upgrade, and what it
 * cannot tell. It has two sources: the catalogue of known defects, and rehearsals, in which a
 * sandboxed copy of slurmctld takes the change. */
#pragma once

#include "state/findings/finding.h"
#include "state/findings/outcome.h"

enum forecast_basis {
	BASIS_CATALOGUE,   /* no rehearsal was called for */
	BASIS_UNREHEARSED, /* one was, and could not be held or is turned off */
	BASIS_REHEARSAL,
};

/* A gap is something that preflight could not check. */
enum gap_kind {
	GAP_EDITS,       /* names: files; nothing was rehearsed */
	GAP_COMMAND,     /* an scontrol command that no copy has taken */
	GAP_KEYS,        /* names: edited keys that the copy did not run with */
	GAP_SECRETS,     /* names: keys that it did not run with, and that may have been edited */
	GAP_SLURMD,      /* names: edited keys and files that act on the nodes */
	GAP_DELAYED,     /* names: edited keys that act later than the copy lives */
	GAP_SCRIPTS,     /* names: keys or files */
	GAP_NODES,       /* names: edited nodes, whose hardware decides whether they are drained */
	GAP_STAND_INS,   /* names: edited nodes, for which none registered */
	GAP_COUNTERS,    /* names: nodes, some of whose counters the copy does not show */
	GAP_JOBS,        /* jobs: not yet saved as they are now */
	GAP_PENDING,     /* jobs: whose request we cannot hold against the edit */
	GAP_RECONFIGURE, /* the files that the controller last loaded are not known */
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

enum change_scope {
	CHANGE_OF_SETTING,
	CHANGE_OF_PARTITION,
	CHANGE_OF_NODE,
	CHANGE_OF_RESERVATION,
	CHANGE_SCOPES,
};

extern const char *const change_scope_names[CHANGE_SCOPES];

/* One difference between before and after. All texts are interned. */
struct change {
	enum change_scope scope;
	const char *key;    /* the scope's own, as "NodeName", if the whole thing comes or goes */
	const char *before; /* "" if it is not set; NULL if the thing is new */
	const char *after;  /* the same; NULL if the thing is gone */
	GPtrArray *names;   /* of all that change in this way; none for a setting */
	uint32_t triggers;
};

struct forecast {
	enum forecast_basis basis;
	char *obstacle;  /* with BASIS_UNREHEARSED: why */
	char *remedy;    /* and how to mend that */
	char *slurmctld; /* the binary that was rehearsed, or NULL */
	char *version;   /* and its version, or NULL */
	int64_t saved_at;
	bool catalogue_was_chosen; /* the admin has turned rehearsals off */

	/* Each has a bit for each enum rebuild_kind. */
	uint32_t asked;     /* what the admin may be about to do */
	uint32_t rehearsed; /* what of that a copy has been through */
	uint32_t triggers;  /* what is being judged now; hazards and changes are marked with it */
	bool kept_time;     /* a copy lived through a check of time limits */
	uint32_t stand_ins; /* the most that registered with a copy */
	GPtrArray *changes; /* of struct change */
	GHashTable *change_index;

	GPtrArray *hazards; /* of struct finding; `node` and `resource` can be NULL */
	GPtrArray *cured;   /* of struct finding: drifts that the running controller has */
	GPtrArray *gaps;    /* of struct gap */
	GPtrArray *notes;   /* of sentences */

	GPtrArray *edited_files; /* interned, as are the keys */
	GPtrArray *edited_keys;
	/* It may leave no change to see: a node with State=DOWN can return to service at once. */
	bool node_lines_edited;
	char *fingerprint;   /* of the files, from before they were rehearsed */
	char *loaded_folder; /* where sledgerd keeps those that slurmctld has loaded, or NULL */
};

/* `asked` has a bit for each enum rebuild_kind that the admin may be about to cause. */
struct forecast *forecast_create(uint32_t asked);
void forecast_destroy(struct forecast *forecast);

/* A new hazard, for the caller to give its jobs. `node` and `resource` may be NULL. */
struct finding *forecast_add_hazard(struct forecast *forecast, enum hazard_effect effect,
				    const char *node, const char *resource, const char *format, ...)
	G_GNUC_PRINTF(5, 6);

/* Adds the hazard that slurmctld would not start. */
void forecast_no_start(struct forecast *forecast, const char *reason);
/* Nodes, partitions or reservations that change in the same way share one entry. `name` is NULL for
 * a setting. The texts need not be interned. */
void forecast_add_change(struct forecast *forecast, enum change_scope scope, const char *name,
			 const char *key, const char *before, const char *after);
/* Takes over the sentence. One that is there already is not repeated. */
void forecast_add_note(struct forecast *forecast, char *sentence);

/* Records that no rehearsal was held, or none to its end: why, and what the admin can do about
 * it. */
void forecast_give_up(struct forecast *forecast, const char *obstacle, const char *remedy);
/* Drops the hazards and changes that nothing of what was asked about sets off. No change may be
 * added afterwards. */
void forecast_keep_relevant(struct forecast *forecast);

/* The gap of that kind and reason, which is made if it is new. */
struct gap *forecast_gap(struct forecast *forecast, enum gap_kind kind, const char *why);
void gap_add_name(struct gap *gap, const char *name);

/* Keys compare in any case. */
void forecast_add_edited_key(struct forecast *forecast, const char *key);
bool forecast_edits_key(const struct forecast *forecast, const char *key);

/* Records what the change does to a drift of the running controller: a copy of it goes into
 * `cured`, or a note says that it stays. Several rehearsals may report the same drift; it is kept
 * once. */
void forecast_take_drift(struct forecast *forecast, const struct finding *drift, bool cured);

/* Joins the hazards that several rehearsals have shown, puts the gravest first and numbers them. */
void forecast_finish(struct forecast *forecast, int64_t now);

bool forecast_has_effect(const struct forecast *forecast, enum hazard_effect effect);

/* The first gap of that kind, or NULL. */
const struct gap *forecast_find_gap(const struct forecast *forecast, enum gap_kind kind);

/* Whether files were edited and not rehearsed, or the copy could not try an edited key or node. */
bool forecast_has_unrehearsed_edit(const struct forecast *forecast);

/* Critical if a job or the controller would end. Otherwise unknown if an edit could not be tried,
 * and a warning if there is any hazard. */
enum outcome forecast_outcome(const struct forecast *forecast);
/* Why guard lets the command run only with --force, or NULL. */
const char *forecast_objection(const struct forecast *forecast);
/* Whether a forecast that the admin has seen warns of this hazard. */
bool forecast_covers(const struct forecast *agreed, const struct finding *hazard);

typedef struct forecast owned_forecast;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(owned_forecast, forecast_destroy)
