/* What the daemon keeps in the journal, and how it comes back at a start. */
#pragma once

#include "auditor/daemon/wiring/parts.h"

/* Journals a history entry and shows it to those who watch. Takes over the entry. */
void persist_history(struct daemon *daemon, json_t *entry);

void persist_job(struct daemon *daemon, const struct ledger_job *job);
void persist_finding(struct daemon *daemon, const struct finding *finding);
void persist_open_findings(struct daemon *daemon);

void persist_repair(struct daemon *daemon, const struct repair_memory *memory);
void persist_silences(struct daemon *daemon);
void persist_files_verdict(struct daemon *daemon);
void persist_runs(struct daemon *daemon);

/* The controller's facts and the position in its log, where they have changed. */
void persist_progress(struct daemon *daemon);

/* These take the daemon as their context. */
void persist_everything(void *context);
void persistence_restore(void *context, enum journal_table table, const json_t *document);

/* After the last row has been restored. Returns the stored repair document, or NULL. */
json_t *persistence_finish_restoring(struct daemon *daemon);

/* The nodes that are not to be asked. Takes over the list. */
void persist_restraints(struct daemon *daemon, json_t *restraints);
