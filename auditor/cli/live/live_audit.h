/* One audit of a live controller without the daemon, by the same core. */
#pragma once

#include "auditor/common/config.h"
#include "protocol/json/inventory_json.h"
#include "state/rounds/audit.h"

/* Reads until every difference is confirmed or gone, within a few rounds. The caller destroys
 * the audit. */
struct audit *live_audit_run(const struct config *config, GError **error);
/* The same, and it finds the stuck jobs and nodes that the records show. */
struct audit *live_audit_run_with_stuck(const struct config *config, GError **error);

/* The same for a controller that is read more than once: a later read passes on only what has
 * changed. The audit is the reader's. */
struct live_reader;
struct live_reader *live_reader_open(const struct config *config);
/* Sets the next read going, so that it proceeds during that of another reader. */
void live_reader_begin(struct live_reader *reader);
const struct audit *live_reader_read(struct live_reader *reader, GError **error);
void live_reader_close(struct live_reader *reader);

/* The controller's version, without reading its nodes or jobs. The caller frees it. */
char *live_version(const struct config *config, GError **error);

/* A single request gets no second try with another probe, as the reads of an audit do. So where
 * several are installed, as before an upgrade, this names the one for the running controller. */
struct probed_config {
	struct config config; /* borrows all that it has */
	const char *command[4];
};

void live_choose_probe(struct probed_config *probed, const struct config *config);

/* Has the probe take one action, and returns its result. Takes over the request. */
json_t *live_act(const struct config *config, json_t *request);

/* The controller's settings, nodes, partitions and reservations. */
struct inventory *live_inventory(const struct config *config, GError **error);
/* Takes over the request, which is for the probe's own file or for the running controller. */
struct settings *live_settings(const struct config *config, json_t *request, GError **error);
