/* Journals what a summary needs, and answers a request for one off the loop. */
#pragma once

#include "auditor/daemon/wiring/parts.h"

struct summarizer_storage {
	void (*put_runs)(struct daemon *daemon);
	void (*put_open_findings)(struct daemon *daemon);
};

struct summarizer *summarizer_create(struct daemon *daemon, struct summarizer_storage storage);

/* After the store is closed, since that answers the commits which requests wait for. */
void summarizer_destroy(struct summarizer *summarizer);

void summarizer_take_finding(struct summarizer *summarizer, const struct finding *finding);

/* When the daemon has been running: to store, and from the journal. */
json_t *summarizer_runs(struct summarizer *summarizer);
void summarizer_restore_runs(struct summarizer *summarizer, const json_t *stored);

/* Rows were lost, so each finding's present impact must be written again. */
void summarizer_forget(struct summarizer *summarizer);

/* Leads to one reply. */
void summarizer_request(struct summarizer *summarizer, struct caller *caller,
			const json_t *request);
