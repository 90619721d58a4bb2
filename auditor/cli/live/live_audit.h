/* One audit of a live controller without the daemon, by the same core. */
#pragma once

#include "auditor/common/config.h"
#include "state/rounds/audit.h"

/* Reads until every difference is confirmed or gone, within a few rounds. The caller destroys
 * the audit. */
struct audit *live_audit_run(const struct config *config, GError **error);

/* The controller's version, without reading its nodes or jobs. The caller frees it. */
char *live_version(const struct config *config, GError **error);

/* Where several probes are installed, as before an upgrade, the path of the one for the running
 * controller; otherwise NULL. For g_free(). */
char *live_probe(const struct config *config);

/* Has the probe take one action, and returns its result. Takes over the request. */
json_t *live_act(const struct config *config, json_t *request);
