/* sledgerd's parts, for the modules that work with several of them. */
#pragma once

#include <ev.h>

#include "auditor/common/probe_link.h"
#include "auditor/daemon/alerts/alerter.h"
#include "auditor/daemon/alerts/receiver_test.h"
#include "auditor/daemon/control/metrics_server.h"
#include "auditor/daemon/control/server.h"
#include "auditor/daemon/log/log_follower.h"
#include "auditor/daemon/storage/recorder.h"
#include "auditor/daemon/watchers/accountant.h"
#include "auditor/daemon/watchers/file_watch.h"
#include "auditor/daemon/watchers/runaway_watch.h"
#include "auditor/daemon/watchers/standby.h"
#include "auditor/daemon/watchers/witness_link.h"
#include "auditor/daemon/wiring/reloader.h"
#include "auditor/daemon/wiring/user_questions.h"
#include "state/people/hopeless.h"
#include "state/people/people.h"
#include "state/repair/machine.h"

struct daemon {
	struct config *config;
	struct audit *audit;
	struct people_watch people;
	struct hopeless_jobs hopeless;
	struct probe_link *probe;
	struct witness_link *witnesses;
	struct log_follower *log;
	struct recorder *recorder; /* may be NULL */
	struct store *store;
	struct outbox *outbox;
	struct alerter *alerter;
	struct summarizer *summarizer;
	struct reloader *reloader;
	struct gate *gate;
	struct server *server;
	struct user_questions *user_questions;
	struct standby *standby;
	struct file_watch *files;
	struct accountant *accountant;
	struct runaway_watch *runaways;
	struct repairer *repairer;
	struct repair_machine *repair;
	struct metrics_server *metrics;      /* may be NULL */
	struct receiver_test *receiver_test; /* while one is under way */
	struct caller *receiver_test_caller;
	json_t *repair_counts; /* action -> event -> how often */
	bool told_of_rate_limit;
	bool running;  /* it has started whole */
	bool reloaded; /* unless the last reload was refused */
	bool listening;
	struct moment started;
	int64_t refreshed_ms;
	json_t *stored_state;    /* name -> the document last written under it */
	json_t *restored_repair; /* these two while the journal is being restored */
	GPtrArray *displaced;    /* stored findings whose id has been given out again */
};
