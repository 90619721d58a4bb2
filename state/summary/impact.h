/* What a finding costs at one time. The journal gets an entry whenever that changes, since a
 * finding keeps only a few of its amounts and only the people whom it hurts at present. */
#pragma once

#include "state/findings/finding.h"

extern const char *const loss_names[LOSSES];

/* How the finding costs capacity. LOSS_NONE if it has no amounts, or is about an association or a
 * QOS, whose limits are no capacity. */
enum loss finding_loss(const struct finding *finding);

struct impact {
	int64_t time;            /* from which it holds */
	uint64_t amount;         /* of the finding's resource */
	uint64_t oversubscribed; /* how many more of a licence jobs hold than there are */
	GArray *lost; /* of struct lost_amount: what something stuck blocks; may be NULL */
	/* Interned names. Either array may be NULL for none. */
	GPtrArray *at_risk; /* users whose running jobs are at risk */
	GPtrArray *waiting; /* users whose pending jobs the finding holds back */
};

/* The impact at an earlier time, from the counter and the ledger's sum then. It names no users. */
struct impact impact_of_sample(const struct finding *finding, struct sample sample);

/* As the finding stands; `time` is left 0. */
struct impact impact_of(const struct finding *finding);
void impact_clear(void *data);

/* How much of that interned resource is in `lost`. */
uint64_t impact_lost(const struct impact *impact, const char *resource);

/* Adds to `lost`, unless the amount is 0. */
void impact_add_lost(struct impact *impact, const char *resource, uint64_t amount);

/* Whether the finding has impacts: it is about a counter, or about something stuck. */
bool finding_has_impacts(const struct finding *finding);

/* Whether jobs can hold more of the finding's licence than there are. */
bool finding_can_oversubscribe_license(const struct finding *finding);

/* The last impact of each open finding. */
GHashTable *impacts_create(void);

/* Notes the finding's present impact in the table. Returns it, for the journal, if it has changed,
 * or else NULL. The table owns it, and forgets a finding that has closed. */
const struct impact *impacts_take(GHashTable *impacts, const struct finding *finding, int64_t now);
