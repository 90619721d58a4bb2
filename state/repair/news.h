/* Repair's account of itself: for the history, the findings' timelines and alerts. */
#pragma once

#include "state/repair/plan.h"

#define UNATTENDED "sledgerd"

/* docs/reference/repair.md says what each means. */
enum repair_outcome {
	REPAIR_INTENDED,
	REPAIR_DONE,
	REPAIR_CURED,
	REPAIR_NO_HELP,
	REPAIR_NEW_FINDING,
	REPAIR_UNCONFIRMED,
	REPAIR_WITHHELD,
	REPAIR_REHEARSED,
	REPAIR_FAILED,
	REPAIR_ABANDONED,
	REPAIR_FORETOLD,
	REPAIR_OUTCOMES,
};

extern const char *const repair_outcome_names[REPAIR_OUTCOMES];

struct repair_news {
	enum repair_action action;
	enum repair_outcome outcome;
	const char *node;       /* NULL for a rebuild */
	const GArray *findings; /* of uint64_t; never empty */
	const char *asked_by;
	const char *detail;
	int64_t time;
};

/* `summary` is the text of the alert, or NULL if the news is for the history only. */
typedef void repair_news_listener(void *context, const struct repair_news *news,
				  const char *summary);

struct announcer {
	struct findings *findings;
	repair_news_listener *listener;
	void *context;
};

/* Notes the news on its findings and tells the listener. An intent only goes to the history. */
void announce(const struct announcer *announcer, const struct repair_news *news);

/* Announces a step that is not taken, unless the same was last said of its drain or its first
 * finding. Every round plans anew, and would otherwise repeat the alert. */
void announce_once(const struct announcer *announcer, GHashTable *drains,
		   const struct repair_step *step, enum repair_outcome outcome, int64_t time);

/* An array of struct repair_news that owns them, and a way to add a copy. */
GPtrArray *repair_news_list_create(void);
void repair_news_list_add(GPtrArray *list, const struct repair_news *news);
