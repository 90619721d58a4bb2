#include "state/repair/news.h"

const char *const repair_outcome_names[] = {
	"intended", "done",    "cured",  "no_help",   "new_finding", "unconfirmed",
	"withheld", "dry_run", "failed", "abandoned", "foretold",
};

/* "drain of n1 done: ...", "no action on n1: ...". */
static char *summarise(const struct repair_news *news)
{
	static const char *const actions[] = {[ACTION_REBUILD] = "rebuild of Slurm's counters",
					      [ACTION_DRAIN] = "drain",
					      [ACTION_LIFT] = "undrain",
					      [ACTION_POWER_DOWN] = "power-down"};
	static const char *const outcomes[] = {
		[REPAIR_INTENDED] = "planned",
		[REPAIR_DONE] = "done",
		[REPAIR_CURED] = "worked",
		[REPAIR_NO_HELP] = "did not help",
		[REPAIR_NEW_FINDING] = "was followed by a new finding",
		[REPAIR_UNCONFIRMED] = "not confirmed yet",
		[REPAIR_WITHHELD] = "not done",
		[REPAIR_REHEARSED] = "not done (dry run)",
		[REPAIR_FAILED] = "failed",
		[REPAIR_ABANDONED] = "abandoned",
		[REPAIR_FORETOLD] = "did the predicted harm",
	};
	const char *node = news->node ? news->node : "";

	if (news->action == ACTION_LEAVE)
		return g_strdup_printf("no action%s%s: %s", *node ? " on " : "", node,
				       news->detail);
	return g_strdup_printf("%s%s%s %s: %s", actions[news->action], *node ? " of " : "", node,
			       outcomes[news->outcome], news->detail);
}

void announce(const struct announcer *announcer, const struct repair_news *news)
{
	g_autofree char *summary = news->outcome == REPAIR_INTENDED ? NULL : summarise(news);

	g_assert(news->findings->len > 0);
	for (guint i = 0; summary && i < news->findings->len; i++) {
		struct finding *finding = findings_find_id(
			announcer->findings, g_array_index(news->findings, uint64_t, i));
		if (!finding)
			continue;
		finding_set_text(&finding->repair, g_strdup(summary));
		if (news->action != ACTION_LEAVE)
			finding_note(finding, news->time, "%s (asked by %s)", summary,
				     news->asked_by);
		findings_updated(announcer->findings, finding);
	}
	announcer->listener(announcer->context, news, summary);
}

void announce_once(const struct announcer *announcer, GHashTable *drains,
		   const struct repair_step *step, enum repair_outcome outcome, int64_t time)
{
	const struct repair_news news = {step->action, outcome,   step->node, step->findings,
					 UNATTENDED,   step->why, time};
	const struct finding *finding =
		findings_find_id(announcer->findings, g_array_index(step->findings, uint64_t, 0));
	struct drain *drain = step->about_drain ? g_hash_table_lookup(drains, step->node) : NULL;
	g_autofree char *summary = summarise(&news);

	if (drain ? finding_set_text(&drain->told, g_strdup(summary))
		  : finding && g_strcmp0(finding->repair, summary) != 0)
		announce(announcer, &news);
}

static void news_free(void *data)
{
	struct repair_news *news = data;

	g_free((char *)news->node);
	g_array_unref((GArray *)news->findings);
	g_free((char *)news->asked_by);
	g_free((char *)news->detail);
	g_free(news);
}

GPtrArray *repair_news_list_create(void)
{
	return g_ptr_array_new_with_free_func(news_free);
}

void repair_news_list_add(GPtrArray *list, const struct repair_news *news)
{
	struct repair_news *copy = g_new(struct repair_news, 1);

	*copy = *news;
	copy->node = g_strdup(news->node);
	copy->findings = g_array_append_vals(finding_ids_create(), news->findings->data,
					     news->findings->len);
	copy->asked_by = g_strdup(news->asked_by);
	copy->detail = g_strdup(news->detail);
	g_ptr_array_add(list, copy);
}
