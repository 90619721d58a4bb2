#include "state/people/node_story.h"

#include "state/people/waiting.h"
#include "state/repair/drains.h"

static char *word_service(const struct node_audit *node)
{
	const struct node_reading *reading = &node->reading;
	const char *passing = node_passing_state(reading);
	const char *reason = reading->reason ? reading->reason : "no reason is given";

	if (node_has_our_drain(reading))
		return g_strdup_printf("Drained by sledger (%s); 'sledger drains' shows how to get "
				       "it back in service.",
				       reason);
	if (reading->drained || reading->down)
		return g_strdup_printf("%s, not by sledger%s%s: %s",
				       reading->down ? "Down" : "Drained", passing ? ", and " : "",
				       passing ? passing : "", reason);
	FOR_EACH_POINTER (const struct finding, finding, node->stuck)
		if (finding->stuck.blocks == BLOCKS_NODE)
			return g_strdup_printf(
				"Stuck: it takes no new job (finding %" G_GUINT64_FORMAT ").",
				finding->id);
	if (passing)
		return g_strdup_printf("It is %s.", passing);
	if (reading->out_of_service)
		return g_strdup(reading->silent ? "Not responding."
						: "Marked as failing or invalid.");
	return g_strdup(reading->reserved ? "In service, and reserved." : "In service.");
}

/* `wrong` and `hazards` count the node's open findings: those that are not hazards, and those that
 * are. */
static char *word_verdict(const struct audit *audit, const struct node_audit *node, guint wrong,
			  guint hazards)
{
	if (!audit_sees_controller(audit))
		return g_strdup("sledgerd cannot read the controller at present, so this may be "
				"out of date.");
	if (pointer_count(node->stuck)) {
		const struct finding *first = node->stuck->pdata[0];

		return g_strdup_printf("Something is stuck here: %s.", first->detail);
	}
	if (wrong)
		return g_strdup_printf("Something is wrong here: %u open finding%s.", wrong,
				       wrong == 1 ? "" : "s");
	if (!waiting_node_is_verified(audit, node))
		return g_strdup_printf("Not verified: %s.",
				       doubt_explanations[audit_node_doubt(audit, node)]);
	return g_strdup_printf("Slurm's counters for this node match its jobs%s.",
			       hazards ? ", but a reconfigure or restart could make them wrong"
				       : "");
}

struct node_story node_story_of(const struct audit *audit, const struct node_audit *node)
{
	g_autoptr(GPtrArray) open = findings_list(audit_findings(audit), false);
	struct node_story story = {.service = word_service(node),
				   .findings = g_array_new(FALSE, FALSE, sizeof(uint64_t)),
				   .waiting = job_ids_create()};
	guint hazards = 0;

	FOR_EACH_POINTER (const struct finding, finding, open) {
		if (g_strcmp0(finding->node, node->subject.name) != 0)
			continue;
		g_array_append_val(story.findings, finding->id);
		hazards += finding->kind == FINDING_HAZARD;
		FOR_EACH_JOB_ID (job, finding->waiting)
			job_ids_add(story.waiting, job);
	}
	story.verdict = word_verdict(audit, node, story.findings->len - hazards, hazards);
	return story;
}

void node_story_clear(struct node_story *story)
{
	g_free(story->verdict);
	g_free(story->service);
	g_array_unref(story->findings);
	g_array_unref(story->waiting);
}
