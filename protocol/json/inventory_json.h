/* The probe's questions about configuration. Each is one request, and its answer one line. */
#pragma once

#include "protocol/text/json_fields.h"
#include "state/observation/inventory.h"

/* The settings in the probe's own slurm.conf, for which it asks no controller. */
json_t *inventory_ask_file(void);
json_t *inventory_ask_running(void);
json_t *inventory_ask_layout(void);
/* slurmctld's cache of slurmdbd, made afresh. The answer has its files in base64: "associations",
 * and the list of TRES as "old_tres" and "new_tres" for those two settings. `file` may be NULL. */
json_t *inventory_ask_cache(const struct settings *running, const struct settings *file);

/* Of the first two, and of the third. NULL, with the reason, if the answer is an error. */
struct settings *settings_from_json(const json_t *answer, GError **error);
struct inventory *inventory_from_json(const json_t *answer, GError **error);
