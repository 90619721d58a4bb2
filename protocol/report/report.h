/* One incident, or a summary, as a page: the content, where it comes from, and how it is shown. */
#pragma once

#include "protocol/conf/conf_set.h"
#include "protocol/text/json_fields.h"
#include "state/findings/finding.h"
#include "state/forensics/incident.h"

/* The content is JSON, so that one pass can anonymize all of it:
 *
 *   "title", "severity" (may be null)
 *   "sections": [{"heading", "columns": [...], "rows": [[cell, ...]], "notes": [text]}]
 *   "charts": [{"title", "bars": [{"since", "until", "height", "unwatched": bool}]}], with
 *             "chart_note" and "since"; a page with them has no plots and events
 *   "plots": [{"title", "capacity", "ledger_label", "ledger": [[time, amount]],
 *              "controller": [[time, amount]], "joined": bool, "note"}]
 *   "events": [{"time", "text"}]
 *   "names": {"host" | "user" | "account" | "partition" | "qos" | "cluster": [...]}, those that
 *            can occur in its sentences
 *
 * A cell is a string, {"time": seconds}, {"code": text}, {"private": someone's free text}, or
 * {"name", "class"} for a name that occurs in no sentence. */
json_t *report_create(const char *title, const char *severity);

/* Returns the section's array of rows. `columns` is NULL for a list of labels and values. */
json_t *report_add_section(json_t *report, const char *heading, const char *const *columns);
/* A sentence below the last section. */
void report_add_note(json_t *report, const char *text);
void report_add_fact(json_t *rows, const char *label, const char *text);
void report_add_event(json_t *report, int64_t time, const char *text);
void report_add_name(json_t *report, const char *class, const char *name);
void report_add_point(json_t *series, int64_t time, uint64_t amount);
json_t *report_time_cell(int64_t time);
json_t *report_name_cell(const char *class, const char *name);

void report_add_configuration(json_t *report, const struct conf_set *files,
			      const struct finding *finding);

/* Nothing, unless the catalogue has that defect. */
void report_add_reproduction(json_t *report, const char *defect_name);

/* From the answers to `explain`, `history` of the node and `facts`. All but the first may be NULL.
 */
json_t *report_of_finding(const json_t *explained, const json_t *history, const json_t *facts,
			  const struct conf_set *files);
json_t *report_of_incident(const struct scan_incident *incident, const struct log_history *history);

/* From the answer to `summary`. */
json_t *report_of_summary(const json_t *summary);

/* Replaces every name by one such as node1, the same way everywhere. */
void report_anonymize(json_t *report);

/* A page with no script and no link to anything, for g_free(). */
char *report_html(const json_t *report);
