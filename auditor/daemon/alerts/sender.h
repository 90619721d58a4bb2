/* A way for alerts to leave. The outbox and `sledger alert test` each make their own instances. */
#pragma once

#include "auditor/common/config.h"
#include "state/alerts/alert_policy.h"
#include "state/rounds/audit.h"

struct delivery {
	void *context;
	void (*finished)(void *context, const char *error); /* NULL if it was taken */
};

struct sender_setup {
	const struct config *config; /* a reload changes it in place */
	const struct audit *audit;   /* NULL for a test */
	uint32_t slot;               /* among senders of one kind */
};

struct sender_kind {
	const char *name;
	uint32_t slots;
	int64_t idle_ms; /* if not 0, it is also given a NULL alert whenever it has had none for so
			    long */
	bool (*is_configured)(const struct sender_setup *setup);
	void *(*create)(struct sender_setup setup);
	/* Leads to one `finished`, now or later. The alert lives until then. */
	void (*deliver)(void *sender, const json_t *alert, struct delivery delivery);
	/* Abandons a delivery under way, which may be told how it ended. */
	void (*destroy)(void *sender);
	enum audience audience;
};

extern const struct sender_kind syslog_sender;
extern const struct sender_kind program_sender;
extern const struct sender_kind mail_sender;
extern const struct sender_kind webhook_sender;
extern const struct sender_kind alertmanager_sender;

/* NULL-terminated. */
extern const struct sender_kind *const sender_kinds[];

/* "Webhook", "Alertmanager2". Undelivered alerts are stored under it. For g_free(). */
char *sender_name(const struct sender_kind *kind, uint32_t slot);

/* Adds its runbook, and hides names unless they are wanted. */
void sender_dress_alert(json_t *alert, const struct config *config);
