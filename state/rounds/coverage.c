#include "state/rounds/coverage.h"

enum doubt coverage_doubt(enum doubt doubt, int64_t verified_at, int64_t now)
{
	return doubt_is_passing(doubt) && verified_at &&
			       now - verified_at <= VERIFIED_WITHIN_SECONDS
		       ? DOUBT_NONE
		       : doubt;
}

enum doubt coverage_doubt_of_node(const struct audit *audit, const struct node_audit *node)
{
	return coverage_doubt(audit_node_doubt(audit, node), node->subject.verified_at,
			      moment_seconds(audit_now(audit)));
}

/* Whether the node is among those of which half must be verified; see `low` in coverage.h. */
static bool is_verifiable(const struct node_audit *node, enum doubt doubt)
{
	/* This Slurm never shows these counters, so sledger has not lost sight of them. */
	if (doubt == DOUBT_LINEAR_GRES || doubt == DOUBT_UNTYPED_USE)
		return false;
	const bool out_of_service =
		node->reading.down || node->reading.drained || node->reading.power_saving;

	/* An empty node that is out of service cannot lower the coverage: it counts only if
	 * verified. */
	return (node->subject.listed && (doubt == DOUBT_NONE || !out_of_service)) ||
	       node->subject.books->holders->len;
}

struct coverage audit_coverage(const struct audit *audit)
{
	uint32_t verifiable_by_doubt[DOUBT_COUNT] = {0};
	uint32_t verifiable = 0;
	struct coverage coverage = {0};

	for (uint32_t i = 0; i < audit_node_count(audit); i++) {
		const struct node_audit *node = audit_node_at(audit, i);
		const enum doubt doubt = coverage_doubt_of_node(audit, node);
		if (!audit_node_exists(node))
			continue;
		coverage.audited += !doubt;
		coverage.unverified += doubt != DOUBT_NONE;
		coverage.partly +=
			doubt && doubt == node->subject.doubt && node->subject.partly_verified;
		if (!is_verifiable(node, doubt))
			continue;
		verifiable++;
		if (doubt && ++verifiable_by_doubt[doubt] > verifiable_by_doubt[coverage.commonest])
			coverage.commonest = doubt;
	}
	coverage.low = 2 * (uint64_t)coverage.audited < verifiable;
	return coverage;
}

enum outcome audit_outcome(const struct audit *audit)
{
	const struct coverage coverage = audit_coverage(audit);
	enum outcome outcome = coverage.audited || coverage.partly ? OUTCOME_OK : OUTCOME_UNKNOWN;

	if (audit_facts(audit)->jobs_hidden)
		return OUTCOME_UNKNOWN;
	FOR_EACH_VALUE (const struct finding, finding, audit_findings(audit)->open)
		outcome = outcome_worse(outcome, outcome_of_severity(finding_severity(finding)));
	return outcome;
}
