#include "state/audit/audit.h"

#include "state/audit/clock_watch.h"
#include "state/audit/coverage_watch.h"
#include "state/audit/job_audit.h"
#include "state/audit/log_audit.h"

enum {
	/* A restart or a reconfigure fails a read or two; that is not yet blindness. */
	BLIND_AFTER_FAILING_MS = 8000,
	BLIND_AFTER_SILENCE_MS = 20000,
	BLIND_FOR_STEP_SECONDS = 60,
	FORGET_EVERY_MS = 60000,
	EXPECTED_ENDS_LIMIT = 100000,
};

#define CONTROLLER "controller"
#define COVERAGE "coverage"

struct audit {
	struct ledger *ledger;
	struct findings *findings;
	GHashTable *nodes_by_name;
	GPtrArray *nodes; /* of struct node_audit, in the order first seen */
	struct controller_facts facts;
	bool has_facts;
	struct rebuilds rebuilds;
	struct clock_watch clock;
	struct coverage_watch coverage;
	struct planner planner;
	struct job_audit jobs;
	struct log_audit *log;
	struct audit_stats stats;
	struct audit_listener listener;

	struct moment now;
	struct read_request request;
	bool reading;
	struct moment read_began;
	struct read_stamp read; /* the one under way, or the last */
	int64_t controller_clock_offset_ms;
	uint64_t round_first_read;
	struct read_stamp node_read;
	struct moment node_read_at;
	bool node_set_changed;
	int64_t listing_time;
	int64_t jobs_known_since;
	int64_t failing_since_ms; /* 0 while reads succeed */
	int64_t forgot_ms;
	GHashTable *expected_ends; /* jobs that the log says are ending */
};

struct node_audit *audit_find_node(const struct audit *audit, const char *name)
{
	return g_hash_table_lookup(audit->nodes_by_name, name);
}

static struct node_audit *node_named(struct audit *audit, const char *interned_name)
{
	struct node_audit *node = audit_find_node(audit, interned_name);

	if (!node) {
		node = node_audit_create(ledger_node(audit->ledger, interned_name));
		g_hash_table_insert(audit->nodes_by_name, (void *)interned_name, node);
		g_ptr_array_add(audit->nodes, node);
	}
	return node;
}

static void on_posting(void *context, const struct posting *posting)
{
	struct audit *audit = context;

	audit->stats.allocations += posting->kind == POSTING_ALLOCATE;
	node_audit_take_posting(node_named(audit, posting->share->node), posting, audit->findings);
	if (audit->listener.posted)
		audit->listener.posted(audit->listener.context, posting);
}

static void on_job_changed(void *context, const struct ledger_job *job)
{
	struct audit *audit = context;

	job_audit_take_job(&audit->jobs, job, audit->now);
	if (audit->listener.job_changed)
		audit->listener.job_changed(audit->listener.context, job);
}

static void on_finding(void *context, const struct finding *finding, enum finding_change change)
{
	const struct audit *audit = context;

	if (audit->listener.finding_changed)
		audit->listener.finding_changed(audit->listener.context, finding, change);
}

static bool node_is_confirming(const void *context, const char *name)
{
	const struct node_audit *node = audit_find_node(context, name);

	return node && subject_audit_is_confirming(&node->subject);
}

static void node_free(void *node)
{
	node_audit_destroy(node);
}

struct audit *audit_create(struct planner_settings settings, uint64_t first_finding_id,
			   struct audit_listener listener)
{
	struct audit *audit = g_new0(struct audit, 1);

	audit->listener = listener;
	audit->ledger = ledger_create((struct ledger_listener){audit, on_posting, on_job_changed});
	audit->findings = findings_create(first_finding_id, on_finding, audit);
	audit->nodes_by_name = g_hash_table_new(g_str_hash, g_str_equal);
	audit->nodes = g_ptr_array_new_with_free_func(node_free);
	audit->log = log_audit_create(audit->findings, audit->ledger, node_is_confirming, audit);
	audit->expected_ends = g_hash_table_new(NULL, NULL);
	rebuilds_init(&audit->rebuilds);
	planner_init(&audit->planner, settings);
	coverage_watch_init(&audit->coverage);
	job_audit_init(&audit->jobs);
	return audit;
}

void audit_destroy(struct audit *audit)
{
	if (!audit)
		return;
	job_audit_clear(&audit->jobs);
	coverage_watch_clear(&audit->coverage);
	planner_clear(&audit->planner);
	rebuilds_clear(&audit->rebuilds);
	g_hash_table_unref(audit->expected_ends);
	log_audit_destroy(audit->log);
	g_hash_table_unref(audit->nodes_by_name);
	g_ptr_array_unref(audit->nodes);
	findings_destroy(audit->findings);
	ledger_destroy(audit->ledger);
	controller_facts_clear(&audit->facts);
	g_free(audit);
}

void audit_set_pace(struct audit *audit, struct planner_settings settings)
{
	audit->planner.settings = settings;
}

void audit_mute(struct audit *audit)
{
	audit->listener = (struct audit_listener){0};
}

static void inherit(struct finding *heir, const struct finding *stored)
{
	heir->first_seen = MIN(heir->first_seen, stored->first_seen);
	if (heir->acknowledged_at)
		return;
	heir->acknowledged_at = stored->acknowledged_at;
	finding_set_text(&heir->acknowledged_by, g_strdup(stored->acknowledged_by));
	finding_set_text(&heir->note, g_strdup(stored->note));
}

void audit_restore_finding(struct audit *audit, struct finding *finding)
{
	const bool of_node = finding_is_about_counter(finding) &&
			     finding->counter.scope == scope_name_of_nodes();

	/* A journal that was out of reach for a while can hold the same finding twice. */
	struct finding *twin = finding->open ? findings_find_like(audit->findings, finding) : NULL;
	if (twin) {
		inherit(twin, finding);
		finding->open = false;
		finding->closed_at = finding->last_seen;
		finding->resolution = g_strdup("another finding reports the same");
	}
	if (finding->open && of_node)
		subject_audit_adopt(
			&node_named(audit, finding_counter_key(finding).subject)->subject, finding);
	if (finding->open && finding->kind == FINDING_JOB_INCONSISTENT)
		job_audit_adopt(&audit->jobs, finding);
	findings_restore(audit->findings, finding);
}

void audit_restore_facts(struct audit *audit, const struct controller_facts *facts)
{
	struct controller_facts copy = controller_facts_copy(facts);

	controller_facts_clear(&audit->facts);
	audit->facts = copy;
	audit->has_facts = true;
}

void audit_restore_proved_rebuild(struct audit *audit, int64_t since)
{
	rebuilds_take_proof(&audit->rebuilds, since);
}

void audit_set_blind(struct audit *audit, const char *subject, const char *detail,
		     struct moment now)
{
	struct finding *finding =
		findings_find_open(audit->findings, FINDING_BLIND, NULL, NULL, subject);

	if (!detail) {
		if (finding)
			findings_close(audit->findings, finding, "it works again",
				       moment_seconds(now));
	} else if (!finding) {
		finding = finding_create(FINDING_BLIND, NULL, NULL, subject);
		finding->detail = g_strdup(detail);
		findings_open(audit->findings, finding, moment_seconds(now));
	} else {
		finding->last_seen = moment_seconds(now);
		if (finding_set_text(&finding->detail, g_strdup(detail)))
			findings_updated(audit->findings, finding);
	}
}

static struct judgement judgement_of(struct audit *audit)
{
	return (struct judgement){
		audit->ledger,       &audit->facts,           &audit->rebuilds,
		audit->findings,     audit->node_read,        audit->node_read_at,
		audit->listing_time, audit->jobs_known_since, audit->clock.frozen,
	};
}

static void survey(void *context, struct read_needs *needs)
{
	struct audit *audit = context;
	const struct judgement judgement = judgement_of(audit);

	if (audit->facts.jobs_hidden)
		return;
	for (guint i = 0; i < audit->nodes->len; i++)
		subject_audit_survey(&audit_node_at(audit, i)->subject, &judgement, needs);
	job_audit_survey(&audit->jobs, &judgement, needs);
}

static void watch_coverage(struct audit *audit)
{
	g_autofree char *loss = coverage_watch_take_round(
		&audit->coverage, audit->nodes,
		findings_find_open(audit->findings, FINDING_BLIND, NULL, NULL, COVERAGE) != NULL,
		audit->now.steady_ms);

	audit_set_blind(audit, COVERAGE, loss, audit->now);
}

void audit_judge_round(struct audit *audit, struct moment now)
{
	const struct judgement judgement = judgement_of(audit);
	bool confirming = false;

	g_assert(audit_can_judge(audit));
	audit->now = now;
	audit->failing_since_ms = 0;
	audit_set_blind(audit, CONTROLLER, NULL, audit->now);
	audit_set_blind(audit, "jobs",
			audit->facts.jobs_hidden ? doubt_explanations[DOUBT_JOBS_HIDDEN] : NULL,
			audit->now);
	audit_set_blind(audit, "clock",
			audit->clock.frozen && audit->clock.reached - audit->node_read.time >
						       BLIND_FOR_STEP_SECONDS
				? doubt_explanations[DOUBT_CLOCK_STEPPED]
				: NULL,
			audit->now);
	if (!audit->facts.jobs_hidden) {
		for (guint i = 0; i < audit->nodes->len; i++) {
			struct node_audit *node = audit->nodes->pdata[i];
			subject_audit_judge(&node->subject, &judgement);
			confirming |= subject_audit_is_confirming(&node->subject);
			audit->stats.comparisons += !node->subject.doubt;
		}
		confirming |= job_audit_judge(&audit->jobs, &judgement);
		watch_coverage(audit);
	}
	log_audit_settle(audit->log, audit->round_first_read, audit->now);
	if (audit->now.steady_ms - audit->forgot_ms >= FORGET_EVERY_MS) {
		audit->forgot_ms = audit->now.steady_ms;
		ledger_forget(audit->ledger, audit->node_read.time);
	}
	audit->stats.rounds++;
	planner_end_round(&audit->planner, confirming, audit->now.steady_ms);
	if (audit->listener.round_ended)
		audit->listener.round_ended(audit->listener.context);
}

static void watch_silence(struct audit *audit)
{
	const int64_t patience_ms =
		MAX(BLIND_AFTER_SILENCE_MS, 4 * audit->planner.listing_cost_us / 1000);

	if (audit->now.steady_ms - audit->read_began.steady_ms < patience_ms ||
	    audit->failing_since_ms)
		return;
	audit->failing_since_ms = audit->read_began.steady_ms;
	audit_set_blind(audit, CONTROLLER, "a read of the controller has got no answer",
			audit->now);
}

static int64_t controller_time(const struct audit *audit, struct moment now)
{
	return (now.wall_ms + audit->controller_clock_offset_ms) / SECOND_MS;
}

void audit_pass_time(struct audit *audit, struct moment now)
{
	audit->now = now;
	log_audit_settle(audit->log, 0, now);
	if (audit->reading)
		watch_silence(audit);
}

void audit_begin_read(struct audit *audit, const struct read_request *request, struct moment now)
{
	g_assert(!audit->reading);
	audit->request = *request;
	audit->reading = true;
	audit->now = audit->read_began = now;
	audit->read.number++;
	audit->read.time = audit->read.asked = controller_time(audit, now);
	if (request->kind == READ_CONTROLLER)
		audit->round_first_read = audit->read.number;
}

const struct read_request *audit_next_read(struct audit *audit, struct moment now)
{
	struct read_request request;

	audit_pass_time(audit, now);
	if (audit->reading)
		return NULL;
	if (planner_next(&audit->planner, now.steady_ms, survey, audit, &request)) {
		audit_begin_read(audit, &request, now);
		return &audit->request;
	}
	if (audit->planner.step == STEP_JUDGE)
		audit_judge_round(audit, now);
	return NULL;
}

static void unsettle_nodes(const struct audit *audit)
{
	for (guint i = 0; i < audit->nodes->len; i++)
		audit_node_at(audit, i)->subject.settled = false;
}

static void take_rebuild(struct audit *audit, const struct rebuild *rebuild)
{
	if (!rebuild)
		return;
	audit->planner.must_list |= rebuild->new_process;
	if (rebuild->new_process) {
		clock_watch_take_restart(&audit->clock);
		unsettle_nodes(audit);
	}
	for (guint i = 0; i < audit->nodes->len; i++)
		subject_audit_take_rebuild(&audit_node_at(audit, i)->subject, rebuild,
					   audit->findings);
	if (rebuild->proved)
		log_audit_take_rebuild(audit->log, rebuild->earliest, audit->now);
	if (audit->listener.rebuilt)
		audit->listener.rebuilt(audit->listener.context, rebuild);
}

void audit_take_facts(struct audit *audit, const struct controller_facts *facts)
{
	const struct rebuild *rebuild = rebuilds_take_facts(
		&audit->rebuilds, audit->has_facts ? &audit->facts : NULL, facts, audit->read);
	const bool rules_changed = facts->gang != audit->facts.gang ||
				   facts->linear != audit->facts.linear ||
				   facts->counts_memory != audit->facts.counts_memory ||
				   facts->jobs_hidden != audit->facts.jobs_hidden;

	if (rules_changed)
		unsettle_nodes(audit);
	clock_watch_take_stamp(&audit->clock, facts->boot_time, false);
	audit->planner.must_list |= rules_changed;
	audit_restore_facts(audit, facts);
	take_rebuild(audit, rebuild);
}

void audit_take_node(struct audit *audit, const struct node_reading *reading)
{
	struct node_audit *node = node_named(audit, reading->name);

	/* Cloud nodes come and go from the list as they are powered, and that rebuilds nothing. */
	audit->node_set_changed |= !node->subject.listed && !reading->power_saving;
	node_audit_take_reading(node, reading, audit->read.number);
}

/* A record is as old as the reply that it came in, and no older than now. */
static struct read_stamp stamp_record(struct audit *audit, struct moment now)
{
	audit->now = now;
	return (struct read_stamp){audit->read.number, controller_time(audit, now),
				   audit->read.time};
}

void audit_take_job(struct audit *audit, const struct job_record *record, struct moment now)
{
	/* Slurm logs a cancellation before it acts, so a job can outlive its line by a moment. */
	if (g_hash_table_remove(audit->expected_ends, GUINT_TO_POINTER(record->id)) &&
	    job_phase_holds(record->phase))
		planner_hint(&audit->planner, record->id);
	if (record->share_count)
		clock_watch_take_stamp(&audit->clock, record->start_time, true);
	ledger_take_job(audit->ledger, record, stamp_record(audit, now));
}

void audit_take_job_gone(struct audit *audit, uint32_t id, struct moment now)
{
	g_hash_table_remove(audit->expected_ends, GUINT_TO_POINTER(id));
	ledger_take_job_gone(audit->ledger, id, stamp_record(audit, now));
}

void audit_take_job_change(struct audit *audit, uint32_t id)
{
	planner_hint(&audit->planner, id);
}

static void finish_node_read(struct audit *audit, const struct read_result *result)
{
	const struct read_stamp previous = audit->node_read;

	for (guint i = 0; !result->changes_only && i < audit->nodes->len; i++) {
		struct node_audit *node = audit->nodes->pdata[i];
		if (!node->subject.listed || node->listed_read == audit->read.number)
			continue;
		node->subject.listed = false;
		audit->node_set_changed |= !node->reading.power_saving;
	}
	audit->node_read = (struct read_stamp){audit->read.number, result->controller_time,
					       result->controller_time};
	audit->node_read_at = audit->now;
	if (clock_watch_take_node_read(&audit->clock, result->controller_time, audit->read_began,
				       audit->now))
		unsettle_nodes(audit);
	take_rebuild(audit, rebuilds_take_nodes(&audit->rebuilds,
						previous.number && audit->node_set_changed,
						previous, audit->node_read));
	audit->node_set_changed = false;
}

static gboolean hint_if_holding(void *id, void *value G_GNUC_UNUSED, void *context)
{
	struct audit *audit = context;
	const struct ledger_job *job = ledger_find_job(audit->ledger, GPOINTER_TO_UINT(id));

	if (job && job_phase_holds(job->record.phase))
		planner_hint(&audit->planner, job->record.id);
	return TRUE;
}

static void finish_listing(struct audit *audit, const struct read_result *result)
{
	const struct read_stamp read = stamp_record(audit, audit->now);
	const int64_t kept_for = audit->facts.min_job_age;

	/* Jobs that ended more than MinJobAge before this listing may have been purged unseen. */
	if (kept_for && !result->changes_only && read.time - audit->listing_time >= kept_for)
		audit->jobs_known_since = read.time - kept_for;
	audit->listing_time = result->changes_only ? read.time : result->controller_time;
	ledger_finish_listing(audit->ledger, result->changes_only || result->omits_unchanged, read);
	g_hash_table_foreach_remove(audit->expected_ends, hint_if_holding, audit);
}

static void take_failure(struct audit *audit, const char *error)
{
	audit->stats.failed_reads++;
	if (!audit->failing_since_ms)
		audit->failing_since_ms = audit->read_began.steady_ms;
	if (audit->now.steady_ms - audit->failing_since_ms < BLIND_AFTER_FAILING_MS)
		return;
	g_autofree char *detail = g_strdup_printf("the controller cannot be read: %s", error);
	audit_set_blind(audit, CONTROLLER, detail, audit->now);
}

/* On the controller's own host the offset is nil; elsewhere it is known to a second. */
static void follow_controller_clock(struct audit *audit, int64_t replied_at)
{
	const int64_t began = audit->read_began.wall_ms;
	const int64_t ended = audit->now.wall_ms;
	const int64_t offset = audit->controller_clock_offset_ms;

	if (replied_at >= began / SECOND_MS && replied_at <= ended / SECOND_MS)
		audit->controller_clock_offset_ms = 0;
	else if (replied_at < (began + offset) / SECOND_MS ||
		 replied_at > (ended + offset) / SECOND_MS)
		audit->controller_clock_offset_ms = replied_at * SECOND_MS - began;
}

void audit_finish_read(struct audit *audit, const struct read_result *result, struct moment now)
{
	const struct read_request *request = &audit->request;

	g_assert(audit->reading);
	audit->now = now;
	audit->reading = false;
	planner_take_result(&audit->planner, request, result, now.steady_ms);
	if (result->error) {
		take_failure(audit, result->error);
		return;
	}
	audit->stats.reads[request->kind]++;
	audit->stats.unchanged_listings += request->kind == READ_ALL_JOBS && result->changes_only;
	audit->stats.single_job_reads += request->job_count;
	audit->stats.single_job_reads += result->extra_reads;
	audit->stats.reads[READ_ALL_JOBS] += result->extra_listings;
	audit->stats.cost_us += result->cost_us + planner_extra_cost_us(&audit->planner, result);
	if (result->controller_time)
		follow_controller_clock(audit, result->controller_time);
	if (request->kind == READ_NODES)
		finish_node_read(audit, result);
	else if (request->kind == READ_ALL_JOBS)
		finish_listing(audit, result);
}

void audit_take_log_event(struct audit *audit, const struct log_event *event, struct moment now)
{
	enum urgency urgency = URGENCY_NEWS;

	audit->stats.log_events++;
	rebuilds_take_log_event(&audit->rebuilds, event, audit->read);
	switch (event->kind) {
	case LOG_EVENT_UNDERFLOW:
		if (!log_audit_take_underflow(audit->log, event, audit->read.number, now))
			return;
		urgency = URGENCY_ALARM;
		break;
	case LOG_EVENT_REBUILD:
	case LOG_EVENT_OVERALLOCATED:
		urgency = URGENCY_ALARM;
		break;
	case LOG_EVENT_JOB_ENDED:
		if (g_hash_table_size(audit->expected_ends) < EXPECTED_ENDS_LIMIT)
			g_hash_table_add(audit->expected_ends, GUINT_TO_POINTER(event->job));
		break;
	default:
		break;
	}
	if (event->job)
		planner_hint(&audit->planner, event->job);
	planner_wake(&audit->planner, urgency, now.steady_ms);
}

void audit_take_log_growth(struct audit *audit, uint64_t bytes, int64_t free_bytes)
{
	rebuilds_take_log_growth(&audit->rebuilds);
	log_audit_take_growth(audit->log, bytes, free_bytes);
}

void audit_flush_log(struct audit *audit, struct moment now)
{
	log_audit_flush(audit->log, now);
}

void audit_take_log_gap(struct audit *audit, struct moment now)
{
	audit->planner.must_list = true;
	planner_wake(&audit->planner, URGENCY_NEWS, now.steady_ms);
}

void audit_request_thorough_round(struct audit *audit)
{
	audit->planner.thorough_next = true;
}

bool audit_node_exists(const struct node_audit *node)
{
	return node->subject.listed || node->subject.books->holders->len;
}

enum doubt audit_node_doubt(const struct audit *audit, const struct node_audit *node)
{
	if (audit->failing_since_ms)
		return DOUBT_NOT_READ;
	return audit->facts.jobs_hidden ? DOUBT_JOBS_HIDDEN : node->subject.doubt;
}

struct coverage audit_coverage(const struct audit *audit)
{
	struct coverage coverage = {0};

	for (guint i = 0; i < audit->nodes->len; i++) {
		const struct node_audit *node = audit->nodes->pdata[i];
		const enum doubt doubt = audit_node_doubt(audit, node);
		if (!audit_node_exists(node))
			continue;
		coverage.audited += !doubt;
		coverage.unverified += doubt != DOUBT_NONE;
		coverage.partly +=
			doubt && doubt == node->subject.doubt && node->subject.partly_verified;
	}
	return coverage;
}

const struct controller_facts *audit_facts(const struct audit *audit)
{
	return &audit->facts;
}

bool audit_has_facts(const struct audit *audit)
{
	return audit->has_facts;
}

struct ledger *audit_ledger(const struct audit *audit)
{
	return audit->ledger;
}

struct findings *audit_findings(const struct audit *audit)
{
	return audit->findings;
}

const struct rebuilds *audit_rebuilds(const struct audit *audit)
{
	return &audit->rebuilds;
}

const struct audit_stats *audit_stats(const struct audit *audit)
{
	return &audit->stats;
}

struct moment audit_now(const struct audit *audit)
{
	return audit->now;
}

struct moment audit_nodes_read_at(const struct audit *audit)
{
	return audit->node_read_at;
}

struct read_stamp audit_node_read(const struct audit *audit)
{
	return audit->node_read;
}

bool audit_sees_controller(const struct audit *audit)
{
	return audit->stats.rounds && !audit->failing_since_ms;
}

bool audit_has_begun(const struct audit *audit)
{
	return audit->read.number != 0;
}

bool audit_is_reading(const struct audit *audit)
{
	return audit->reading;
}

struct moment audit_read_began(const struct audit *audit)
{
	return audit->read_began;
}

bool audit_can_judge(const struct audit *audit)
{
	return !audit->reading && audit->has_facts && audit->node_read.number;
}

bool audit_is_between_rounds(const struct audit *audit)
{
	return audit->planner.step == STEP_IDLE;
}

int64_t audit_next_round_ms(const struct audit *audit)
{
	return planner_due_ms(&audit->planner);
}

bool audit_is_confirming(const struct audit *audit)
{
	return audit->planner.confirming;
}

bool audit_owes_thorough_round(const struct audit *audit)
{
	return audit->planner.thorough_next;
}

bool audit_has_waiting_lines(const struct audit *audit)
{
	return log_audit_has_waiting_lines(audit->log);
}

uint32_t audit_node_count(const struct audit *audit)
{
	return audit->nodes->len;
}

struct node_audit *audit_node_at(const struct audit *audit, uint32_t index)
{
	g_assert(index < audit->nodes->len);
	return audit->nodes->pdata[index];
}

struct audit_costs audit_costs(const struct audit *audit)
{
	const struct planner *planner = &audit->planner;
	const int64_t undercount_ms = planner_detection_ms(planner);

	return (struct audit_costs){
		.since_ms = planner->first_round_ms,
		.node_read_us = planner->nodes_cost_us,
		.listing_us = planner->listing_cost_us,
		.undercount_delay_ms = undercount_ms,
		.leak_delay_ms = undercount_ms + planner_leak_wait_ms(planner) +
				 2 * planner->listing_cost_us / 1000,
		.safety_net_ms = planner_safety_net_ms(planner),
	};
}
