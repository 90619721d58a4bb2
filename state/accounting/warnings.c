#include "state/accounting/warnings.h"

#include <inttypes.h>

enum {
	JOBS_KEPT = 20
};

/* Adds the job to the finding's list, which keeps only the JOBS_KEPT highest ids. */
static void keep_job(struct finding *finding, uint32_t job)
{
	job_ids_add(finding->jobs, job);
	if (finding->jobs->len > JOBS_KEPT)
		g_array_remove_index(finding->jobs, 0);
}

/* The subject by which the finding for this reason is found again: "cpu_lost/unwaited_children". */
static char *subject_of(enum acct_reason reason)
{
	return g_strjoin("/", reason_texts[reason].verdict, reason_texts[reason].cause, NULL);
}

void false_records_take(struct false_records *batch, const struct acct_verdict *verdict)
{
	struct finding **finding = &batch->of_reason[verdict->reason];

	/* A guess about the settings is no ground for an alert. */
	if (!reason_is_false_record(verdict->reason) || verdict->assumption == ASSUMES_ENFORCEMENT)
		return;
	if (!*finding) {
		g_autofree char *subject = subject_of(verdict->reason);
		*finding = finding_create(FINDING_FALSE_RECORD, NULL, NULL, subject);
		(*finding)->confirmed = false;
	}
	(*finding)->confirmed |= verdict_is_confirmed(verdict);
	g_autofree char *step = acct_row_id(verdict->row);
	g_autofree char *evidence = verdict_evidence(verdict);
	const struct reason_text *text = &reason_texts[verdict->reason];
	finding_set_text(&(*finding)->detail,
			 g_strdup_printf("%s The latest is step %s: %s %s", text->meaning, step,
					 evidence, text->advice));
	(*finding)->false_record.records++;
	keep_job(*finding, verdict->row->job);
}

void false_records_discard(struct false_records *batch)
{
	for (enum acct_reason reason = 0; reason < ACCT_REASONS; reason++)
		finding_destroy(g_steal_pointer(&batch->of_reason[reason]));
}

void false_records_publish(struct false_records *batch, struct findings *findings, int64_t now)
{
	for (enum acct_reason reason = 0; reason < ACCT_REASONS; reason++) {
		if (!reason_is_false_record(reason) || reason == REASON_END_NEVER_STORED)
			continue; /* runaways have false_records_publish_runaways() */
		g_autofree char *subject = subject_of(reason);
		struct finding *open =
			findings_find_open(findings, FINDING_FALSE_RECORD, NULL, NULL, subject);
		struct finding *news = batch->of_reason[reason];
		if (news && !open) {
			findings_open(findings, g_steal_pointer(&batch->of_reason[reason]), now);
		} else if (news) {
			open->false_record.records += news->false_record.records;
			open->confirmed |= news->confirmed;
			open->last_seen = now;
			finding_set_text(&open->detail, g_steal_pointer(&news->detail));
			FOR_EACH_JOB_ID (job, news->jobs)
				keep_job(open, job);
			findings_updated(findings, open);
		} else if (open && now - open->last_seen > FALSE_RECORD_QUIET_SECONDS) {
			findings_close(findings, open, "no such record has appeared for a day",
				       now);
		}
	}
	false_records_discard(batch);
}

/* Sets the finding's count, jobs and text from `jobs`, which must not be empty. Returns whether the
 * text has changed. */
static bool describe_runaways(struct finding *finding, const GArray *jobs)
{
	const struct reason_text *text = &reason_texts[REASON_END_NEVER_STORED];
	const guint kept = MIN(jobs->len, JOBS_KEPT);

	finding->false_record.records = jobs->len;
	g_array_set_size(finding->jobs, 0);
	g_array_append_vals(finding->jobs, &g_array_index(jobs, uint32_t, jobs->len - kept), kept);
	return finding_set_text(
		&finding->detail,
		g_strdup_printf("Runaway jobs: %u, of which the latest is %u. %s %s", jobs->len,
				g_array_index(jobs, uint32_t, jobs->len - 1), text->meaning,
				text->advice));
}

const char *false_records_publish_runaways(const struct runaways *runaways,
					   struct findings *findings, int64_t now)
{
	g_autofree char *subject = subject_of(REASON_END_NEVER_STORED);
	g_autoptr(GArray) jobs = runaways_jobs(runaways);
	struct finding *finding =
		findings_find_open(findings, FINDING_FALSE_RECORD, NULL, NULL, subject);

	if (!jobs->len) {
		if (finding)
			findings_close(findings, finding, "there is no runaway job any more", now);
	} else if (runaways_reason(runaways) != REASON_END_NEVER_STORED) {
		return reason_texts[runaways_reason(runaways)].meaning;
	} else if (!finding) {
		finding = finding_create(FINDING_FALSE_RECORD, NULL, NULL, subject);
		finding->confirmed = true;
		describe_runaways(finding, jobs);
		findings_open(findings, finding, now);
	} else {
		finding->last_seen = now;
		if (describe_runaways(finding, jobs))
			findings_updated(findings, finding);
	}
	return NULL;
}
