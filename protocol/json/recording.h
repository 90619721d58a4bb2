/* A recording: everything that the core was told, a JSON object to a line, so that another machine
 * can tell it again. The reads are recorded too, so a later release may plan them differently and
 * still replay this one's. */
#pragma once

#include "protocol/text/json_fields.h"
#include "protocol/text/text_file.h"
#include "state/rounds/audit.h"

enum {
	/* 1 has no pending jobs and no reads of usage; 2 has neither gaps in the log nor the nodes'
	 * answers. */
	RECORDING_FORMAT = 3
};

/* Each line has one of these as a key, and "at": [wall ms, steady ms]. */
enum recorded {
	RECORDED_START,   /* {"format", "version", "first_id"}: a daemon began */
	RECORDED_FINDING, /* these three came from its journal */
	RECORDED_JOB,
	RECORDED_FACTS,
	RECORDED_READ,   /* a request to the probe */
	RECORDED_ANSWER, /* a line from it */
	RECORDED_JUDGE,  /* the end of a round */
	RECORDED_TICK,
	RECORDED_LOG,          /* a message */
	RECORDED_GROWTH,       /* of the log: [bytes, free bytes] */
	RECORDED_BLIND,        /* [subject, detail] */
	RECORDED_FALSE_RECORD, /* the finding, since accounting records are not kept */
	RECORDED_STOP,
	RECORDED_GAP,     /* lines of the log may have been lost */
	RECORDED_WITNESS, /* a line of witness_json.h */
	RECORDED_KINDS,
};

/* Takes over the value, which may be NULL. For g_free(). */
char *recording_line(enum recorded kind, json_t *value, struct moment now);

struct replay {
	json_t *findings; /* by id, as each last stood */
	uint64_t rounds;
	bool cut_short; /* its last line is incomplete, as after a crash */
};

/* The caller releases replay->findings whether or not it succeeds. */
bool recording_replay(struct text_file *file, struct replay *replay, GError **error);
