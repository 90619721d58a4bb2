/* A controller that shows the production audit whatever a test says. It models no defect: memory
 * and CPUs are what the jobs hold plus the test's error, and GresUsed is the test's text. */
#pragma once

#include "state/hazards/hazard.h"
#include "tests/unit/testing.h"

enum {
	SCRIPT_NODES = 3,
	SCRIPT_JOBS = 16, /* ids are below this */
};

struct script_node {
	struct node_reading reading; /* 8 cores and 64000 MB */
	int64_t memory_error;
	int32_t cpu_error;
	bool unlisted;
};

struct script {
	struct audit *audit;
	struct controller_facts facts;
	struct script_node n1, n2, n3;
	struct job_record jobs[SCRIPT_JOBS];
	int64_t now;
};

/* Fixtures. The controller is 22.05, has no GRES, and has not been read. */
int script_create(void **state);
int script_destroy(void **state);
#define scripted_test(test) cmocka_unit_test_setup_teardown(test, script_create, script_destroy)

/* Starts afresh, on that release and with that GRES on each node, and audits the idle cluster. */
struct script *script_begin(void **state, const char *version, const char *gres, const char *idle);

void script_set_gres(struct gres_list *list, const char *text);
void script_use(struct script_node *node, const char *gres_used);

/* Each event takes two seconds. A share is "NODE CORES MEMORY [GRES]", or just "NODE" if it was not
 * read, and shares are parted by ';'. */
struct job_record *script_start(struct script *script, uint32_t job, const char *shares);
void script_resize(struct script *script, uint32_t job, const char *shares);
void script_suspend(struct script *script, uint32_t job);
void script_resume(struct script *script, uint32_t job);
void script_requeue(struct script *script, uint32_t job);
void script_end(struct script *script, uint32_t job);
void script_restart(struct script *script);

/* A partition update: one that is proved, and one that only moves the timestamp. */
void script_rebuild(struct script *script);
void script_hint_at_rebuild(struct script *script);

/* Gives the audit the remark in that message of slurmctld's. */
void script_remark(const struct script *script, const char *message);

/* One round, and enough of them to confirm and diagnose whatever is wrong. */
void script_round(struct script *script);
void script_audit(struct script *script);

struct moment script_moment(const struct script *script);

/* The last such finding, open or closed, or NULL. */
struct finding *script_finding(const struct script *script, enum finding_kind kind,
			       const char *node, const char *resource);

/* "KIND NODE RESOURCE" of each open finding that is no hazard, parted by "; ". */
char *script_findings(const struct script *script);

/* "SUBJECT NODE RESOURCE" of each open hazard, with a '?' if it is only possible. */
char *script_hazards(const struct script *script);

/* "CAUSE CULPRIT DEFECT", with '-' for what is not named. */
char *script_blame(const struct finding *finding);

#define assert_made_text(made, wanted)                                                             \
	do {                                                                                       \
		g_autofree char *made_text = made;                                                 \
		assert_string_equal(made_text, wanted);                                            \
	} while (0)

/* These audit first. */
#define assert_findings(script, wanted)                                                            \
	assert_made_text((script_audit(script), script_findings(script)), wanted)
#define assert_hazards(script, wanted)                                                             \
	assert_made_text((script_audit(script), script_hazards(script)), wanted)
#define assert_blame(script, kind, node, resource, wanted)                                         \
	assert_made_text((script_audit(script),                                                    \
			  script_blame(script_finding(script, kind, node, resource))),             \
			 wanted)
