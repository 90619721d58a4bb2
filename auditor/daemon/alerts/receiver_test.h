/* Sends a test alert to every configured receiver at once, past their queues. */
#pragma once

#include "auditor/common/config.h"

/* Takes over {"receivers": [{"name", "delivered", "error"}]}. */
typedef void receiver_test_finished(void *context, json_t *result);

struct receiver_test;

/* `finished` is called once, later, on the loop, and may destroy the test. */
struct receiver_test *receiver_test_start(const struct config *config, const char *cluster,
					  const char *user, receiver_test_finished *finished,
					  void *context);
void receiver_test_destroy(struct receiver_test *test);
