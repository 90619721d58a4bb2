/* A made-up scope, pools of licences, audited by the code that audits nodes. */
#include "protocol/json/finding_json.h"
#include "state/audit/subject_audit.h"
#include "tests/unit/testing.h"

struct pool {
	struct subject_audit subject;
	uint64_t counter;
	struct ledger *ledger;
	struct findings *findings;
	struct rebuilds rebuilds;
	struct controller_facts facts;
	struct job_record jobs[2];
	struct share shares[2];
	struct read_stamp read;
};

static const char *seats(void)
{
	return resource_of_gres("seat");
}

static struct comparison compare(const struct subject_audit *subject,
				 const struct judgement *judgement)
{
	const struct comparison comparison = {
		.holders_reread = judgement->ledger->complete_read > judgement->node_read.number,
		.all_jobs_known = judgement->ledger->complete_read > judgement->node_read.number,
		.balances = g_array_new(FALSE, FALSE, sizeof(struct balance))};
	struct balance balance = {.resource = seats(),
				  .exact = true,
				  .controller = ((const struct pool *)subject)->counter};

	for (guint i = 0; i < subject->books->holders->len; i++)
		balance.held += share_amount(
			&((const struct holding *)subject->books->holders->pdata[i])->share,
			seats());
	balance.low = balance.high = balance.held;
	if (balance.controller != balance.held)
		balance.verdict = balance.controller < balance.held ? VERDICT_BELOW : VERDICT_ABOVE;
	g_array_append_val(comparison.balances, balance);
	return comparison;
}

static char *word(const struct finding *finding, const struct balance *balance UNUSED)
{
	return g_strdup_printf("pool %s is miscounted", finding->subject);
}

static const enum finding_kind kinds[] = {FINDING_UNDERCOUNT, FINDING_LEAK};
static const struct scope pools = {"pool", kinds, G_N_ELEMENTS(kinds), compare, word};

static void ignore_posting(void *context UNUSED, const struct posting *posting UNUSED)
{
}

static void ignore_job(void *context UNUSED, const struct ledger_job *job UNUSED)
{
}

static void ignore_finding(void *context UNUSED, const struct finding *finding UNUSED,
			   enum finding_change change UNUSED)
{
}

static void begin_audit(struct pool *pool)
{
	pool->findings = findings_create(1, ignore_finding, NULL);
	subject_audit_init(&pool->subject, &pools,
			   ledger_node(pool->ledger, g_intern_string("solver")));
	pool->subject.listed = true;
}

static void end_audit(struct pool *pool)
{
	subject_audit_clear(&pool->subject);
	findings_destroy(pool->findings);
}

/* Jobs 1 and 2 hold 5 and 3 seats. */
static int make_pool(void **state)
{
	struct pool *pool = *state = g_new0(struct pool, 1);

	pool->ledger = ledger_create((struct ledger_listener){NULL, ignore_posting, ignore_job});
	pool->facts.boot_time = 1;
	pool->read.time = 100;
	rebuilds_init(&pool->rebuilds);
	rebuilds_take_facts(&pool->rebuilds, NULL, &pool->facts, pool->read);
	begin_audit(pool);
	for (uint32_t i = 0; i < G_N_ELEMENTS(pool->jobs); i++) {
		pool->shares[i] = (struct share){.node = pool->subject.name, .gres_known = true};
		gres_list_append(&pool->shares[i].gres,
				 &(struct gres_item){.name = resource_gres_name(seats()),
						     .count = i ? 3 : 5});
		pool->jobs[i] = (struct job_record){.id = i + 1,
						    .phase = JOB_PHASE_RUNNING,
						    .start_time = 50,
						    .share_count = 1,
						    .shares = &pool->shares[i]};
	}
	pool->counter = 8;
	return 0;
}

static int destroy_pool(void **state)
{
	struct pool *pool = *state;

	end_audit(pool);
	ledger_destroy(pool->ledger);
	rebuilds_clear(&pool->rebuilds);
	for (size_t i = 0; i < G_N_ELEMENTS(pool->shares); i++)
		share_clear(&pool->shares[i]);
	g_free(pool);
	return 0;
}

/* Returns how many findings are open afterwards. */
static guint judge_round(struct pool *pool)
{
	pool->read.number++;
	pool->read.asked = pool->read.time += 5;
	const struct judgement judgement = {
		.ledger = pool->ledger,
		.facts = &pool->facts,
		.rebuilds = &pool->rebuilds,
		.findings = pool->findings,
		.node_read = pool->read,
		.node_read_at = {pool->read.time * SECOND_MS, pool->read.time * SECOND_MS}};

	pool->read.number++;
	for (size_t i = 0; i < G_N_ELEMENTS(pool->jobs); i++)
		ledger_take_job(pool->ledger, &pool->jobs[i], pool->read);
	ledger_finish_listing(pool->ledger, false, pool->read);
	pool->subject.settled = false;
	subject_audit_judge(&pool->subject, &judgement);
	return g_hash_table_size(pool->findings->open);
}

static void a_finding_of_another_scope_is_opened_diagnosed_stored_and_closed(void **state)
{
	struct pool *pool = *state;

	assert_int_equal(judge_round(pool), 0);
	assert_int_equal(pool->subject.doubt, DOUBT_NONE);
	pool->jobs[1].phase = JOB_PHASE_ENDED;
	pool->jobs[1].end_time = pool->read.time + 1;
	pool->counter = 2;
	assert_int_equal(judge_round(pool), 0);
	assert_int_equal(judge_round(pool), 1);
	g_autoptr(json_t) stored = finding_to_json(findings_find_id(pool->findings, 1));

	end_audit(pool);
	begin_audit(pool);
	struct finding *finding = finding_from_json(stored);
	g_autoptr(json_t) stored_again = finding_to_json(finding);
	const struct counter_key key = finding_counter_key(finding);

	assert_true(json_equal(stored, stored_again));
	assert_null(finding->node);
	assert_string_equal(key.scope, "pool");
	assert_ptr_equal(key.subject, pool->subject.name);
	assert_ptr_equal(key.resource, seats());
	assert_int_equal(finding->kind, FINDING_UNDERCOUNT);
	assert_int_equal(finding->cause, CAUSE_DOUBLE_RELEASE);
	assert_int_equal(finding->culprit, 2);
	assert_string_equal(finding->detail, "pool solver is miscounted");

	subject_audit_adopt(&pool->subject, finding);
	findings_restore(pool->findings, finding);
	assert_int_equal(judge_round(pool), 1);
	pool->counter = 5;
	assert_int_equal(judge_round(pool), 0);
	assert_string_equal(finding->resolution, "the counter agrees again");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup_teardown(
			a_finding_of_another_scope_is_opened_diagnosed_stored_and_closed, make_pool,
			destroy_pool),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
