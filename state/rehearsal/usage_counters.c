#include "state/rehearsal/usage_counters.h"

#include "state/hazards/hazard.h"
#include "state/hazards/usage_hazard.h"
#include "state/ledger/usage/recount.h"
#include "state/rehearsal/job_changes.h"
#include "state/rounds/usage_view.h"

static uint64_t size_of(const struct finding *drift)
{
	const struct counter_part *counter = &drift->counter;

	return MAX(counter->controller, counter->ledger) -
	       MIN(counter->controller, counter->ledger);
}

static const struct finding *same_in(const struct audit *audit, const struct finding *drift)
{
	return findings_find_like(audit_findings(audit), drift);
}

/* Whether the forecast already has a hazard for the same defect and resource. */
static bool is_foreseen(const struct forecast *forecast, const struct finding *drift)
{
	for (guint i = 0; drift->defect && i < forecast->hazards->len; i++) {
		const struct finding *hazard = forecast->hazards->pdata[i];
		if (g_strcmp0(hazard->defect, drift->defect) == 0 &&
		    (hazard->hazard.triggers & forecast->triggers) &&
		    g_strcmp0(hazard->resource, drift->resource) == 0)
			return true;
	}
	return false;
}

static struct finding *add_hazard(struct forecast *forecast, const char *scope, const char *name,
				  const char *resource, const char *detail)
{
	struct finding *hazard =
		forecast_add_hazard(forecast, EFFECT_MISCOUNTS, NULL, resource, "%s", detail);

	finding_set_text(&hazard->subject, g_strconcat(scope, " ", name, NULL));
	hazard->confirmed = true;
	return hazard;
}

/* Whether a limit depends on the counter. The running controller is asked first: the copy's limits
 * are those of slurmctld's last save of them, which can be minutes old. */
static bool is_enforced(const struct rehearsed *rehearsed, const struct finding *drift)
{
	const struct usage_subject *live = usage_view_find(audit_usage(rehearsed->before.audit),
							   drift->counter.scope, drift->subject);

	return live ? usage_is_enforced(live, g_intern_string(drift->resource))
		    : drift->usage->limit != NULL;
}

/* A drift in the copy is a hazard if it is new or larger, and a limit depends on the counter.
 * Without a limit it is a note, for the topmost subject only, whose counters include the
 * others'. */
static void judge_drift_of_copy(const struct rehearsed *rehearsed, const struct finding *drift,
				struct forecast *forecast)
{
	const struct finding *live = same_in(rehearsed->before.audit, drift);
	g_autofree char *detail = g_strconcat("in the test copy, ", drift->detail, NULL);

	/* No Epilog ends in the copy, so for it a job stays completing that has long gone. */
	if (hazard_passes(drift) || (live && size_of(live) >= size_of(drift)))
		return;
	if (!is_enforced(rehearsed, drift)) {
		if (!drift->usage->parent)
			forecast_add_note(
				forecast,
				g_strconcat(detail, "; no limit depends on that count", NULL));
		return;
	}
	if (is_foreseen(forecast, drift))
		return;
	struct finding *hazard =
		add_hazard(forecast, drift->counter.scope, drift->subject, drift->resource, detail);

	hazard->defect = g_strdup(drift->defect);
	g_array_append_vals(hazard->jobs, drift->candidates->data, drift->candidates->len);
}

static bool is_verified(const struct usage_audit *usage, const char *scope,
			const struct usage_subject *subject)
{
	return usage_audit_has_scope(usage, scope) &&
	       usage_view_doubt(usage, subject) == DOUBT_NONE;
}

static void judge_drift_of_live(const struct rehearsed *rehearsed, const struct finding *drift,
				struct forecast *forecast)
{
	const struct usage_audit *copy = audit_usage(rehearsed->after.audit);
	const struct usage_subject *subject =
		usage_view_find(copy, drift->counter.scope, drift->subject);
	const bool stays = same_in(rehearsed->after.audit, drift) != NULL;

	/* A drift that the copy lacks counts as cured only if the copy could have shown it. */
	if (stays || (subject && is_verified(copy, drift->counter.scope, subject)))
		forecast_take_drift(forecast, drift, !stays);
}

/* The names are interned. One that is unknown (NULL) is no evidence of a move. */
static bool is_other_qos(const char *before, const char *after)
{
	return before && after && before != after;
}

/* Reports a running job that has another QOS in the copy. The copy's own audit cannot see that: the
 * job's record moves with the counters, so the copy agrees with itself. */
static void report_if_job_changes_qos(const struct rehearsed *rehearsed,
				      const struct charged_job *charged, struct forecast *forecast)
{
	const struct ledger_job *live =
		ledger_find_job(audit_ledger(rehearsed->before.audit), charged->id);
	const struct ledger_job *copy =
		ledger_find_job(audit_ledger(rehearsed->after.audit), charged->id);

	if (!live || !copy || !job_change_is_same_holder(&live->record, &copy->record) ||
	    !is_other_qos(live->record.profile.qos, copy->record.profile.qos))
		return;
	g_autoptr(GArray) harms = g_array_new(FALSE, FALSE, sizeof(struct usage_harm));
	g_autofree char *detail =
		g_strdup_printf("in the test copy, running job %u has moved from QOS %s to %s",
				charged->id, live->record.profile.qos, copy->record.profile.qos);

	recount_harm_move(&(struct recount_case){.books = usage_audit_books(
							 audit_usage(rehearsed->before.audit))},
			  &(struct recount_job){.record = &live->record, .charge = charged->last},
			  copy->record.profile.qos, harms);
	FOR_EACH_STRUCT (const struct usage_harm, harm, harms) {
		if (usage_is_enforced(harm->subject, harm->resource)) {
			job_ids_add(add_hazard(forecast, harm->subject->scope, harm->subject->name,
					       harm->resource, detail)
					    ->jobs,
				    charged->id);
			return;
		}
	}
	forecast_add_note(forecast,
			  g_strconcat(detail, "; no limit depends on either count", NULL));
}

/* Says so if the running controller has licences, associations or QOS that the copy cannot show,
 * lest no hazard be taken to mean that they are safe. */
static void note_unjudged_scopes(const struct rehearsed *rehearsed, struct forecast *forecast)
{
	const struct usage_audit *copy = audit_usage(rehearsed->after.audit);

	for (size_t i = 0; i < USAGE_SCOPES; i++) {
		const char *scope = usage_scope_names[i];
		g_autoptr(GPtrArray) subjects =
			usage_view_subjects(audit_usage(rehearsed->before.audit), scope);
		const bool live_has_counters =
			subjects->len > 0 &&
			usage_audit_has_scope(audit_usage(rehearsed->before.audit), scope);
		if (live_has_counters && (!usage_audit_has_scope(copy, scope) ||
					  usage_audit_scope_doubt(copy, scope) != DOUBT_NONE))
			forecast_add_note(forecast,
					  g_strdup_printf("the test copy shows no %s counters, so "
							  "they were not compared",
							  scope));
	}
}

void usage_counters_judge(const struct rehearsed *rehearsed, struct forecast *forecast)
{
	g_autoptr(GPtrArray) of_copy = findings_list(audit_findings(rehearsed->after.audit), false);
	g_autoptr(GPtrArray) of_live =
		findings_list(audit_findings(rehearsed->before.audit), false);

	FOR_EACH_POINTER (const struct finding, finding, of_copy)
		if (finding_is_usage(finding))
			judge_drift_of_copy(rehearsed, finding, forecast);
	FOR_EACH_POINTER (const struct finding, finding, of_live)
		if (finding_is_usage(finding))
			judge_drift_of_live(rehearsed, finding, forecast);
	FOR_EACH_VALUE (const struct charged_job, job,
			usage_audit_charges(audit_usage(rehearsed->before.audit))->jobs)
		report_if_job_changes_qos(rehearsed, job, forecast);
	note_unjudged_scopes(rehearsed, forecast);
}
