#pragma once

#include "protocol/text/json_fields.h"

/* Takes the names of users and accounts out of an alert. Those of admins who acknowledged or asked
 * for a repair stay. */
void alert_hide_names(json_t *alert);
