/* sledgerd's parts, and how events flow between them. */
#pragma once

#include <ev.h>

#include "auditor/common/probe_link.h"
#include "auditor/daemon/accountant.h"
#include "auditor/daemon/heartbeat.h"
#include "auditor/daemon/log_follower.h"
#include "auditor/daemon/outbox.h"
#include "auditor/daemon/recorder.h"
#include "auditor/daemon/server.h"
#include "state/repair/plan.h"

struct daemon {
	const struct config *config;
	struct audit *audit;
	struct probe_link *probe;
	struct log_follower *log;
	struct recorder *recorder; /* may be NULL */
	struct store *store;
	struct outbox *outbox;
	struct gate *gate;
	struct server *server;
	struct heartbeat *heartbeat;
	struct accountant *accountant;
	struct repairer *repairer;
	struct repair_memory repair;
	bool listening;
	struct moment started;
	int64_t refreshed_ms;
	json_t *stored_state; /* name -> the document last written under it */
};

struct daemon *daemon_start(const struct config *config, GError **error);
void daemon_stop(struct daemon *daemon);

/* Journals a history entry and shows it to those who watch. Takes over the entry. */
void daemon_record(struct daemon *daemon, json_t *entry);
