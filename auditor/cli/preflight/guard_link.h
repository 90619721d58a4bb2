/* A guard's talk with the daemon, which may be restarted at any time. */
#pragma once

#include "auditor/common/config.h"
#include "protocol/json/guard_json.h"

/* Asks for the plan, or with its digest for the guard to begin. Waits for a repair to end. */
json_t *guard_link_request(const struct config *config, const struct guard_request *request,
			   const char *digest, GError **error);

struct guard_link;

/* Tells the daemon that we are alive, from a thread, until it is destroyed. */
struct guard_link *guard_link_create(const struct config *config, uint64_t id);
void guard_link_destroy(struct guard_link *link);

typedef bool guard_condition(const json_t *report);

/* Says the word until the report meets the condition, and returns that report. Fails when the time
 * is up, the daemon stays away or has forgotten the guard, or a signal interrupts. */
json_t *guard_link_await(struct guard_link *link, enum guard_word word, guard_condition *condition,
			 int64_t patience_ms, GError **error);

/* How long ago the last report was asked for. */
int64_t guard_link_report_age_ms(const struct guard_link *link);
